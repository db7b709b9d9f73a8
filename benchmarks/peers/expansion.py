"""Alpha-expansion by gco, on a Potts model in any dimension."""

import itertools
import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.scores import error

# gco works in integers; its own conversion from floats keeps too few digits of beta.
UNITS_PER_NAT = 1000


class Tuned(NamedTuple):
    """The setting with the fewest errors."""

    error: float
    beta: float
    connectivity: int


def neighbour_pairs(
    shape: tuple[int, ...], connectivity: int
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Return each pair of neighbours once, as flat indices, and its weight of 1 / distance."""
    index = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    window = {-1: slice(1, None), 0: slice(None), 1: slice(-1)}
    pairs, weights = [], []
    for offset in itertools.product((-1, 0, 1), repeat=len(shape)):
        axes_crossed = np.count_nonzero(offset)
        if offset > (0,) * len(shape) and axes_crossed <= connectivity:
            first = index[tuple(window[step] for step in offset)].ravel()
            second = index[tuple(window[-step] for step in offset)].ravel()
            pairs.append(np.column_stack([first, second]))
            weights.append(np.full(first.size, axes_crossed**-0.5))
    return np.concatenate(pairs), np.concatenate(weights)


def alpha_expansion(cost: NDArray[Any], beta: float, connectivity: int = 1) -> NDArray[np.int32]:
    """Return labels 1..K for a (*shape, K) cost table, expanding until nothing changes."""
    import gco

    shape, classes = cost.shape[:-1], cost.shape[-1]
    pairs, weights = neighbour_pairs(shape, connectivity)
    labels: NDArray[np.int32] = gco.cut_general_graph(
        pairs,
        np.rint(UNITS_PER_NAT * beta * weights).astype(np.int32),
        np.rint(UNITS_PER_NAT * cost.reshape(-1, classes)).astype(np.int32),
        1 - np.eye(classes, dtype=np.int32),
        down_weight_factor=1,
    )
    return labels.reshape(shape) + 1


def tuned_expansion(
    cost: NDArray[Any], truth: NDArray[Any], connectivities: Iterable[int] = (1,)
) -> Tuned:
    """Pick beta and the neighbourhood by looking at the truth (labels 1..K)."""
    return min(_best_beta(cost, truth, connectivity) for connectivity in connectivities)


def _best_beta(cost: NDArray[Any], truth: NDArray[Any], connectivity: int) -> Tuned:
    """Walk downhill in error on a ladder of betas 19% apart, by long strides and then short."""
    # The usual best beta is about 2.5 over the weight of a site's share of the pairs.
    start = 2.5 * truth.size / float(neighbour_pairs(truth.shape, connectivity)[1].sum())

    @cache
    def trial(rung: int) -> Tuned:
        beta = start * 2 ** (rung / 4)
        return Tuned(error(alpha_expansion(cost, beta, connectivity), truth), beta, connectivity)

    rung = 0
    for stride in (2, 1):
        while (
            best := min(rung, rung - stride, rung + stride, key=lambda r: trial(r).error)
        ) != rung:
            rung = best
    return trial(rung)
