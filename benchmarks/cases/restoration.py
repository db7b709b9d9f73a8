"""Patterns through a symmetric channel: the paper's table, and `restore` against the best beta."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.images import blobs
from benchmarks.scores import error
from mrfield.paper import error_ratio, table_1
from mrfield.paper.experiments import COLUMNS

SHAPE = (256, 256)
PATTERNS = {"fine": (2, 1.5), "medium": (2, 4), "coarse": (2, 8), "coarse, 4 values": (4, 8)}
ERROR_RATES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
BETAS = np.geomspace(0.5, 4, 16)


@case
def paper(bench: Bench) -> None:
    """Marroquin's table 1 over 20 seeds, and figure 2."""
    table = table_1(20)
    errors = dict(zip(COLUMNS, table.errors.mean(axis=0), strict=True))
    bench.figure("MAP error", errors["MAP"], "%")
    for name in COLUMNS[3:]:
        bench.figure(f"{name} error", errors[name], "%")
        bench.figure(f"{name} against MAP", errors[name] / errors["MAP"], "x", at_most=0.6)
    least = table.energies[:, COLUMNS.index("MAP")] <= table.energies.min(axis=1) + 1e-6
    bench.figure("seeds in which MAP has the least energy", least.mean(), "%", at_least=1)
    ratios = error_ratio(np.linspace(0.1, 4, 100)[:, None], np.linspace(0.005, 0.495, 99))
    bench.figure("least ratio of figure 2", round(ratios.min(), 12), at_least=1)
    bench.figure("greatest ratio of figure 2", ratios.max())


@case
def restore(bench: Bench) -> None:
    """The default call, against the true error rate with the beta that the truth favours."""
    for seed, (name, (classes, grain)) in enumerate(PATTERNS.items()):
        truth = blobs(SHAPE, classes, grain, seed)
        for rate in ERROR_RATES:
            noisy = _corrupted(truth, classes, rate, np.random.default_rng(2 * seed + 1))
            own = error(mrfield.restore(noisy).labels, truth)
            best = min(
                error(mrfield.restore(noisy, beta=beta, error_rate=rate).labels, truth)
                for beta in BETAS
            )
            bench.figure(f"{name} at {rate}: error", own, "%", at_most=error(noisy, truth))
            bench.figure(f"{name} at {rate}: against the best beta", own / best, "x", at_most=1.15)


def _corrupted(
    truth: NDArray[Any], classes: int, rate: float, rng: np.random.Generator
) -> NDArray[Any]:
    others = (truth + rng.integers(1, classes, truth.shape)) % classes
    return np.where(rng.random(truth.shape) < rate, others, truth)
