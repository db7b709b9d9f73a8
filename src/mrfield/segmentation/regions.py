"""Finding the regions of the Mumford-Shah functional, their parameters, and nu."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.inference import Diagnostics, Estimate, Settings
from mrfield.inference.cuts import Cuts
from mrfield.learning.fit import GAUSSIAN_NAMES, Fitter, check_variety, class_order, scouting_sites
from mrfield.learning.histogram import Histogram
from mrfield.learning.learn import learn
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.survey import Effects, Survey
from mrfield.learning.symptoms import clipping_limits
from mrfield.learning.trial import Trial
from mrfield.model import Energy, Potts
from mrfield.model.length import boundary_length, length_lattice
from mrfield.model.noise import Gaussian, Mixture, Noise
from mrfield.model.noise.base import has_settled
from mrfield.model.observation import Observation
from mrfield.progress import Progress, ignore
from mrfield.segmentation.matching import best_step

_FLAT_REGIONS = Effects(
    shading=False, partial_volume=False, mixture=False, clipped=False, outliers=False
)
_MOST_ROUNDS, _TRIAL_ROUNDS = 60, 8
_SETTLED = 1e-3  # deviations
_FIRST_SHARE = 0.7  # of the strength that predicts best
_STEP, _MOST_STEPS = 1.15, 4  # between the values of nu that are tried
_CAUTION = 0.2  # a little below the best nu, the regions start to split the noise
_RUNAWAY, _MOST_RETRIES = 1.6, 2  # the factor by which refits may change the boundary
_FEWEST_BLOCKS = 16
_MANY_CLIPPED, _SCATTERED = 0.05, 0.3


@dataclass(frozen=True, eq=False)
class RegionModel:
    """Each region's density (`noise.means`, `noise.deviations`), and the price of boundary."""

    noise: Noise
    nu: float

    def posterior(self, image: Observation) -> Energy:
        """The functional over the size of a cell, up to a constant."""
        lattice, unit = length_lattice(image.shape, mask=image.mask, spacing=image.spacing)
        beta = min(self.nu * unit / math.prod(image.spacing), 1e300)
        return Energy(lattice, image.cost(self.noise), Potts(beta))

    def to_dict(self) -> dict[str, Any]:
        """The model as plain data."""
        means, deviations = self.noise.means.tolist(), self.noise.deviations.tolist()
        return {"nu": self.nu, "means": means, "deviations": deviations}

    def __str__(self) -> str:
        lines = [f"Length prior: nu {self.nu:.4g}"]
        for label, rows in enumerate(zip(self.noise.means, self.noise.deviations, strict=True), 1):
            mean, deviation = (" ".join(f"{number:.5g}" for number in row) for row in rows)
            lines.append(f"  region {label}: mean {mean}, sd {deviation}")
        return "\n".join(lines)


class _Descent(NamedTuple):
    model: RegionModel
    estimate: Estimate
    growth: float  # the log of the factor by which the refits lengthened the boundary


def find_regions(
    image: Observation, regions: int, noise: str | Noise, nu: float | None, settings: Settings
) -> tuple[RegionModel, Estimate]:
    """A model, and the labels of least energy under it, in the order of their means."""
    start = _first_model(image, regions, noise, nu, settings)
    descents = [_descend(image, start, settings)]
    # In heavy noise the refits can run away, to regions that split the noise or to a single one.
    while nu is None and len(descents) <= _MOST_RETRIES:
        if abs(descents[-1].growth) < math.log(_RUNAWAY):
            break
        start = replace(start, nu=start.nu * _STEP ** (1 if descents[-1].growth > 0 else -0.5))
        descents.append(_descend(image, start, settings))
    model, estimate, _ = min(descents, key=lambda descent: abs(descent.growth))
    ordered, estimate = _in_order(image, model.noise, estimate)
    return replace(model, noise=ordered), estimate


def _first_model(
    image: Observation, regions: int, noise: str | Noise, nu: float | None, settings: Settings
) -> RegionModel:
    """Short chains on a sample find the regions, and the smoothing that predicts it best."""
    settings.report(Progress("Fitting", 0.0))
    sites = scouting_sites(image) // (1 if nu is None else 2)
    part = mosaic(_without_repeats(image), sites, settings.threads)
    check_variety(part, regions)
    search = SmoothingSearch(part.shape, part.spacing)
    effects = _FLAT_REGIONS
    if noise not in GAUSSIAN_NAMES:  # which also checks that the values suit that density
        noise = learn(part, regions, noise, effects, search, settings).noise
    elif _noise_is_clipped(part):
        effects = replace(effects, clipped=True)
    # Starts that share a sigma are the steadier, so they compete too.
    survey = Survey.of(
        part, regions, Fitter(None if noise == "gaussian" else noise, search, settings), effects
    )
    trial = survey.scout
    if nu is None:
        survey.fitter.tune(trial)
        trial.refit(8, precision=0.01)
    first = _with_own_sigmas(trial.noise) if noise == "gaussian" else trial.noise
    if nu is None:
        nu = _best_nu(trial, first, search.strength(trial.smoothing), settings)
    return RegionModel(first, nu)


