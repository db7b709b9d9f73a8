"""Weighted averages of neighbours, on the planes of a padded grid."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_RUN = 1024  # cells whose sums stay in the nearest cache


@inlined
def _add_products(total: Floats, weights: Floats, values: Floats) -> None:
    for i in range(len(total)):
        total[i] += weights[i] * values[i]


@kernel
def relax(
    field: Floats,
    weights: Floats,
    jumps: NDArray[np.int64],
    pulls: Floats,
    shares: Floats,
    reach: int,
    tolerance: float,
) -> int:
    """Set each cell to `shares` times (the weighted sum of its neighbours + `pulls` * its sign).

    Cells within `reach` of either end are padding. Returns how many moved by over `tolerance`.
    """
    sums, moved = np.empty(_RUN, np.float32), 0
    for first in range(reach, len(field) - reach, _RUN):
        values = field[first : min(first + _RUN, len(field) - reach)]
        total, pull, share = sums[: len(values)], pulls[first:], shares[first:]
        for i in range(len(values)):
            total[i] = pull[i] if values[i] > 0 else -pull[i]
        for direction, jump in enumerate(jumps):
            _add_products(total, weights[direction, first:], field[first + jump :])
            _add_products(total, weights[direction, first - jump :], field[first - jump :])
        for i in range(len(values)):
            value = total[i] * share[i]
            moved += abs(value - values[i]) > np.float32(tolerance)
            values[i] = value
    return moved


@kernel
def relax_membrane(
    heights: Doubles, sums: Doubles, weights: Doubles, tension: float, stride: float, sweeps: int
) -> None:
    """Over-relax `weights * heights - sums = tension * (the pull of the four neighbours)`.

    Each neighbour pulls with the lesser of the two cells' weights. The last axis of `heights` and
    `sums` holds channels, and the border of the grid is padding.
    """
    for _ in range(sweeps):
        for i in range(1, weights.shape[0] - 1):
            for j in range(1, weights.shape[1] - 1):
                own = weights[i, j]
                if own == 0:
                    continue
                up, down = min(own, weights[i - 1, j]), min(own, weights[i + 1, j])
                left, right = min(own, weights[i, j - 1]), min(own, weights[i, j + 1])
                share = 1 / (own + tension * (up + down + left + right))
                for c in range(heights.shape[2]):
                    pull = up * heights[i - 1, j, c] + down * heights[i + 1, j, c]
                    pull += left * heights[i, j - 1, c] + right * heights[i, j + 1, c]
                    target = (sums[i, j, c] + tension * pull) * share
                    heights[i, j, c] += stride * (target - heights[i, j, c])
