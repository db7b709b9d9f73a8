"""Exact inference, against the published solutions of the UAI 2014 competition."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, case
from benchmarks.measure import timed
from mrfield.inference import exact_posterior
from mrfield.model import Energy, Lattice, Potts


@case
def uai_grids(bench: Bench) -> None:
    """Marginals and log Z of one 10x10 and two 20x20 spin glasses."""
    for name in ("Grids_12", "Grids_15", "Grids_17"):
        energy = _read_grid(bench.data(f"uai/{name}.uai"))
        warm_up = partial(exact_posterior, Energy(Lattice((2, 2)), np.ones((2, 2, 2)), Potts(1)))
        posterior, seconds = timed(partial(exact_posterior, energy), 1, warm_up)
        marginals = np.array(bench.data(f"uai/{name}.uai.MAR").read_text().split()[2:], float)
        log_z = float(bench.data(f"uai/{name}.uai.PR").read_text().split()[1])
        gap = np.abs(posterior.marginals.reshape(-1, 2) - marginals.reshape(-1, 3)[:, 1:]).max()
        bench.figure(f"{name} largest gap in a marginal", gap, at_most=1e-5)
        gap = abs(posterior.log_partition / math.log(10) - log_z)
        rounding = 5e-6 * 10 ** math.floor(math.log10(log_z))  # it is given to six digits
        bench.figure(f"{name} gap in log10 Z", gap, at_most=rounding)
        bench.figure(f"{name} time", seconds, "s")


def _read_grid(path: Path) -> Energy:
    """Return a square binary network, each pair's table split into costs and a signed weight."""
    numbers = iter(map(float, path.read_text().split()[1:]))

    def counted() -> list[float]:
        return [next(numbers) for _ in range(int(next(numbers)))]

    side = math.isqrt(len(counted()))
    scopes = [[int(site) for site in counted()] for _ in range(int(next(numbers)))]
    cost, weights = np.zeros((side * side, 2)), {1: np.zeros(side**2), side: np.zeros(side**2)}
    for scope in scopes:
        table = -np.log(counted())
        if len(scope) == 1:
            cost[scope[0]] += table
            continue
        neither, second, first, both = table
        weight = (first + second - neither - both) / 2
        weights[abs(scope[1] - scope[0])][min(scope)] += weight
        cost[scope[0]] += neither, first - weight
        cost[scope[1], 1] += second - neither - weight
    by_offset = {(0, 1): weights[1].reshape(side, side), (1, 0): weights[side].reshape(side, side)}
    lattice = Lattice((side, side), edge_weights=by_offset)
    return Energy(lattice, cost.reshape(side, side, 2), Potts(1))
