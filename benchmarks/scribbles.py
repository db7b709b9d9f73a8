"""Seeds drawn from a known truth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_erosion

SHARE = 0.01
STROKE = 24  # pixels


def dots(truth: NDArray[Any], seed: int = 0) -> NDArray[Any]:
    """Return `truth` at 1% of the pixels, picked at random, and 0 elsewhere."""
    return truth * (np.random.default_rng(seed).random(truth.shape) < SHARE)


def strokes(truth: NDArray[Any], seed: int = 0) -> NDArray[Any]:
    """Return `truth` on short lines inside regions, which cover 1% of each class."""
    rng, seeds = np.random.default_rng(seed), np.zeros_like(truth)
    for label in np.unique(truth):
        inside = binary_erosion(truth == label)
        places, wanted = np.argwhere(inside), SHARE * np.count_nonzero(truth == label)
        while np.count_nonzero(seeds == label) < wanted:
            start, angle = rng.choice(places), rng.uniform(0, 2 * np.pi)
            for step in range(STROKE):
                pixel = tuple(
                    np.round(start + step * np.array([np.sin(angle), np.cos(angle)])).astype(int)
                )
                if not inside[pixel]:
                    break
                seeds[pixel] = label
    return seeds
