"""Fitting class parameters and a prior to an image by likelihood."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.settings import Settings
from mrfield.learning.fitted import Model
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.starts import Starts, guided_start
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Gaussian, Mixture, Noise
from mrfield.model.noise.families import FAMILIES
from mrfield.model.observation import Observation
from mrfield.parallel import parallel_map
from mrfield.progress import Progress

GAUSSIAN_NAMES = ("gaussian", "gaussian-shared")
NOISE_NAMES = (*GAUSSIAN_NAMES, *FAMILIES)

_FITTING_SITES = 1 << 18
_SCOUTING_SITES = 1 << 16
_UNBINNED = 4  # times fewer sites where each has a bin of its own
_CLEAR = 1.8  # deviations between classes
_OWN_VARIANCE_GAIN = 2e-3  # nats a site that a variance for each class must earn
_OVERLAP_TOLL = 0.01  # a short chain flatters classes that split the noise of one true class


def fit_model(
    image: Observation, classes: int, noise: str | None, search: SmoothingSearch, settings: Settings
) -> Model:
    """Fit flat classes in independent noise, on a bounded sample of the image."""
    settings.report(Progress("Fitting", 0.0))
    part = fitting_part(image, settings.threads)
    check_variety(part, classes)
    fitter = Fitter(noise, search, settings)
    scout = fitter.scout(Sample(scouting_part(part)), classes)
    return fitter.finish(fitter.polish(scout, part))


def fitting_part(image: Observation, threads: int) -> Observation:
    """As much of `image` as is worth fitting on, so that the time does not grow with its size."""
    return mosaic(image, _FITTING_SITES // (_UNBINNED if image.channels > 1 else 1), threads)


def scouting_sites(image: Observation) -> int:
    """The size of a sample on which to compare starts and models."""
    return _SCOUTING_SITES // (_UNBINNED if image.channels > 1 else 1)


def scouting_part(part: Observation) -> Observation:
    """About `scouting_sites` sites of `part`."""
    sites = scouting_sites(part)
    return part if part.lattice().sites <= 1.5 * sites else mosaic(part, sites)


def distinct_values(image: Observation, enough: int) -> int:
    """How many different values there are, or `enough` if there are more."""
    values, known = image.values()
    if not known.any():
        raise ValueError("the image has no data: every site is NaN, infinite, masked or nodata")
    values = values[known]
    for glance in (values[:: len(values) // (16 * enough) + 1], values):
        distinct = len(np.unique(glance, axis=0 if image.channels > 1 else None))
        if distinct >= enough:
            return enough
    return distinct


def check_variety(image: Observation, classes: int) -> None:
    """Refuse more classes than there are values, unless seeds or an atlas tell them apart."""
    distinct = distinct_values(image, classes)
    if distinct < classes and not image.guided:
        plural = "s" * (distinct > 1)
        raise ValueError(
            f"{classes} classes were asked of an image with {distinct} distinct value{plural}"
        )


@dataclass(frozen=True)
class Fitter:
    """Stochastic EM from several starts.

    Attributes
    ----------
    noise
        One of `NOISE_NAMES`, a noise model to refit, or None for the better kind of Gaussian.
    defects
        A mixture whose limits and outliers the Gaussian classes take on.
    """

    noise: str | Noise | None
    search: SmoothingSearch
    settings: Settings
    defects: Mixture | None = None

    @property
    def gaussian(self) -> bool:
        """Whether the classes are made of Gaussians."""
        return self.noise is None or self.noise in GAUSSIAN_NAMES

    def scout(self, sample: Sample, classes: int, *, hasty: bool = False) -> Trial[Any]:
        """The best of a few short fits; if `hasty`, one."""
        histogram, guided = sample.histogram, sample.image.guided
        *by_mean, by_variance = [0, 0] if guided else range(Starts.COUNT)
        jobs = [(start, self.noise != "gaussian") for start in by_mean]
        if self.noise is None or self.noise == "gaussian":
            jobs += [(by_variance, False)] + [(start, False) for start in by_mean[1:2]]
        features = None if guided else sample.starts

        def attempt(job: tuple[int, bool]) -> tuple[float, Trial[Any]]:
            start, shared = job
            labels = (
                features.labels(start, classes) if features else guided_start(sample.image, classes)
            )
            tally = histogram.tally(labels, classes)
            if sample.image.seeds is not None:
                seeds = sample.image.seeds
                tally = 1e-3 * tally + histogram.tally(seeds, classes + 1)[:, 1:]
            first = self._first(sample, classes, tally, shared=shared)
            trial = Trial(
                sample,
                first,
                self.search.first(),
                None if guided else labels,
                seed=self.settings.seed,
            )
            trial.refit(6, precision=0.01)
            return merit(trial), trial

        if hasty or classes == 1:
            return attempt(jobs[0 if guided else 1])[1]
        tried = parallel_map(attempt, jobs, self.settings.threads)
        return max(tried, key=lambda scout: scout[0])[1]

    def _first(
        self, sample: Sample, classes: int, tally: NDArray[np.float64], *, shared: bool
    ) -> Noise:
        values = sample.histogram.values
        if self.noise is not None and not isinstance(self.noise, str):
            return self.noise.refit(values, tally)
        if self.noise in FAMILIES:
            return FAMILIES[self.noise].blank(classes, values).refit(values, tally)
        resolution = sample.histogram.resolution(classes)
        first = Gaussian.blank(classes, values, resolution, shared=shared).refit(values, tally)
        return self.defects.with_components(first, np.eye(classes)) if self.defects else first

    def polish(self, scout: Trial[Any], part: Observation) -> Trial[Any]:
        """Carry a scout's model over to `part`, and fit it and its prior to the end."""
        settings = self.settings
        settings.report(Progress("Fitting", 0.4))
        sample = scout.sample if part is scout.sample.image else Sample(part)
        trial = Trial(
            sample, scout.noise, scout.smoothing, seed=settings.seed, threads=settings.threads
        )
        trial.refit(4, precision=0.01)
        self.tune(trial)
        settings.report(Progress("Fitting", 0.8))
        before = trial.noise
        trial.refit(20, precision=0.005)
        if self.noise is None:
            _choose_variances(trial)
        if np.any(np.abs(trial.noise.means - before.means) > 0.05 * before.deviations):
            self.tune(trial)
            trial.refit(20, precision=0.005)
        return trial

    def tune(self, trial: Trial[Any]) -> None:
        """Move `trial` to the smoothing weight that predicts best."""
        score = trial.scorer()
        score(self.search.best(score, trial.smoothing))  # which leaves the trial settled under it

    def finish(self, trial: Trial[Any]) -> Model:
        """The model to label with, its classes in order unless seeds or an atlas name them."""
        firm = len(trial.noise.means) == 2 or closest_pair(trial.noise) > _CLEAR
        smoothing = self.search.for_labelling(trial.scorer(), trial.smoothing, firm=firm)
        noise, order = trial.noise, class_order(trial.noise)
        if trial.sample.image.guided or np.all(np.diff(order) > 0):
            return Model(noise, smoothing)
        if hasattr(noise, "reordered"):
            return Model(noise.reordered(order), smoothing)
        return Model(noise.refit(trial.sample.histogram.values, trial.tally()[:, order]), smoothing)


