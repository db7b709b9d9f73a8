"""Shape priors: hidden silhouettes, photographs, tracking and speed."""

from collections.abc import Iterable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from skimage.segmentation import morphological_chan_vese

import mrfield
from benchmarks import silhouettes
from benchmarks.harness import Bench, case
from benchmarks.measure import timed
from benchmarks.peers.grabcut import grabcut_track
from benchmarks.peers.rigid_template import RigidTemplates
from benchmarks.scores import dice
from benchmarks.silhouettes import Mask, photographs, read_masks

CLASSES = ("hands", "bell", "key", "teddy", "camel")
PAIRS = (("bell", "key"), ("hands", "teddy"))
BANDS = {"central band": True, "band anywhere": False}
SEQUENCES = ("blackswan", "car-shadow", "camel")
GRABCUT_BANDS, GRABCUT_ITERATIONS = (5, 10), 5


def _masks(bench: Bench, name: str) -> list[Mask]:
    if name == "hands":
        return read_masks(sorted(bench.data("hands").glob("*_truth.png")))
    return read_masks(sorted(bench.data(f"mpeg7/{name}").glob("*.png")))


def _without(masks: list[Mask], index: int, **options: Any) -> mrfield.ShapePrior:
    return mrfield.ShapePrior.fit(masks[:index] + masks[index + 1 :], **options)


def _mean_dice(found: Iterable[Mask], truths: Iterable[Mask]) -> float:
    return fmean(dice(mask, truth) for mask, truth in zip(found, truths, strict=True))


@case
def hidden_shape(bench: Bench) -> None:
    """Each silhouette in turn, left out and partly hidden, against templates and no prior."""
    scores = np.array([_hidden_class(bench, name, 100 * k) for k, name in enumerate(CLASSES)])
    for band, (own, _, plain) in zip(BANDS, scores.mean(axis=0), strict=True):
        bench.figure(f"{band}: mean Dice", own, at_least=0.93)
        bench.figure(f"{band}: length prior mean Dice", plain)
        shortfall = (1 - own) / (1 - plain)
        bench.figure(f"{band}: shortfall against length prior", shortfall, "x", at_most=0.3)


def _hidden_class(bench: Bench, name: str, seed: int) -> Any:
    """Return, for each kind of band, the Dice of mrfield, the best template and no prior."""
    masks = _masks(bench, name)
    templates, scores = RigidTemplates(masks), np.zeros((len(BANDS), 3))
    for index, mask in enumerate(masks):
        prior = _without(masks, index)
        for row, central in zip(scores, BANDS.values(), strict=True):
            image, truth = silhouettes.hidden_shape(mask, seed + index, central)
            fit, plain = mrfield.fit_shape(image, prior), mrfield.fit_shape(image)
            found = fit.mask, templates.best(image - 0.5, index), plain.mask
            row += [dice(each, truth) / len(masks) for each in found]
    for band, (own, template, _) in zip(BANDS, scores, strict=True):
        bench.figure(f"{band}: {name} best template Dice", template)
        bench.figure(f"{band}: {name} Dice", own, at_least=template)
    return scores


@case
def two_shape_classes(bench: Bench) -> None:
    """Priors learnt from two classes at once, on every second silhouette of each."""
    for pair in PAIRS:
        first, second = (_masks(bench, name) for name in pair)
        training, hidden = first[::2] + second[::2], first[1::2] + second[1::2]
        priors = [mrfield.ShapePrior.fit(training, kind=kind) for kind in ("gaussian", "kernel")]
        for band, central in BANDS.items():
            scenes = [silhouettes.hidden_shape(m, seed, central) for seed, m in enumerate(hidden)]
            _compare_kinds(bench, f"{band}: {' and '.join(pair)}", priors, scenes)


def _compare_kinds(bench: Bench, name: str, priors: list[Any], scenes: list[Any]) -> None:
    """The first half of the scenes, and of the training shapes, are of the first class."""
    truths, half = [truth for _, truth in scenes], len(scenes) // 2
    gaussian, kernel = ([mrfield.fit_shape(image, p) for image, _ in scenes] for p in priors)
    blended, own = (_mean_dice((fit.mask for fit in fits), truths) for fits in (gaussian, kernel))
    bench.figure(f"{name}, Gaussian Dice", blended)
    bench.figure(f"{name}, kernel Dice", own, at_least=blended)
    right = [((fit.example or 0) < half) == (i < half) for i, fit in enumerate(kernel)]
    bench.figure(f"{name}, right class", fmean(right), "%", at_least=1)


@case
def hand_photographs(bench: Bench) -> None:
    """Each photograph left out in turn, with a bar across the fingers and no start."""
    photos, truths = photographs(bench.data("hands"))
    scores = []
    for index, (photo, truth) in enumerate(zip(photos, truths, strict=True)):
        image = silhouettes.barred(photo, truth, index)
        fit = mrfield.fit_shape(image, _without(truths, index), channel_axis=-1)
        scores.append(dice(fit.mask, truth))
    bench.figure("mean Dice", fmean(scores), at_least=0.92)
    bench.figure("least Dice", min(scores))


