"""A rough labelling by value alone, and what it shows of each class.

A fit by likelihood lets the widest class swallow every blurred edge and stain. A sketch keeps
classes in the order of their values, and measures each one away from its boundaries.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.chain import Chain
from mrfield.inference.layout import Layout
from mrfield.inference.sampling import warm_up
from mrfield.kernels.site import NO_SITE
from mrfield.learning.symptoms import Labels, runs
from mrfield.model import Energy, LazyCost, Potts
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

_FEWEST_INSIDE = 0.03  # of a class; thinner classes are measured on all their sites
_ENOUGH = 8192  # sites to measure a class on
_NEAREST_SPLIT = 0.19
_THICK_TO_THIN = (0.38, 0.56)  # ramp sites for each site of a class
_LEAN = 1.3
_MOST_SKEW, _LEAST_KEPT = 3.0, 0.2
_SLIGHT = 0.02  # of the step between classes: a variation too small to matter
_CLEAR = 7.0  # deviations between classes, at which neighbours have nothing to add
_MURKY = 2.5  # and below which whole regions can start in the wrong class
_STRENGTH = 4.5


@dataclass(frozen=True, eq=False)
class Profile:
    """Each class as seen at the sites whose face neighbours all share its label.

    Attributes
    ----------
    levels, spreads
        The median and the deviation, shape (K, channels).
    below, above, grain
        Of the first channel, shape (K,): the deviation on each side of the level, and the part
        of it that changes from one site to the next.
    sizes
        The number of sites of each class, boundaries included.
    ramps
        How many sites lie on the ramps between each pair of classes, shape (K, K).
    """

    levels: Table
    spreads: Table
    below: Table
    above: Table
    grain: Table
    sizes: Table
    ramps: Table

    @classmethod
    def of(cls, values: Table, labels: Labels, fallback: Table, floor: Table) -> Self:
        """Measure `values` (n, channels). An empty class takes its level from `fallback`."""
        classes, flat = len(fallback), labels.reshape(-1)
        inside = interior(labels).reshape(-1)
        levels, spreads = fallback.copy(), np.tile(floor, (classes, 1))
        below, above, grain = np.full((3, classes), floor[0])
        sizes, step = np.zeros(classes), _neighbour_step(labels.shape)
        for k in range(classes):
            own = flat == k
            sizes[k], sites = np.count_nonzero(own), np.flatnonzero(own & inside)
            if len(sites) < max(_FEWEST_INSIDE * sizes[k], 8):
                sites = np.flatnonzero(own)
            if not len(sites):
                continue
            sites = sites[:: len(sites) // _ENOUGH + 1]
            own_values = values.take(sites, axis=0)
            levels[k] = _middle(own_values)
            offsets = own_values - levels[k]
            spreads[k] = np.hypot(_deviation(offsets), floor)
            halves = np.minimum(offsets[:, :1], 0), np.maximum(offsets[:, :1], 0)
            below[k], above[k] = (np.hypot(2**0.5 * _deviation(h)[0], floor[0]) for h in halves)
            beside = np.minimum(sites + step, len(flat) - 1)
            changes = (values[beside, :1] - own_values[:, :1])[flat[beside] == k]
            grain[k] = np.hypot(_deviation(changes)[0] / 2**0.5, floor[0])
        ramps = _ramps(values[:, 0].reshape(labels.shape), labels, levels[:, 0])
        return cls(levels, spreads, below, above, grain, sizes, ramps)

    @property
    def order(self) -> NDArray[np.intp]:
        """The classes by rising level of the first channel."""
        return np.argsort(self.levels[:, 0], kind="stable")

    @property
    def pooled(self) -> Table:
        """The deviation of each channel over all classes."""
        return np.asarray(np.sqrt(self.sizes @ self.spreads**2 / self.sizes.sum()))

    @property
    def gaps(self) -> Table:
        """The distance from each class to its nearest, in deviations."""
        scaled = self.levels / self.pooled
        distances = np.linalg.norm(scaled[:, None] - scaled, axis=-1)
        return np.asarray((distances + np.diag(np.full(len(scaled), np.inf))).min(axis=1))

    @property
    def thickness(self) -> Table:
        """For each pair of classes: 1 if both have broad insides, 0 if one is mostly ramp."""
        smaller = np.minimum.outer(self.sizes, self.sizes) + 1
        return np.asarray(np.interp(self.ramps / smaller, _THICK_TO_THIN, (1, 0)))

    def splits(self, lean: float = 1.0) -> Table:
        """The values that part each class from the next, in `order`.

        A boundary lies halfway up an edge. But a class whose brightness varies from place to
        place has dim members, whose edges are lower, so the split leans away from it, until it is
        about as many deviations from both. Noise moves nothing, and nor does the variation of a
        class so thin that it is mostly ramp.
        """
        order = self.order
        low, high = order[:-1], order[1:]
        above, below = (
            np.sqrt(np.maximum(side**2 - self.grain**2, 0)) for side in (self.above, self.below)
        )
        # Brightness varies both ways. A spread on one side only is the foot of the ramp, or
        # members of the other class that the split has cut off.
        up, down = (
            np.minimum(facing, np.hypot(_MOST_SKEW * behind, _LEAST_KEPT * facing))
            for facing, behind in ((above[low], below[low]), (below[high], above[high]))
        )
        up, down = (
            np.where(up > down, np.clip(below[low], down, up), up),
            np.where(down > up, np.clip(above[high], up, down), down),
        )
        # A class between two others has a ramp on each side, so its spread proves nothing.
        up[1:], down[:-1] = np.minimum(up, down)[1:], np.minimum(up, down)[:-1]
        grain = np.minimum(self.grain[low], self.grain[high])
        common = np.hypot(grain, _SLIGHT * np.diff(self.levels[order, 0]))
        up, down = np.hypot(up, common), np.hypot(down, common)
        shift = lean * _LEAN * self.thickness[low, high] * (up / (up + down) - 0.5)
        share = np.clip(0.5 + shift, _NEAREST_SPLIT, 1 - _NEAREST_SPLIT)
        return np.asarray(self.levels[low, 0] + share * np.diff(self.levels[order, 0]))


def _ramps(grid: Table, labels: Labels, levels: Table) -> Table:
    """Each boundary's size times its width, which is the step between levels over the slope.

    Faces count by their slope, or a ragged boundary across a plateau would pass for a vast ramp.
    """
    classes = len(levels)
    climbs, squares = np.zeros((2, classes * classes))
    flat, values = labels.reshape(-1), grid.reshape(-1)
    unit = np.ptp(levels) or 1.0
    for axis in range(labels.ndim):
        step = math.prod(labels.shape[axis + 1 :])
        (here,) = np.nonzero(flat[step:] != flat[:-step])
        inside = here // step % labels.shape[axis] < labels.shape[axis] - 1
        here = here[inside & (np.maximum(flat[here], flat[here + step]) < classes)]
        pairs = flat[here].astype(np.intp) * classes + flat[here + step]
        slopes = np.minimum(np.abs(values[here + step] - values[here]) / unit, 1)
        climbs += np.bincount(pairs, slopes, len(climbs))
        squares += np.bincount(pairs, slopes**2, len(climbs))
    climbs, squares = (x.reshape(classes, -1) + x.reshape(classes, -1).T for x in (climbs, squares))
    slope = np.maximum(squares, 1e-100) / np.maximum(climbs, 1e-100)
    steps = np.abs(np.subtract.outer(levels, levels)) / unit
    return np.asarray(climbs / slope * steps / slope / grid.ndim)


def interior(labels: Labels) -> NDArray[np.bool_]:
    """True where no face neighbour has another label."""
    inside = np.ones(labels.shape, bool)
    for (a, b), ends in zip(
        runs(labels, labels.ndim, 2), runs(inside, labels.ndim, 2), strict=True
    ):
        same = a == b
        ends[0] &= same
        ends[1] &= same
    return inside


def _neighbour_step(shape: tuple[int, ...]) -> int:
    """From a cell of the flattened grid to its neighbour along the last axis that is not thin."""
    axis = max((axis for axis, length in enumerate(shape) if length > 3), default=len(shape) - 1)
    return int(np.prod(shape[axis + 1 :]))


def _middle(values: Table) -> Table:
    """The mean of the central half: as steady as a median, but not stuck on whole numbers."""
    quarter = len(values) // 4
    return np.asarray(np.sort(values, axis=0)[quarter : len(values) - quarter].mean(axis=0))


def _deviation(offsets: Table) -> Table:
    """The root mean square of each column, in which a few wild values count for little."""
    if not len(offsets):
        return np.zeros(offsets.shape[1])
    squares = np.square(offsets.T, order="C")
    return np.asarray(np.sqrt(np.minimum(squares, 64 * squares.mean(axis=1)[:, None]).mean(axis=1)))


class Sketcher:
    """Labels one grid again and again, as its values and its classes change."""

    def __init__(self, image: Observation, known: NDArray[np.bool_], seed: int) -> None:
        self._image, self._known, self._seed = image, known, seed
        self._lattice = image.lattice()
        self._layout = Layout(self._lattice)
        self._prior = Potts(_STRENGTH / (self._lattice.total_weight() or 1))

    def labels(self, values: Table, profile: Profile, lean: float = 0.5) -> Labels:
        """A posterior draw with one variance for all classes, and 255 where there are no data."""
        scale = profile.pooled
        levels = (profile.levels - profile.levels[0]) / scale
        offsets = 0.5 * np.square(levels).sum(axis=1)
        if values.shape[1] == 1:
            order = profile.order
            middles = (profile.levels[order[:-1], 0] + profile.levels[order[1:], 0]) / 2
            shifts = (profile.splits(lean) - middles) / scale * np.diff(levels[order, 0])
            offsets[order[1:]] += np.cumsum(shifts)
        scaled = np.clip((values - profile.levels[0]) / scale, -1e6, 1e6).astype(np.float32)
        cost = np.einsum("kc,nc->kn", -levels.astype(np.float32), scaled)
        cost += offsets[:, None].astype(np.float32)
        cost *= self._known
        if self._image.guided:
            cost += self._image.prior_cost(len(cost)).T
        lazy = LazyCost(len(cost), lambda cells: cost[:, cells].T)
        energy = Energy(self._lattice, lazy, self._prior)
        chain = Chain(energy, seed=self._seed, threads=1, layout=self._layout)
        if profile.gaps.min() < _MURKY:
            warm_up(chain, 8)
        elif profile.gaps.min() < _CLEAR:
            chain.run(8, record=False)
        return self.on_known(chain.labels)

    def on_known(self, labels: Labels) -> Labels:
        """`labels`, with 255 where there are no data."""
        return np.where(self._known.reshape(labels.shape), labels, np.uint8(NO_SITE))
