"""Each cell's nearest sample, and what neighbouring samples say about each other."""

import math

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Floats = NDArray[np.float32]
Owners = NDArray[np.int32]  # [row or column, *shape] of each cell's sample, or -1
Bytes = NDArray[np.uint8]


@inlined
def _adopt(
    owners: Owners,
    costs: Floats,
    cell: tuple[int, int],
    source: tuple[int, int],
    toll: float,
    aspect: tuple[float, float],
) -> int:
    """Give `cell` the sample of `source` if that is nearer. Return 1 if it had none before."""
    (i, j), (k, m) = cell, source
    row, column = owners[0, k, m], owners[1, k, m]
    if row < 0 or costs[0, i, j] <= 0:
        return 0
    paid = costs[1, k, m] + toll
    cost = paid + math.sqrt(((i - row) * aspect[0]) ** 2 + ((j - column) * aspect[1]) ** 2)
    if cost >= costs[0, i, j]:
        return 0
    fresh = owners[0, i, j] < 0
    owners[0, i, j], owners[1, i, j], costs[0, i, j], costs[1, i, j] = row, column, cost, paid
    return int(fresh)


@kernel
def spread_owners(
    owners: Owners, costs: Floats, contrast: Bytes, tolls: Floats, aspect: tuple[float, float]
) -> int:
    """Pass samples on to cells in a scan down and a scan up, and count the cells newly reached.

    `costs[0]` is the distance to the sample plus `costs[1]`, the tolls of the contrasts on the
    way. It starts at 0 on samples, below 0 outside the mask and infinite elsewhere.
    """
    _, height, width = owners.shape
    reached = 0
    for turn in range(2 * height):
        i = min(turn, 2 * height - 1 - turn)
        k = i - 1 if turn < height else i + 1
        for j in range(width if 0 <= k < height else 0):
            toll = tolls[contrast[0, min(i, k), j]]
            reached += _adopt(owners, costs, (i, j), (k, j), toll, aspect)
        for j in range(1, width):
            toll = tolls[contrast[1, i, j - 1]]
            reached += _adopt(owners, costs, (i, j), (i, j - 1), toll, aspect)
        for j in range(width - 2, -1, -1):
            reached += _adopt(owners, costs, (i, j), (i, j + 1), tolls[contrast[1, i, j]], aspect)
    return reached


@inlined
def _borders(owners: Owners, i: int, j: int, k: int, m: int) -> bool:
    """Whether the cell (k, m) exists and has another sample than (i, j)."""
    if not (0 <= k < owners.shape[1] and 0 <= m < owners.shape[2]) or owners[0, k, m] < 0:
        return False
    return bool(owners[0, k, m] != owners[0, i, j] or owners[1, k, m] != owners[1, i, j])


@kernel
def sum_slopes(values: Floats, owners: Owners, sums: Floats) -> None:
    """Add up, at each sample, the normal equations of the plane through it and its neighbours.

    `sums` has shape (*shape, 6): three terms of the matrix, two of the right-hand side, and the
    sum of squares.
    """
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            row, column = owners[0, i, j], owners[1, i, j]
            for k, m in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                if row >= 0 and _borders(owners, i, j, k, m):
                    down, across = float(owners[0, k, m] - row), float(owners[1, k, m] - column)
                    rise = values[owners[0, k, m], owners[1, k, m]] - values[row, column]
                    weight = 1 / (down * down + across * across) ** 2
                    sums[row, column, 0] += weight * down * down
                    sums[row, column, 1] += weight * down * across
                    sums[row, column, 2] += weight * across * across
                    sums[row, column, 3] += weight * down * rise
                    sums[row, column, 4] += weight * across * rise
                    sums[row, column, 5] += weight * rise * rise


@kernel
def count_agreement(
    state: Floats, owners: Owners, weight: Floats, limit: float, counts: Floats
) -> None:
    """Add up, at each sample, its border with other samples and how much of that has no jump.

    `state` is [channel, height or slope, *shape] and `counts` is (*shape, 2). A jump is a
    mismatch above `limit`, or further above it for samples whose weight is below 1.
    """
    for i in range(state.shape[2]):
        for j in range(state.shape[3]):
            row, column = owners[0, i, j], owners[1, i, j]
            for place in range(9 if row >= 0 else 0):
                k, m = i + place // 3 - 1, j + place % 3 - 1
                if _borders(owners, i, j, k, m):
                    total = 0.0
                    for planes in range(state.shape[0]):
                        rise = (k - i) * (state[planes, 1, i, j] + state[planes, 1, k, m])
                        rise += (m - j) * (state[planes, 2, i, j] + state[planes, 2, k, m])
                        total += (state[planes, 0, k, m] - state[planes, 0, i, j] - rise / 2) ** 2
                    trust = min(weight[row, column], weight[owners[0, k, m], owners[1, k, m]], 1.0)
                    counts[row, column, 0] += 1
                    counts[row, column, 1] += total * trust <= limit * limit
