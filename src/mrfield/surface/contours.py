"""Where contours probably run between sparse samples, as a guide for the line costs.

Potentials on four lines cannot see that a contour keeps its direction over several samples. So
the slopes of a short first run are averaged along their own contours, and lines are made cheaper
where that leaves a ridge.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Floats, Samples, pairs, row_chunks

_WINDOW, _REACH = 1.1, 0.9  # in distances between samples: to find a direction, and along it
_WIDEST = 12.0  # cells between samples, beyond which the windows stop growing
_HALF_EDGE = 0.15  # of a step's height
_TAPS = np.linspace(-2, 2, 7)


def traced(samples: Samples, model: SurfaceModel, heights: Floats, slopes: Floats) -> Samples:
    """The samples with the contours of `heights` as their guide. Plain `slopes` do not count."""
    spacing, joined = min(samples.spacing, _WIDEST), samples.joined()
    rises = np.stack(
        [(pairs(h, np.subtract) - s) * joined for h, s in zip(heights, slopes, strict=True)]
    )
    direction = _direction(rises, spacing)
    direction *= _REACH * spacing
    half = max(_HALF_EDGE * model.step, 2 * math.hypot(model.roughness, model.bending or 0))
    weights = np.exp(-(_TAPS**2) / 2) / np.exp(-(_TAPS**2) / 2).sum()
    contrast = np.empty(joined.shape, np.uint8)
    for rows in row_chunks(samples.shape):
        cells = np.mgrid[rows, : samples.shape[1]]
        along = np.zeros_like(rises[:, :, rows])
        for tap, weight in zip(_TAPS, weights, strict=True):
            row, column = np.rint(cells + tap * direction[:, rows]).astype(np.intp)
            places = np.ravel_multi_index((row, column), samples.shape, mode="clip")
            along += np.float32(weight) * rises.reshape(len(rises), 2, -1).take(places, axis=-1)
        size = np.sqrt(np.square(along).mean(axis=0))
        contrast[:, rows] = np.rint(255 * size / (size + half))
    return replace(samples, contrast=contrast, traced=True)


def _direction(rises: Floats, spacing: float) -> Floats:
    """Along the contours, from the structure tensor: of length 1 where they are all parallel."""
    down, across = np.moveaxis(ndimage.gaussian_filter(rises, spacing / 4, axes=(2, 3)), 1, 0)
    products = (down * down + across * across, down * down - across * across, 2 * down * across)
    del down, across
    power, cosine, sine = (
        ndimage.gaussian_filter(p.sum(axis=0), _WINDOW * spacing) for p in products
    )
    del products
    angle, length = (
        np.arctan2(sine, cosine) / 2,
        np.hypot(cosine, sine) / (power + np.float32(1e-20)),
    )
    return np.stack([-np.sin(angle) * length, np.cos(angle) * length])
