"""Fitting class parameters and a prior to an image."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.settings import Settings
from mrfield.learning.fitted import Model
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.starts import starts
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Gaussian
from mrfield.model.observation import Observation
from mrfield.parallel import parallel_map
from mrfield.progress import Progress

NOISE_NAMES = ("gaussian", "gaussian-shared")

_FITTING_SITES = 1 << 18
_SCOUTING_SITES = 1 << 16
_OWN_VARIANCE_GAIN = 2e-3  # nats a site that a variance for each class must earn
_OVERLAP_TOLL = 0.01  # a short chain flatters classes that split the noise of one true class


def fit_model(
    image: Observation, classes: int, noise: str | None, search: SmoothingSearch, settings: Settings
) -> Model:
    """Fit on a bounded sample of the image, so that the time does not grow with its size."""
    settings.report(Progress("Fitting", 0.0))
    part = mosaic(image, _FITTING_SITES, settings.threads)
    _check_variety(part, classes)
    sample = Sample(part)
    small = sample.size <= 1.5 * _SCOUTING_SITES
    scout = _best_start(
        sample if small else Sample(mosaic(part, _SCOUTING_SITES)), classes, noise, search, settings
    )
    settings.report(Progress("Fitting", 0.4))
    trial = Trial(
        sample, scout.noise, scout.smoothing, seed=settings.seed, threads=settings.threads
    )
    trial.refit(4, precision=0.01)
    _tune(trial, search)
    settings.report(Progress("Fitting", 0.8))
    before = trial.noise
    trial.refit(20, precision=0.005)
    if noise is None:
        _choose_variances(trial)
    if np.any(np.abs(trial.noise.means - before.means) > 0.05 * before.deviations):
        _tune(trial, search)
        trial.refit(20, precision=0.005)
    smoothing = search.for_labelling(trial.scorer(), trial.smoothing)
    return Model(trial.noise.reordered(_class_order(trial)), smoothing)


def _check_variety(image: Observation, classes: int) -> None:
    values, known = image.values()
    if not known.any():
        raise ValueError("the image has no data: every site is NaN, infinite, masked or nodata")
    values = values[known]
    for glance in (values[:: len(values) // (16 * classes) + 1], values):
        distinct = len(np.unique(glance, axis=0 if image.channels > 1 else None))
        if distinct >= classes:
            return
    plural = "s" * (distinct > 1)
    raise ValueError(
        f"{classes} classes were asked of an image with {distinct} distinct value{plural}"
    )


def _best_start(
    sample: Sample, classes: int, noise: str | None, search: SmoothingSearch, settings: Settings
) -> Trial[Gaussian]:
    histogram = sample.histogram
    blank = Gaussian.blank(classes, histogram.values, histogram.resolution(classes), shared=False)

    def attempt(job: tuple[NDArray[np.uint8], bool]) -> tuple[float, Trial[Gaussian]]:
        labels, shared = job
        first = replace(blank, shared=shared).refit(
            histogram.values, histogram.tally(labels, classes)
        )
        trial = Trial(sample, first, search.first(), labels, seed=settings.seed)
        trial.refit(6, precision=0.01)
        return _merit(trial), trial

    *by_mean, by_variance = starts(sample.image, classes)
    jobs = [(labels, noise != "gaussian") for labels in by_mean]
    if noise != "gaussian-shared":
        jobs += [(by_variance, False), (by_mean[1], False)]
    return max(parallel_map(attempt, jobs, settings.threads), key=lambda scout: scout[0])[1]


def _merit(trial: Trial[Gaussian]) -> float:
    """The predictive score, less what the noise model's freedom must earn."""
    size = trial.sample.size
    complexity = trial.noise.parameters * math.log(size) / (2 * size)
    score, weights = trial.score(), trial.tally()
    overlap = 1 - float((np.square(weights).sum(axis=1) / weights.sum(axis=1)).sum()) / size
    return (
        score
        - complexity
        - _OVERLAP_TOLL * overlap
        - (0 if trial.noise.shared else _OWN_VARIANCE_GAIN)
    )


def _choose_variances(trial: Trial[Gaussian]) -> None:
    """Switch between one variance and one for each class, if that predicts better."""
    noise, labels, merit = trial.noise, trial.chain.labels, _merit(trial)
    trial.noise = replace(noise, shared=not noise.shared)
    trial.refit(8, precision=0.01)
    if _merit(trial) <= merit:
        trial.set_noise(noise)
        trial.chain.labels = labels


def _tune(trial: Trial[Gaussian], search: SmoothingSearch) -> None:
    score = trial.scorer()
    score(search.best(score, trial.smoothing))  # which leaves the trial settled under the best


def _class_order(trial: Trial[Gaussian]) -> NDArray[np.intp]:
    """Rising by mean, and by variance among classes whose means cannot be told apart."""
    means, deviations = trial.noise.means.mean(axis=1), trial.noise.deviations.mean(axis=1)
    order = np.argsort(means, kind="stable")
    gaps, spreads = np.diff(means[order]), deviations[order]
    alike = gaps < 0.2 * np.minimum(np.abs(np.diff(spreads)), np.maximum(spreads[:-1], spreads[1:]))
    groups = np.cumsum(np.append(True, ~alike))
    return order[np.lexsort((spreads, groups))]
