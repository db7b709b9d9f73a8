"""A first, short fit of an image, and what it leaves unexplained."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.learning import symptoms
from mrfield.learning.counting import CROWDED, count_by_prediction
from mrfield.learning.fit import Fitter, closest_pair, merit, scouting_part, scouting_sites
from mrfield.learning.patches import interleaved
from mrfield.learning.symptoms import Findings
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Mixture
from mrfield.model.noise.mixture import UNLIMITED
from mrfield.model.observation import Observation

_SMOOTH, _VERY_SMOOTH = 1.45, 3.2  # how much a variogram rises from lag 1 to lag 2
_COHERENT = 3.2  # the least strength of smoothing that shows regions wider than the noise's grain
_UNEXPLAINED = 4.0  # deviations from every class
_MOST_THINNED = 7  # classes; a count that gets this far is only slicing up structure
_FURTHER = 3  # strides to try, since the reach is only estimated
_IDLE = 5e-4  # nats a site


@dataclass(frozen=True)
class Effects:
    """What the user has forced into the model (True) or out of it (False). None is chosen."""

    shading: bool | None = None
    partial_volume: bool | None = None
    mixture: bool | None = None
    clipped: bool | None = None
    outliers: bool | None = None
    correlated: bool | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not isinstance(value, bool | np.bool_):
                raise TypeError(f"{name} must be True, False or None, not {value!r}")
            object.__setattr__(self, name, None if value is None else bool(value))

    def without(self, *names: str) -> Self:
        """With those of `names` that were left open switched off."""
        return replace(self, **{name: False for name in names if getattr(self, name) is None})


@dataclass(frozen=True, eq=False)
class Survey:
    """What a short fit of flat classes found.

    Attributes
    ----------
    part
        The sample to fit on.
    reach, sharing
        The lag at which the noise is independent, and the sites that share one draw of it.
    hasty
        Whether the scout is from one start only, as that already showed blurred edges.
    """

    fitter: Fitter
    part: Observation
    scout: Trial[Any]
    findings: Findings
    reach: int = 1
    sharing: float = 1.0
    hasty: bool = False

    @property
    def classes(self) -> int:
        """The number of classes, given or counted."""
        return len(self.scout.noise.means)

    @property
    def limits(self) -> tuple[float, float]:
        """The values at which the image was clipped."""
        return self.fitter.defects.limits if self.fitter.defects else UNLIMITED

    @property
    def blurred(self) -> bool:
        """Whether edges are gradual."""
        return self.reach == 1 and self.findings.blurred

    @classmethod
    def of(
        cls,
        part: Observation,
        classes: int | None,
        fitter: Fitter,
        effects: Effects,
        limits: tuple[float, float] | None = None,
    ) -> "Survey":
        """Survey a sample. `limits` are given if they can no longer be read from its values."""
        if limits is None and effects.clipped is not False:
            limits = symptoms.clipping_limits(part, forced=bool(effects.clipped))
        defects = replace(Mixture.blank(part.channels), limits=limits or UNLIMITED)
        fitter = replace(fitter, defects=defects if defects.clipped else None)
        if effects.outliers is False:
            return _scouted(part, classes, fitter, effects)
        spikes = symptoms.spikes(symptoms.gridded(part))
        calm = symptoms.without(part, spikes)
        survey = _scouted(calm, classes, fitter, effects)
        if calm is not part and classes and not effects.outliers and _has_idle_class(survey):
            return _scouted(part, classes, fitter, effects)  # the spikes must be that class
        share = _outliers(part, spikes, survey.scout) or 1e-4 * bool(effects.outliers)
        if share:
            values, known = part.values()
            span = np.ptp(values[known], axis=0) + survey.scout.noise.deviations.max(axis=0)
            fitter = replace(fitter, defects=replace(defects, outliers=share, span=span))
        return replace(survey, fitter=fitter, part=part)

    def polished(self) -> Trial[Any]:
        """The scout's classes, fitted to the end."""
        fitter, scout, part = self.fitter, self.scout, self.part
        if self.hasty:
            scout = fitter.scout(scout.sample, self.classes)
        if fitter.defects:
            noise = Mixture.of(scout.noise)
            scout = scout.with_noise(
                fitter.defects.with_components(noise.components, noise.weights)
            )
        if self.reach > 1:
            part = interleaved(part, self.reach, part.lattice().sites)
        return fitter.polish(scout, part)


