"""Counting classes, noise that neighbours share, and the time that colour takes."""

import itertools
from functools import partial
from statistics import fmean

from scipy.ndimage import gaussian_filter
from skimage import data

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.images import blobs, noisy_blobs, white_noise
from benchmarks.measure import timed
from benchmarks.problems import Problem, run_mrfield

GRIDS = [((256, 256), 4), ((256, 256), 12), ((128, 128), 3), ((40, 40, 40), 4)]  # with their grain


@case
def auto(bench: Bench) -> None:
    """The class count of 72 blob images and volumes, with 1 to 6 classes and noise up to 0.7."""
    found = []
    settings = itertools.product(GRIDS, range(1, 7), (0.2, 0.5, 0.7))
    for seed, ((shape, grain), classes, noise) in enumerate(settings):
        image, _ = noisy_blobs(shape, classes, grain, noise, seed)
        found.append(len(mrfield.segment(image).classes) == classes)
    bench.figure("right counts", fmean(found), "%", at_least=0.9)


@case
def blobs4_correlated(bench: Bench) -> None:
    """blobs4 with its noise blurred by 1 pixel and rescaled to sd 0.7."""
    truth = blobs((512, 512), 4, 12)
    noise = gaussian_filter(white_noise(truth.shape), 1)
    problem = Problem(truth + 0.7 * noise / noise.std(), truth + 1, 4)
    run_mrfield(bench, problem, max_ece=0.03)
    bench.figure(
        "classes counted", len(mrfield.segment(problem.image).classes), at_least=4, at_most=4
    )


@case
def colour(bench: Bench) -> None:
    """The time for three classes of a 512x512 photograph, in colour and in grey."""
    photograph = data.astronaut()
    for name, image, axis in (("colour", photograph, -1), ("grey", photograph[..., 1], None)):
        bench.figure(
            f"{name} time", timed(partial(mrfield.segment, image, 3, channel_axis=axis))[1], "s"
        )
