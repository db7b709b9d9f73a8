"""Surface reconstruction from simulated data: estimators, size and the GPU."""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

import mrfield
from benchmarks.harness import Bench, MissingError, case
from benchmarks.measure import added_bytes, timed
from benchmarks.surfaces import Grid, coverage, large_scene, rmse, still_life
from mrfield.inference import Settings, cuda
from mrfield.surface.chain import State, SurfaceChain
from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Samples
from mrfield.surface.tables import Schedule

QUANTISED = SurfaceModel(noise=1, roughness=0.3, bending=None, step=5, beta=0.3)
PLATE = SurfaceModel(noise=1, roughness=0.15, bending=0.06, step=10)


def _chain(depth: Grid, model: SurfaceModel, settings: Settings, weight: float = 1) -> SurfaceChain:
    """Return a chain that starts at `depth`, which it also has as its samples."""
    everywhere = np.ones(depth.shape, bool)
    samples = Samples(np.float32([depth]), np.float32(weight) * everywhere, everywhere)
    facets = np.float32([[depth, 0 * depth, 0 * depth]])
    return SurfaceChain(
        samples, model, State(facets, np.stack([~everywhere] * 2), ~everywhere), settings
    )


@case
def surface_levels(bench: Bench) -> None:
    """Squared error of TPM, MPM and MAP on rounded draws from the prior, a third seen."""
    errors: dict[str, list[float]] = {"tpm": [], "mpm": [], "map": []}
    for seed in range(6):
        chain = _chain(np.zeros((96, 96)), QUANTISED, Settings.of(rng=seed), weight=0)
        chain.run(Schedule(3000))
        truth, rng = np.rint(chain.state().facets[0, 0]), np.random.default_rng(seed)
        depth = truth + QUANTISED.noise * rng.standard_normal(truth.shape)
        depth[rng.random(truth.shape) > 1 / 3] = np.nan
        levels = np.arange(truth.min(), truth.max() + 1)
        for estimator, found in errors.items():
            surface = mrfield.reconstruct(
                depth, levels=levels, estimator=estimator, model=QUANTISED
            )
            found.append(rmse(surface.values, truth) ** 2)
    for name in ("mpm", "map"):
        bench.figure(f"{name.upper()} squared error", fmean(errors[name]))
    least = min(fmean(errors["mpm"]), fmean(errors["map"]))
    bench.figure("TPM squared error", fmean(errors["tpm"]), at_most=least)


@case
def surface_large(bench: Bench) -> None:
    """2048x2048 with a hole a third as wide: growth of time from 512x512, and added memory."""
    small, large = large_scene(512), large_scene(2048)
    warm_up = partial(mrfield.reconstruct, small[:64, :64])
    _, small_seconds = timed(partial(mrfield.reconstruct, small), 1, warm_up)
    _, seconds = timed(partial(mrfield.reconstruct, large), 1, warm_up)
    bench.figure("mrfield time", seconds, "s")
    bench.figure("time for 16 times the pixels", seconds / small_seconds, "x", at_most=20)
    sparse = np.where(np.random.default_rng(0).random(large.shape) < 0.05, large, np.nan)
    for name, depth in (("dense", large), ("sparse", sparse)):
        with bench.optional(f"added memory, {name}"):
            # The peak comes with the first pair of chains, however long they are.
            added = added_bytes(partial(mrfield.reconstruct, depth, max_sweeps=8), warm_up)
            bench.figure(
                f"added memory per pixel, {name}", added / depth.size, "bytes", at_most=100
            )


@case
def gpu_surface(bench: Bench) -> None:
    """Surfaces on a GPU: agreement with the CPU, the speed of sweeps, and whole calls."""
    try:
        cuda.require()
    except RuntimeError as error:
        raise MissingError(str(error)) from error
    truth, picture = still_life((384, 384))
    depth = truth + np.random.default_rng(0).standard_normal(truth.shape)
    sparse = np.where(np.random.default_rng(1).random(truth.shape) < 0.05, depth, np.nan)
    _compare_first_sweep(bench, depth)
    _compare_calls(bench, "dense", truth, partial(mrfield.reconstruct, depth))
    _compare_calls(bench, "guided", truth, partial(mrfield.reconstruct, sparse, guide=picture))
    large = large_scene(2048)
    for device, sweeps in (("cpu", 20), ("cuda", 400)):
        chain = _chain(np.nan_to_num(large), PLATE, replace(Settings.of(), device=device))
        _, seconds = timed(partial(_sweep, chain, sweeps), 2)
        bench.figure(
            f"{device} site updates at 2048x2048", sweeps * large.size / seconds / 1e9, "/ns"
        )
        call = partial(mrfield.reconstruct, large, device=device)
        bench.figure(f"{device} time at 2048x2048", timed(call, 1, lambda: None)[1], "s")


def _sweep(chain: SurfaceChain, sweeps: int) -> None:
    chain.run(Schedule(sweeps, record=True))
    chain.lines()  # waits for the device


def _compare_first_sweep(bench: Bench, depth: Grid) -> None:
    """Rounding differs between devices and long chains amplify it, but one sweep must agree."""
    heights = []
    for device in ("cpu", "cuda"):
        chain = _chain(depth, PLATE, Settings.of(device=device))
        chain.run(Schedule(1))
        heights.append(chain.state().facets[0, 0])
    agreeing = np.mean(np.abs(heights[0] - heights[1]) < 1e-3)
    bench.figure("sites that agree after one sweep", agreeing, "%", at_least=0.999)


def _compare_calls(bench: Bench, name: str, truth: Grid, call: partial[mrfield.Surface]) -> None:
    surfaces = {}
    for device in ("cpu", "cuda"):
        surfaces[device], seconds = timed(partial(call, device=device), 1)
        bench.figure(f"{name} {device} time", seconds, "s")
        bench.figure(f"{name} {device} 90% intervals hold", coverage(surfaces[device], truth), "%")
    on_cpu, on_gpu = surfaces.values()
    ratio = rmse(on_gpu.values, truth) / rmse(on_cpu.values, truth)
    bench.figure(f"{name} RMSE against the CPU's", ratio, "x", at_least=0.95, at_most=1.05)
    gap = np.mean(np.abs(on_gpu.values - on_cpu.values) / on_cpu.std)
    bench.figure(f"{name} gap from the CPU, in error bars", gap, at_most=0.3)
