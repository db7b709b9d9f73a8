"""Finding an image's shading together with its classes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.site import NO_SITE
from mrfield.learning.histogram import resolution
from mrfield.learning.overview import Overview
from mrfield.learning.sketch import Profile, Sketcher
from mrfield.learning.starts import clustered, guided_start
from mrfield.learning.symptoms import Labels, runs
from mrfield.model.noise.base import Table
from mrfield.model.shading import Shading
from mrfield.parallel import parallel_map

_TRIAL_ROUNDS, _MOST_ROUNDS = 3, 10
_SETTLED = 0.025  # deviations
_STEEPEST = 3.0  # times the shading of the typical site
_ROBUST = 2.5  # squared deviations at which a site counts half
_BOUNDARY = 2.4  # nats for a site that differs from its neighbours along every axis
_FADED, _STAINED = -0.15, 2.0  # bounds on the change of contrast
_UNEVEN = 5.0  # times the usual gain in prediction, for contrast to get a field of its own
_WIDER_THAN_OBJECTS = 1.7  # times their radius
# A fine field can swallow all objects but the brightest, which looks like a gain.
_RARE_MARGIN = 0.25
_MARGIN = 0.03  # nats a site by which a start with shading must beat a start with none


@dataclass(frozen=True, eq=False)
class Flattening:
    """A shading and, on the overview, its field, the corrected values, classes and labels."""

    shading: Shading
    field: Table
    values: Table
    profile: Profile
    labels: Labels


class Flattener:
    """Labels an overview and fits a field to what the labels leave, in turn."""

    def __init__(self, overview: Overview, classes: int, seed: int) -> None:
        self._view, self._classes = overview, classes
        self._sketcher = Sketcher(overview.image, overview.known, seed)
        self._floor = resolution(overview.values[overview.known], classes)

    def fit(self, threads: int, *, shaded: bool) -> Flattening:
        """The best of the fits from several first fields; with no `shaded`, the classes alone."""
        flat, *others = self._view.first_fields()

        def attempt(start: tuple[Shading, bool]) -> tuple[float, Flattening]:
            fit = self._first_sketch(*start)
            for _ in range(_TRIAL_ROUNDS):
                fit = self._relabelled(
                    self._refitted(fit, rough=True) if shaded else flat, fit.profile
                )
            return self._length(fit) - _MARGIN * (start[0] is flat) + _RARE_MARGIN * start[1], fit

        starts = [(flat, False), (flat, True), *((other, False) for other in others if shaded)]
        tried = parallel_map(attempt, starts[: 1 if self._view.image.guided else None], threads)
        best = min(tried, key=lambda outcome: outcome[0])[1]
        return self._settled(best) if shaded else best

    def refit(self, like: Shading, threads: int) -> Shading:
        """This image's field, for the classes and the kind of shading of another's."""
        assert like.levels is not None
        assert like.spreads is not None
        spread, sizes = like.spreads[:, 0], np.ones(self._classes)
        profile = Profile(like.levels, like.spreads, spread, spread, spread, sizes, np.diag(sizes))
        flat, *others = self._view.first_fields()

        def attempt(start: Shading) -> tuple[float, Flattening]:
            shading = replace(like, knots=start.knots, first=start.first, step=start.step)
            fit = self._settled(self._relabelled(shading, profile, fixed=True), fixed=True)
            return self._length(fit) - _MARGIN * (start is flat), fit

        best = min(parallel_map(attempt, [flat, *others], threads), key=lambda tried: tried[0])[1]
        uneven = like.knots[..., -1].any()
        return self._view.in_image((self.with_contrast(best) if uneven else best).shading)

    def in_image(self, fit: Flattening) -> Shading:
        """The shading of `fit` on the whole image, with the classes that `refit` needs."""
        shading = self._view.in_image(fit.shading)
        return replace(shading, levels=fit.profile.levels, spreads=fit.profile.spreads)

    def explained(self, fit: Flattening) -> float:
        """The share of the variance within classes that the field explains, beyond chance."""
        before = Profile.of(self._view.values, fit.labels, fit.profile.levels, self._floor)
        ratios = np.log(fit.profile.spreads / before.spreads).min(axis=1)
        sites = float(before.sizes.sum())
        return 1 - math.exp(2 * float(before.sizes @ ratios) / sites) - 40 / sites

    def with_contrast(self, fit: Flattening) -> Flattening:
        """`fit` with a field for the contrast of objects on a ground, if that is uneven."""
        shading, smoother = fit.shading, self._view.smoother
        arms = fit.profile.levels[:, 0] - shading.anchor[0]
        far = int(np.abs(arms).argmax())
        own = (fit.labels.reshape(-1) == far) & self._view.free
        if (
            fit.profile.levels.shape != (2, 1)
            or abs(arms[far]) <= 0.8 * np.ptp(arms)
            or not own.any()
        ):
            return fit
        ratios = (fit.values[:, 0] - shading.anchor) / arms[far]
        extra = np.clip(ratios - 1, -1, 4) * shading.gain(fit.field)[:, 0]
        extra = own * (extra - np.median(extra[own]))
        contrast = smoother.detail(
            smoother.pool(extra), smoother.pool(own), _UNEVEN * np.square(extra).sum()
        )
        knots = np.stack([shading.knots[..., 0], np.clip(contrast, _FADED, _STAINED)], axis=-1)
        return self._relabelled(replace(shading, knots=knots), fit.profile)

    def _first_sketch(self, shading: Shading, rare: bool) -> Flattening:
        view, classes = self._view, self._classes
        values = shading.removed(view.values, view.field(shading))
        if view.image.guided:
            labels = guided_start(view.image, classes)
        else:
            labels = clustered(view.image, values, view.known, classes, rare=rare)
        fallback = np.tile(shading.anchor, (classes, 1))
        profile = Profile.of(values, self._sketcher.on_known(labels), fallback, self._floor)
        return self._relabelled(shading, profile)

    def _relabelled(self, shading: Shading, profile: Profile, *, fixed: bool = False) -> Flattening:
        field = self._view.field(shading)
        values = shading.removed(self._view.values, field)
        labels = self._sketcher.labels(values, profile)
        measured = Profile.of(values, labels, profile.levels, self._floor)
        profile = replace(measured, levels=profile.levels) if fixed else measured
        return Flattening(shading, field, values, profile, labels)

    def _settled(self, fit: Flattening, *, fixed: bool = False) -> Flattening:
        for _ in range(_MOST_ROUNDS):
            before = fit.field
            fit = self._relabelled(self._refitted(fit, fixed=fixed), fit.profile, fixed=fixed)
            change = (fit.field - before)[self._view.known, : len(self._floor)][::7]
            if np.square(change / fit.profile.pooled).mean() < _SETTLED**2:
                break
        return fit

    def _refitted(self, fit: Flattening, *, fixed: bool = False, rough: bool = False) -> Shading:
        """One step of reweighted least squares on the field and, unless `fixed`, on its slope.

        While the labels are `rough`, a field finer than the objects would swallow the faint ones.
        """
        shading, profile, view = fit.shading, fit.profile, self._view
        (sites,) = np.nonzero(view.free)
        owners = fit.labels.reshape(-1)[sites].astype(np.intp)
        knots, anchors, slopes = shading.knots.copy(), shading.anchor.copy(), shading.slope.copy()
        finest = _WIDER_THAN_OBJECTS * _object_radius(fit) if rough else 0.0
        for c, levels in enumerate(profile.levels.T if len(sites) else ()):
            field, offsets = fit.field[sites, c], view.values[sites, c] - levels[owners]
            precision = (np.maximum(profile.spreads[:, c], 0.2 * profile.pooled[c]) ** -2.0)[owners]
            gains = 1 + slopes[c] * (levels - anchors[c])
            squares = np.square(offsets - gains[owners] * field) * precision
            trust = 1 / (1 + squares / _ROBUST)
            weights = trust * precision
            if not fixed:
                anchors[c], slopes[c] = _slope(levels, owners, weights, field, offsets)
            gain = (1 + slopes[c] * (levels - anchors[c]))[owners]
            weights *= gain
            sums, mass = (view.smoother.pool(weights * term, sites) for term in (offsets, gain))
            new = view.smoother.fit(sums, mass, float((trust * squares).sum()), finest)
            knots[..., c] = new if fixed else new - np.sum(new * mass) / (mass.sum() + 1e-300)
        return replace(shading, knots=knots, anchor=anchors, slope=slopes)

    def _length(self, fit: Flattening) -> float:
        """Roughly the nats a site that it takes to describe the overview by this fit.

        All classes get one spread here, or a wide class could swallow the shading for free.
        """
        known, labels, sizes = self._view.known, fit.labels, fit.profile.sizes
        offsets = fit.values[known] - fit.profile.levels[labels.reshape(-1)[known]]
        spreads = np.minimum(np.abs(offsets), 20 * fit.profile.pooled).mean(axis=0) + self._floor
        length = np.log(spreads).sum() + np.log(fit.shading.gain(fit.field[known])).sum() / len(
            offsets
        )
        length -= 0.5 * sizes @ np.log((sizes + 1e-9) / len(offsets)) / len(offsets)
        return float(length + _BOUNDARY * _faces(labels) / (labels.ndim * len(offsets)))


def _faces(labels: Labels) -> int:
    """The size of the boundaries between classes."""
    pairs = runs(labels, labels.ndim, 2)
    return sum(int(np.count_nonzero((a != b) & (np.maximum(a, b) != NO_SITE))) for a, b in pairs)


def _object_radius(fit: Flattening) -> float:
    """In cells: that of balls with as much boundary, for their size, as all but the main class."""
    sizes = fit.profile.sizes
    return float(1.35 * fit.labels.ndim * (sizes.sum() - sizes.max()) / max(_faces(fit.labels), 1))


def _slope(
    levels: Table, owners: NDArray[np.intp], weights: Table, field: Table, offsets: Table
) -> tuple[float, float]:
    """An anchor, and how much more the field moves brighter classes than it moves that."""
    pulled = weights * field
    mass, fields, shifts, power, pull = (
        np.bincount(owners, term, len(levels))
        for term in (weights, pulled, weights * offsets, pulled * field, pulled * offsets)
    )
    anchor, reach = float(mass @ levels / mass.sum()), np.ptp(levels)
    power = power - fields**2 / (mass + 1e-300)  # each class gets a regression of its own
    pull = pull - fields * shifts / (mass + 1e-300)
    if power.sum() < 1 or reach == 0:
        return anchor, 0.0
    places = (levels - anchor) / reach
    design = np.stack([np.ones(len(levels)), places])
    base, tilt = np.linalg.solve((design * power) @ design.T + np.diag([0, 4.0]), design @ pull)
    # No class may darken where the others brighten, nor follow the field without bound.
    low, high, most = max(-places.min(), 1e-9), max(places.max(), 1e-9), _STEEPEST - 1
    bounds = -min(1 / high, most / low), min(1 / low, most / high)
    return anchor, float(np.clip(tilt / base, *bounds) / reach) if base > 0 else 0.0
