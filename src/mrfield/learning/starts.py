"""First labellings to fit from. Each suits some images; the predictive score picks among them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.learning.histogram import Histogram
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

Image = NDArray[np.float32]

_BLURS = {1: (2, 6, 18), 2: (1, 2, 4), 3: (0.7, 1.2, 2)}  # in cells; they average alike
_MOST_POINTS = 2048
_RARE_POWER = 0.25  # on the bins' counts, so that a rare class pulls nearly as hard as a common one


def starts(image: Observation, classes: int) -> Iterator[NDArray[np.uint8]]:
    """Labellings from clustering the values, their local means and their local variance."""
    values, known = image.values()
    centred = np.where(known[:, None], values - np.median(values[known], axis=0), 0)
    plain = np.clip(centred / _spread(centred[known]), -1e6, 1e6).astype(np.float32)
    blurs = _BLURS[max(sum(length > 3 for length in image.shape), 1)]
    smoothed = [_local_mean(plain, known, image, blur) for blur in blurs]
    roughness = np.square(plain - smoothed[0]).mean(axis=1, keepdims=True)
    texture = np.cbrt(_local_mean(roughness, known, image, blurs[1]))
    for feature, powers in [
        (plain, [_RARE_POWER]),
        (smoothed[0], [1, _RARE_POWER]),
        (smoothed[1], [1, _RARE_POWER]),
        (smoothed[2], [_RARE_POWER]),
        (texture, [1]),
    ]:
        histogram = Histogram.of(feature.astype(np.float64), known, bins=256)
        for power in powers:
            centres = _k_means(histogram.values, histogram.counts**power, classes, power < 1)
            labels = np.append(_nearest(histogram.values, centres), 0).astype(np.uint8)
            yield labels[histogram.rows].reshape(image.shape)


def _spread(centred: Table) -> Table:
    """Each channel's scale, which a few wild values do not move."""
    distance = np.abs(centred)
    for level in (0.9, 1.0):
        spread = np.quantile(distance, level, axis=0)
        if spread.all():
            break
    return np.where(spread > 0, spread, 1)


def _local_mean(values: Image, known: NDArray[np.bool_], image: Observation, blur: float) -> Image:
    sigma = blur * min(image.spacing) / np.array(image.spacing)

    def blurred(cells: NDArray[np.generic]) -> Image:
        grid = cells.astype(np.float32).reshape(image.shape)
        return np.ravel(ndimage.gaussian_filter(grid, sigma, truncate=2.5))

    weight = 1 if known.all() else np.maximum(blurred(known), 1e-12)
    return np.stack([blurred(channel * known) / weight for channel in values.T], axis=1)


def _nearest(points: Table, centres: Table) -> NDArray[np.intp]:
    closeness = points @ centres.T - 0.5 * np.square(centres).sum(axis=1)
    return np.asarray(closeness.argmax(axis=1))


def _k_means(points: Table, weights: Table, classes: int, furthest: bool) -> Table:
    """Weighted k-means, from centres at even quantiles of the main axis or far from each other."""
    every = len(points) // _MOST_POINTS + 1
    points, weights = points[::every], weights[::every]
    if points.shape[1] == 1:
        share = np.cumsum(weights) / weights.sum()
        centres = points[np.searchsorted(share, (np.arange(classes) + 0.5) / classes)]
    else:
        centres = _spread_centres(points, classes, furthest)
    labels = np.full(len(points), -1)
    for _ in range(50):
        previous, labels = labels, _nearest(points, centres)
        if np.array_equal(previous, labels):
            break
        members = np.eye(classes)[labels].T * weights
        sizes = members.sum(axis=1, keepdims=True)
        if not sizes.all():  # an empty cluster takes the point that is served worst
            misfit = weights * np.square(points - centres[labels]).sum(axis=1)
            centres[sizes.argmin()] = points[misfit.argmax()]
        centres = np.divide(members @ points, sizes, out=centres, where=sizes > 0)
    return centres


def _spread_centres(points: Table, classes: int, furthest: bool) -> Table:
    """Greedy k-means++: each centre is the best of a few drawn far from the ones before."""
    rng = np.random.default_rng(0)
    chosen = [0]
    distance = np.square(points - points[0]).sum(axis=1)
    for _ in range(classes - 1):
        odds = distance ** (3 if furthest else 1) + 1e-300
        drawn = rng.choice(len(points), 8, p=odds / odds.sum())
        after = [np.minimum(distance, np.square(points - points[i]).sum(axis=1)) for i in drawn]
        best = int(np.argmin(np.sum(after, axis=1)))
        chosen.append(drawn[best])
        distance = after[best]
    return points[chosen]
