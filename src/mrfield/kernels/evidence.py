"""Loops over small pictures that a contour's fit repeats many times."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Singles = NDArray[np.float32]

_BLOCK = 256  # values whose temporaries stay in the first cache


@inlined
def _add(target: Singles, factor: np.float32, source: Singles) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def convolve(picture: Singles, depth: int, taps: Singles, result: Singles) -> None:
    """Add a picture, filtered along both axes with its borders repeated, to `result`.

    A row holds `depth` consecutive values for each cell.
    """
    rows, width = picture.shape
    half = len(taps) // 2
    pad = half * depth
    line = np.empty(width + 2 * pad, np.float32)
    for row in range(rows):
        for i in range(len(line)):
            line[i] = 0
        for tap in range(len(taps)):
            _add(
                line[pad : pad + width], taps[tap], picture[min(max(row + tap - half, 0), rows - 1)]
            )
        for i in range(pad):
            line[pad - 1 - i] = line[pad - 1 - i + depth]
            line[pad + width + i] = line[pad + width + i - depth]
        for tap in range(len(taps)):
            _add(result[row], taps[tap], line[tap * depth : tap * depth + width])


@kernel
def likeliest(
    values: Singles, whitening: Singles, centres: Singles, rest: Singles, codes: NDArray[np.int32]
) -> None:
    """For each column of `values`, the k of least |whitening[k] @ value - centres[k]|^2 + rest[k].

    Each whitening matrix is lower triangular.
    """
    channels, count = values.shape
    least, cost = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    white = np.empty(_BLOCK, np.float32)
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        chosen = codes[first : first + size]
        for i in range(size):
            least[i], chosen[i] = np.inf, 0
        for k in range(len(rest)):
            for i in range(size):
                cost[i] = rest[k]
            for axis in range(channels):
                for i in range(size):
                    white[i] = -centres[k, axis]
                for other in range(axis + 1):
                    _add(
                        white[:size], whitening[k, axis, other], values[other, first : first + size]
                    )
                for i in range(size):
                    cost[i] += white[i] * white[i]
            for i in range(size):
                chosen[i] = np.int32(k) if cost[i] < least[i] else chosen[i]
                least[i] = min(cost[i], least[i])
