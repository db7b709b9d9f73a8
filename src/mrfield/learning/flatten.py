"""Finding an image's shading together with its classes, on an overview of the whole image."""

import math
import zlib
from dataclasses import dataclass, replace

import numpy as np

from mrfield.inference.settings import Settings
from mrfield.kernels.site import NO_SITE
from mrfield.learning.fields import Smoother
from mrfield.learning.histogram import Histogram
from mrfield.learning.sketch import Profile, Sketcher
from mrfield.learning.starts import clustered, guided_start
from mrfield.learning.symptoms import Labels, runs
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation
from mrfield.model.shading import Shading
from mrfield.parallel import parallel_map

_OVERVIEW_SITES = 90_000
_KNOT_CELLS = {1: 32, 2: 8, 3: 8}  # between knots along the finest axis, at the least
_LOCAL_SCALE = 4.0  # knots
_TRIAL_ROUNDS, _MOST_ROUNDS = 3, 10
_SETTLED = 0.05  # deviations
_STEEPEST = 3.0  # times the shading of the typical site
_BOUNDARY = 2.4  # nats for a site that differs from its neighbours along every axis
_FADED, _STAINED = -0.25, 2.0  # bounds on the change of contrast
_UNEVEN = 5.0  # times the usual gain in prediction, for contrast to get a field of its own
_MARGIN = 0.03  # nats a site by which a start with shading must beat the start with none


@dataclass(frozen=True, eq=False)
class Flattening:
    """A shading field, the classes once it is removed, and a draw of their labels."""

    shading: Shading
    profile: Profile
    labels: Labels


def fingerprint(image: Observation) -> int:
    """A checksum of a few thousand cells, which tells an image from others."""
    side = 4096 ** (1 / len(image.shape))
    few = image.crop(tuple(slice(0, None, math.ceil(length / side)) for length in image.shape))
    checksum = zlib.crc32(repr((image.shape, image.lattice().box, image.lattice().sites)).encode())
    return zlib.crc32(np.nan_to_num(few.data.astype("<f8")).tobytes(), checksum)