def _with_own_sigmas(noise: Gaussian | Mixture) -> Gaussian | Mixture:
    if isinstance(noise, Gaussian):
        return replace(noise, shared=False)
    return replace(noise, components=replace(noise.components, shared=False))


def _noise_is_clipped(part: Observation) -> bool:
    """Whether many scattered sites lie at an extreme value, on which a region would collapse.

    A flat background lies at one too, but not scattered.
    """
    values, known = part.values()
    known = known.reshape(part.shape)
    piled = np.isin(values[:, 0], clipping_limits(part)).reshape(part.shape) & known
    outer = inner = 0
    for here, there, _ in part.lattice().edges():
        outer += int(((piled[here] != piled[there]) & known[here] & known[there]).sum())
        inner += int((piled[here] & piled[there]).sum())
    return bool(piled.sum() > _MANY_CLIPPED * known.sum() and outer > _SCATTERED * inner)


def _without_repeats(image: Observation) -> Observation:
    """An image that was enlarged by repeating its cells, as it was before."""
    window = []
    for axis in range(len(image.shape)):
        slabs = np.moveaxis(image.data, axis, 0)
        differs = (slabs[1:] != slabs[:-1]) & (slabs[1:] == slabs[1:])  # NaN repeats NaN
        changes = np.flatnonzero(differs.any(axis=tuple(range(1, slabs.ndim))))
        stride = int(np.gcd.reduce(np.diff(changes))) if len(changes) > _FEWEST_BLOCKS else 1
        window.append(slice(None, None, stride))
    original = image.crop(tuple(window))
    return original if original.mask is None or original.mask.any() else image


def _best_nu(trial: Trial[Any], noise: Noise, strength: float, settings: Settings) -> float:
    """The nu whose minimiser has the fewest wrong sites, as the trial's posterior expects them.

    A mode is smoother than the draws, and more so in heavy noise, so it needs a weaker prior.
    """
    part = trial.sample.image  # where noise is correlated, it has fewer and larger cells
    lattice, unit = length_lattice(part.shape, spacing=part.spacing)
    first = _FIRST_SHARE * strength / (lattice.total_weight() or 1) * math.prod(part.spacing) / unit
    quiet = replace(settings, report=ignore)

    def regions(step: int) -> NDArray[np.uint8]:
        model = RegionModel(noise, first * _STEP**step)
        return _descend(part, model, quiet, _TRIAL_ROUNDS).estimate.labels

    return float(first * _STEP ** best_step(trial, regions, _MOST_STEPS, _CAUTION))


def _descend(
    image: Observation, model: RegionModel, settings: Settings, most: int = _MOST_ROUNDS
) -> _Descent:
    """Cut and refit in turn, ending on a cut."""
    energy, noise = model.posterior(image), model.noise
    cuts, histogram = Cuts(energy, replace(settings, report=ignore)), Histogram.of(*image.values())
    first = estimate = cuts.minimise(energy)
    for rounds in range(1, most + 1):
        settings.report(Progress("Cutting", 1 - 0.7**rounds))
        refitted = noise.refit(histogram.values, histogram.tally(estimate.labels, energy.classes))
        settled = has_settled(noise, refitted, _SETTLED)
        if settled or rounds == most:
            break
        noise = refitted
        estimate = cuts.minimise(Energy(energy.lattice, image.cost(noise), energy.prior))
    estimate = replace(estimate, diagnostics=Diagnostics(settled, rounds, 0.0))
    before, after = (boundary_length(each.labels) + 1 for each in (first, estimate))
    return _Descent(replace(model, noise=noise), estimate, math.log(after / before))


def _in_order(image: Observation, noise: Noise, estimate: Estimate) -> tuple[Noise, Estimate]:
    order = class_order(noise)
    if np.all(np.diff(order) > 0):
        return noise, estimate
    labels = np.argsort(order).astype(np.uint8)[estimate.labels]
    if hasattr(noise, "reordered"):
        noise = noise.reordered(order)
    else:
        histogram = Histogram.of(*image.values())
        noise = noise.refit(histogram.values, histogram.tally(labels, len(order)))
    return noise, replace(estimate, labels=labels)
