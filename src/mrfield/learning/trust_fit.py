"""Choosing how far to trust a classifier, from its probabilities alone."""

import math
from dataclasses import replace

import numpy as np

from mrfield.inference import Settings
from mrfield.learning.judge import Judge
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import Score, SmoothingSearch
from mrfield.learning.trust import LEAST_FLOOR, Trust
from mrfield.model.beliefs import Beliefs
from mrfield.model.guide import usual_step
from mrfield.model.lattice import end_windows, forward_offsets
from mrfield.progress import Progress

_FITTING_SITES = 1 << 15
_MOST_FLOOR = 0.2
_WHITE = 0.15  # neighbours' errors that correlate less than this count as independent
_TAKEN_BACK = 0.4  # of the class frequencies; all of it would lift rare classes too far
_CRITICAL_STRENGTH = 4.0
_USUAL_HARM, _SLIGHT_HARM = 0.3, 0.02  # of the errors that a classifier expects of itself
_HARM_FOR_A_SPECK = 4
_CONTRASTS = (0.9, 0.99, 0.5)


def fit_trust(beliefs: Beliefs, search: SmoothingSearch, settings: Settings) -> Trust:
    """Fit on a bounded sample. A given `beta` leaves the probabilities as they are."""
    settings.report(Progress("Fitting", 0.0))
    classes = beliefs.probabilities.channels
    sample = beliefs.like(mosaic(beliefs.joined(), _FITTING_SITES, settings.threads))
    judge, trust = Judge(sample, settings), Trust(search.first(), (0.0,) * classes)
    if sample.guide is not None:
        step = usual_step(sample.guide, sample.probabilities.lattice().inside)
        trust = replace(trust, contrast=_CONTRASTS[0], usual_step=step)
    if search.beta is not None:
        return trust
    # An exact zero only says that the probability is below what the classifier can express.
    resolution = judge.probabilities.min(initial=1, where=(judge.probabilities > 0) & judge.known)
    trust = replace(trust, floor=float(np.clip(resolution / 2, LEAST_FLOOR, _MOST_FLOOR)))
    trust = _tempered(judge, judge.with_offsets(trust, 1.0), 0.6)
    settings.report(Progress("Fitting", 0.4))
    correlation = judge.correlation(trust)
    # A timid classifier is smoothed too much at first, and wrong labels look like shared errors.
    bolder = replace(trust, power=3 * trust.power)
    if min(correlation, judge.correlation(judge.with_offsets(bolder, 1.0))) < _WHITE:
        trust = _fit_to_independent_errors(judge, trust, search)
    else:  # errors that neighbours share look like signal to the score, so it chooses less
        worth = math.sqrt(max(1 - correlation, 0.01))
        trust = judge.with_offsets(trust, _TAKEN_BACK * worth)
        smoothing = search.best(_scorer(judge, trust), trust.smoothing)
        trust = replace(trust, smoothing=smoothing, power=worth * trust.power)
        trust = _sparing_fine_detail(judge, trust)
    # A weak prior knows little of the class frequencies, so the classifier's must stand.
    weight = min(search.strength(trust.smoothing) / _CRITICAL_STRENGTH, 1.0) ** 2
    # Nor may a class that the classifier never comes near to choosing be lifted into the lead.
    nearest = (judge.probabilities / judge.probabilities.max(axis=0)).max(
        axis=1, where=judge.known, initial=0
    )
    return replace(trust, offsets=tuple((weight * nearest * trust.offsets).tolist()))


def _sparing_fine_detail(judge: Judge, trust: Trust) -> Trust:
    """Weaken a prior that would overturn a classifier which is both confident and free of specks.

    Such a classifier has seen the context itself, and what the prior would erase is thin structure.
    """
    chances, known = judge.probabilities, judge.known
    top, shape = chances.max(axis=0), judge.beliefs.probabilities.shape
    doubt = float((1 - top)[known].sum())
    favourite, accompanied = chances.argmax(axis=0).reshape(shape), np.zeros(shape, bool)
    for here, there in map(end_windows, forward_offsets(len(shape), len(shape))):
        for ends in (here, there):
            accompanied[ends] |= favourite[here] == favourite[there]
    specks = np.count_nonzero(known & ~accompanied.reshape(-1))

    def harm(rival: Trust) -> float:
        """The errors that the classifier itself would expect `rival` to add."""
        labels = judge(rival).labels.reshape(-1)[known]
        return float((top[known] - chances[labels, np.flatnonzero(known)]).sum())

    if harm(trust) <= _USUAL_HARM * doubt + _HARM_FOR_A_SPECK * specks:
        return trust
    trust = replace(trust, power=1.0)
    for _ in range(8):
        if harm(trust) <= _SLIGHT_HARM * doubt:
            break
        trust = replace(trust, smoothing=replace(trust.smoothing, beta=0.7 * trust.beta))
    return trust


def _scorer(judge: Judge, trust: Trust) -> Score:
    return lambda smoothing: judge(replace(trust, smoothing=smoothing)).score


def _tempered(judge: Judge, trust: Trust, factor: float) -> Trust:
    """Multiply the power by `factor` while the score rises."""
    top = judge(trust).score
    for _ in range(5):
        rival = judge.with_offsets(replace(trust, power=trust.power * factor), 1.0)
        if (score := judge(rival).score) <= top + 1e-3:
            break
        trust, top = rival, score
    return trust


def _fit_to_independent_errors(judge: Judge, trust: Trust, search: SmoothingSearch) -> Trust:
    if trust.power == 1:
        trust = _tempered(judge, trust, 1.6)
    for _ in range(3):
        trust = replace(trust, offsets=judge(trust).offsets)
    score = _scorer(judge, trust)
    best = search.best(score, trust.smoothing)
    if not trust.contrast:
        return replace(trust, smoothing=search.for_labelling(score, best))
    rivals = [replace(trust, smoothing=best, contrast=contrast) for contrast in _CONTRASTS]
    return max(rivals, key=lambda rival: judge(rival).score)
