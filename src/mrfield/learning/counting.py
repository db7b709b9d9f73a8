"""How many classes an image holds."""

from typing import Any

import numpy as np

from mrfield.learning import symptoms
from mrfield.learning.fit import Fitter, distinct_values, merit
from mrfield.learning.starts import local_mean
from mrfield.learning.trial import Sample, Trial
from mrfield.model.observation import Observation

MOST_COUNTED = 16

_CLASS_GAIN = 1.5e-3  # nats a site that another class must earn
_POINTS = 2000
_BANDWIDTH = 0.03  # of the range of the values
_DIP = 0.8  # of a peak's height, on the way to a higher one
_FEWEST = 8  # points under a peak


def count_by_prediction(fitter: Fitter, sample: Sample, *, blurred: bool) -> Trial[Any]:
    """The scout with the number of classes past which the image is predicted no better.

    Where edges are `blurred` every further class helps, so the search ends once they show.
    """
    best = fitter.scout(sample, 1)
    top, chosen = merit(best), 1
    for classes in range(2, distinct_values(sample.image, MOST_COUNTED) + 1):
        scout = fitter.scout(sample, classes)
        labels = scout.chain.labels
        scores = symptoms.residuals(sample.grid, labels, classes)
        near = symptoms.correlation(scores)
        rough = max(near - symptoms.correlation(scores, 3), 0)  # what a class would soak up
        score = merit(scout)
        if score > top + _CLASS_GAIN * (classes - chosen) + 2 * rough**2 or chosen == 1 < 4 * near:
            best, top, chosen = scout, score, classes
        if (
            blurred
            and classes <= 3
            and near > symptoms.CORRELATED
            and symptoms.edge_blur(sample.grid, labels) > symptoms.BLURRED
        ):
            return scout
        if classes > chosen + (near > 0):
            break
    return best


def count_by_peaks(sample: Sample) -> int:
    """The number of peaks in the density of the values that lie off the edges; at least two."""
    points = _flat_values(sample.image, sample.grid)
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


def _flat_values(image: Observation, grid: Any) -> Any:
    """Local means at the sites that are flatter than most of their neighbourhood."""
    values, known = image.values()
    values = np.where(known[:, None], values - values[known].mean(axis=0), 0)
    values = (values / (np.abs(values).max() or 1)).astype(np.float32)
    smooth = local_mean(values, known, image, 1.0 if len(image.shape) < 3 else 0.6)
    steps = np.gradient(
        smooth.reshape(grid.shape), axis=[a for a, n in enumerate(image.shape) if n > 1]
    )
    slope = np.sqrt(np.square(steps).reshape(-1, *smooth.shape).sum(axis=(0, 2)))[:, None]
    flat = known & (slope <= _FLAT * local_mean(slope, known, image, 4.0))[:, 0]
    points = smooth[flat if flat.any() else known]
    return points[:: len(points) // _POINTS + 1]


_FLAT = 0.7
