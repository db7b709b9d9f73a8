"""Synthetic images with a known truth."""

import numpy as np
from scipy import ndimage


def blobs(shape, classes, grain=5, noise=0.5, seed=0):
    """A noisy image whose class k has mean k, and its labels from 1."""
    rng = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(rng.standard_normal(shape), grain) for _ in range(classes)]
    truth = np.argmax(fields, axis=0) + 1
    return truth + noise * rng.standard_normal(shape), truth
