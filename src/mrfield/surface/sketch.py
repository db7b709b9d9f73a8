"""A first surface that needs no model: each cell lies on the plane of its nearest sample."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.kernels.surface.nearest import Owners, count_agreement, spread_owners
from mrfield.surface.chain import State
from mrfield.surface.relief import FINEST, GRADES_PER_E, Relief
from mrfield.surface.samples import Flags, Floats, Samples, pairs, row_chunks
from mrfield.surface.slopes import local_slopes

_GUIDE_TOLL = 60.0  # cells that half an edge of the guide is worth
_START_JUMP, SURE_JUMP = 2.7, 4.0  # times the scatter
_WEAK = 0.1
_FEWEST_STEPS = 5e-4  # share of the lines
_GROSS = 3.5  # times the height of steps
_COMMON, _LEAST_AGREEMENT = 0.01, 0.3  # outliers above this share come in pairs too
_NATURAL_LONERS = 1.5  # times the squared share of broken borders
_PLAIN_STEP = 6.0  # times the scatter
_SHARES, _NORMAL_QUANTILES = (0.75, 0.4), (1.15, 0.524)  # of the magnitudes of normal draws
_SPOILT = 5.0  # the ratio of the two estimates at which outliers must have reached the first
FEWEST_TO_DOUBT = 12  # samples


@dataclass(frozen=True, eq=False)
class Sketch:
    """A start for a chain, and what it shows of the data.

    Attributes
    ----------
    distance
        From each cell to its sample, in whole cells up to 255.
    scatter
        The robust standard deviation of the mismatch between neighbouring samples.
    step, step_share
        The root mean square of mismatches far beyond that, and the share of lines that have one.
    """

    state: State
    relief: Relief
    distance: NDArray[np.uint8]
    scatter: float
    step: float
    step_share: float

    @property
    def has_plain_steps(self) -> bool:
        """Whether the jumps stand clear of the scatter, and are not just its tail."""
        return self.step > _PLAIN_STEP * self.scatter and self.step_share > _FEWEST_STEPS

    def fold(self) -> float:
        """How much the slopes change where they change most."""
        slopes = self.state.facets[:, 1:, ::2, ::2]
        changes = ndimage.morphological_gradient(slopes, (1, 1, 5, 5)).max(axis=(0, 1))
        return float(np.quantile(changes, 0.99)) / 2

    def near_steps(self) -> Flags:
        """The cells within a few of a sure step."""
        return self.relief.jump > GRADES_PER_E * math.log(SURE_JUMP * self.scatter / FINEST)

    def with_facets(self, facets: Floats, samples: Samples) -> "Sketch":
        """The sketch with other heights and slopes, and lines to match."""
        gaps = mismatch(facets, samples)
        state = State(facets, gaps > _START_JUMP * self.scatter, self.state.outliers)
        return replace(self, state=state, relief=Relief.of(gaps, samples, self.scatter))


def sketch(samples: Samples, plate: bool, doubt: bool = True) -> Sketch:
    """Sketch a surface, leaving out the samples that look like outliers if `doubt` allows."""
    samples = _without_weak(samples)
    first, owners = _plain_sketch(samples, plate)
    known = samples.weight > 0
    if not doubt or np.count_nonzero(known) < FEWEST_TO_DOUBT:
        return first
    loners = known & (_agreement(first, owners, samples) == 0)
    del owners
    share = np.count_nonzero(loners) / np.count_nonzero(known)
    if not 0 < share < 0.5:
        return first
    rest, owners = _plain_sketch(samples.without(loners), plate)
    outliers = loners.copy()
    # Thin things and corners leave some samples alone too, the more so where breaks are many.
    if share <= _NATURAL_LONERS * (rest.step_share * samples.spacing) ** 2:
        gaps = np.linalg.norm(samples.values[:, loners] - rest.state.facets[:, 0, loners], axis=0)
        outliers[loners] = gaps > _GROSS * rest.step
    elif share > _COMMON:
        outliers |= known & (_agreement(rest, owners, samples) < _LEAST_AGREEMENT)
    if not 0 < np.count_nonzero(outliers) < np.count_nonzero(known):
        return first
    if (outliers != loners).any():
        del first, rest, owners
        rest, _ = _plain_sketch(samples.without(outliers), plate)
    return replace(rest, state=replace(rest.state, outliers=outliers))


def mismatch(facets: Floats, samples: Samples) -> Floats:
    """The jump to the next site along each axis, less in proportion where samples are doubtful."""
    total = np.zeros((2, *samples.shape), np.float32)
    for height, down, across in facets:
        total[0, :-1] += np.square(height[1:] - height[:-1] - (down[1:] + down[:-1]) / 2)
        total[1, :, :-1] += np.square(np.diff(height) - (across[:, 1:] + across[:, :-1]) / 2)
    total *= samples.joined()
    total *= pairs(np.where(samples.weight > 0, samples.weight.clip(max=1), 1), np.minimum)
    return np.sqrt(total, out=total)


def _without_weak(samples: Samples) -> Samples:
    """Leave out the samples that have a far more confident one beside them."""
    if (
        np.min(samples.weight, where=samples.weight > 0, initial=np.inf)
        >= _WEAK * samples.weight.max()
    ):
        return samples
    best = ndimage.maximum_filter(samples.weight, 2 * round(samples.spacing) + 1)
    strong = samples.without(samples.weight < _WEAK * best)
    return samples.without((strong.weight == 0) & strong.reached().inside)


def _plain_sketch(samples: Samples, plate: bool) -> tuple[Sketch, Owners]:
    owners = _owners(samples)
    slopes = [local_slopes(values, owners, samples) for values in samples.values if plate]
    facets = np.zeros((samples.channels, 3, *samples.shape), np.float32)
    for channel in reversed(range(len(slopes))):
        facets[channel, 1:] = slopes.pop()
    distance = np.zeros(samples.shape, np.uint8)
    for rows in row_chunks(samples.shape):
        row, column = owners[:, rows]
        down = np.arange(rows.start, rows.stop, dtype=np.int32)[:, None] - row
        across = np.arange(samples.shape[1], dtype=np.int32) - column
        rise = facets[:, 1, rows] * down + facets[:, 2, rows] * across
        facets[:, 0, rows] = (samples.values[:, row, column] + rise) * (row >= 0)
        distance[rows] = np.where(row >= 0, np.hypot(down, across).clip(max=255), 0)
    borders = (pairs(owners[0], np.subtract) != 0) | (pairs(owners[1], np.subtract) != 0)
    borders &= samples.joined()
    close = samples.inside & (distance <= 2 * samples.spacing)
    near = borders & close
    gaps = mismatch(facets, samples)
    scatter, step, count = _sizes(gaps[near if near.any() else borders])
    share = count / (2 * np.count_nonzero(close))
    state = State(facets, gaps > _START_JUMP * scatter, np.zeros(samples.shape, bool))
    return Sketch(state, Relief.of(gaps, samples, scatter), distance, scatter, step, share), owners


def _sizes(gaps: Floats) -> tuple[float, float, int]:
    """The scatter of mismatches, and the height and the number of the steps among them."""
    some = gaps[:: 1 + len(gaps) // (1 << 16)] if len(gaps) else np.zeros(1)
    upper, lower = np.quantile(some.astype(float), _SHARES) / np.array(_NORMAL_QUANTILES)
    # In rounded data most mismatches are zero, and only the upper quantile sees the stairs.
    scatter = max(float(2 * lower if upper > _SPOILT * lower > FINEST else upper), FINEST)
    jumps = gaps[gaps > SURE_JUMP * scatter].astype(np.float64)
    if not len(jumps):
        return scatter, SURE_JUMP * scatter, 0
    usual = np.minimum(jumps, 2 * np.quantile(jumps, 0.9))
    return scatter, math.sqrt(np.mean(usual**2)), len(jumps)


def _owners(samples: Samples) -> Owners:
    known = samples.weight > 0
    owners = np.indices(samples.shape, np.int32)
    owners[:, ~known] = -1
    if np.array_equal(known, samples.inside):
        return owners
    costs = np.zeros(owners.shape, np.float32)
    costs[0] = np.where(samples.inside, np.where(known, np.float32(0), np.float32(np.inf)), -1)
    contrast = np.zeros(owners.shape, np.uint8) if samples.contrast is None else samples.contrast
    tolls = (_GUIDE_TOLL * np.arange(256) / (256 - np.arange(256))).astype(np.float32)
    while spread_owners(owners, costs, contrast, tolls, samples.aspect):
        pass
    return owners


def _agreement(drawn: Sketch, owners: Owners, samples: Samples) -> Floats:
    """The share of each sample's border that has no sure jump; 1 if it has little."""
    counts = np.zeros((*samples.shape, 2), np.float32)
    count_agreement(drawn.state.facets, owners, samples.weight, SURE_JUMP * drawn.scatter, counts)
    border, agreed = counts[..., 0], counts[..., 1]
    return np.where(border > 1, agreed / np.maximum(border, 1), np.float32(1))
