"""Moving data between image order and the slots of a chain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel
from mrfield.kernels.simd import LANES
from mrfield.kernels.site import NO_SITE, Floats

Indices = NDArray[np.int32]

_NEGLIGIBLE = 2.0**-50  # above the floor of a forbidden label's weight, below anything sampled


@kernel
def number_slots(
    mask: NDArray[np.bool_],
    starts: NDArray[np.int64],
    stored: Indices,
    colour_bits: int,
    count: int,
    slots: Indices,
) -> None:
    """Give each cell of some image rows its slot, or -1 outside the mask.

    `starts` holds the rows' padded positions, and `stored` each block's rank among the `count`
    that are stored.
    """
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            slot = -1
            if mask[row, column]:
                position = starts[row] + column
                index, colour = position >> colour_bits, position & ((1 << colour_bits) - 1)
                slot = (colour * count + stored[index // LANES]) * LANES + index % LANES
            slots[row, column] = slot


@kernel
def mark_blocks(
    mask: NDArray[np.bool_], starts: NDArray[np.int64], colour_bits: int, used: NDArray[np.bool_]
) -> None:
    """Mark the blocks that hold a site of some image rows."""
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            if mask[row, column]:
                used[((starts[row] + column) >> colour_bits) // LANES] = True


@kernel
def scatter(
    values: NDArray[Any], slots: Indices, places: NDArray[np.int64], planes: NDArray[Any]
) -> None:
    """Put each site's value at its place in the planes."""
    for i in range(len(slots)):
        if slots[i] >= 0:
            planes[np.uint64(places[slots[i] // LANES] + slots[i] % LANES)] = values[i]


@kernel
def gather_labels(
    planes: NDArray[np.uint8], slots: Indices, places: NDArray[np.int64], labels: NDArray[np.uint8]
) -> None:
    """The inverse of `scatter`."""
    for i in range(len(slots)):
        if slots[i] >= 0:
            labels[i] = planes[np.uint64(places[slots[i] // LANES] + slots[i] % LANES)]
        else:
            labels[i] = NO_SITE


@inlined
def _first(slot: int, classes: int) -> np.uint64:
    """Where a slot's first class lies in [block, class, lane]. Unsigned indices need no wrap."""
    return np.uint64(slot // LANES * classes * LANES + slot % LANES)


@kernel
def scatter_costs(table: Floats, columns: Indices, slots: Indices, cost: Floats) -> float:
    """Store `table[:, columns[i]]`, less its minimum, in slot `slots[i]`; sum the minima."""
    classes, removed = table.shape[0], 0.0
    for i in range(len(slots)):
        if slots[i] >= 0:
            first, column = _first(slots[i], classes), np.uint64(columns[i])
            least = table[0, column]
            for k in range(1, classes):
                least = table[k, column] if table[k, column] < least else least
            for k in range(classes):
                cost[first + np.uint64(k * LANES)] = table[k, column] - least
            removed += least
    return removed


@kernel
def tally(sums: Floats, rows: Indices, slots: Indices, totals: NDArray[np.float64]) -> None:
    """Add the sums of slot `slots[i]` to `totals[rows[i]]`."""
    classes = totals.shape[1]
    for i in range(len(slots)):
        if slots[i] >= 0:
            first, row = _first(slots[i], classes), np.uint64(rows[i])
            for k in range(classes):
                totals[row, k] += sums[first + np.uint64(k * LANES)]


@kernel
def sum_log_products(sums: Floats, rows: Indices, slots: Indices, factors: Floats) -> float:
    """The sum over sites of log(sums of slot `slots[i]` . `factors[rows[i]]`)."""
    classes, total, product = factors.shape[1], 0.0, 1.0
    for i in range(len(slots)):
        if slots[i] >= 0:
            first, row, dot = _first(slots[i], classes), np.uint64(rows[i]), np.float32(0)
            for k in range(classes):
                dot += sums[first + np.uint64(k * LANES)] * factors[row, k]
            product *= np.float64(dot)
            if not 1e-200 < product < 1e200:  # one logarithm serves many sites
                total, product = total + np.log(product), 1.0
    return float(total + np.log(product))


@kernel
def pool_costs(
    cost: Floats,
    slots: Indices,
    targets: NDArray[np.int64],
    across: int,
    cap: float,
    pooled: Floats,
) -> None:
    """Add the capped costs of image rows to `pooled[targets[row] + column // across]`."""
    classes = pooled.shape[1]
    for row in range(slots.shape[0]):
        target, filled = np.uint64(targets[row]), 0
        for slot in slots[row]:
            if slot >= 0:
                first = _first(slot, classes)
                for k in range(classes):
                    pooled[target, k] += min(cost[first + np.uint64(k * LANES)], np.float32(cap))
            filled += 1
            if filled == across:
                target, filled = target + np.uint64(1), 0


@kernel
def gather_marginals(sums: Floats, slots: Indices, marginals: Floats) -> None:
    """Write each cell's normalised sums to its row of `marginals`, or zeros if it is no site."""
    classes = marginals.shape[1]
    for i in range(len(slots)):
        if slots[i] < 0:
            for k in range(classes):
                marginals[i, k] = 0
            continue
        first, total = _first(slots[i], classes), np.float32(0)
        for k in range(classes):
            total += sums[first + np.uint64(k * LANES)]
        for k in range(classes):
            share = sums[first + np.uint64(k * LANES)] / total
            marginals[i, k] = share if share > _NEGLIGIBLE else 0


@kernel
def row_modes(marginals: Floats, modes: NDArray[np.uint8]) -> None:
    """The first largest entry of each row. NumPy's argmax is ten times slower on short rows."""
    for i in range(len(marginals)):
        best, most = 0, marginals[i, 0]
        for k in range(1, marginals.shape[1]):
            best = k if marginals[i, k] > most else best
            most = max(most, marginals[i, k])
        modes[i] = best
