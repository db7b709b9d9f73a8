"""Where a surface is rougher, or its steps higher, than one model for all of it allows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.surface.samples import SPAN, Floats, Samples, pairs

FINEST = 2e-5 * SPAN  # the least length that is told from zero
GRADES_PER_E = 4  # lengths are stored as bytes, on a logarithmic scale
_BLOCK, _LEAST_PAIRS = 12, 48
_USUAL_VARIATION = 1.5  # of the scatter between blocks that are alike
_STEP_WINDOW = 9
# Seven eighths of normal magnitudes are below this. A lower quantile would miss the stairs of
# rounded data, where most mismatches are zero.
_NORMAL_OCTILE = 1.534


@dataclass(frozen=True, eq=False)
class Relief:
    """Two maps of logarithms, in steps of `1 / GRADES_PER_E`.

    Attributes
    ----------
    slack
        The local scatter over the overall one, such as grows with range in a depth camera.
    jump
        The highest jump nearby, over `FINEST`.
    """

    slack: NDArray[np.uint8]
    jump: NDArray[np.uint8]

    @classmethod
    def of(cls, gaps: Floats, samples: Samples, scatter: float) -> Self:
        """From the mismatches of a sketch, and their overall scatter."""
        jump = ndimage.maximum_filter(_graded(gaps.max(axis=0) / FINEST), _STEP_WINDOW)
        blocks = _graded(_block_scatter(gaps, samples) / (_USUAL_VARIATION * scatter))
        blocks = ndimage.maximum_filter(ndimage.median_filter(blocks, 3), 2)
        height, width = samples.shape
        return cls(blocks.repeat(_BLOCK, 0)[:height].repeat(_BLOCK, 1)[:, :width], jump)


def _graded(ratio: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.rint(GRADES_PER_E * np.log(np.maximum(ratio, 1))), np.uint8)


def _block_scatter(gaps: Floats, samples: Samples) -> Floats:
    """The scatter between adjacent samples in each block, and 0 where there are few."""
    adjacent, (height, width) = pairs(samples.weight > 0, np.logical_and), samples.shape
    octiles = np.zeros((-(-height // _BLOCK), -(-width // _BLOCK)), np.float32)
    for row, found in enumerate(octiles):
        window = np.s_[:, row * _BLOCK : (row + 1) * _BLOCK]
        strip = np.where(adjacent[window], gaps[window], np.inf).reshape(-1, width).T
        strip = np.pad(strip, ((0, -width % _BLOCK), (0, 0)), constant_values=np.inf)
        ordered = np.sort(strip.reshape(len(found), -1))
        counts = np.isfinite(ordered).sum(axis=1)
        enough = counts >= _LEAST_PAIRS
        found[enough] = ordered[enough, counts[enough] * 7 // 8]
    return octiles / _NORMAL_OCTILE
