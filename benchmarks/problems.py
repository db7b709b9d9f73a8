"""A segmentation problem, and the rows that compare mrfield with nipy and Atropos on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mrfield
from benchmarks.harness import Bench
from benchmarks.measure import added_bytes, timed
from benchmarks.peers.atropos import atropos_segment
from benchmarks.peers.nipy_vem import nipy_segment
from benchmarks.scores import ece, error

CROP_SIDE = 48


@dataclass(frozen=True)
class Problem:
    """An image and its truth, 1..K by rising mean. Only sites in the mask are scored."""

    image: NDArray[Any]
    truth: NDArray[Any]
    classes: int
    mask: NDArray[np.bool_] | None = None
    spacing: tuple[float, ...] | None = None

    def default_call(self) -> Callable[[], Any]:
        """Return mrfield's call, given nothing but the class count and the geometry."""
        return partial(
            mrfield.segment, self.image, classes=self.classes, mask=self.mask, spacing=self.spacing
        )

    def scores(self, result: Any) -> tuple[float, float]:
        """Return the error and the ECE of anything with `labels` and `probabilities`."""
        inside = ... if self.mask is None else self.mask
        truth = self.truth[inside]
        return error(result.labels[inside], truth), ece(result.probabilities[inside], truth)

    def crop(self) -> "Problem":
        """Return a small part from the middle, to warm up with."""
        part = tuple(
            slice(max(0, (n - CROP_SIDE) // 2), (n + CROP_SIDE) // 2) for n in self.image.shape
        )
        mask = None if self.mask is None else self.mask[part].copy()
        return Problem(self.image[part].copy(), self.truth[part], self.classes, mask, self.spacing)


def run_mrfield(
    bench: Bench, problem: Problem, max_error: float | None = None, max_ece: float | None = None
) -> float:
    """Record the default call's error, ECE and time, and return its seconds."""
    result, seconds = timed(problem.default_call())
    _record(bench, "mrfield", problem.scores(result), seconds, max_error, max_ece)
    return seconds


def run_mrfield_memory(bench: Bench, problem: Problem) -> None:
    """Record the default call's added memory. The result covers the whole array, so all counts."""
    with bench.optional("mrfield added memory"):
        added = added_bytes(problem.default_call(), problem.crop().default_call())
        bench.figure("mrfield added memory", added / 1e6, "MB")
        bench.figure(
            "mrfield added memory per site of the array",
            added / problem.image.size,
            "bytes",
            at_most=8 * problem.classes + 16,
        )


def run_nipy(
    bench: Bench,
    problem: Problem,
    own_seconds: float,
    *,
    beta: float,
    neighbours: int,
    iterations: int,
    repeats: int = 2,
    min_speedup: float | None = None,
) -> None:
    """Record nipy's figures at the given settings, and our speed against it."""

    def call(each: Problem) -> Any:
        return nipy_segment(each.image, each.classes, beta, neighbours, iterations, each.mask)

    with bench.optional("nipy"):
        result, seconds = timed(partial(call, problem), repeats, partial(call, problem.crop()))
        _record(bench, "nipy", problem.scores(result), seconds)
        bench.figure("speed against nipy", seconds / own_seconds, "x", at_least=min_speedup)


def run_atropos(
    bench: Bench,
    problem: Problem,
    own_seconds: float,
    *,
    repeats: int = 2,
    min_speedup: float | None = None,
) -> None:
    """Record the figures of Atropos with its defaults, and our speed against it."""
    with bench.optional("Atropos"):
        result, seconds = atropos_segment(
            bench.ants_python,
            problem.image,
            problem.classes,
            problem.mask,
            problem.spacing,
            repeats,
        )
        _record(bench, "Atropos", problem.scores(result), seconds)
        bench.figure("speed against Atropos", seconds / own_seconds, "x", at_least=min_speedup)


def _record(
    bench: Bench,
    program: str,
    scores: tuple[float, float],
    seconds: float,
    max_error: float | None = None,
    max_ece: float | None = None,
) -> None:
    bench.figure(f"{program} error", scores[0], "%", at_most=max_error)
    bench.figure(f"{program} ECE", scores[1], at_most=max_ece)
    bench.figure(f"{program} time", seconds, "s")
