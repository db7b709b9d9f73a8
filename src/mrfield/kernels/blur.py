"""A separable filter for small pictures, on which SciPy's overhead would rule a contour's fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Singles = NDArray[np.float32]


@inlined
def add_scaled(target: NDArray[Any], factor: Any, source: NDArray[Any]) -> None:
    """`target += factor * source`, with no temporary."""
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
            add_scaled(
                line[pad : pad + width], taps[tap], picture[min(max(row + tap - half, 0), rows - 1)]
            )
        for i in range(pad):
            line[pad - 1 - i] = line[pad - 1 - i + depth]
            line[pad + width + i] = line[pad + width + i - depth]
        for tap in range(len(taps)):
            add_scaled(result[row], taps[tap], line[tap * depth : tap * depth + width])
