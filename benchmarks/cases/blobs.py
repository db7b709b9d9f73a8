"""Segmentation of simulated blobs in Gaussian noise."""

from functools import partial
from statistics import fmean

from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs, true_cost
from benchmarks.measure import timed
from benchmarks.peers.expansion import alpha_expansion, tuned_expansion
from benchmarks.problems import Problem, run_atropos, run_mrfield, run_mrfield_memory, run_nipy
from benchmarks.scores import error

PLANE, VOLUME = (256, 256), (48, 48, 48)
# Shape, classes, grain and noise. An image's seed is its place in the list, from 1.
FAMILY = [
    (PLANE, 2, 2, 0.5),
    (PLANE, 2, 4, 1),
    (PLANE, 2, 8, 2),
    (PLANE, 2, 16, 1.5),
    (PLANE, 3, 2, 1),
    (PLANE, 3, 4, 0.5),
    (PLANE, 3, 8, 1),
    (PLANE, 3, 16, 2),
    (PLANE, 4, 3, 0.7),
    (PLANE, 4, 6, 1.5),
    (PLANE, 4, 12, 0.5),
    (PLANE, 5, 4, 1),
    (PLANE, 5, 16, 1),
    (PLANE, 6, 2, 0.5),
    (PLANE, 6, 8, 0.7),
    (PLANE, 6, 12, 2),
    (VOLUME, 2, 2, 1),
    (VOLUME, 2, 8, 2),
    (VOLUME, 3, 4, 0.5),
    (VOLUME, 3, 16, 1.5),
    (VOLUME, 4, 3, 0.7),
    (VOLUME, 4, 8, 1),
    (VOLUME, 5, 4, 2),
    (VOLUME, 6, 6, 1),
]
EASY_ERROR = 0.1  # an image on which the peer errs less has targets of its own
EXPANSION_BETA = 1.25  # the best for face neighbours on blobs4


def four_blobs(side: int) -> Problem:
    """Return four classes of grain 12 in noise of sd 1."""
    return Problem(*noisy_blobs((side, side), classes=4, grain=12, noise=1), classes=4)


@case
def blobs4(bench: Bench) -> None:
    """Four classes at 512x512, against tuned nipy, Atropos and tuned alpha-expansion."""
    problem = four_blobs(512)
    seconds = run_mrfield(bench, problem, max_error=0.021, max_ece=0.01)
    run_nipy(bench, problem, seconds, beta=0.5, neighbours=26, iterations=100, min_speedup=20)
    run_atropos(bench, problem, seconds)
    cost = true_cost(problem.image, problem.classes, noise=1)
    with bench.optional("alpha-expansion"):
        for connectivity, neighbours in ((1, 4), (2, 8)):
            peer = tuned_expansion(cost, problem.truth, [connectivity])
            bench.figure(f"alpha-expansion error, {neighbours} neighbours", peer.error, "%")


@case
def blobs4_large(bench: Bench) -> None:
    """The same at 2048x2048: growth of time, and added memory."""
    problem = four_blobs(2048)
    seconds = run_mrfield(bench, problem)
    _, small_seconds = timed(four_blobs(512).default_call())
    bench.figure("time against blobs4", seconds / small_seconds, "x", at_most=20)
    run_mrfield_memory(bench, problem)
    run_nipy(bench, problem, seconds, beta=0.5, neighbours=26, iterations=25, repeats=1)
    with bench.optional("alpha-expansion"):
        cost = true_cost(problem.image, problem.classes, noise=1)
        expand = partial(alpha_expansion, beta=EXPANSION_BETA)
        labels, peer_seconds = timed(partial(expand, cost), 1, partial(expand, cost[:32, :32]))
        bench.figure("alpha-expansion error", error(labels, problem.truth), "%")
        bench.figure("alpha-expansion time", peer_seconds, "s")


@case
def blobs_family(bench: Bench) -> None:
    """24 images and volumes, against alpha-expansion with the true parameters and its best beta."""
    errors = [_family_member(bench, *row, seed) for seed, row in enumerate(FAMILY, start=1)]
    own_mean = fmean(own for own, _ in errors)
    bench.figure("mrfield mean error", own_mean, "%")
    if peer_errors := [peer for _, peer in errors if peer is not None]:
        peer_mean = fmean(peer_errors)
        bench.figure("alpha-expansion mean error", peer_mean, "%")
        bench.figure("mean error against alpha-expansion", own_mean / peer_mean, "x", at_most=1)


def _family_member(
    bench: Bench, shape: tuple[int, ...], classes: int, grain: float, noise: float, seed: int
) -> tuple[float, float | None]:
    """Record one image's rows, and return our error and the peer's."""
    name = f"{len(shape)}-D K={classes} grain={grain} noise={noise}"
    problem = Problem(*noisy_blobs(shape, classes, grain, noise, seed), classes)
    own_error, own_ece = problem.scores(problem.default_call()())
    bench.figure(f"{name} error", own_error, "%")
    peer_error, easy = None, False
    with bench.optional(f"{name} alpha-expansion"):
        # Cuts with 26 neighbours are too slow to search over.
        connectivities = (1, 2) if len(shape) == 2 else (1,)
        cost = true_cost(problem.image, classes, noise)
        peer_error = tuned_expansion(cost, problem.truth, connectivities).error
        easy = peer_error < EASY_ERROR
        ratio = own_error / peer_error
        bench.figure(f"{name} against alpha-expansion", ratio, "x", at_most=1.05 if easy else None)
    bench.figure(f"{name} ECE", own_ece, at_most=0.02 if easy else None)
    return own_error, peer_error
