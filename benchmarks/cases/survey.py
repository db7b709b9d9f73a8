"""Every labelling feature at three sizes, beside the cost of bare sweeps."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.images import blobs, noisy_blobs
from benchmarks.measure import timed
from mrfield.inference import Chain
from mrfield.model import Energy, Lattice, Potts

SIDES = (64, 500, 1600)  # small, usual, and ten times the sites
Job = Callable[[], object]


def _scene(shape: tuple[int, ...], classes: int, noise: float = 0.6) -> tuple[Any, Any]:
    return noisy_blobs(shape, classes, grain=7, noise=noise, seed=11)


def _jobs(side: int) -> dict[str, Job]:
    """Calls on inputs of about `side` squared sites."""
    rng, square = np.random.default_rng(side), (side, side)
    image, truth = _scene(square, 3)
    segment = partial(mrfield.segment, image, 3)
    colour = rng.normal(0, 1, (3, 3))[truth - 1] + rng.normal(0, 0.8, (*square, 3))
    counts = rng.poisson(4.0 * truth**2)
    probabilities = special.softmax(-((image[..., None] - np.arange(3)) ** 2), axis=-1)
    thin = _scene((4, side // 2, side // 2), 3)[0]
    cube = _scene((round(side ** (2 / 3)),) * 3, 3)[0]
    flipped = (truth == 1) ^ (rng.random(square) < 0.15)
    depth = 5.0 * truth + np.linspace(0, 20, side) + rng.normal(0, 0.5, square)
    return {
        **{
            f"{k} classes": partial(mrfield.segment, _scene(square, k, 0.3)[0], k)
            for k in (2, 8, 32)
        },
        "3 classes": segment,
        "auto": partial(mrfield.segment, image),
        "colour": partial(mrfield.segment, colour, 3, channel_axis=-1),
        "sparse mask": partial(segment, mask=blobs(square, 8, 7, seed=12) == 1),
        "thin volume": partial(mrfield.segment, thin, 3),
        "volume": partial(mrfield.segment, cube, 3),
        "seeds": partial(segment, seeds=truth * (rng.random(square) < 0.01)),
        "shading": partial(mrfield.segment, image + np.linspace(0, 1.5, side), 3),
        **{name: partial(segment, estimator=name) for name in ("tpm", "map", "ml")},
        **{name: partial(segment, method=name) for name in ("metropolis", "cluster")},
        "anneal": partial(segment, estimator="map", method="anneal"),
        **{
            name: partial(mrfield.segment, counts + 1, 3, noise=name)
            for name in ("poisson", "rician", "gamma", "texture")
        },
        "measure": segment().measure,
        "refine": partial(mrfield.refine, probabilities),
        "refine, guided": partial(mrfield.refine, probabilities, guide=colour),
        "restore": partial(mrfield.restore, flipped),
        "restore, fast": partial(mrfield.restore, flipped, method="fast"),
        "mumford_shah": partial(mrfield.mumford_shah, image, 3),
        "reconstruct": partial(mrfield.reconstruct, depth),
    }


@case
def survey(bench: Bench) -> None:
    """Seconds for each feature at 64x64, 500x500 and 1600x1600, and the worst growth."""
    seconds: dict[str, list[float]] = {}
    small = _jobs(SIDES[0])
    for side in SIDES:
        energy = Energy(Lattice((side, side)), np.zeros((side, side, 3), np.float32), Potts(1))
        sweeps = {"200 bare sweeps, 3 classes": partial(Chain(energy).run, 200)}
        for name, job in (sweeps | _jobs(side)).items():
            seconds.setdefault(name, []).append(timed(job, 1, small.get(name))[1])
    for name, times in seconds.items():
        for side, time in zip(SIDES, times, strict=True):
            bench.figure(f"{name}, {side}", time, "s")
    growth = {name: times[2] / times[1] for name, times in seconds.items()}
    del growth["200 bare sweeps, 3 classes"]
    worst = max(growth, key=growth.__getitem__)
    sites = math.pow(SIDES[2] / SIDES[1], 2)
    bench.figure(
        f"worst growth over that of the sites: {worst}", growth[worst] / sites, "x", at_most=1.5
    )
