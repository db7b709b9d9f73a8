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
    mean = np.full(part.channels, 1 / part.channels)
    # Scaled to the mean channel's noise, the others weigh alike wherever distances are plain.
    unit = np.sqrt(mean @ _scatter_of_steps(part, 1) @ mean) or 1.0
    return np.column_stack([mean, unit * slowest(part, 1)[:, : kept - 1]])


def slowest(part: Observation, lag: int) -> Table:
    """Combinations of the channels, as columns, from those that change least over `lag`."""
    values, known = part.values()
    total = np.atleast_2d(np.cov(values[known][::3].T, bias=True))
    scale = np.sqrt(np.diag(total))
    scale[scale == 0] = 1
    near = _scatter_of_steps(part, lag) / np.outer(scale, scale) + 1e-6 * np.eye(len(scale))
    whitening = np.linalg.inv(np.linalg.cholesky(near)) / scale
    return np.asarray(whitening.T @ np.linalg.eigh(whitening @ total @ whitening.T)[1][:, ::-1])


def _scatter_of_steps(part: Observation, lag: int) -> Table:
    values, known = part.values()
    values[~known] = np.nan
    scatter, count = np.zeros((part.channels,) * 2), 0
    for a, b in runs(values.reshape(*part.shape, -1), len(part.shape), 2, lag):
        steps = (b[::2] - a[::2]).reshape(-1, part.channels)
        steps = steps[np.isfinite(steps[:, 0])]
        scatter, count = scatter + steps.T @ steps, count + len(steps)
    return scatter / max(count, 1)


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
