"""Volumes beyond memory."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mrfield
from benchmarks.commands import MRFIELD, finish, seconds_and_peak_bytes
from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs
from benchmarks.measure import timed
from benchmarks.scores import error

SHAPE = (512, 768, 768)
PART = np.s_[:256, :384, :384]  # small enough to segment whole


@case
def blocks(bench: Bench) -> None:
    """A 512x768x768 Zarr volume of three classes, by the plain command."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        volume, truth = _volume()
        mrfield.io.write(folder / "scan.zarr", volume)
        command = (*MRFIELD, "segment", folder / "scan.zarr", "-k", 3, "-o", folder / "labels.zarr")
        part = volume[PART].copy()
        whole, part_seconds = timed(
            partial(mrfield.segment, part, 3), 1, partial(mrfield.segment, part[:40], 3)
        )
        seconds, peak = seconds_and_peak_bytes(*command)
        bench.figure("time", seconds, "s")
        bench.figure("peak memory", peak / 1e9, "GB", at_most=2)
        speed = volume.size / seconds / (part.size / part_seconds)
        bench.figure("speed per voxel against in memory", speed, "x", at_least=0.5)
        labels = mrfield.io.read(folder / "labels.zarr").data
        ratio = error(labels[PART], truth[PART]) / error(whole.labels, truth[PART])
        bench.figure("error", error(labels, truth), "%")
        bench.figure("error against untiled", ratio, "x", at_most=1.02)
        _seams(bench, part, truth[PART], whole)
        _killed(bench, folder, part)


def _volume() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    # Mirrored copies of a size that is no power of two make a large truth quickly.
    small = noisy_blobs((150, 170, 190), 3, grain=5, noise=0)[1].astype(np.uint8)
    truth = np.pad(
        small, [(0, n - m) for n, m in zip(SHAPE, small.shape, strict=True)], "symmetric"
    )
    rng, volume = np.random.default_rng(1), np.empty(SHAPE, np.uint8)
    for plane, labels in zip(volume, truth, strict=True):
        plane[:] = (68.5 + 30 * labels + 21 * rng.standard_normal(SHAPE[1:], np.float32)).clip(
            0, 255
        )
    return volume, truth


def _seams(bench: Bench, volume: NDArray[Any], truth: NDArray[Any], whole: Any) -> None:
    """The scene decides how hard the seams are, so each error is set against the untiled one."""
    tiled = mrfield.segment(mrfield.tiles.Source(volume), model=whole.model)
    near = np.zeros(volume.shape, bool)
    for axis, sizes in enumerate(tiled.labels.chunks):
        for seam in np.cumsum(sizes)[:-1]:
            np.moveaxis(near, axis, 0)[seam - 2 : seam + 2] = True
    wrong, untiled = np.asarray(tiled.labels) != truth, whole.labels != truth
    for name, sites in (("within 2 sites of seams", near), ("elsewhere", ~near)):
        ratio = wrong[sites].sum() / untiled[sites].sum()
        bench.figure(f"error against untiled, {name}", ratio, "x", at_most=1.02)


def _killed(bench: Bench, folder: Path, volume: NDArray[Any]) -> None:
    mrfield.io.write(folder / "part.zarr", volume)
    command = [*MRFIELD, "segment", str(folder / "part.zarr"), "-k", "3", "-q", "-o"]
    finish(*command, folder / "calm.zarr")
    with subprocess.Popen([*command, str(folder / "killed.zarr")]) as process:
        while process.poll() is None and not list(folder.glob("killed.zarr.unfinished/block-*")):
            time.sleep(0.02)
        process.kill()
    bench.figure("outputs left by a killed run", (folder / "killed.zarr").exists(), at_most=0)
    finish(*command, folder / "killed.zarr")
    calm, resumed = (mrfield.io.read(folder / name).data for name in ("calm.zarr", "killed.zarr"))
    bench.figure("labels that differ after it resumes", np.sum(calm != resumed), at_most=0)