def merit(trial: Trial[Any]) -> float:
    """The predictive score, less what the noise model's freedom must earn."""
    size = trial.sample.size
    complexity = trial.noise.parameters * math.log(size) / (2 * size)
    score, weights = trial.score(), trial.tally()
    overlap = 1 - float((np.square(weights).sum(axis=1) / weights.sum(axis=1)).sum()) / size
    core = _core(trial.noise)
    own_variances = isinstance(core, Gaussian) and not core.shared
    return float(score - complexity - _OVERLAP_TOLL * overlap - _OWN_VARIANCE_GAIN * own_variances)


def _core(noise: Noise) -> Any:
    return noise.components if isinstance(noise, Mixture) else noise


def _choose_variances(trial: Trial[Any]) -> None:
    """Switch between one variance and one for each class, if that predicts better."""
    noise, labels, before = trial.noise, trial.chain.labels, merit(trial)
    other = replace(_core(noise), shared=not _core(noise).shared)
    trial.noise = replace(noise, components=other) if isinstance(noise, Mixture) else other
    trial.refit(8, precision=0.01)
    if merit(trial) <= before:
        trial.set_noise(noise)
        trial.chain.labels = labels


def closest_pair(noise: Noise) -> float:
    """How far apart the two most alike classes are, in deviations."""
    means, deviations = noise.means, noise.deviations
    scale = (deviations[:, None] + deviations) / 2
    apart = np.hypot(means[:, None] - means, 1.5 * (deviations[:, None] - deviations)) / scale
    return float(np.linalg.norm(apart, axis=-1)[np.triu_indices(len(means), 1)].min(initial=np.inf))


def class_order(noise: Noise, channels: slice = slice(None)) -> NDArray[np.intp]:
    """Rising by mean, and by variance among classes whose means cannot be told apart."""
    means = noise.means[:, channels].mean(axis=1)
    deviations = noise.deviations[:, channels].mean(axis=1)
    order = np.argsort(means, kind="stable")
    gaps, spreads = np.diff(means[order]), deviations[order]
    alike = gaps < 0.2 * np.minimum(np.abs(np.diff(spreads)), np.maximum(spreads[:-1], spreads[1:]))
    groups = np.cumsum(np.append(True, ~alike))
    return order[np.lexsort((spreads, groups))]
