"""Three tissues in T1-weighted MRI of the brain."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.harness import Bench, case
from benchmarks.problems import Problem, run_atropos, run_mrfield, run_mrfield_memory, run_nipy

run_tuned_nipy = partial(run_nipy, beta=0.3, neighbours=6, iterations=25)


def read_brain(scan: Path, truth: Path, mask: Path) -> Problem:
    """Read three NIfTI files. The mask is the non-zero voxels of the last."""
    image, labels, inside = (
        np.ascontiguousarray(nibabel.Nifti1Image.from_filename(path).dataobj)
        for path in (scan, truth, mask)
    )
    spacing = tuple(map(float, nibabel.Nifti1Image.from_filename(scan).header.get_zooms()))
    return Problem(image, labels, 3, inside > 0, spacing)


def brainweb(bench: Bench) -> Problem:
    """Return the BrainWeb phantom."""
    names = ("t1", "t1_truth", "t1_mask")
    return read_brain(*(bench.data(f"brainweb/{name}.nii.gz") for name in names))


@case
def brain(bench: Bench) -> None:
    """The BrainWeb phantom at 2 mm, against tuned nipy and Atropos."""
    problem = brainweb(bench)
    seconds = run_mrfield(bench, problem, max_error=0.082, max_ece=0.015)
    run_tuned_nipy(bench, problem, seconds, min_speedup=2)
    run_atropos(bench, problem, seconds, min_speedup=4)


@case
def brain_bias(bench: Bench) -> None:
    """The phantom times smooth fields that run from 0.8 to 1.2 inside the brain."""
    problem = brainweb(bench)
    plain, _ = problem.scores(problem.default_call()())
    x, y, z = np.meshgrid(*(np.linspace(0, 1, n) for n in problem.image.shape), indexing="ij")
    fields = {
        "ramp": y,
        "dome": -((x - 0.4) ** 2) - (y - 0.5) ** 2 - (z - 0.6) ** 2,
        "waves": np.sin(6 * x + 1) * np.cos(5 * y) + z,
    }
    for name, field in fields.items():
        inside = field[problem.mask]
        biased = replace(
            problem, image=problem.image * (0.8 + 0.4 * (field - inside.min()) / np.ptp(inside))
        )
        error, _ = biased.scores(biased.default_call()())
        bench.figure(f"{name}: error", error, "%")
        bench.figure(f"{name}: points worse than with no bias", 100 * (error - plain), at_most=0.5)


@case
def brain_large(bench: Bench) -> None:
    """The ICBM152 template at 1 mm: time and added memory. Its truth is only a derived one."""
    scan = bench.data("icbm152/t1.nii.gz")
    problem = read_brain(scan, bench.data("icbm152/t1_truth.nii.gz"), mask=scan)
    seconds = run_mrfield(bench, problem)
    run_mrfield_memory(bench, problem)
    run_tuned_nipy(bench, problem, seconds, repeats=1)
    run_atropos(bench, problem, seconds, repeats=1)
