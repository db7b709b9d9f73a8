"""Real micrographs, pages, micro-CT and textures, given only the class count or scribbles."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage import filters

import mrfield
from benchmarks.harness import Bench, case
from benchmarks.measure import timed
from benchmarks.peers.scribbled import random_forest, random_walker
from benchmarks.scores import dice, error
from benchmarks.scribbles import dots, strokes

Array = NDArray[Any]


def labelled_images(bench: Bench, folder: str) -> Iterator[tuple[str, Array, Array]]:
    """Yield the name, the pixels and the truth of each image in a folder."""
    for path in sorted(bench.data(folder).glob("*_truth.png")):
        name = path.stem.removesuffix("_truth")
        yield name, np.array(Image.open(path.with_stem(name))), np.array(Image.open(path))


def two_classes(
    bench: Bench,
    folder: str,
    label: int,
    least: float,
    peer: str,
    threshold: Callable[[Array], Any],
) -> None:
    """Record the Dice of class `label`, beside Otsu's threshold and the best other one."""
    scores: dict[str, list[float]] = {"mrfield": [], "Otsu": [], peer: []}
    times = []
    for name, image, truth in labelled_images(bench, folder):
        result, seconds = timed(partial(mrfield.segment, image, 2), repeats=1)
        times.append(seconds)
        scores["mrfield"].append(dice(result.labels == label, truth))
        for program, level in (("Otsu", filters.threshold_otsu(image)), (peer, threshold(image))):
            scores[program].append(dice((image > level) + 1 == label, truth))
        bench.figure(f"{name} Dice", scores["mrfield"][-1], at_least=scores["Otsu"][-1] - 0.02)
    for program, values in scores.items():
        bench.figure(
            f"{program} mean Dice", fmean(values), at_least=least if program == "mrfield" else None
        )
    bench.figure("mrfield mean time", fmean(times), "s")


@case
def nuclei(bench: Bench) -> None:
    """Seven fluorescence images. Each one's target is Otsu's Dice less 0.02."""
    two_classes(bench, "nuclei", 2, 0.955, "triangle threshold", filters.threshold_triangle)


@case
def documents(bench: Bench) -> None:
    """Four degraded pages. Each one's target is Otsu's Dice less 0.02."""
    sauvola = partial(filters.threshold_sauvola, window_size=51, k=0.3)
    two_classes(bench, "dibco", 1, 0.9, "tuned Sauvola", sauvola)


def scribbled(bench: Bench, folder: str, betas: tuple[float, ...]) -> None:
    """Record mean errors from seeds on 1% of the pixels. The random walker gets its best beta."""
    for draw in (dots, strokes):
        own, walker, forest = [], [], []
        for _, image, labels in labelled_images(bench, folder):
            truth = labels + 1
            seeds = draw(truth)
            own.append(error(mrfield.segment(image, seeds=seeds).labels, truth))
            walker.append(min(error(random_walker(image, seeds, beta), truth) for beta in betas))
            with bench.optional("random forest"):
                forest.append(error(random_forest(image, seeds), truth))
        bench.figure(f"{draw.__name__}: mrfield error", fmean(own), "%")
        for peer, errors in (("random walker", walker), ("random forest", forest)):
            if errors:
                bench.figure(f"{draw.__name__}: {peer} error", fmean(errors), "%")
                bench.figure(
                    f"{draw.__name__}: against the {peer}",
                    fmean(own) / fmean(errors),
                    "x",
                    at_most=1,
                )


@case
def sandstone(bench: Bench) -> None:
    """Three micro-CT slices of four phases, from scattered seeds and from strokes."""
    scribbled(bench, "sandstone", betas=(130, 1000))


@case
def textures(bench: Bench) -> None:
    """Three mosaics of equally bright textures, from scattered seeds and from strokes."""
    scribbled(bench, "textures", betas=(1, 130))
