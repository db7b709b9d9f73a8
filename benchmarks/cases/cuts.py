"""MAP by graph cuts, against PyMaxflow and gco on the same energies."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs, true_cost
from benchmarks.measure import added_bytes, timed
from benchmarks.peers.expansion import alpha_expansion
from benchmarks.peers.pymaxflow import binary_cut, grid_expansion
from mrfield.inference import Estimator, Settings
from mrfield.model import Energy, Lattice, Potts

# Shape, grain, noise, beta and connectivity.
BINARY = {
    "512x512": ((512, 512), 16, 1, 1.25, 1),
    "512x512, 8 neighbours": ((512, 512), 16, 1, 0.8, 2),
    "512x512, heavy noise": ((512, 512), 16, 3, 1.5, 1),
    "2048x2048": ((2048, 2048), 16, 1, 1.25, 1),
    "96x96x96": ((96, 96, 96), 6, 1.5, 0.7, 1),
}
# Shape, classes, grain, noise and beta.
SEVERAL = {
    "512x512, 4 labels": ((512, 512), 4, 12, 1, 1.25),
    "256x256, 8 labels": ((256, 256), 8, 8, 1.5, 1.25),
    "48x48x48, 3 labels": ((48, 48, 48), 3, 4, 1, 0.7),
}


def own_cut(cost: NDArray[Any], beta: float, connectivity: int = 1) -> NDArray[np.uint8]:
    """Return mrfield's MAP labels, from the cost table and on one thread, like the peers."""
    energy = Energy(Lattice(cost.shape[:-1], connectivity=connectivity), cost, Potts(beta))
    return Estimator.of("map")(energy, Settings.of(threads=1)).labels


def _cost(shape: tuple[int, ...], classes: int, grain: float, noise: float) -> NDArray[np.float64]:
    image, _ = noisy_blobs(shape, classes, grain, noise)
    return true_cost(image, classes, noise).astype(np.float64)


def _corner(cost: NDArray[Any]) -> NDArray[Any]:
    return cost[(slice(16),) * (cost.ndim - 1)].copy()


@case
def binary_map(bench: Bench) -> None:
    """Exact MAP of two labels: energy, time with graph building, and memory."""
    for name, (shape, grain, noise, beta, connectivity) in BINARY.items():
        cost = _cost(shape, 2, grain, noise)
        energy = Energy(Lattice(shape, connectivity=connectivity), cost, Potts(beta))
        own, peer = (
            [partial(solve, table, beta, connectivity) for table in (cost, _corner(cost))]
            for solve in (own_cut, binary_cut)
        )
        labels, seconds = timed(own[0], 3, own[1])
        bench.figure(f"{name} time", seconds, "s")
        with bench.optional(f"{name} PyMaxflow"):
            theirs, peer_seconds = timed(peer[0], 2, peer[1])
            gap = abs(energy(labels) / energy(theirs) - 1)
            bench.figure(f"{name} relative gap in energy", gap, at_most=1e-9)
            bench.figure(f"{name} speed against PyMaxflow", peer_seconds / seconds, "x", at_least=2)
            share = added_bytes(*own) / added_bytes(*peer)
            bench.figure(f"{name} memory against PyMaxflow", share, "x", at_most=0.5)


@case
def expansion(bench: Bench) -> None:
    """Alpha-expansion: energy against the better peer, and time against the faster."""
    for name, (shape, classes, grain, noise, beta) in SEVERAL.items():
        cost = _cost(shape, classes, grain, noise)
        energy = Energy(Lattice(shape), cost, Potts(beta))
        labels, seconds = timed(partial(own_cut, cost, beta))
        bench.figure(f"{name} time", seconds, "s")
        with bench.optional(f"{name} gco and PyMaxflow"):
            (first, first_seconds), (second, second_seconds) = (
                timed(partial(solve, cost, beta), 1, partial(solve, _corner(cost), beta))
                for solve in (alpha_expansion, grid_expansion)
            )
            excess = energy(labels) / min(energy(first - 1), energy(second)) - 1
            bench.figure(f"{name} energy above the better peer", excess, "%", at_most=0.001)
            speed = min(first_seconds, second_seconds) / seconds
            bench.figure(f"{name} speed against the faster peer", speed, "x", at_least=2)