class Overview:
    """Evenly spaced cells of a whole image, no nearer to each other than `reach`."""

    def __init__(
        self, image: Observation, limits: tuple[float, float], seed: int, reach: int = 1
    ) -> None:
        lattice = image.lattice()
        self._strides = _strides(lattice.box, lattice.sites, image.spacing, reach)
        self._starts = np.array([side.start for side in lattice.box])
        window = (
            slice(s.start, s.stop, n) for s, n in zip(lattice.box, self._strides, strict=True)
        )
        self.image = replace(image, shading=None).crop(tuple(window))
        self.values, self.known = self.image.values()
        if not self.known.any():  # the data lie between the cells that were kept
            self._strides = np.ones_like(self._strides)
            self.image = replace(image, shading=None).crop(lattice.box)
            self.values, self.known = self.image.values()
        self.values[~self.known] = self.values[self.known.argmax()]
        self._limits, self._whole = limits, image
        self._free = self.known & (self.values[:, 0] > limits[0]) & (self.values[:, 0] < limits[1])
        spacing, axes = np.array(self.image.spacing), max(sum(n > 3 for n in image.shape), 1)
        distance = max(_KNOT_CELLS[axes] * min(image.spacing), 2.5 * spacing.min())
        box = np.maximum(np.round(distance / spacing), 1).astype(int)
        self._smoother = Smoother(self.image.shape, tuple(box.tolist()), box * spacing)
        self._sketcher = Sketcher(self.image, self.known, seed)
        self._histogram = Histogram.of(self.values, self.known)

    def in_image(self, fit: Flattening) -> Shading:
        """A field of the overview, on the cells of the image."""
        shading = fit.shading
        first, step = self._starts + shading.first * self._strides, shading.step * self._strides
        return replace(
            shading,
            first=tuple(first.tolist()),
            step=tuple(step.tolist()),
            levels=fit.profile.levels,
            spreads=fit.profile.spreads,
            fingerprint=fingerprint(self._whole),
        )

    def corrected(self, shading: Shading) -> Table:
        """The overview's values with `shading` removed."""
        return shading.removed(self.values, shading.field(self.image.shape))

    def flatten(self, classes: int, settings: Settings, *, shaded: bool) -> Flattening:
        """The best of the fits from no shading, from the image's trend and from its local mean."""
        flat, trend, local = self._first_fields()

        def attempt(start: tuple[Shading, bool]) -> tuple[float, Flattening]:
            fit = self._first_sketch(*start, classes)
            for _ in range(_TRIAL_ROUNDS):
                fit = self._relabelled(replace(fit, shading=self._refitted(fit)) if shaded else fit)
            return self._length(fit) - _MARGIN * (start[0] is flat), fit

        starts = [(flat, False), (flat, True), (trend, False), (local, False)]
        starts = starts[: 1 if self.image.guided else 4 if shaded else 2]
        best = min(parallel_map(attempt, starts, settings.threads), key=lambda tried: tried[0])[1]
        return self._settled(best) if shaded else best

    def with_contrast(self, fit: Flattening) -> Flattening:
        """`fit` with a field for the contrast of objects, if that of two classes is uneven."""
        profile, shading = fit.profile, fit.shading
        if profile.levels.shape != (2, 1):
            return fit
        arms = profile.levels[:, 0] - shading.anchor
        far = int(np.abs(arms).argmax())
        if abs(arms[far]) < 0.8 * np.ptp(arms):  # neither class is the ground of the other
            return fit
        field = shading.field(self.image.shape)
        own = (fit.labels.reshape(-1) == far) & self._free
        ratios = (self.corrected(shading)[:, 0] - shading.anchor) / arms[far]
        extra = ratios * shading.gain(field)[:, 0] - shading.gain(field)[:, 0]
        extra = own * (extra - (np.median(extra[own]) if own.any() else 0))
        pool, scatter = self._smoother.pool, _UNEVEN * float(extra @ extra)
        contrast = self._smoother.detail(pool(extra), pool(own), scatter)
        knots = np.stack([shading.knots[..., 0], np.clip(contrast, _FADED, _STAINED)], axis=-1)
        return self._relabelled(
            replace(fit, shading=replace(shading, knots=knots.astype(np.float32)))
        )

    def refit(self, like: Shading) -> Shading:
        """This image's field, for classes and a kind of shading that are already known."""
        levels, deviations = like.levels, like.spreads
        assert levels is not None
        assert deviations is not None
        spreads, sizes = deviations[:, 0], np.ones(len(levels))
        profile = Profile(levels, deviations, spreads, spreads, spreads, sizes, np.diag(sizes))

        def attempt(start: Shading) -> Flattening:
            shading = replace(like, knots=start.knots, first=start.first, step=start.step)
            labels = self._sketcher.labels(self.corrected(shading), profile)
            return self._settled(Flattening(shading, profile, labels), levels)

        flat, *others = self._first_fields()
        fits = [attempt(start) for start in (flat, *others)]
        lengths = [self._length(fit) - _MARGIN * (fit is fits[0]) for fit in fits]
        best = fits[int(np.argmin(lengths))]
        return self.in_image(self.with_contrast(best) if like.knots[..., -1].any() else best)

    def explained(self, fit: Flattening) -> float:
        """The share of the variance within classes that the field explains, beyond chance."""
        floor = self._histogram.resolution(len(fit.profile.levels))
        before = Profile.of(self.values, fit.labels, fit.profile.levels, floor)
        ratios = np.log(fit.profile.spreads / before.spreads).min(axis=1)
        share = 1 - math.exp(2 * float(before.sizes @ ratios / before.sizes.sum()))
        return share - 40 / float(before.sizes.sum())

    def _first_fields(self) -> list[Shading]:
        smoother, box = self._smoother, np.array(self._smoother.box)
        free = self._free if self._free.any() else self.known
        low, high = np.quantile(self.values[free][::7], [0.01, 0.99], axis=0)
        values = np.clip(self.values, low, high)
        anchor, weights = values[free].mean(axis=0), smoother.pool(free)
        sums = [smoother.pool(channel * free) for channel in (values - anchor).T]
        near = smoother.blurred(weights, _LOCAL_SCALE) + 1e-9
        fields = (
            [0 * weights for _ in sums],
            [smoother.trend(each, weights) for each in sums],
            [smoother.blurred(each, _LOCAL_SCALE) / near for each in sums],
        )
        place = tuple(((box - 1) / 2).tolist()), tuple(box.astype(float).tolist())
        return [
            Shading(
                np.stack([*field, *fields[0]], -1).astype(np.float32),
                *place,
                anchor,
                0 * anchor,
                self._limits,
            )
            for field in fields
        ]

    def _first_sketch(self, shading: Shading, rare: bool, classes: int) -> Flattening:
        values = self.corrected(shading)
        if self.image.guided:
            labels = guided_start(self.image, classes)
        else:
            labels = clustered(self.image, values, self.known, classes, rare=rare)
        fallback = np.tile(shading.anchor, (classes, 1))
        floor = self._histogram.resolution(classes)
        profile = Profile.of(values, self._sketcher.on_known(labels), fallback, floor)
        return self._relabelled(Flattening(shading, profile, labels))

    def _relabelled(self, fit: Flattening, levels: Table | None = None) -> Flattening:
        values = self.corrected(fit.shading)
        labels = self._sketcher.labels(values, fit.profile)
        floor = self._histogram.resolution(len(fit.profile.levels))
        profile = Profile.of(values, labels, fit.profile.levels, floor)
        return Flattening(
            fit.shading, profile if levels is None else replace(profile, levels=levels), labels
        )

    def _settled(self, fit: Flattening, levels: Table | None = None) -> Flattening:
        for _ in range(_MOST_ROUNDS):
            shading = self._refitted(fit, fixed=levels is not None)
            change = (shading.knots - fit.shading.knots)[
                ..., : self.image.channels
            ] / fit.profile.pooled
            fit = self._relabelled(replace(fit, shading=shading), levels)
            if np.sqrt(np.mean(np.square(change))) < _SETTLED:
                break
        return fit

    def _refitted(self, fit: Flattening, *, fixed: bool = False) -> Shading:
        """One step of reweighted least squares on the field and, unless `fixed`, on its slope."""
        shading, profile, smoother = fit.shading, fit.profile, self._smoother
        owners = np.minimum(fit.labels.reshape(-1), len(profile.levels) - 1).astype(np.intp)
        fields = shading.field(self.image.shape)
        knots, anchors, slopes = shading.knots.copy(), shading.anchor.copy(), shading.slope.copy()
        for c, values in enumerate(self.values.T):
            field = fields[:, c]
            levels = profile.levels[:, c]
            spreads = np.maximum(profile.spreads[:, c], 0.2 * profile.pooled[c])
            gains = 1 + slopes[c] * (levels - anchors[c])
            offsets = values - levels.take(owners)
            squares = np.square((offsets - gains.take(owners) * field) / spreads.take(owners))
            trust = self._free / (1 + squares / 6)  # what lies far from its class counts less
            weights = trust * (spreads**-2.0).take(owners)
            if not fixed and weights.any():
                anchors[c], slopes[c] = _slope(levels, owners, weights, field, offsets)
                gains = 1 + slopes[c] * (levels - anchors[c])
            gain = gains.take(owners)
            weights *= gain
            mass = smoother.pool(weights * gain)
            new = smoother.fit(smoother.pool(weights * offsets), mass, float(trust @ squares))
            knots[..., c] = new - (0 if fixed else np.sum(new * mass) / (mass.sum() + 1e-300))
        return replace(shading, knots=knots, anchor=anchors, slope=slopes)

    def _length(self, fit: Flattening) -> float:
        """Roughly the nats a site that it takes to describe the overview by this fit."""
        profile, labels = fit.profile, fit.labels
        field = fit.shading.field(self.image.shape)[self.known]
        owners = labels.reshape(-1)[self.known].astype(np.intp)
        offsets = self.corrected(fit.shading)[self.known] - profile.levels.take(owners, axis=0)
        sizes = np.maximum(profile.sizes, 1)
        length = float(np.log(fit.shading.gain(field)).sum())
        for channel, spreads in zip(offsets.T, profile.spreads.T, strict=True):
            mean_size = np.bincount(owners, np.abs(channel), len(sizes)) / sizes + 0.01 * spreads
            length += sizes.sum() * math.log(sizes @ mean_size / sizes.sum())
        length -= 0.5 * sizes @ np.log(sizes / sizes.sum())
        for a, b in runs(labels, labels.ndim, 2):
            length += (
                _BOUNDARY
                / labels.ndim
                * np.count_nonzero((a != b) & (a != NO_SITE) & (b != NO_SITE))
            )
        return length / len(owners)


