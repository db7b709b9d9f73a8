"""MAP by graph cuts: exact for two labels, and by alpha-expansion for more."""

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.grid import Grid
from mrfield.inference.mincut import MinCut
from mrfield.inference.posterior import Diagnostics, Estimate, modes_of
from mrfield.inference.settings import Settings
from mrfield.kernels.expansion import Floats, edge_terms, expand, site_gains
from mrfield.model import Energy
from mrfield.progress import Progress

_LARGEST_PAIR_COST = 1e20
_FORBIDDEN = 1e34  # more than all the edges round any region can cost
_LEAST_GAIN = 1e-5  # nats a site; a move that saves less has only broken ties
_MOST_CYCLES = 100
_MOST_KEPT_PLANES = 64  # of flow, over all labels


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
        _check_cuttable(self._pairs, self._weights)
        self._solver = MinCut(self._grid, settings.threads)
        self._flows: dict[int, Floats] = {}
        self._labels: NDArray[np.uint8] | None = None

    def minimise(self, energy: Energy) -> Estimate:
        """As `cut`. Only the costs of `energy` may differ from those given at first."""
        self._settings.report(Progress("Cutting", 0.0))
        labels, diagnostics = self._split(energy) if energy.classes == 2 else self._expand(energy)
        return Estimate(self._grid.image(labels), None, diagnostics)

    def _flow(self, label: int) -> Floats:
        if label not in self._flows:
            if not self._keeps_flows:
                self._flows.clear()
            self._flows[label] = np.zeros(self._weights.shape, np.float32)
        return self._flows[label]

    def _split(self, energy: Energy) -> tuple[NDArray[np.uint8], Diagnostics]:
        gains = self._grid.preference(energy, _FORBIDDEN, self._settings.threads)
        capacity, gain, _ = _move_terms(self._pairs, 1)[0, 0]
        if gain:
            for jump, weights in zip(self._grid.jumps, self._weights, strict=True):
                gains += gain * weights
                gains[jump:] += gain * weights[:-jump]
        sides = self._solver.sides(gains, capacity * self._weights, self._flow(1))
        return (sides > 0).view(np.uint8), Diagnostics(True, 1, 0.0)

    def _expand(self, energy: Energy) -> tuple[NDArray[np.uint8], Diagnostics]:
        """Offer each label in turn to every site, until none has been taken for a whole cycle."""
        classes = energy.classes
        costs = self._grid.costs(energy, _FORBIDDEN, self._settings.threads)
        if self._labels is None:
            self._labels = modes_of(np.negative(costs.T, order="C"), self._settings.threads)
        labels, settled, moves = self._labels, 0, 0
        gains, capacity = np.empty_like(costs[0]), np.zeros_like(self._weights)
        while settled < classes and moves < _MOST_CYCLES * classes:
            target, terms = moves % classes, _move_terms(self._pairs, moves % classes)
            site_gains(labels, costs, target, gains)
            for jump, weights, plane in zip(self._grid.jumps, self._weights, capacity, strict=True):
                edge_terms(labels, weights, jump, terms, plane, gains)
            sides = self._solver.sides(gains, capacity, self._flow(target))
            changed, saved = expand(labels, sides, gains, target)
            settled = 1 if saved > _LEAST_GAIN * changed else settled + 1
            moves += 1
            self._settings.report(Progress("Cutting", 1 - 0.5 ** (moves / classes)))
        return labels, Diagnostics(settled >= classes, moves, 0.0)


def _move_terms(pairs: NDArray[np.float64], target: int) -> Floats:
    """For an edge between each two labels: its capacity, and each end's gain from `target`."""
    first_moves, second_moves, both_move = pairs[target], pairs[:, [target]], pairs[target, target]
    capacity = (first_moves + second_moves - pairs - both_move) / 2
    gain = (pairs - first_moves + second_moves - both_move) / 2
    capacity[np.abs(capacity) < 1e-12 * np.abs(pairs).max()] = 0  # rounding, where a sum is tight
    return np.stack([capacity, gain, gain.T], axis=-1).astype(np.float32, order="C")


def _check_cuttable(pairs: NDArray[np.float64], weights: Floats) -> None:
    """A cut cannot express an edge that would rather be cut."""
    instead = "use method='anneal', or method='exact' on a narrow lattice"
    if pairs.any() and weights.min(initial=0) < 0:
        raise ValueError(f"graph cuts need edge weights of zero or more; {instead}")
    off_diagonal = pairs[~np.eye(len(pairs), dtype=bool)]
    if np.all(off_diagonal == pairs.max()) and np.ptp(np.diag(pairs)) == 0:
        return
    if any(_move_terms(pairs, target)[..., 0].min() < 0 for target in range(len(pairs))):
        raise ValueError(
            "graph cuts need pair costs that obey the triangle inequality, "
            f"costs[a, b] + costs[c, c] <= costs[a, c] + costs[c, b]; {instead}"
        )
