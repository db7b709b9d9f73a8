"""First labellings to fit from. Each suits some images; the predictive score picks among them."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.learning.histogram import Histogram
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

Image = NDArray[np.float32]

_BLURS = {1: (2, 6, 18), 2: (1, 2, 4), 3: (0.7, 1.2, 2)}  # in cells; they average alike
_QUIET = 0.35  # of the step between classes: noise that needs no more smoothing
_MOST_POINTS = 2048
_RARE_POWER = 0.25  # on the bins' counts, so that a rare class pulls nearly as hard as a common one


class Starts:
    """Labellings from clustering the values, their local means and, last, their local variance."""

    _RECIPES = (
        (0, _RARE_POWER),
        (1, 1),
        (1, _RARE_POWER),
        (2, 1),
        (2, _RARE_POWER),
        (3, _RARE_POWER),
        (4, 1),
    )
    COUNT = len(_RECIPES)

    def __init__(self, image: Observation) -> None:
        values, known = image.values()
        plain, blurs = _standardised(values, known), _blurs(image)
        smoothed = [local_mean(plain, known, image, blur) for blur in blurs]
        roughness = np.square(plain - smoothed[0]).mean(axis=1, keepdims=True)
        texture = np.cbrt(local_mean(roughness, known, image, blurs[1]))
        self._shape = image.shape
        self._histograms = [
            Histogram.of(feature.astype(np.float64), known, bins=256)
            for feature in (plain, *smoothed, texture)
        ]

    def labels(self, index: int, classes: int) -> NDArray[np.uint8]:
        """One of the `COUNT` labellings."""
        feature, power = self._RECIPES[index]
        return _clusters(self._histograms[feature], classes, power).reshape(self._shape)


def clustered(
    image: Observation, values: Table, known: NDArray[np.bool_], classes: int, *, rare: bool
) -> NDArray[np.uint8]:
    """One labelling of `values` on the grid of `image`, smoothed no more than their noise needs."""
    plain = _standardised(values, known)
    feature = plain
    for blur in _blurs(image):
        smoother = local_mean(plain, known, image, blur)
        rough = np.median(np.abs(feature - smoother)[known][::7], axis=0)
        if np.any(rough * classes < _QUIET * smoother[known][::7].std(axis=0)):
            break
        feature = smoother
    histogram = Histogram.of(feature.astype(np.float64), known, bins=256)
    return _clusters(histogram, classes, _RARE_POWER if rare else 1).reshape(image.shape)


def guided_start(image: Observation, classes: int) -> NDArray[np.uint8]:
    """The atlas's best guess, or without one the class of the nearest seed."""
    if image.atlas is not None or image.seeds is None:
        return np.asarray(image.prior_cost(classes).argmin(axis=1), np.uint8).reshape(image.shape)
    closest = ndimage.distance_transform_edt(
        image.seeds == 0, image.spacing, return_distances=False, return_indices=True
    )
    return np.asarray(np.maximum(image.seeds[tuple(closest)], 1) - 1, np.uint8)


def _standardised(values: Table, known: NDArray[np.bool_]) -> Image:
    glance = values[known][:: np.count_nonzero(known) // 8192 + 1]
    centre = np.median(glance, axis=0)
    centred = np.where(known[:, None], values - centre, 0)
    spread = np.quantile(np.abs(glance - centre), 0.9, axis=0)
    if not spread.all():  # nearly every value is the same
        spread = np.abs(centred).max(axis=0)
    return np.clip(centred / np.where(spread > 0, spread, 1), -1e6, 1e6).astype(np.float32)


def _blurs(image: Observation) -> tuple[float, ...]:
    return _BLURS[max(sum(length > 3 for length in image.shape), 1)]


def _clusters(histogram: Histogram, classes: int, power: float) -> NDArray[np.uint8]:
    centres = k_means(histogram.values, histogram.counts**power, classes, power < 1)
    return np.append(nearest(histogram.values, centres), 0).astype(np.uint8)[histogram.rows]


def local_mean(values: Image, known: NDArray[np.bool_], image: Observation, blur: float) -> Image:
    """A Gaussian blur of the known `values`, over `blur` cells of the finest axis."""
    sigma = blur * min(image.spacing) / np.array(image.spacing)

    def blurred(cells: NDArray[np.generic]) -> Image:
        grid = cells.astype(np.float32).reshape(image.shape)
        return np.ravel(ndimage.gaussian_filter(grid, sigma, truncate=2.5))

    weight = 1 if known.all() else np.maximum(blurred(known), 1e-12)
    return np.stack([blurred(channel * known) / weight for channel in values.T], axis=1)


def nearest(points: Table, centres: Table) -> NDArray[np.intp]:
    """The index of the centre that is nearest to each point."""
    closeness = points @ centres.T - 0.5 * np.square(centres).sum(axis=1)
    return np.asarray(closeness.argmax(axis=1))


def k_means(points: Table, weights: Table, classes: int, furthest: bool) -> Table:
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
        previous, labels = labels, nearest(points, centres)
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
