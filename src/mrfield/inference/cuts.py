"""MAP by graph cuts: exact for two labels, and by alpha-expansion for more."""

import itertools

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.annealing import cool
from mrfield.inference.grid import Grid, is_potts
from mrfield.inference.mincut import MinCut
from mrfield.inference.posterior import Diagnostics, Estimate, modes_of
from mrfield.inference.settings import Settings
from mrfield.kernels.expansion import Floats, Labels, accept, edge_terms, site_gains
from mrfield.model import Energy
from mrfield.progress import Progress

_LARGEST_PAIR_COST = 1e20
_FORBIDDEN = 1e34  # more than all the edges round any region can cost
_LEAST_GAIN = 1e-5  # nats a site; a move that saves less has only broken ties
_DEAR = 20.0  # nats
_COOLING_SWEEPS = 32
_MOST_CYCLES = 100
_MOST_KEPT_PLANES = 64  # of flow, over all labels
_MOST_KEPT_FLOW = 1e3  # a larger one would round away the costs of the next problem


def cut(energy: Energy, settings: Settings) -> Estimate:
    """The labelling of least energy, or with more than two labels one that no expansion betters."""
    return Cuts(energy, settings).minimise(energy)


class Cuts:
    """Minimises energies that share a lattice and a prior, each from the flows of the last."""

    def __init__(self, energy: Energy, settings: Settings) -> None:
        lattice, classes = energy.lattice, energy.classes
        directions = len(lattice.directions)
        self._keeps_flows = classes * directions <= _MOST_KEPT_PLANES
        planes = 2 * classes + directions * (2 + (classes if self._keeps_flows else 1)) + 6
        checks.fits_in_memory(4 * planes * lattice.size, f"cutting shape {lattice.shape}")
        self._grid, self._settings = Grid(lattice), settings
        largest = max(float(np.abs(energy.pair_costs).max()), _LARGEST_PAIR_COST)
        self._pairs = energy.pair_costs * (_LARGEST_PAIR_COST / largest)
        self._weights = self._grid.weights()
        self._potts = is_potts(self._pairs)
        _check_cuttable(self._pairs, self._potts, self._weights)
        self._keeps_flows &= np.ptp(self._pairs) * self._weights.max(initial=0) < _MOST_KEPT_FLOW
        self._solver = MinCut(self._grid, settings.threads)
        self._flows: dict[int, Floats] = {}
        self._labels: Labels | None = None
        self._moves = 0

    def minimise(self, energy: Energy) -> Estimate:
        """As `cut`. Only the costs of `energy` may differ from those given at first."""
        self._settings.report(Progress("Cutting", 0.0))
        labels, diagnostics = self._split(energy) if energy.classes == 2 else self._expand(energy)
        return Estimate(self._grid.image(labels), None, diagnostics)

    def _flow(self, label: int) -> Floats:
        """The flow that last offered `label`, if it is worth keeping."""
        flow = self._flows.get(label, np.zeros(self._weights.shape, np.float32))
        if self._keeps_flows:
            self._flows[label] = flow
        return flow

    def _split(self, energy: Energy) -> tuple[Labels, Diagnostics]:
        gains = self._grid.preference(energy, _FORBIDDEN, self._settings.threads)
        (neither, one), (_, both) = self._pairs.tolist()
        capacity, gain = one - (neither + both) / 2, (neither - both) / 2
        if gain:
            for jump, weights in zip(self._grid.jumps, self._weights, strict=True):
                gains += gain * weights
                gains[jump:] += gain * weights[:-jump]
        sides = self._solver.sides(gains, capacity * self._weights, self._flow(1))
        return (sides > 0).view(np.uint8), Diagnostics(True, 1, 0.0)

    def _expand(self, energy: Energy) -> tuple[Labels, Diagnostics]:
        """Offer each label in turn to every site, until none has been taken for a whole cycle."""
        costs = self._grid.costs(energy, _FORBIDDEN, self._settings.threads)
        # A label that is tolerable everywhere would swallow the others if it went first.
        totals = [-np.minimum(plane, _DEAR).sum() for plane in costs]
        order, self._moves = np.argsort(totals, kind="stable").tolist(), 0
        if self._labels is None:
            self._labels = self._start(energy, costs, order)
        settled = 0
        for target in order * _MOST_CYCLES:
            settled = 1 if self._move(self._labels, target, costs) else settled + 1
            if settled == len(order):
                break
        return self._labels, Diagnostics(settled == len(order), self._moves, 0.0)

    def _start(self, energy: Energy, costs: Floats, order: list[int]) -> Labels:
        """The better parts of two labellings, since expansions alone can lock in a wrong region."""
        threads = self._settings.threads
        cheapest = modes_of(np.negative(costs.T, order="C"), threads)
        cooled = cool(energy, Settings(threads=threads), _COOLING_SWEEPS, depth=0.45).labels
        starts = cheapest, self._grid.plane(cooled, np.uint8)
        for labels, target in itertools.product(starts, order):
            self._move(labels, target, costs)
        self._move(*starts, costs)
        return cheapest

    def _move(self, labels: Labels, offer: int | Labels, costs: Floats) -> bool:
        """Let the best set of sites take a label, or another labelling's; say if that helped."""
        if isinstance(offer, int):
            offered, flow = np.full_like(labels, offer), self._flow(offer)
        else:
            offered, flow = offer, np.zeros_like(self._weights)
        gains, capacity = np.empty_like(costs[0]), np.zeros_like(self._weights)
        site_gains(labels, offered, costs, gains)
        pairs = self._pairs.astype(np.float32)
        for jump, weights, plane in zip(self._grid.jumps, self._weights, capacity, strict=True):
            edge_terms(labels, offered, pairs, self._potts, weights, jump, plane, gains)
        changed, saved = accept(labels, offered, self._solver.sides(gains, capacity, flow), gains)
        self._moves += 1
        self._settings.report(Progress("Cutting", 1 - 0.6 ** (self._moves / len(costs))))
        return saved > _LEAST_GAIN * changed


def _check_cuttable(pairs: NDArray[np.float64], potts: bool, weights: Floats) -> None:
    """A cut cannot express an edge that would rather be cut."""
    instead = "use method='anneal', or method='exact' on a narrow lattice"
    if pairs.any() and weights.min(initial=0) < 0:
        raise ValueError(f"graph cuts need edge weights of zero or more; {instead}")
    rounding = 1e-12 * np.abs(pairs).max()
    detours = (row[:, None] + row - pairs - row[c] for c, row in enumerate(pairs))
    if not potts and any(detour.min() < -rounding for detour in detours):
        raise ValueError(
            "graph cuts need pair costs that obey the triangle inequality, "
            f"costs[a, b] + costs[c, c] <= costs[a, c] + costs[c, b]; {instead}"
        )
