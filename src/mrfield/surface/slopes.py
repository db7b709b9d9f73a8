"""A first estimate of the slopes, which steps and outliers do not disturb."""

import numpy as np
from scipy import ndimage

from mrfield.kernels.surface.nearest import Owners, sum_slopes
from mrfield.surface.relief import FINEST
from mrfield.surface.samples import Flags, Floats, Samples, block_sums, row_chunks

_MISFIT = 12.0  # times the median: a plane that fits this badly lies across a step
_WINDOW = 5  # blocks
_DOUBT = 3.0  # times the blocks' usual distance from their local median


def local_slopes(values: Floats, owners: Owners, samples: Samples) -> Floats:
    """The rise per cell along each axis, shape (2, *shape)."""
    slopes, sound = _planes(values, owners, samples)
    side = int(np.clip(round(samples.spacing), 3, 16))
    counts = block_sums(sound, side)
    if not counts.any():
        return np.zeros_like(slopes)
    nearest = tuple(ndimage.distance_transform_edt(counts == 0, None, False, True))
    sampled = block_sums(samples.weight > 0, side) > 0
    for plane in slopes:
        means = block_sums(plane * sound, side) / np.maximum(counts, 1)
        blocks = _settled(means[nearest].astype(np.float32), sampled)
        plane[:] = blocks.repeat(side, 0)[: plane.shape[0]].repeat(side, 1)[:, : plane.shape[1]]
    return slopes


def _planes(values: Floats, owners: Owners, samples: Samples) -> tuple[Floats, Flags]:
    """At each cell, the plane through its sample and that one's neighbours, and whether it fits."""
    sums = np.zeros((*samples.shape, 6), np.float32)
    sum_slopes(values, owners, sums)
    slopes = np.empty((2, *samples.shape), np.float32)
    misfit = np.empty(samples.shape, np.float32)
    flat = np.empty(samples.shape, bool)  # the neighbours lie on one line
    for rows in row_chunks(samples.shape):
        own = sums[tuple(owners[:, rows])].astype(np.float64)
        tall, both, wide, down, across, squares = np.moveaxis(own, -1, 0)
        ridge = 1e-7 * (tall + wide) + 1e-30
        tall, wide = tall + ridge, wide + ridge
        fitted = np.stack([wide * down - both * across, tall * across - both * down])
        slopes[:, rows] = fitted = fitted / (tall * wide - both * both)
        explained = 1.0001 * (fitted[0] * down + fitted[1] * across)  # to forgive rounding
        misfit[rows] = (squares - explained).clip(0) / (tall + wide)
        flat[rows] = tall * wide - both * both < 1e-4 * (tall + wide) ** 2
    del sums
    usual = np.median(misfit[samples.weight > 0][:: 1 + np.count_nonzero(samples.weight) // 4096])
    sound = samples.inside & (misfit <= _MISFIT * usual + FINEST**2)
    return slopes, sound & ~flat if (sound & ~flat).any() else sound


def _settled(slopes: Floats, sampled: Flags) -> Floats:
    """Local medians, shrunk to zero where they may be noise: chains forget a false tilt slowly."""
    medians: Floats = ndimage.median_filter(slopes, _WINDOW, mode="nearest")
    doubt = np.float32(_DOUBT * np.median(np.abs(slopes - medians)[sampled]) + 1e-12)
    medians *= 1 - np.square(doubt / np.maximum(np.abs(medians), doubt))
    return medians
