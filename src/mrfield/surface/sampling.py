"""Estimates from chains: posterior averages, marginal modes and the state of least energy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mrfield.inference.posterior import Diagnostics
from mrfield.inference.settings import Settings
from mrfield.progress import Progress, ignore
from mrfield.surface import contours, pyramid
from mrfield.surface.chain import Summary, SurfaceChain
from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Flags, Floats, Samples
from mrfield.surface.sketch import Sketch, sketch
from mrfield.surface.tables import Schedule

TOLERANCE, MAX_SWEEPS = 0.2, 1200
_DENSE_SWEEPS, _SPARSE_SWEEPS = 50, 75  # in a chain, at the default tolerance
# Between sparse samples the Monte Carlo error shows, so small jobs go on past the tolerance.
_FINE_ERROR, _CHEAP_UPDATES = 0.12, 1 << 27
# A clump of noise can start with a contour round it, which only a longer chain surely loses.
_CHEAP_CHAIN = 1 << 20  # updates
_BURN_IN = 0.22  # of a chain
_LEAST_SOFTNESS, _SCATTER_SOFTNESS = 1.5, 0.2
_CALM_SWEEPS, _COARSE_SWEEPS = 100, 300
_SMOOTHING_SWEEPS, _TRACING_SWEEPS = 3, 50
_COOLING_SWEEPS, _COLDEST = 400, 0.02
_SWEEPS_PER_DRAW = 2

Watcher = Callable[[Floats], None]


@dataclass(frozen=True, eq=False)
class Launch:
    """A chain at its start.

    Attributes
    ----------
    softness
        How much softer than the model the surface must begin, for the start's errors to relax.
    hole_variance
        What coarser grids found for the variance in large holes, at scales that short chains
        cannot explore; zero elsewhere.
    """

    chain: SurfaceChain
    softness: float
    sparse: bool
    hole_variance: Floats | None = None

    def burn_in(self, sweeps: int, shake: float = 1.0) -> None:
        """Stiffen the surface by degrees, and then let it settle."""
        left = np.clip(1 - np.arange(sweeps) / (0.7 * sweeps + 1), 0, 1)
        # The start's noise seeds faint steps, but also patches of folds, which would never heal.
        first = min(_SMOOTHING_SWEEPS, sweeps) if self.chain.model.fold else 0
        self.chain.run(Schedule(first, self.softness, shake=shake, smoothing=True))
        self.chain.run(Schedule(sweeps - first, self.softness ** left[first:], shake=shake))

    def run_pair(self, seed: int, sweeps: int, watch: Watcher | None = None) -> None:
        """Record two chains with opposite noise. Where lines agree, their errors cancel."""
        burn_in = int(_BURN_IN * sweeps)
        for shake in (1.0, -1.0):
            self.chain.restart(seed)
            self.burn_in(burn_in, shake)
            if watch is None:
                self.chain.run(Schedule(sweeps - burn_in, shake=shake, record=True))
                continue
            for done in range(burn_in, sweeps, _SWEEPS_PER_DRAW):
                count = min(_SWEEPS_PER_DRAW, sweeps - done)
                self.chain.run(Schedule(count, shake=shake, record=True))
                watch(self.chain.state().facets[:, 0])


def launch(
    samples: Samples,
    model: SurfaceModel,
    drawn: Sketch,
    settings: Settings,
    hole_variance: Floats | None = None,
) -> Launch:
    """A chain that starts from a sketch."""
    softness = max(_LEAST_SOFTNESS, _SCATTER_SOFTNESS * drawn.scatter / model.roughness)
    relief = None if model.lines == "none" else drawn.relief  # which leaves one plain Gaussian
    chain = SurfaceChain(samples, model, drawn.state, settings, relief)
    return Launch(chain, softness, samples.sparse, hole_variance)


def trace(samples: Samples, model: SurfaceModel, drawn: Sketch, settings: Settings) -> Samples:
    """Sparse samples that have no guide, with their own contours as one."""
    if not samples.sparse or samples.contrast is not None or model.rolls:
        return samples
    started = launch(samples, model, drawn, settings)
    started.run_pair(settings.seed >> 1, _TRACING_SWEEPS)
    heights = started.chain.finish().mean.copy()
    del started
    return contours.traced(samples, model, heights, drawn.state.facets[:, 1:])


def bridge(
    samples: Samples, model: SurfaceModel, drawn: Sketch, settings: Settings, variance: bool
) -> tuple[Sketch, Floats | None]:
    """The sketch with its large holes filled from coarser grids, and the variance in them."""
    holes = pyramid.holes(samples, drawn, model.rolls)
    if holes is None:
        return drawn, None
    facets, coarse_variance = _solve_coarse(
        pyramid.halved(samples, drawn), model, settings, variance
    )
    filled = pyramid.doubled_facets(facets, samples.shape)
    np.copyto(filled, drawn.state.facets, where=~holes)
    if coarse_variance is not None:
        coarse_variance = ndimage.uniform_filter(
            pyramid.doubled(coarse_variance, samples.shape), (1, 3, 3)
        )
        coarse_variance *= _depth_in(holes, drawn)
    return drawn.with_facets(filled, samples), coarse_variance


def _depth_in(holes: Flags, drawn: Sketch) -> Floats:
    """From 0 at a hole's rim, where the fine grid knows best, to 1 well inside."""
    return np.asarray(holes * (drawn.distance.clip(1, 7) - 1) / np.float32(6))


