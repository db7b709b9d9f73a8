"""Choosing a surface's model: a guess from the data, improved by predicting held-out samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from mrfield.inference.layout import evenly_spread
from mrfield.inference.settings import Settings
from mrfield.parallel import parallel_map
from mrfield.progress import Progress
from mrfield.surface import pyramid
from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Samples
from mrfield.surface.sampling import launch
from mrfield.surface.sketch import FINEST, Sketch, sketch
from mrfield.surface.survey import Lengths, Survey, survey

Change = Callable[[SurfaceModel], SurfaceModel]

_TILE, _TRIAL_CELLS, _TRIAL_SWEEPS = 48, 36_000, 36
_HELD_SHARE, _FEWEST_HELD = 0.15, 30
_WIDEST_SPACING = 8.0  # cells between samples; beyond it, trials run on a coarser grid
_EVIDENCE = 2.0  # standard errors by which a change must predict better
_MOST_ROUNDS = 4
_RARE_OUTLIERS = 1e-7
_USUAL_STEP_SHARE = 0.02
_ROLLING_BETA = 4.0


@dataclass(frozen=True)
class _Habit:
    """How a survey becomes a model. Found on simulated scenes, at two densities of samples.

    Attributes
    ----------
    roughness, bending
        The least of each, in units of the noise: what lies below is too faint to be surveyed.
    step
        In units of the sketch's steps.
    beta, thrift
        The line cost at the usual share of steps, and its rise for each factor of e below that.
    """

    roughness: float
    bending: float
    step: float
    beta: float
    thrift: float
    end: float
    turn: float
    junction: float


_DENSE = _Habit(0.18, 0.015, 0.6, 0.6, 0.1, 0.75, -0.25, 0.0)
_SPARSE = _Habit(0.2, 0.02, 0.6, 0.3, 0.1, 0.25, -0.5, 0.0)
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
    found = survey(samples.without(drawn.state.outliers), given.plate, given.noise)
    guesses = guess(found, drawn, given, np.count_nonzero(samples.weight))
    halvings = max(math.ceil(math.log2(found.spacing / _WIDEST_SPACING)), 0)
    for _ in range(halvings):
        samples = pyramid.halved(samples, drawn)
        drawn = sketch(samples, given.plate, doubt=False)
    trial = _Trial(_mosaic(samples, drawn), given.plate, halvings, settings)
    if trial.held < _FEWEST_HELD:
        return guesses[0]
    model, changes = trial.best(guesses) or guesses[0], _changes(given)
    for done in range(_MOST_ROUNDS):
        settings.report(Progress("Fitting", (done + 1) / (_MOST_ROUNDS + 1)))
        better = trial.best([model, *(change(model) for change in changes)])
        if better is None:
            break
        changes = [change for change in changes if trial.gain(model, change(model)) > 0]
        model = better
    return model


def guess(found: Survey, drawn: Sketch, given: Given, count: int) -> list[SurfaceModel]:
    """Two readings of the data: smooth pieces with steps between, and one rolling surface."""
    sparseness = min(math.log(max(found.spacing, 1)) / math.log(_SPARSE_SPACING), 1)
    ends = zip(vars(_DENSE).values(), vars(_SPARSE).values(), strict=True)
    habit = _Habit(*(dense + sparseness * (sparse - dense) for dense, sparse in ends))
    rarity = math.log(_USUAL_STEP_SHARE / max(drawn.step_share, _USUAL_STEP_SHARE / 50))
    outliers = max(np.count_nonzero(drawn.state.outliers) / count, _RARE_OUTLIERS)

    def model(lengths: Lengths, beta: float, step: float, faint: float) -> SurfaceModel:
        least = max(faint * lengths.noise, drawn.step / 200, FINEST)
        return SurfaceModel(
            lengths.noise,
            math.hypot(lengths.roughness, habit.roughness * least),
            math.hypot(lengths.bending, habit.bending * least) if given.plate else None,
            step * drawn.step,
            beta if given.beta is None else given.beta,
            tuple(
                round(4 * x) / 4
                for x in (habit.end, habit.turn, habit.junction, 2 * habit.junction)
            ),
            given.lines,
            min(outliers, 0.5) if count >= _FEWEST_HELD else 0.0,
        ).softened(1, 1)

    pieces = model(found.smooth, habit.beta + habit.thrift * rarity, habit.step, 1.0)
    rolling = model(found.whole, _ROLLING_BETA, 2.0, 0.25)
    return [rolling, pieces] if given.lines == "none" else [pieces, rolling]


def _changes(given: Given) -> list[Change]:
    changes: list[Change] = [lambda m: m.softened(1.6, 1.6), lambda m: m.softened(0.6, 0.6)]
    if given.plate:
        changes += [lambda m: m.softened(0.8, 2.5), lambda m: m.softened(1.25, 0.4)]
    if given.beta is None and given.lines != "none":
        changes += [lambda m: replace(m, beta=1.5 * m.beta + 0.3)]
        changes += [lambda m: replace(m, beta=(m.beta - 0.2) / 1.5)]
    return changes


def _mosaic(samples: Samples, drawn: Sketch) -> Samples:
    """Tiles that span the range from smooth to broken, stacked with a gap between each two."""
    samples = samples.without(drawn.state.outliers)
    if samples.weight.size <= _TRIAL_CELLS:
        return samples
    height, width = samples.shape
    tall = min(height, max(_TILE, _TILE**2 // width))
    wide = min(width, _TILE**2 // tall)
    tiles = [
        np.s_[..., min(row, height - tall) :, min(column, width - wide) :]
        for row in range(0, height, tall)
        for column in range(0, width, wide)
    ]
    tiles = [np.s_[..., r.start : r.start + tall, c.start : c.start + wide] for _, r, c in tiles]
    counts = np.array([np.count_nonzero(samples.weight[tile]) for tile in tiles])
    filled = [t for t, n in zip(tiles, counts, strict=True) if 4 * n >= counts[counts > 0].mean()]
    filled.sort(key=lambda tile: float(np.ptp(drawn.state.facets[:, 0][tile])))
    chosen = [
        filled[i] for i in evenly_spread(len(filled), min(_TRIAL_CELLS // _TILE**2, len(filled)))
    ]

    def stack(cells: NDArray[np.generic]) -> NDArray[np.generic]:
        gap = np.zeros((*cells.shape[:-2], 1, wide), cells.dtype)
        return np.concatenate([part for tile in chosen for part in (cells[tile], gap)], axis=-2)

    contrast = None if samples.contrast is None else stack(samples.contrast)
    parts = stack(samples.values), stack(samples.weight), stack(samples.inside)
    return Samples(*parts, contrast, samples.aspect)


class _Trial:
    """Scores models by how they predict samples that they have not seen."""

    def __init__(self, samples: Samples, plate: bool, halvings: int, settings: Settings) -> None:
        lots = np.random.default_rng(0).random(samples.shape)
        self._held = (samples.weight > 0) & (lots < _HELD_SHARE)
        self.held = np.count_nonzero(self._held)
        self._all, self._seen = samples, samples.without(self._held)
        self._halvings, self._settings = halvings, settings
        self._losses: dict[SurfaceModel, NDArray[np.float64]] = {}
        if self.held >= _FEWEST_HELD:
            self._sketch = sketch(self._seen, plate, doubt=False)

    def best(self, models: list[SurfaceModel]) -> SurfaceModel | None:
        """The model that does best among those that clearly beat the first, if there is one."""
        fresh = [model for model in dict.fromkeys(models) if model not in self._losses]
        threads = self._settings.threads if self._settings.device == "cpu" else 1
        self._losses.update(zip(fresh, parallel_map(self._loss, fresh, threads), strict=True))
        winners = [model for model in models[1:] if self.gain(models[0], model) > _EVIDENCE]
        return min(winners, key=lambda model: float(self._losses[model].mean()), default=None)

    def gain(self, old: SurfaceModel, new: SurfaceModel) -> float:
        """By how many standard errors `new` predicts better."""
        saved = self._losses[old] - self._losses[new]
        return float(saved.mean() * math.sqrt(len(saved)) / max(saved.std(), 1e-30))

    def _loss(self, model: SurfaceModel) -> NDArray[np.float64]:
        """The continuous ranked probability score, which values error bars and forgives outliers."""
        for _ in range(self._halvings):
            model = model.coarser()
        started = launch(self._seen, model, self._sketch, replace(self._settings, threads=1))
        started.run_pair(0, _TRIAL_SWEEPS)
        mean, variance = (m[:, self._held].astype(np.float64) for m in started.chain.moments())
        weight = self._all.weight[self._held]
        spread = np.sqrt(variance + model.noise**2 / weight)
        z = (self._all.values[:, self._held] - mean) / spread
        score = z * (2 * ndtr(z) - 1) + (math.sqrt(2) * np.exp(-z * z / 2) - 1) / math.sqrt(math.pi)
        return np.asarray((spread * score).sum(axis=0) * np.sqrt(weight.clip(max=1)))
