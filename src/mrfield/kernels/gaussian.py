"""The costs of Gaussian classes."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import kernel

Table = NDArray[np.float64]

_FURTHEST = 1e12  # deviations; beyond this a squared distance would overflow float32
_RUN = 512  # values that stay in the first-level cache


@kernel
def add_squared_distances(by_channel: Table, means: Table, whitening: Table, cost: Table) -> None:
    """Add to `cost[k, i]` the squared length of `whitening[k] @ (by_channel[:, i] - means[k])`.

    The matrices are lower triangular.
    """
    channels, count = by_channel.shape
    white = np.empty(_RUN)
    for start in range(0, count, _RUN):
        length = min(_RUN, count - start)
        for k in range(len(means)):
            total = cost[k, start : start + length]
            for row in range(channels):
                for i in range(length):
                    white[i] = 0
                for column in range(row + 1):
                    values = by_channel[column, start : start + length]
                    mean, factor = means[k, column], whitening[k, row, column]
                    for i in range(length):
                        white[i] += factor * (values[i] - mean)
                for i in range(length):
                    total[i] += min(white[i] * white[i], _FURTHEST**2)
