"""Every feature and command at three sizes, beside the cost of bare sweeps."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

import mrfield
from benchmarks import silhouettes
from benchmarks.commands import MRFIELD, finish
from benchmarks.harness import Bench, case
from benchmarks.images import blobs, noisy_blobs
from benchmarks.measure import timed
from mrfield.inference import Chain
from mrfield.model import Energy, Lattice, Potts

SIDES = (64, 500, 1600)  # small, usual, and ten times the sites
Job = Callable[[], object]


def _scene(shape: tuple[int, ...], classes: int, noise: float = 0.6) -> tuple[Any, Any]:
    return noisy_blobs(shape, classes, grain=7, noise=noise, seed=11)


def _labelling(side: int) -> dict[str, Job]:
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
    signal = np.repeat(truth.ravel()[::16], 16) + rng.normal(0, 0.6, side * side // 16 * 16)
    result = segment()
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
        "signal": partial(mrfield.segment, signal, 3),
        "exact, a tenth, 4 wide": partial(
            mrfield.segment, image.reshape(-1, 4)[: side * side // 40], 3, spacing=1, method="exact"
        ),
        "whiteness": partial(segment, fit="whiteness"),
        "measure": result.measure,
        "10 samples": partial(result.sample, 10),
        "simulate": partial(mrfield.simulate, square),
        "refine": partial(mrfield.refine, probabilities),
        "refine, guided": partial(mrfield.refine, probabilities, guide=colour),
        "restore": partial(mrfield.restore, flipped),
        "restore, fast": partial(mrfield.restore, flipped, method="fast"),
        "mumford_shah": partial(mrfield.mumford_shah, image, 3),
    }


def _surfaces(side: int) -> dict[str, Job]:
    rng, truth = np.random.default_rng(side), blobs((side, side), 3, 7 + side / 50, seed=11)
    depth = 5.0 * truth + np.linspace(0, 20, side) + rng.normal(0, 0.5, truth.shape)
    kept = rng.random(truth.shape) < 0.05
    sparse = np.where(kept, depth, np.nan)
    points = np.column_stack([np.argwhere(kept) + rng.random((kept.sum(), 2)), depth[kept]])
    reconstruct = partial(mrfield.reconstruct, depth)
    return {
        "dense": reconstruct,
        "membrane": partial(reconstruct, smoothness="membrane"),
        "creases": partial(reconstruct, lines="creases"),
        "map": partial(reconstruct, estimator="map"),
        "mpm": partial(reconstruct, estimator="mpm", levels=np.arange(0, 32, 4)),
        "sparse": partial(mrfield.reconstruct, sparse),
        "guided": partial(mrfield.reconstruct, sparse, guide=truth),
        "points": partial(mrfield.reconstruct_points, points, 1.0),
    }


def _aeroplanes(side: int) -> tuple[list[Any], list[Any]]:
    """Twenty silhouettes to learn from, and the first ten as noisy frames."""
    views = [
        silhouettes.rendered(turn, (80, 80), 65, (160, 160))[0] for turn in np.linspace(0, 1, 20)
    ]
    masks = [silhouettes.posed(view, side**2 / 10, 0, side=side) for view in views]
    rng = np.random.default_rng(side)
    return masks, [mask + rng.normal(0, 0.5, mask.shape) for mask in masks[:10]]


def _shapes(side: int) -> dict[str, Job]:
    masks, frames = _aeroplanes(side)
    prior = mrfield.ShapePrior.fit(masks)
    fit = partial(mrfield.fit_shape, frames[0], prior)
    return {
        "learn 20, kernel": partial(mrfield.ShapePrior.fit, masks),
        "learn 20, gaussian": partial(mrfield.ShapePrior.fit, masks, kind="gaussian"),
        "energy": partial(prior.energy, masks[0]),
        "fit": fit,
        "fit from a start": partial(fit, start=masks[1]),
        "fit, membrane": partial(fit, smoothness="membrane"),
        "fit, no prior": partial(mrfield.fit_shape, frames[0]),
        "track 10": lambda: [each.mask for each in mrfield.track(frames, prior, start=masks[0])],
    }


def _commands(folder: Path, side: int) -> dict[str, Job]:
    """Whole processes, with their start-up and their files."""
    at, rng = folder / str(side), np.random.default_rng(side)
    at.mkdir(exist_ok=True)
    (image, truth), (masks, frames) = _scene((side, side), 3), _aeroplanes(side)
    inputs = {
        "image.png": (98 + 30 * image).clip(0, 255).astype(np.uint8),
        "chances.npy": special.softmax(-((image[..., None] - np.arange(3)) ** 2), axis=-1),
        "pattern.png": (truth == 1) ^ (rng.random(truth.shape) < 0.15),
        "depth.tif": (5 * truth + rng.normal(0, 0.5, truth.shape)).astype(np.float32),
        "masks.tif": np.array(masks),
        "frame.tif": frames[0].astype(np.float32),
        "frames.tif": np.array(frames, np.float32),
    }
    for name, array in inputs.items():
        mrfield.io.write(at / name, array)
    lines = {
        "segment": "segment @image.png -k 3 -o @out.png",
        "segment, all outputs": "segment @image.png -k 3 -o @out.png --probabilities @p.tif "
        "--uncertainty @u.tif --figure @f.png --summary @s.json --measure @m.csv",
        "refine": "refine @chances.npy --channel-axis -1 -o @out.tif",
        "restore": "restore @pattern.png -o @out.png",
        "mumford-shah": "mumford-shah @image.png -k 3 -o @out.png",
        "reconstruct": "reconstruct @depth.tif -o @out.tif",
        "reconstruct, figure": "reconstruct @depth.tif -o @out.tif --figure @f.png",
        "shape learn": "shape learn @masks.tif -o @prior.npz",
        "shape fit": "shape fit @frame.tif --prior @prior.npz -o @out.png",
        "shape track": "shape track @frames.tif --prior @prior.npz -o @out.tif",
        "shape track, animation": "shape track @frames.tif --prior @prior.npz -o @out.tif "
        "--animation @a.gif",
        "simulate": f"simulate --shape {side} {side} -o @out.tif",
        "compare": "compare @image.png @pattern.png",
    }
    return {
        name: partial(finish, *MRFIELD, *(at / w[1:] if w[0] == "@" else w for w in line.split()))
        for name, line in lines.items()
    }


@case
def survey(bench: Bench) -> None:
    """Seconds for each labelling feature at 64x64, 500x500 and 1600x1600, and the worst growth."""
    for side in SIDES:
        energy = Energy(Lattice((side, side)), np.zeros((side, side, 3), np.float32), Potts(1))
        bench.figure(f"200 bare sweeps, {side}", timed(partial(Chain(energy).run, 200), 1)[1], "s")
    _tabulate(bench, _labelling)


@case
def survey_surfaces(bench: Bench) -> None:
    """The same for surfaces."""
    _tabulate(bench, _surfaces)


@case
def survey_shapes(bench: Bench) -> None:
    """The same for shapes."""
    _tabulate(bench, _shapes)


@case
def survey_commands(bench: Bench) -> None:
    """The same for the commands."""
    with tempfile.TemporaryDirectory() as folder:
        _tabulate(bench, partial(_commands, Path(folder)))


def _tabulate(bench: Bench, jobs_at: Callable[[int], dict[str, Job]]) -> None:
    seconds: dict[str, list[float]] = {}
    for side in SIDES:
        for name, job in jobs_at(side).items():
            warm_up = None if side == SIDES[0] else lambda: None
            seconds.setdefault(name, []).append(timed(job, 1, warm_up)[1])
    for name, times in seconds.items():
        for side, time in zip(SIDES, times, strict=True):
            bench.figure(f"{name}, {side}", time, "s")
    growth = {name: times[2] / times[1] for name, times in seconds.items()}
    worst = max(growth, key=growth.__getitem__)
    sites = math.pow(SIDES[2] / SIDES[1], 2)
    bench.figure(
        f"worst growth over that of the sites: {worst}", growth[worst] / sites, "x", at_most=1.5
    )
