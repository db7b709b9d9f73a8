"""Choosing a surface's model: a guess from the data, improved by predicting held-out samples."""

import functools
import math
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np

from mrfield.inference.settings import Settings
from mrfield.progress import Progress
from mrfield.surface import pyramid
from mrfield.surface.model import ROLLING_BETA, SurfaceModel
from mrfield.surface.relief import FINEST
from mrfield.surface.samples import Samples
from mrfield.surface.sketch import FEWEST_TO_DOUBT, Sketch, sketch
from mrfield.surface.survey import Lengths, Survey, survey
from mrfield.surface.trial import Trial, mosaic

Change = Callable[[SurfaceModel], SurfaceModel]

_WIDEST_SPACING = 8.0  # cells between samples; beyond it, trials run on a coarser grid
_HOPE = 1.0  # standard errors by which a change must have helped to be tried again
_MOST_ROUNDS = 5
_RARE_OUTLIERS = 1e-7
_USUAL_STEP_SHARE = 0.02
_USUAL_RANGE, _GREATEST_RANGE = 10.0, 200.0  # of steps over noise
_MANY_JUMPS = 0.01  # share of the borders between samples
_VISIBLE = 0.3  # of the noise: roughness above this is no accident of the survey
_SHARP_FOLD, _PLAIN_FOLD = 10.0, 3.0  # times the bending, and the scatter


@dataclass(frozen=True)
class _Habit:
    """How a survey becomes a model. Found on simulated scenes, at two densities of samples.

    Attributes
    ----------
    roughness, bending
        The least of each, in units of the noise: what lies below is too faint to be surveyed.
    tie
        The power of the steps' height by which both rise, which keeps breaks free to move.
    step
        In units of the sketch's steps.
    beta, thrift
        The line cost at the usual share of steps, and its rise for each factor of e below that.
    end, junction
        The costs of those corners.
    """

    roughness: float
    bending: float
    tie: float
    step: float
    beta: float
    thrift: float
    end: float
    junction: float


_DENSE = _Habit(0.135, 0.055, 0.33, 0.9, 0.9, 0.125, 0.5, 0.5)
_SPARSE = _Habit(0.3, 0.018, 0.8, 0.45, 0.27, 0.03, 0.25, 0.25)
_SPARSE_SPACING = 4.5


@dataclass(frozen=True)
class Given:
    """What the user fixed. `noise` is in working units."""

    plate: bool = True
    lines: str = "steps"
    noise: float | None = None
    beta: float | None = None


def fit_surface(samples: Samples, drawn: Sketch, given: Given, settings: Settings) -> SurfaceModel:
    """The model for these samples, in working units."""
    settings.report(Progress("Fitting", 0.0))
    trusted, near_steps = samples.without(drawn.state.outliers), drawn.near_steps()
    found = survey(trusted, near_steps, True, given.noise)
    if not given.plate:  # left to itself, a membrane on a slope would see no noise
        found = survey(trusted, near_steps, False, found.smooth.noise)
    del trusted, near_steps
    guesses = guess(found, drawn, given, samples)
    halvings = max(math.ceil(math.log2(samples.spacing / _WIDEST_SPACING)), 0)
    for _ in range(halvings):
        samples = pyramid.halved(samples, drawn)
        drawn = sketch(samples, given.plate, doubt=False)
    trial = Trial(mosaic(samples, drawn), given.plate, halvings, settings)
    if not trial.possible:
        return guesses[0]
    changes = _changes(given, samples.contrast is not None)
    trial.run(guesses)
    model = functools.reduce(lambda old, new: trial.best([old, new]) or old, guesses)
    for done in range(_MOST_ROUNDS):
        settings.report(Progress("Fitting", (done + 1) / (_MOST_ROUNDS + 1)))
        better = trial.best([model, *(change(model) for change in changes)])
        if better is None:
            break
        changes = [change for change in changes if trial.gain(model, change(model)) > _HOPE]
        model = better
    return model


def guess(found: Survey, drawn: Sketch, given: Given, samples: Samples) -> list[SurfaceModel]:
    """Smooth pieces with steps between, and one rolling surface: the likelier reading first."""
    sparseness = min(math.log(max(samples.spacing, 1)) / math.log(_SPARSE_SPACING), 1)
    count = np.count_nonzero(samples.weight)
    ends = zip(astuple(_DENSE), astuple(_SPARSE), strict=True)
    habit = _Habit(*(dense + sparseness * (sparse - dense) for dense, sparse in ends))
    rarity = math.log(_USUAL_STEP_SHARE / max(drawn.step_share, _USUAL_STEP_SHARE / 50))
    outliers = max(np.count_nonzero(drawn.state.outliers) / count, _RARE_OUTLIERS)

    end, junction = round(4 * habit.end) / 4, round(4 * habit.junction) / 4

    def model(lengths: Lengths, beta: float, step: float, faint: float) -> SurfaceModel:
        least = max(lengths.noise, drawn.step / _GREATEST_RANGE, FINEST)
        least *= faint * (drawn.step / least / _USUAL_RANGE) ** habit.tie
        return SurfaceModel(
            lengths.noise,
            math.hypot(lengths.roughness, habit.roughness * least),
            math.hypot(lengths.bending, habit.bending * least) if given.plate else None,
            step * drawn.step,
            beta if given.beta is None else given.beta,
            (end, 0.0, junction, 2 * junction),
            given.lines,
            min(outliers, 0.5) if count >= FEWEST_TO_DOUBT else 0.0,
        ).softened(1, 1)

    pieces = model(found.smooth, habit.beta + habit.thrift * rarity, habit.step, 1.0)
    rolling = model(found.whole, ROLLING_BETA, 2.0, 0.25)
    fold, readings = drawn.fold(), [pieces]
    if fold > _SHARP_FOLD * (pieces.bending or math.inf):
        plain = fold * samples.spacing > _PLAIN_FOLD * drawn.scatter
        readings.insert(
            0 if plain else 1, replace(pieces, fold=fold, step=max(pieces.step, 2 * fold))
        )
    # Low steps pass for roughness in the survey, so where jumps abound it must outweigh the noise.
    visible = 1.0 if drawn.step_share * samples.spacing > _MANY_JUMPS else _VISIBLE
    rough = math.hypot(found.smooth.roughness, found.smooth.bending) > visible * found.smooth.noise
    exact = drawn.step < _GREATEST_RANGE * FINEST
    rolls = given.lines == "none" or exact or (rough and not drawn.has_plain_steps)
    if not rolls:
        return [*readings, rolling] if rough else readings
    return [rolling, model(found.smooth, ROLLING_BETA, 2.0, 1.0), *readings]


def _changes(given: Given, guided: bool) -> list[Change]:
    changes: list[Change] = [lambda m: m.softened(1.6, 1.6), lambda m: m.softened(0.6, 0.6)]
    if given.plate:
        changes += [lambda m: m.softened(0.8, 2.5), lambda m: m.softened(1.25, 0.4)]
    if given.beta is None and given.lines != "none":
        changes += [lambda m: replace(m, beta=1.5 * m.beta + 0.3)]
        changes += [lambda m: replace(m, beta=(m.beta - 0.2) / 1.5)]
    if given.lines != "none":
        changes += [lambda m: replace(m, step=0.4 * m.step).softened(1.3, 1)]
    if guided:
        changes += [lambda m: replace(m, guidance=0.4 * m.guidance)]
    return changes
