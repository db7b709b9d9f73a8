"""The binary problem of an expansion move: each site keeps its label or takes a new one."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import kernel

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]


@kernel
def site_gains(labels: Labels, costs: Floats, target: int, gains: Floats) -> None:
    """Write what each site saves in cost by taking the label `target`."""
    offered = costs[target]
    for i, label in enumerate(labels):
        gains[i] = costs[label, i] - offered[i]


@kernel
def edge_terms(
    labels: Labels, weights: Floats, jump: int, terms: Floats, capacity: Floats, gains: Floats
) -> None:
    """Write the capacities of one direction's edges, and add to the gains of their ends.

    For an edge of weight 1 from label a to b, `terms[a, b]` holds its capacity and both gains.
    """
    far_labels, far_gains = labels[jump:], gains[jump:]
    for i in range(len(far_labels)):
        here, there, weight = labels[i], far_labels[i], weights[i]
        capacity[i] = weight * terms[here, there, 0]
        if here != there or terms[here, here, 1] != 0:
            gains[i] += weight * terms[here, there, 1]
            far_gains[i] += weight * terms[here, there, 2]


@kernel
def expand(
    labels: Labels, sides: NDArray[np.int8], gains: Floats, target: int
) -> tuple[int, float]:
    """Give `target` to the sites on the positive side; return their number and summed gain."""
    count, total = 0, 0.0
    for i, side in enumerate(sides):
        if side > 0 and labels[i] != target:
            labels[i] = target
            count, total = count + 1, total + gains[i]
    return count, total
