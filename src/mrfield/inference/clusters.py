"""Cluster moves: Swendsen-Wang with the data term.

Equal neighbours are bonded at random, and each cluster draws a new label from its summed costs. So
a whole region on which the data are nearly silent changes at once, which single sites cannot do
under a strong prior. A region that the data do pin down never changes, and the move is wasted.
"""

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.chain import Chain
from mrfield.inference.grid import Grid, is_potts
from mrfield.inference.layout import evenly_spread
from mrfield.kernels.clusters import find_clusters, relabel_clusters
from mrfield.kernels.random import sweep_keys
from mrfield.kernels.site import NO_SITE
from mrfield.model import Energy

_SWEEPS_A_MOVE = 8  # which cost about a quarter as much as the move
# Near the critical strength, single sites take a whole run to turn a cluster of this size.
_CRITICAL_STRENGTH, _STUCK_SITES = 3.5, 400
_GLANCES, _GLANCE = 16, 256  # runs of cells whose costs are looked at
_NEAR_TIE, _MANY_TIES = 0.02, 0.1
_STREAM = 0x5357  # keeps these random numbers apart from those of the sweeps


def has_clusters(energy: Energy) -> bool:
    """Whether every edge only rewards equal labels, as bonds require."""
    lattice = energy.lattice
    attractive = all(lattice.weight(offset).min() >= 0 for offset in lattice.directions)
    return attractive and is_potts(energy.pair_costs)


def data_are_faint(energy: Energy) -> bool:
    """Whether, at a glance, many sites have two labels that cost nearly the same."""
    lattice, ties = energy.lattice, []
    for start in evenly_spread(lattice.size, _GLANCES).tolist():
        cells = slice(start, min(start + _GLANCE, lattice.size))
        costs = np.sort(energy.cost_rows(cells)[lattice.inside.flat[cells]], axis=1)
        ties += (costs[:, 1] - costs[:, 0] < _NEAR_TIE).tolist()
    return sum(ties) > _MANY_TIES * len(ties)


class ClusterMoves:
    """Swendsen-Wang for a chain on the CPU whose energy `has_clusters`."""

    def __init__(self, chain: Chain) -> None:
        lattice, self._chain = chain.lattice, chain
        needed = lattice.size * (24 * chain.classes + 12 * len(lattice.directions) + 20)
        checks.fits_in_memory(
            needed, f"cluster moves on shape {lattice.shape} (try method='gibbs')"
        )
        beta = min(float(np.ptp(chain.prior.matrix(chain.classes))), 1e30)
        self._grid, self._moves, self._moving = Grid(lattice), 0, 0.0
        self._chances = -np.expm1(np.float32(-beta) * self._grid.weights())
        strength = max(beta * lattice.total_weight(), 1.0)
        self._stuck = max(_STUCK_SITES * (_CRITICAL_STRENGTH / strength) ** 4, 1.0)
        costs = chain.pooled_costs((1,) * lattice.ndim, np.inf)
        self._costs = np.empty((self._grid.size, chain.classes), np.float32)
        for k in range(chain.classes):
            self._costs[:, k] = self._grid.plane(costs[..., k], np.float32)
        self._clusters = np.empty(self._grid.size, np.uint32)

    @property
    def moving(self) -> float:
        """The mean share of the sites that a move may change and that sweeps would not."""
        return self._moving / max(self._moves, 1) / self._chain.lattice.sites

    @property
    def variance(self) -> float:
        """A site's variance that so few moves must leave, even if none happened to succeed."""
        return self.moving * _SWEEPS_A_MOVE / self._chain.recorded

    def propose(self) -> NDArray[np.uint8]:
        """The chain's labels after a move."""
        plane, jumps = self._grid.plane(self._chain.labels, np.uint8, NO_SITE), self._grid.jumps
        streams = len(jumps) + 1
        keys = sweep_keys(self._chain.seed ^ _STREAM, self._moves * streams, streams)
        self._moves += 1
        count = find_clusters(plane, self._chances, jumps, keys, self._clusters)
        self._moving += relabel_clusters(
            plane, self._costs, self._clusters, count, keys[-1], self._stuck
        )
        return self._grid.image(plane)

    def run(self, sweeps: int, *, record: bool = True) -> None:
        """As `Chain.run`, with a cluster move before every few Gibbs sweeps."""
        chain = self._chain
        while sweeps:
            if chain.sweeps % _SWEEPS_A_MOVE == 0:
                chain.labels = self.propose()
            stretch = min(sweeps, -chain.sweeps % _SWEEPS_A_MOVE or _SWEEPS_A_MOVE)
            chain.run(stretch, record=record)
            sweeps -= stretch