def _scouted(part: Observation, classes: int | None, fitter: Fitter, effects: Effects) -> Survey:
    small = Sample(scouting_part(part))
    rise = symptoms.variogram_rise(small.grid, 1)
    if classes is None:
        scout = count_by_prediction(
            fitter, small, until_blurred=effects.partial_volume is not False
        )
    else:
        scout = fitter.scout(small, classes, hasty=rise > _SMOOTH)
    survey = Survey(fitter, part, scout, scout.findings(), hasty=bool(classes and rise > _SMOOTH))
    if rise > _SMOOTH and survey.findings.troubled and effects.correlated is not False:
        survey = _thinned(part, small, classes, fitter, rise) or survey
    if survey.hasty and not survey.blurred:
        scout = fitter.scout(small, survey.classes)
        return Survey(fitter, part, scout, scout.findings())
    return survey


def _thinned(
    part: Observation, small: Sample, classes: int | None, fitter: Fitter, rise: float
) -> Survey | None:
    """A survey of thinned copies of `part`, if they show wide regions in independent noise."""
    reach, sharing = symptoms.noise_reach(small.grid)
    # Noise that reaches far is very smooth nearby. What is rough and reaches far is structure.
    if reach == 1 or (rise < _VERY_SMOOTH and reach > 1 + 1.4 * rise):
        return None
    for stride in range(reach, reach + _FURTHER):
        sample = Sample(interleaved(part, stride, scouting_sites(part)))
        if classes is None:
            scout = count_by_prediction(fitter, sample, most=_MOST_THINNED)
        else:
            scout = fitter.scout(sample, classes)
        findings = scout.findings()
        if findings.rough < symptoms.CORRELATED or findings.misshapen:
            break
    counted = len(scout.noise.means)
    if findings.rough > (1 if findings.misshapen else 2) * symptoms.CORRELATED:
        return None
    if classes is None and (findings.blurred or counted == _MOST_THINNED):
        return None
    if counted == 1:  # smooth noise, unless it is fine regions of several classes
        plausible = not findings.misshapen
    else:
        search, score = replace(fitter.search, beta=None), scout.scorer()
        plausible = search.strength(search.best(score, search.first())) > _COHERENT
        score(fitter.search.first())
    return Survey(fitter, part, scout, findings, stride, sharing) if plausible else None


def _has_idle_class(survey: Survey) -> bool:
    """Whether one class fewer would do as well."""
    scout = survey.scout
    sizes = scout.tally().sum(axis=0)
    if len(sizes) == 1 or scout.sample.image.guided or not survey.fitter.gaussian:
        return False
    if closest_pair(scout.noise) > CROWDED and sizes.min() > 1e-3 * sizes.sum():
        return False
    return merit(survey.fitter.scout(scout.sample, len(sizes) - 1)) > merit(scout) - _IDLE


def _outliers(part: Observation, spikes: NDArray[np.bool_], scout: Trial[Any]) -> float:
    """The share of spikes among the sites, if some of them fit no class; otherwise zero."""
    if not spikes.any():
        return 0.0
    values, known = part.values()
    wild = values[spikes.reshape(-1)]
    glance = wild[:: len(wild) // 2048 + 1, None]
    distances = np.abs(glance - scout.noise.means) / scout.noise.deviations
    unexplained = distances.max(axis=2).min(axis=1)
    # Among very many sites, a few lie that far out by chance.
    if (unexplained > _UNEXPLAINED + 3).any() or (
        len(wild) > 8 and np.mean(unexplained > _UNEXPLAINED) > 0.1
    ):
        return float(min(len(wild) / np.count_nonzero(known), 0.5))
    return 0.0