@case
def horses(bench: Bench) -> None:
    """Photographs of horses with no start, with and without a prior from other horses."""
    photos, truths = photographs(bench.data("horses"))
    prior = mrfield.ShapePrior.fit(_horse_silhouettes(bench))
    plain, own = (
        _mean_dice((mrfield.fit_shape(photo, p, channel_axis=-1).mask for photo in photos), truths)
        for p in (None, prior)
    )
    bench.figure("length prior Dice", plain)
    bench.figure("shape prior Dice", own, at_least=plain)


def _horse_silhouettes(bench: Bench) -> list[Mask]:
    return read_masks(sorted(bench.data("horses/silhouettes").glob("*.png")))


@case
def turning_object(bench: Bench) -> None:
    """A rendered aeroplane makes a whole turn over clutter, behind a passing bar; three scenes."""
    prior = mrfield.ShapePrior.fit(silhouettes.turning_views())
    scores, lost = [], 0
    for seed in range(3):
        frames, truths = silhouettes.turning_object(seed)
        fits = list(mrfield.track(frames, prior, start=truths[0], channel_axis=-1))
        scores += [dice(fit.mask, truth) for fit, truth in zip(fits, truths, strict=True)]
        lost += sum(not fit.found for fit in fits)
    bench.figure("mean Dice", fmean(scores), at_least=0.92)
    bench.figure("least Dice", min(scores), at_least=0.5)
    bench.figure("frames lost", lost, at_most=0)


@case
def davis(bench: Bench) -> None:
    """Videos, trained on every fourth mask, against a mask that never moves and tuned GrabCut."""
    rows = [_sequence(bench, name) for name in SEQUENCES]
    own, still = (fmean(row[key] for row in rows) for key in ("mrfield", "still"))
    bench.figure("mean Dice", own, at_least=0.88)
    bench.figure("shortfall against a still mask", (1 - own) / (1 - still), "x", at_most=0.5)
    if "GrabCut" in rows[0]:
        peer = fmean(row["GrabCut"] for row in rows)
        bench.figure("shortfall against GrabCut", (1 - own) / (1 - peer), "x", at_most=0.5)
        ours, theirs = (sum(row[key] for row in rows) for key in ("time", "GrabCut time"))
        bench.figure("speed against GrabCut", theirs / ours, "x", at_least=2)


def _sequence(bench: Bench, name: str) -> dict[str, float]:
    frames, truths = photographs(bench.data(f"davis/{name}"))
    prior = mrfield.ShapePrior.fit(truths[::4])

    def score(masks: list[Mask]) -> float:
        return fmean(dice(masks[i], truths[i]) for i in range(len(truths)) if i % 4)

    def follow() -> list[Mask]:
        fits = mrfield.track(frames, prior, start=truths[0], channel_axis=-1, threads=1)
        return [fit.mask for fit in fits]

    def cut(band: int) -> list[Mask]:
        return list(grabcut_track(frames, truths[0], band, GRABCUT_ITERATIONS))

    masks, seconds = timed(follow)
    row = {"mrfield": score(masks), "still": score([truths[0]] * len(truths)), "time": seconds}
    bench.figure(f"{name} Dice", row["mrfield"])
    bench.figure(f"{name} still mask Dice", row["still"])
    bench.figure(f"{name} time a frame", seconds / len(frames), "s")
    with bench.optional(f"{name} GrabCut"):
        masks, seconds = timed(partial(cut, max(GRABCUT_BANDS, key=lambda b: score(cut(b)))), 2)
        row |= {"GrabCut": score(masks), "GrabCut time": seconds}
        bench.figure(f"{name} GrabCut Dice", row["GrabCut"])
        bench.figure(f"{name} GrabCut time a frame", seconds / len(frames), "s")
    return row


@case
def shape_speed(bench: Bench) -> None:
    """Learning 100 shapes and one fit at 160x160, on one thread, against morphological snakes."""
    masks = _horse_silhouettes(bench)
    image, _ = silhouettes.hidden_shape(photographs(bench.data("horses"))[1][0], seed=0)
    learn = partial(mrfield.ShapePrior.fit, masks, threads=1)
    prior, learning = timed(learn, 2)
    _, fitting = timed(partial(mrfield.fit_shape, image, prior, threads=1))
    _, first = timed(partial(mrfield.fit_shape, image, learn(), threads=1), 1, lambda: None)
    _, peer = timed(partial(morphological_chan_vese, image, 300))
    bench.figure("learning time", learning, "s")
    bench.figure("fit time", fitting, "s")
    bench.figure("time of a new prior's first fit", first, "s")
    bench.figure("morphological_chan_vese time", peer, "s")
    bench.figure("learning, in fits", learning / fitting, "x", at_most=20)
    bench.figure("speed against morphological_chan_vese", peer / fitting, "x", at_least=1)
