"""Surface reconstruction from real depth maps and elevations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.measure import timed
from benchmarks.peers import depth as peers
from benchmarks.surfaces import Grid, coverage, rmse

SCENES = ("tsukuba", "venus", "teddy", "art", "motorcycle")
SHARE = 0.05  # of the known pixels, in the sparse cases
NEARBY = 8  # pixels
SMALL = np.s_[100:140, 100:140]
LEAST_EDGE, RAMP = 2500, 0.2  # half a metre in the frame's units, and a share of the edge's height


@dataclass(frozen=True)
class Scene:
    """True disparities with NaN where unknown, their noisy samples, and perhaps a guide."""

    name: str
    truth: Grid
    depth: Grid
    guide: Grid | None


def scenes(bench: Bench, share: float = 1, guided: bool = False) -> list[Scene]:
    """Return each scene with its holes filled, noise of sd 1, and a share of its known pixels."""
    found = []
    for name in SCENES:
        truth = np.asarray(mrfield.io.read(bench.data(f"middlebury/{name}_truth.tif")).data, float)
        nearest = ndimage.distance_transform_edt(np.isnan(truth), None, False, True)
        depth = truth[tuple(nearest)] + np.random.default_rng(1).standard_normal(truth.shape)
        if share < 1:
            depth[np.isnan(truth) | (np.random.default_rng(0).random(truth.shape) >= share)] = (
                np.nan
            )
        guide = mrfield.io.read(bench.data(f"middlebury/{name}_left.png")).data if guided else None
        found.append(Scene(name, truth, depth, guide))
    return found


def run_mrfield(bench: Bench, problems: list[Scene], max_rmse: float) -> list[float]:
    """Record the default call's figures, and return its seconds on each scene."""
    errors, held, times = [], [], []
    for scene in problems:
        call = partial(mrfield.reconstruct, scene.depth, guide=scene.guide)
        surface, seconds = timed(call, 1, partial(mrfield.reconstruct, scene.depth[SMALL]))
        errors.append(rmse(surface.values, scene.truth))
        held.append(coverage(surface, scene.truth))
        times.append(seconds)
        bench.figure(f"{scene.name} RMSE", errors[-1])
        bench.figure(f"{scene.name} 90% intervals hold", held[-1], "%")
    bench.figure("mrfield RMSE", fmean(errors), at_most=max_rmse)
    bench.figure("90% intervals hold", fmean(held), "%", at_least=0.84, at_most=0.96)
    bench.figure("mrfield time", fmean(times), "s")
    return times


def run_peer(bench: Bench, name: str, peer: Callable[[Grid], Grid], problems: list[Scene]) -> float:
    """Record a peer's mean error and time, and return the time."""
    runs = [timed(partial(peer, s.depth), 1, partial(peer, s.depth[SMALL])) for s in problems]
    errors = [rmse(values, s.truth) for (values, _), s in zip(runs, problems, strict=True)]
    bench.figure(f"{name} RMSE", fmean(errors))
    bench.figure(f"{name} time", seconds := fmean(seconds for _, seconds in runs), "s")
    return seconds


@case
def depth_dense(bench: Bench) -> None:
    """Five disparity maps in noise of sd 1, against total variation and mumfordshah2d."""
    problems = scenes(bench)
    times = run_mrfield(bench, problems, max_rmse=0.21)
    run_peer(bench, "total variation", partial(peers.total_variation, weight=1), problems)
    with bench.optional("mumfordshah2d"):
        seconds = run_peer(bench, "mumfordshah2d", peers.mumford_shah, problems)
        bench.figure("speed against mumfordshah2d", seconds / fmean(times), "x", at_least=30)


def _sparse_case(bench: Bench, problems: list[Scene], max_rmse: float) -> None:
    seconds = fmean(run_mrfield(bench, problems, max_rmse))
    peer_seconds = run_peer(bench, "biharmonic", peers.biharmonic, problems)
    bench.figure("speed against biharmonic", peer_seconds / seconds, "x", at_least=2)


@case
def depth_sparse(bench: Bench) -> None:
    """5% of those pixels, against biharmonic inpainting and linear interpolation with TV."""
    problems = scenes(bench, SHARE)
    _sparse_case(bench, problems, max_rmse=1.44)
    run_peer(bench, "linear + total variation", peers.linear_then_total_variation, problems)


@case
def depth_guided(bench: Bench) -> None:
    """The same samples with the left photograph as a guide."""
    _sparse_case(bench, scenes(bench, SHARE, guided=True), max_rmse=1.20)


@case
def dem(bench: Bench) -> None:
    """An elevation model from 5% of its samples, against cubic interpolation inside their hull."""
    truth = np.asarray(mrfield.io.read(bench.data("dem/jacksboro.tif")).data, float)
    depth = np.where(np.random.default_rng(0).random(truth.shape) < SHARE, truth, np.nan)
    surface, cubic = mrfield.reconstruct(depth), peers.interpolated(depth, "cubic")
    in_hull = np.where(np.isnan(cubic), np.nan, truth)
    bench.figure("cubic RMSE", rmse(cubic, in_hull), "m")
    bench.figure("mrfield RMSE", rmse(surface.values, in_hull), "m", at_most=rmse(cubic, in_hull))
    bench.figure("90% intervals hold", coverage(surface, truth), "%", at_least=0.84, at_most=0.96)
    bench.figure("false cliffs", np.count_nonzero(surface.lines), at_most=0)


@case
def kinect(bench: Bench) -> None:
    """A raw depth frame with a third missing: is it whole, and are the edges in its holes steps?"""
    frame = mrfield.io.read(bench.data("kinect/desk_depth.png")).data
    photograph = mrfield.io.read(bench.data("kinect/desk_rgb.png")).data
    for name, guide in (("mrfield", None), ("mrfield guided", photograph)):
        values = mrfield.reconstruct(frame, nodata=0, guide=guide).values
        bench.figure(f"{name} unfilled pixels", np.count_nonzero(~(values > 0)), at_most=0)
        bench.figure(f"{name} pixels on ramps", _share_on_ramps(values, frame), "%")
    linear = peers.interpolated(np.where(frame > 0, frame, np.nan), "linear")
    bench.figure("linear pixels on ramps", _share_on_ramps(linear, frame), "%")


def _share_on_ramps(values: Grid, frame: Grid) -> float:
    """Of missing pixels near a high edge, the share that are far from every depth seen nearby."""
    seen = np.pad(np.where(frame > 0, frame, np.nan), NEARBY, constant_values=np.nan)
    windows = sliding_window_view(seen.astype(np.float32), (2 * NEARBY + 1,) * 2)[frame == 0]
    height = np.fmax.reduce(windows, axis=(1, 2)) - np.fmin.reduce(windows, axis=(1, 2))
    gaps = np.fmin.reduce(np.abs(windows - values[frame == 0, None, None]), axis=(1, 2))
    return float(np.mean((gaps > RAMP * height)[height > LEAST_EDGE]))
