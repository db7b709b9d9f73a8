"""The binary problem of a move in which each site keeps its label or takes the one offered."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]

_RUN = 1024


@kernel
def site_gains(labels: Labels, offered: Labels, costs: Floats, gains: Floats) -> None:
    """Write what each site saves in cost by taking the offer."""
    for i, label in enumerate(labels):
        gains[i] = costs[label, i] - costs[offered[i], i]


@inlined
def _look_up(pairs: Floats, potts: bool, here: Labels, there: Labels, costs: Floats) -> None:
    if potts:  # which needs no table, and so is vectorised
        same, different = pairs[0, 0], pairs[0, -1]
        for i in range(len(costs)):
            costs[i] = same if here[i] == there[i] else different
    else:
        for i in range(len(costs)):
            costs[i] = pairs[here[i], there[i]]


@kernel
def edge_terms(
    labels: Labels,
    offered: Labels,
    pairs: Floats,
    potts: bool,
    weights: Floats,
    jump: int,
    capacity: Floats,
    gains: Floats,
) -> None:
    """Write the capacities of one direction's edges, and add to the gains of their ends.

    An edge that would rather be cut gets none, which only overrates the cost of cutting it.
    """
    scratch = np.empty((4, _RUN), np.float32)
    for start in range(0, len(labels) - jump, _RUN):
        count, far = min(_RUN, len(labels) - jump - start), start + jump
        for takers in range(4):
            here, there = offered if takers & 1 else labels, offered if takers & 2 else labels
            _look_up(pairs, potts, here[start:], there[far:], scratch[takers, :count])
        neither, first, second, both = scratch[0], scratch[1], scratch[2], scratch[3]
        weight, room, near_gains, far_gains = (
            weights[start:],
            capacity[start:],
            gains[start:],
            gains[far:],
        )
        for i in range(count):
            half = weight[i] * np.float32(0.5)
            room[i] = half * max((first[i] - neither[i]) + (second[i] - both[i]), np.float32(0))
            near_gains[i] += half * ((neither[i] - first[i]) + (second[i] - both[i]))
        for i in range(count):
            half = weight[i] * np.float32(0.5)
            far_gains[i] += half * ((neither[i] - second[i]) + (first[i] - both[i]))


@kernel
def accept(
    labels: Labels, offered: Labels, sides: NDArray[np.int8], gains: Floats
) -> tuple[int, float]:
    """Move the sites on the positive side; return their number and summed gain."""
    count, total = 0, 0.0
    for i, side in enumerate(sides):
        if (side > 0) & (labels[i] != offered[i]):
            labels[i] = offered[i]
            count, total = count + 1, total + gains[i]
    return count, total
