"""The error rate and the prior of a pattern that came through a symmetric channel."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference import Estimator, Settings
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import Smoothing, SmoothingSearch
from mrfield.learning.trial import Sample, Trial
from mrfield.model import Energy, Potts
from mrfield.model.channel import Channel
from mrfield.model.observation import Observation
from mrfield.progress import Progress
from mrfield.segmentation.matching import best_step
from mrfield.segmentation.specks import Specks, has_structure, most_errors

_FITTING_SITES = 1 << 17
_MOST_ROUNDS = 5
_SETTLED = 0.03  # of alpha
_START = 0.75  # of the usual strength, from which heavy noise would freeze the chain
_ENOUGH_PLAIN = 0.02  # clean pairs a site, for specks to tell the error rate
_MOST_CORRECTION = 3.0
_FAST_STEP, _MOST_FAST_STEPS = 1.3, 7
_DIAGONAL, _WORTHWHILE = 0.4, 1e-3
_STRONGEST = 11.5  # beyond this strength, boundaries freeze where they start
# The score leans to too much smoothing in heavy noise, and to too little in light noise.
_LEAST_FACTOR, _FACTOR_A_NAT, _MOST_FACTOR = 0.85, 0.085, 1.2


@dataclass(frozen=True)
class ChannelModel:
    """A Potts prior and a symmetric channel."""

    noise: Channel
    smoothing: Smoothing

    @property
    def beta(self) -> float:
        """The cost of two face neighbours having different labels."""
        return self.smoothing.beta

    @property
    def error_rate(self) -> float:
        """The share of sites that the channel changes."""
        return self.noise.error_rate

    def energy(self, codes: Observation) -> Energy:
        """The posterior energy of a pattern seen as labels from 0."""
        lattice = codes.lattice(self.smoothing.connectivity, self.smoothing.diagonal)
        return Energy(lattice, codes.cost(self.noise), Potts(self.beta))

    def to_dict(self) -> dict[str, Any]:
        """The model as plain data."""
        return {"noise": asdict(self.noise), "smoothing": asdict(self.smoothing)}

    def __str__(self) -> str:
        diagonals = ", with diagonals" if self.smoothing.connectivity > 1 else ""
        return (
            f"Potts prior: beta {self.beta:.3g}{diagonals}\n"
            f"Symmetric channel: {self.noise.classes} values, error rate {self.error_rate:.3g}"
        )


def fit_channel(
    codes: Observation,
    classes: int,
    error_rate: float | None,
    search: SmoothingSearch,
    settings: Settings,
    *,
    fast: bool = False,
) -> ChannelModel:
    """Fit what is not given, so that each site is best predicted from all the others.

    With `fast`, a beta that is not given is the one that suits the fast algorithm.
    """
    noise, start = Channel(classes, 0.0 if error_rate is None else error_rate), search.first()
    if search.beta is not None and error_rate is not None:
        return ChannelModel(noise, start)
    sample = Sample(mosaic(codes, _FITTING_SITES, settings.threads))
    values, known = sample.image.values()
    pattern = np.where(known, values[:, 0], -1).astype(np.int16).reshape(sample.image.shape)
    if classes == 1 or (search.beta is None and not has_structure(pattern, classes)):
        return ChannelModel(noise, replace(start, beta=search.beta or 0.0))
    if search.beta is None:
        start = replace(start, beta=start.beta * _START)
    first = noise.with_rate(most_errors(pattern, noise) if error_rate is None else error_rate)
    trial = Trial(sample, first, start, seed=settings.seed, threads=settings.threads)
    specks = Specks.of(pattern)
    if error_rate is None:
        _fit_both(trial, search, settings)
    # A Potts prior that is weak enough for thin lines also takes specks of noise for its own.
    speckless = specks.clean > _ENOUGH_PLAIN * sample.size and specks.are_noise(trial.noise)
    if error_rate is None:
        noise = trial.noise
        if speckless and specks.exceed(noise):
            noise = noise.with_rate(min(specks.rate, _MOST_CORRECTION * noise.error_rate))
            trial.set_noise(noise)
    if search.beta is not None:
        return ChannelModel(noise, start)
    smoothing = _best_prior(trial, search, speckless=speckless)
    return ChannelModel(noise, _for_fast(trial, smoothing, settings) if fast else smoothing)


def _best_prior(trial: Trial[Channel], search: SmoothingSearch, *, speckless: bool) -> Smoothing:
    score = trial.scorer()
    smoothing = search.best(score, trial.smoothing)
    if search.connectivity is None and len(search.shape) > 1:
        wider = search.with_strength(Smoothing(1.0, 2, _DIAGONAL), search.strength(smoothing))
        if score(wider) > score(smoothing) + _WORTHWHILE:
            smoothing = wider
    factor = min(
        _LEAST_FACTOR + _FACTOR_A_NAT * trial.noise.alpha, _MOST_FACTOR if speckless else 1
    )
    return search.with_strength(smoothing, min(factor * search.strength(smoothing), _STRONGEST))


def _for_fast(trial: Trial[Channel], smoothing: Smoothing, settings: Settings) -> Smoothing:
    """Under one beta, the fast algorithm smooths less than the sampler does."""
    fast, quiet = Estimator.of("mpm", "fast"), Settings(threads=settings.threads)

    def at(step: int) -> Smoothing:
        return replace(smoothing, beta=smoothing.beta * _FAST_STEP**step)

    def labels(step: int) -> NDArray[np.uint8]:
        return fast(ChannelModel(trial.noise, at(step)).energy(trial.sample.image), quiet).labels

    trial.set_smoothing(smoothing)
    return at(best_step(trial, labels, _MOST_FAST_STEPS))


def _fit_both(trial: Trial[Channel], search: SmoothingSearch, settings: Settings) -> None:
    for done in range(_MOST_ROUNDS):
        settings.report(Progress("Fitting", done / _MOST_ROUNDS))
        before, score = trial.noise, trial.scorer()
        score(search.best(score, trial.smoothing))
        for _ in range(3):
            trial.set_noise(trial.noise.with_rate(_best_rate(trial)))
            trial.score(settle=4)
        if abs(trial.noise.alpha - before.alpha) < _SETTLED * before.alpha:
            return


def _best_rate(trial: Trial[Channel]) -> float:
    """The error rate that best explains each site's datum, given what the others say of it.

    A step of EM would move too little where the noise is heavy.
    """
    values, known = trial.sample.image.values()
    noise = trial.noise
    marginals = trial.chain.marginals().reshape(-1, noise.classes)[known]
    seen = values[known].astype(np.intp)
    kept = np.take_along_axis(marginals, seen, axis=1)[:, 0].astype(np.float64)
    np.put_along_axis(marginals, seen, 0, axis=1)
    changed = marginals @ np.ones(noise.classes) * math.exp(noise.alpha)
    agreement = kept / (kept + changed)  # with the site's own datum divided out
    slopes = (1 - agreement) / (noise.classes - 1) - agreement
    low, high = 0.0, noise.blind_rate
    for _ in range(20):
        rate = (low + high) / 2
        rising = (slopes / (agreement + rate * slopes)).sum() > 0
        low, high = (rate, high) if rising else (low, rate)
    return low
