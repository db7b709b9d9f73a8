"""A first, short fit of an image, and what it leaves unexplained."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.learning import symptoms
from mrfield.learning.counting import count_by_prediction
from mrfield.learning.fit import Fitter, scouting_part, scouting_sites
from mrfield.learning.patches import interleaved
from mrfield.learning.trial import Sample, Trial
from mrfield.model.noise import Gaussian, Mixture
from mrfield.model.noise.mixture import UNLIMITED
from mrfield.model.observation import Observation

_COHERENT = 3.2  # the least strength of smoothing that shows regions wider than the noise's grain
_UNEXPLAINED = 5.0  # deviations from every class
_FAR_LAG = 8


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
    part, independent
        The sample to fit on, and a copy rearranged so that neighbours' noise is independent.
    reach, sharing
        The lag at which the noise is independent, and the sites that share one draw of it.
    defects
        A mixture that holds the clipping limits and the outliers that were found.
    correlation
        That of the residuals of neighbours.
    troubled, blurred
        Whether residuals go together at all, and whether edges are also gradual.
    """

    fitter: Fitter
    scout: Trial[Any]
    classes: int
    part: Observation
    independent: Observation
    reach: int
    sharing: float
    defects: Mixture
    correlation: float
    troubled: bool
    blurred: bool

    @property
    def limits(self) -> tuple[float, float]:
        """The values at which the image was clipped."""
        return self.defects.limits

    @classmethod
    def of(
        cls,
        part: Observation,
        classes: int | None,
        fitter: Fitter,
        effects: Effects,
        limits: tuple[float, float] | None = None,
    ) -> Self:
        """Survey a sample. `limits` are given if they can no longer be read from its values."""
        if limits is None and effects.clipped is not False:
            limits = symptoms.clipping_limits(part, forced=bool(effects.clipped))
        defects = replace(cls.blank(part.channels), limits=limits or UNLIMITED)
        fitter = replace(fitter, defects=defects if defects.clipped else None)
        spikes = None if effects.outliers is False else symptoms.spikes(symptoms.gridded(part))
        calm = part if spikes is None or not spikes.any() else _without(part, spikes)
        scout, reach, sharing = _scouted(calm, classes, fitter, effects)
        if (
            calm is not part
            and classes is not None
            and _has_duplicates(scout)
            and not effects.outliers
        ):
            scout, reach, sharing = _scouted(part, classes, fitter, effects)  # spikes are a class
        elif spikes is not None and (
            share := _outliers(part, spikes, scout) or 1e-4 * bool(effects.outliers)
        ):
            values, known = part.values()
            span = np.ptp(values[known], axis=0) + scout.noise.deviations.max(axis=0)
            defects = replace(defects, outliers=share, span=span)
            fitter = replace(fitter, defects=defects)
            noise = Mixture.of(scout.noise)
            scout.noise = defects.with_components(noise.components, noise.weights)
        grid, labels, count = scout.sample.grid, scout.chain.labels, len(scout.noise.means)
        scores = symptoms.residuals(grid, labels, count)
        near, far = symptoms.correlation(scores), symptoms.correlation(scores, _FAR_LAG)
        troubled = max(near, 2 * far) > symptoms.CORRELATED
        blurred = troubled and reach == 1 and symptoms.edge_blur(grid, labels) > symptoms.BLURRED
        independent = part if reach == 1 else interleaved(part, reach, part.lattice().sites)
        return cls(
            fitter,
            scout,
            count,
            part,
            independent,
            reach,
            sharing,
            defects,
            near,
            troubled,
            blurred,
        )

    @staticmethod
    def blank(channels: int) -> Mixture:
        """A mixture with no clipping and no outliers."""
        return Mixture.of(Gaussian(np.zeros((1, channels)), np.eye(channels)[None]))

    @staticmethod
    def correlation_of(trial: Trial[Any]) -> float:
        """The correlation of neighbours' residuals under a trial's labels."""
        classes = len(trial.noise.means)
        return symptoms.correlation(
            symptoms.residuals(trial.sample.grid, trial.chain.labels, classes)
        )


def _scouted(
    part: Observation, classes: int | None, fitter: Fitter, effects: Effects
) -> tuple[Trial[Any], int, float]:
    """A scout, fitted on thinned copies of `part` if its noise is smooth and hides wide regions."""

    def scout(sample: Sample, *, blurred: bool) -> Trial[Any]:
        if classes is None:
            return count_by_prediction(fitter, sample, blurred=blurred)
        return fitter.scout(sample, classes)

    small = Sample(scouting_part(part))
    reach, sharing = (1, 1.0) if effects.correlated is False else symptoms.noise_reach(small.grid)
    if reach > 1:
        thinned = scout(Sample(interleaved(part, reach, scouting_sites(part))), blurred=True)
        search = replace(fitter.search, beta=None)
        strength = search.strength(search.best(thinned.scorer(), search.first()))
        thinned.scorer()(fitter.search.first())
        if strength > _COHERENT or len(thinned.noise.means) == 1:
            scores = symptoms.residuals(
                thinned.sample.grid, thinned.chain.labels, len(thinned.noise.means)
            )
            if (
                symptoms.correlation(scores) - symptoms.correlation(scores, 3)
                < 2 * symptoms.CORRELATED
            ):
                return thinned, reach, sharing
    return scout(small, blurred=effects.partial_volume is not False), 1, 1.0


def _without(part: Observation, sites: NDArray[np.bool_]) -> Observation:
    return replace(part, missing=sites if part.missing is None else sites | part.missing)


def _has_duplicates(scout: Trial[Any]) -> bool:
    noise, sizes = scout.noise, scout.tally().sum(axis=0)
    places = np.concatenate([noise.means, noise.deviations], axis=1) / np.tile(
        noise.deviations.mean(axis=0), 2
    )
    distances = np.linalg.norm(places[:, None] - places, axis=-1) + np.diag(
        np.full(len(places), np.inf)
    )
    return bool(distances.min() < 0.5 or sizes.min() < 1e-3 * sizes.sum())


def _outliers(part: Observation, spikes: NDArray[np.bool_], scout: Trial[Any]) -> float:
    """The share of spikes among the sites, if some of them fit no class; otherwise zero."""
    if not spikes.any():
        return 0.0
    values, known = part.values()
    wild = values[spikes.reshape(-1)]
    distances = np.abs(wild[:2048, None] - scout.noise.means) / scout.noise.deviations
    unexplained = distances.max(axis=2).min(axis=1) > _UNEXPLAINED
    return len(wild) / np.count_nonzero(known) if unexplained.mean() > 0.1 else 0.0
