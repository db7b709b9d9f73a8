"""Exact marginals, MAP and partition function, where a lattice is small or narrow.

Sites are taken row by row along the longest axis. If neighbours then lie at most W sites apart,
the work is proportional to the number of sites times K**W.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.grid import checked_costs
from mrfield.kernels.elimination import Doubles, Strip, follow, look_back, spread
from mrfield.model import Energy, Lattice
from mrfield.parallel import chunks
from mrfield.progress import Progress, Reporter, ignore

MOST_STATES = 1 << 22
MOST_WORK = 1 << 32  # sites times states times labels: a few minutes

_FREE_CELLS = 1 << 22  # of tables that are kept, not computed twice
_WORK_A_CALL = 1 << 23  # between chances for Ctrl-C
_LARGEST_PAIR_COST = 1e290


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    """Float64 marginals of shape (*shape, K), zero outside the mask, and log sum of exp(-U)."""

    marginals: Doubles
    log_partition: float


def exact_posterior(energy: Energy, report: Reporter = ignore) -> ExactPosterior:
    """The marginals and the log partition function. A lattice that is too wide is refused."""
    elimination = _Elimination(energy, report, summing=True)
    strip = elimination.strip
    marginals, chances = np.zeros_like(strip.costs), np.zeros(elimination.states)
    chances[0] = 1
    for start, futures in elimination.futures():
        spread(strip, start, futures, chances, marginals)
    return ExactPosterior(elimination.image(marginals), -elimination.total)


def log_partition(energy: Energy) -> float:
    """The natural log of the sum of exp(-U) over all labellings."""
    return -_Elimination(energy, ignore, summing=True).total


def exact_map(energy: Energy, report: Reporter = ignore) -> NDArray[np.uint8]:
    """A labelling of least energy, whatever the pair costs and the signs of the weights."""
    elimination = _Elimination(energy, report, summing=False)
    labels, state = np.empty(energy.lattice.sites, np.uint8), 0
    for start, futures in elimination.futures():
        state = follow(elimination.strip, start, futures, state, labels)
    return elimination.image(labels)


class _Elimination:
    """One pass from the last site to the first, which keeps a table at the end of each stretch."""

    def __init__(self, energy: Energy, report: Reporter, *, summing: bool) -> None:
        self._lattice, self._report, self._summing = energy.lattice, report, summing
        sites, classes = energy.lattice.sites, energy.classes
        self._ranks, lags, weights = _in_a_row(energy.lattice, classes)
        width = int(lags.max()) + 1
        self.states = _checked_states(energy.lattice, classes, width)
        length = max(math.isqrt(sites), _FREE_CELLS // self.states)
        self._stretches = chunks(sites, length)
        tables = len(self._stretches) + min(length, sites) + 3
        checks.fits_in_memory(8 * (tables * self.states + 3 * sites * classes), "exact inference")
        costs, self.total = self._costs(energy)
        digits = np.empty((width, self.states), np.uint8)
        for lag, row in enumerate(digits):
            row.reshape(-1, classes, classes**lag)[...] = np.arange(classes)[:, None]
        pairs = np.clip(energy.pair_costs, -_LARGEST_PAIR_COST, _LARGEST_PAIR_COST)
        self.strip = Strip(costs, lags, weights, pairs, digits)
        self._tables = np.zeros((min(length, sites) + 1, self.states))
        self._ends = [self._tables[0].copy()]
        for stretch in reversed(self._stretches):
            self.total += self._fill(stretch, self._ends[-1])
            self._ends.append(self._tables[0].copy())
            report(Progress("Eliminating", 0.5 - 0.5 * stretch.start / sites))
        self._ends.pop()

    def _costs(self, energy: Energy) -> tuple[Doubles, float]:
        """Each site's costs above its least, and the sum of those least."""
        costs, ranks = np.empty((energy.lattice.sites, energy.classes)), self._ranks.reshape(-1)
        for cells in chunks(len(ranks)):
            inside = ranks[cells] >= 0
            costs[ranks[cells][inside]] = energy.cost_rows(cells)[inside]
        least = costs.min(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return checked_costs(costs - least), float(least.sum())

    def _fill(self, stretch: slice, end: Doubles) -> float:
        length, removed = stretch.stop - stretch.start, 0.0
        self._tables[length] = end
        work = self.states * self.strip.costs.shape[1]
        for part in reversed(chunks(length, _WORK_A_CALL // work + 1)):
            rows = self._tables[part.start : part.stop + 1]
            removed += look_back(self.strip, stretch.start + part.start, rows, self._summing)
        return removed

    def futures(self) -> Iterator[tuple[int, Doubles]]:
        """From the first site on: where a stretch starts, and its tables."""
        for stretch, end in zip(self._stretches, reversed(self._ends), strict=True):
            if stretch.start:
                self._fill(stretch, end)
            yield stretch.start, self._tables[: stretch.stop - stretch.start + 1]
            self._report(Progress("Eliminating", 0.5 + 0.5 * stretch.stop / self._lattice.sites))

    def image(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the sites in a row, back in their places, with zeros outside the mask."""
        image = values[self._ranks]
        image[self._ranks < 0] = 0
        return image


def _in_a_row(
    lattice: Lattice, classes: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], Doubles]:
    """Each cell's place in the row or -1, and each site's `Strip.lags` and `Strip.weights`."""
    extent = np.array([side.stop - side.start for side in lattice.box])
    order = np.argsort(-extent, kind="stable")
    if lattice.mask is None and lattice.uniform and lattice.weight(lattice.directions[order[0]]):
        _checked_states(lattice, classes, lattice.sites // int(extent.max()))  # before any array
    inside = lattice.inside.transpose(order)
    ranks = np.where(inside, np.cumsum(inside).reshape(inside.shape) - 1, -1)
    ranks = np.ascontiguousarray(ranks.transpose(np.argsort(order)))
    # Along a diagonal the earlier end may be either, but it is the same for a whole direction.
    lags = np.zeros((lattice.sites, len(lattice.directions)), np.int32)
    weights = np.zeros(lags.shape)
    for direction, (here, there, weight) in enumerate(lattice.edges()):
        joined = weight != 0
        first, second = ranks[here][joined], ranks[there][joined]
        later = np.maximum(first, second)
        lags[later, direction] = np.abs(first - second) - 1
        weights[later, direction] = weight[joined]
    return ranks, lags, weights


def _checked_states(lattice: Lattice, classes: int, width: int) -> int:
    bits = width * math.log2(classes)
    if bits > math.log2(MOST_STATES) or lattice.sites * 2**bits * classes > MOST_WORK:
        raise ValueError(
            f"shape {lattice.shape} is too large for exact inference, which would visit "
            f"{classes}**{width} states at each of {lattice.sites:,} sites; the limits are "
            f"{MOST_STATES:,} states and {MOST_WORK // classes:,} visits. Use another method"
        )
    return int(classes**width)
