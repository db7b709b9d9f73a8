"""Weighted averages of neighbours, on the planes of a padded grid."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Floats = NDArray[np.float32]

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
