"""The Gibbs sampler as one would first write it in numba: a site at a time, in raster order."""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit
def scalar_gibbs(cost: NDArray[Any], beta: float, sweeps: int) -> NDArray[np.float32]:
    """Return the marginals of a four-neighbour Potts model with a (rows, columns, K) cost."""
    rows, columns, classes = cost.shape
    labels = np.zeros((rows, columns), np.uint8)
    visits = np.zeros(cost.shape, np.float32)
    cumulative = np.empty(classes)
    for _ in range(sweeps):
        for i in range(rows):
            for j in range(columns):
                total = 0.0
                for k in range(classes):
                    agreeing = (
                        (i > 0 and labels[i - 1, j] == k)
                        + (i < rows - 1 and labels[i + 1, j] == k)
                        + (j > 0 and labels[i, j - 1] == k)
                        + (j < columns - 1 and labels[i, j + 1] == k)
                    )
                    total += math.exp(beta * agreeing - cost[i, j, k])
                    cumulative[k] = total
                threshold = np.random.random() * total  # noqa: NPY002
                drawn = 0
                while cumulative[drawn] < threshold:
                    drawn += 1
                labels[i, j] = drawn
                visits[i, j, drawn] += 1
    return visits / np.float32(sweeps)