def _slope(
    levels: Table, owners: Table, weights: Table, field: Table, offsets: Table
) -> tuple[float, float]:
    """How much more the field moves brighter classes, from a regression within each class."""
    mass, mean_field, mean_offset, power, pull = (
        np.bincount(owners, weights * term, len(levels))
        for term in (1, field, offsets, field * field, field * offsets)
    )
    anchor = float(mass @ levels / mass.sum())
    power, pull = (
        power - mean_field**2 / (mass + 1e-300),
        pull - mean_field * mean_offset / (mass + 1e-300),
    )
    reach = np.ptp(levels)
    if power.sum() < 1 or reach == 0:
        return anchor, 0.0
    places = (levels - anchor) / reach
    design = np.stack([np.ones(len(levels)), places])
    base, tilt = np.linalg.solve((design * power) @ design.T + np.diag([0, 4.0]), design @ pull)
    if base <= 0:
        return anchor, 0.0
    # No class may darken where the others brighten, nor follow the field without bound.
    low, high = max(-places.min(), 1e-9), max(places.max(), 1e-9)
    most = _STEEPEST - 1
    return anchor, float(
        np.clip(tilt / base, -min(1 / high, most / low), min(1 / low, most / high)) / reach
    )


def _strides(box: tuple[slice, ...], sites: int, spacing: tuple[float, ...], reach: int) -> Table:
    """Strides that keep the overview small, and as near to even in space as they can."""
    extent = np.array([side.stop - side.start for side in box])
    strides = np.where(extent >= 8 * reach, reach, 1)
    while (
        sites > _OVERVIEW_SITES * strides.prod()
        or extent.prod() > 32 * _OVERVIEW_SITES * strides.prod()
    ):
        steps = np.where(extent > 8 * strides, strides * np.array(spacing), np.inf)
        strides[steps <= 1.01 * steps.min()] += 1
    return strides