def _solve_coarse(
    samples: Samples, finer: SurfaceModel, settings: Settings, variance: bool
) -> tuple[Floats, Floats | None]:
    model = finer.coarser()
    drawn = sketch(samples, model.bending is not None, doubt=False)
    drawn, hole_variance = bridge(samples, model, drawn, settings, variance)
    started = launch(samples, model, drawn, settings, hole_variance)
    started.burn_in(_CALM_SWEEPS, shake=0.0)
    facets = started.chain.state().facets
    if not variance:
        return facets, None
    sweeps = min(settings.max_sweeps, _COARSE_SWEEPS)
    brief = replace(settings, tolerance=TOLERANCE, max_sweeps=started.chain.sweeps + sweeps)
    return facets, average(started, replace(brief, polish=False, report=ignore))[0].variance


def average(
    started: Launch, settings: Settings, watch: Watcher | None = None
) -> tuple[Summary, Diagnostics]:
    """Add pairs of chains until they agree. A smaller tolerance makes each chain longer too."""
    chain = started.chain
    usual = _SPARSE_SWEEPS if started.sparse else _DENSE_SWEEPS
    if settings.polish and not started.sparse:
        usual = min(max(usual, _CHEAP_CHAIN // chain.sites), 4 * usual)
    wanted = round(usual * max(TOLERANCE / settings.tolerance, 1))
    sweeps = max(min(wanted, (settings.max_sweeps - chain.sweeps) // 4), 1)
    means: list[Floats] = []
    error, goal = math.inf, settings.tolerance
    while not means or (error > goal and chain.sweeps + 2 * sweeps <= settings.max_sweeps):
        done = max(chain.sweeps / settings.max_sweeps, (goal / error) ** 2)
        settings.report(Progress("Sampling", done))
        started.run_pair(settings.seed + len(means), sweeps, watch)
        mean, variance = chain.watched_moments()
        means.append(mean)
        error = _error(means, variance)
        cheap = (chain.sweeps + 2 * sweeps) * chain.sites < _CHEAP_UPDATES
        goal = _FINE_ERROR if settings.polish and started.sparse and cheap else settings.tolerance
    summary = chain.finish()
    if started.hole_variance is not None and summary.variance is not None:
        np.maximum(summary.variance, started.hole_variance, out=summary.variance)
    return summary, Diagnostics(error <= settings.tolerance, chain.sweeps, error)


def _error(running_means: list[Floats], variance: Floats) -> float:
    """The standard error of the mean in units of the standard deviation, from how pairs differ."""
    count = len(running_means)
    if count < 2:
        return math.inf
    totals = np.array(running_means, np.float64) * np.arange(1, count + 1)[:, None, None]
    spread = np.diff(totals, axis=0, prepend=0).var(axis=0, ddof=1) / count
    # Weighting by the deviation lets doubtful sites count most, but never a handful alone.
    deviation = np.sqrt(variance, dtype=np.float64)
    return math.sqrt((spread / deviation).sum() / deviation.sum())


def anneal(started: Launch, settings: Settings) -> tuple[Summary, Diagnostics]:
    """Cool a chain to a state of least energy. It has converged if its lines then stay still."""
    chain, total = started.chain, min(settings.max_sweeps, _COOLING_SWEEPS)
    started.burn_in(total // 8)
    for part, heat in enumerate(np.array_split(np.geomspace(1, _COLDEST, total // 2), 4)):
        settings.report(Progress("Annealing", part / 5))
        chain.run(Schedule(len(heat), heat=heat))
    chain.run(Schedule(max(total - chain.sweeps - 1 - total // 16, 0), heat=0.0))
    before = chain.lines()
    chain.run(Schedule(total // 16, heat=0.0))
    chain.run(Schedule(1, heat=0.0, record=True))
    restless = float(np.mean(chain.lines() != before))
    summary = replace(chain.finish(), variance=None)
    return summary, Diagnostics(total >= 16 and restless < 1e-3, chain.sweeps, restless)
