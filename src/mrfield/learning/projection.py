"""Fewer channels that tell the classes apart as well. The first follows the mean of them all."""

from dataclasses import replace

import numpy as np

from mrfield.learning.symptoms import runs
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

_ENOUGH_BANDS = 8
_COLLINEAR = 0.98  # of the variance between classes


def fewer_bands(part: Observation, classes: int | None) -> Table | None:
    """The combinations of many bands that vary most between regions and least within them."""
    kept = max(_ENOUGH_BANDS, classes or 0)
    if part.channels <= kept + 1:
        return None
    values, known = part.values()
    values[~known] = np.nan
    grid = values.reshape(*part.shape, -1)
    steps = np.concatenate(
        [(b - a).reshape(-1, part.channels)[::3] for a, b in runs(grid, len(part.shape), 2)]
        or [values]
    )
    steps = steps[np.isfinite(steps[:, 0])]
    total = np.cov(values[known].T, bias=True)
    scale = np.sqrt(np.diag(total))
    scale[scale == 0] = 1
    noise = (steps.T @ steps) / max(len(steps), 1) / np.outer(scale, scale) + 1e-9 * np.eye(
        len(scale)
    )
    whitening = np.linalg.inv(np.linalg.cholesky(noise)) / scale
    directions = whitening.T @ np.linalg.eigh(whitening @ total @ whitening.T)[1][:, ::-1]
    mean = np.full(len(scale), 1 / len(scale))
    # Scaled to the mean channel's noise, the others weigh alike wherever distances are plain.
    unit = np.sqrt((mean * scale) @ noise @ (mean * scale))
    return np.column_stack([mean, unit * directions[:, : kept - 1]])


def along_classes(image: Observation, means: Table) -> Observation:
    """`image` as one channel, if the classes' `means` lie on a line."""
    if image.channels == 1 or len(means) == 1:
        return image
    _, sizes, axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    if not sizes[0] ** 2 > _COLLINEAR * np.square(sizes).sum():
        return image
    brighter = axes[0].sum() if image.projection is None else axes[0, 0]
    line = axes[0][:, None] / np.abs(axes[0]).sum() * (-1 if brighter < 0 else 1)
    return replace(image, projection=line if image.projection is None else image.projection @ line)
