"""Bare Gibbs sweeps with face neighbours, marginals included."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs, true_cost
from benchmarks.measure import timed
from benchmarks.peers.scalar_gibbs import scalar_gibbs
from benchmarks.peers.thrml_gibbs import thrml_seconds

BETA = 1.0
SWEEPS = 100
PEER_SWEEPS = 20
PLANE = (1024, 1024)
VOLUME = (64, 128, 128)  # as many sites as the plane


@case
def sweep(bench: Bench) -> None:
    """Million site updates a second at 1024x1024, on one thread unless stated."""
    for classes in (2, 4):
        cost = _blob_cost(PLANE, classes)
        rate = _own_rate(cost, threads=1)
        bench.figure(f"K={classes} mrfield", rate, "M/s")
        _compare_peers(bench, cost, rate)
        _compare_scaling(bench, cost, rate)


def _compare_peers(bench: Bench, cost: NDArray[Any], rate: float) -> None:
    def compare(peer: str, seconds: float, target: float) -> None:
        peer_rate = _rate(cost, PEER_SWEEPS, seconds)
        bench.figure(f"{prefix} {peer}", peer_rate, "M/s")
        bench.figure(f"{prefix} speed against {peer}", rate / peer_rate, "x", at_least=target)

    prefix = f"K={cost.shape[-1]}"
    compare("scalar numba loop", timed(partial(scalar_gibbs, cost, BETA, PEER_SWEEPS))[1], 20)
    with bench.optional(f"{prefix} thrml"):
        compare("thrml", thrml_seconds(cost, BETA, PEER_SWEEPS), 15)


def _compare_scaling(bench: Bench, cost: NDArray[Any], rate: float) -> None:
    prefix = f"K={cost.shape[-1]}"
    threaded = _own_rate(cost, threads=2)
    bench.figure(f"{prefix} mrfield, two threads", threaded, "M/s")
    bench.figure(f"{prefix} speed of two threads against one", threaded / rate, "x", at_least=1.8)
    volume = _own_rate(_blob_cost(VOLUME, cost.shape[-1]), threads=1)
    bench.figure(f"{prefix} mrfield, 64x128x128", volume, "M/s")
    bench.figure(f"{prefix} cost per site, 3-D against 2-D", rate / volume, "x", at_most=1.5)
    large = _own_rate(np.tile(cost, (4, 4, 1)), threads=1, repeats=2)
    bench.figure(f"{prefix} mrfield, 4096x4096", large, "M/s")
    bench.figure(f"{prefix} cost per site, 4096x4096 against 1024x1024", rate / large, "x")


def _own_rate(cost: NDArray[Any], threads: int, repeats: int = 7) -> float:
    from mrfield.inference import Chain
    from mrfield.model import Energy, Lattice, Potts

    energy = Energy(Lattice(cost.shape[:-1], connectivity=1), cost, Potts(BETA))
    chain = Chain(energy, threads=threads)
    return _rate(cost, SWEEPS, timed(partial(chain.run, SWEEPS), repeats)[1])


def _blob_cost(shape: tuple[int, ...], classes: int) -> NDArray[np.float32]:
    image, _ = noisy_blobs(shape, classes, grain=12, noise=1)
    return true_cost(image, classes, noise=1)


def _rate(cost: NDArray[Any], sweeps: int, seconds: float) -> float:
    return float(cost[..., 0].size * sweeps / seconds / 1e6)
