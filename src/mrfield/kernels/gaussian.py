"""The costs of Gaussians: `rest[k] + |whitening[k] @ (value - means[k])|^2`.

Values have shape (channels, n), and each whitening matrix is lower triangular.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Reals = NDArray[np.floating[Any]]

_MOST_SQUARE = np.float32(1e24)  # leaves room to add in float32
_RUN = 256  # values whose temporaries stay in the first cache


@inlined
def _cost_of_run(
    values: Reals, first: int, mean: Reals, whitening: Reals, rest: Any, white: Reals, cost: Reals
) -> None:
    for i in range(len(cost)):
        cost[i] = rest
    for row in range(len(mean)):
        for i in range(len(cost)):
            white[i] = 0
        for column in range(row + 1):
            run, centre, factor = values[column, first:], mean[column], whitening[row, column]
            for i in range(len(cost)):
                white[i] += factor * (run[i] - centre)
        for i in range(len(cost)):
            square = white[i] * white[i]
            cost[i] += square if square < _MOST_SQUARE else _MOST_SQUARE


@kernel
def costs(values: Reals, means: Reals, whitening: Reals, rest: Reals, table: Reals) -> None:
    """Fill a table of shape (K, n)."""
    white = np.empty(_RUN, values.dtype)
    for first in range(0, values.shape[1], _RUN):
        for k in range(len(rest)):
            cost = table[k, first : first + _RUN]
            _cost_of_run(values, first, means[k], whitening[k], rest[k], white, cost)


@kernel
def cheapest(
    values: Reals, means: Reals, whitening: Reals, rest: Reals, codes: NDArray[np.int32]
) -> None:
    """Write each value's Gaussian of least cost to `codes`."""
    white, cost = np.empty(_RUN, values.dtype), np.empty(_RUN, values.dtype)
    least = np.empty(_RUN, values.dtype)
    for first in range(0, values.shape[1], _RUN):
        chosen = codes[first : first + _RUN]
        size = len(chosen)
        for i in range(size):
            least[i], chosen[i] = np.inf, 0
        for k in range(len(rest)):
            _cost_of_run(values, first, means[k], whitening[k], rest[k], white, cost[:size])
            for i in range(size):
                chosen[i] = np.int32(k) if cost[i] < least[i] else chosen[i]
                least[i] = min(cost[i], least[i])
