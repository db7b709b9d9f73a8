"""How many classes an image holds."""

from typing import Any

import numpy as np

from mrfield.learning import symptoms
from mrfield.learning.fit import Fitter, closest_pair, distinct_values, merit
from mrfield.learning.starts import local_mean
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

MOST_COUNTED = 10
CROWDED = 1.3  # deviations between two classes, below which one may stand in for something else

_CLASS_GAIN = 1.5e-3  # nats a site that another class must earn
_CLOSE, _CLOSE_GAIN = 0.85, 0.012  # deviations, and what a class that near to another must earn
_SCATTERED = 0.5  # of a class's neighbours being its own
_POINTS = 2000
_FLAT = 0.7  # of the mean slope nearby
_BANDWIDTH = 0.03  # of the range of the values
_DIP = 0.85  # of a peak's height, on the way to a higher one
_FEWEST = 8  # points under a peak


def count_by_prediction(
    fitter: Fitter, sample: Sample, *, most: int = MOST_COUNTED, until_blurred: bool = False
) -> Trial[Any]:
    """The scout with the number of classes past which the image is predicted no better.

    Where edges are blurred every further class helps, so the search can end once they show.
    """
    best = fitter.scout(sample, 1)
    top, chosen, cohesion = merit(best), 1, 0.0
    for classes in range(2, distinct_values(sample.image, most) + 1):
        scout = fitter.scout(sample, classes)
        findings, score = scout.findings(), merit(scout)
        if until_blurred and classes <= 3 and findings.blurred:
            return scout
        # A further class can also soak up noise that is correlated, or that is not Gaussian.
        price = _CLASS_GAIN * (classes - chosen) + 0.7 * findings.rough**2
        price += _CLOSE_GAIN * (chosen > 1 and closest_pair(scout.noise) < _CLOSE)
        own = _cohesion(scout.chain.labels, classes)
        if score > top + price and not own < _SCATTERED < cohesion - 0.2:
            best, top, chosen, cohesion = scout, score, classes, own
        if classes > chosen + (findings.near > 0):
            break
    return best


def _cohesion(labels: symptoms.Labels, classes: int) -> float:
    """The least share, in any class, of its sites' neighbours that are of the class too."""
    same, every = np.zeros((2, classes))
    for a, b in symptoms.runs(labels, labels.ndim, 2):
        own = a[np.maximum(a, b) < classes]
        every += np.bincount(own, minlength=classes)
        same += np.bincount(a[(a == b) & (a < classes)], minlength=classes)
    return float((same / np.maximum(every, 1)).min())


def count_by_peaks(image: Observation) -> int:
    """The number of peaks in the density of the values that lie off the edges; at least two."""
    points = _flat_values(symptoms.without(image, symptoms.hot_sites(image)))
    extent = np.linalg.norm(np.ptp(np.quantile(points, [0.005, 0.995], axis=0), axis=0))
    points = (points - points.mean(axis=0)) / (_BANDWIDTH * extent * points.shape[1] ** 0.3 or 1)

    def squared_distances(places: Any) -> Any:
        return (
            np.square(places).sum(axis=1)[:, None]
            + np.square(points).sum(axis=1)
            - 2 * places @ points.T
        )

    distances = squared_distances(points)
    density = np.exp(-0.5 * distances).sum(axis=1) + 1e-3 * np.linspace(0, 1, len(points))
    distances[density[:, None] >= density] = np.inf
    peaks = 1
    for i in np.flatnonzero((distances.min(axis=1) > 2) & (density > _FEWEST)):
        if np.isfinite(distances[i].min()):
            path = np.linspace(points[i], points[distances[i].argmin()], 16)
            dip = np.exp(-0.5 * squared_distances(path)).sum(axis=1).min()
            peaks += dip < _DIP * density[i] - np.sqrt(density[i])
    return int(np.clip(peaks, 2, MOST_COUNTED))


def _flat_values(image: Observation) -> Table:
    """Local means at the sites that are flatter than most of their neighbourhood."""
    values, known = image.values()
    values = np.where(known[:, None], values - values[known].mean(axis=0), 0)
    scaled = (values / (np.abs(values).max() or 1)).astype(np.float32)
    smooth = local_mean(scaled, known, image, 1.0 if len(image.shape) < 3 else 0.6)
    axes = [axis for axis, length in enumerate(image.shape) if length > 1]
    steps = np.gradient(smooth.reshape(*image.shape, -1), axis=axes)
    slope = np.sqrt(np.square(steps).reshape(-1, *smooth.shape).sum(axis=(0, 2)))[:, None]
    flat = known & (slope <= _FLAT * local_mean(slope, known, image, 4.0))[:, 0]
    points = smooth[flat if flat.any() else known]
    return points[:: len(points) // _POINTS + 1].astype(np.float64)
