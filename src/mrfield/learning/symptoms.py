"""Cheap tests of how an image departs from flat classes in independent Gaussian noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.site import NO_SITE
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation

Labels = NDArray[np.uint8]

CORRELATED = 0.025  # between neighbours' residuals
BLURRED = 0.12  # of the step across a boundary

_LONGEST_REACH = 10
_LEVELLED = 0.4  # of a variogram's steepest slope
_FAR_LAG = 8
_SPIKE = 6.0  # deviations
_PILE = 2.5  # times the count of the values next to it


def runs(grid: NDArray[Any], ndim: int, length: int, step: int = 1) -> Iterator[list[NDArray[Any]]]:
    """For each of the first `ndim` axes, views of `length` cells in a row that are `step` apart."""
    for axis in range(ndim):
        count = grid.shape[axis] - (length - 1) * step
        if count > 0:
            lead = (slice(None),) * axis
            yield [grid[*lead, i * step : i * step + count] for i in range(length)]


def gridded(image: Observation) -> NDArray[np.float32]:
    """The values in units of their spread, shape (*shape, channels), with NaN where unknown."""
    values, known = image.values()
    glance = values[known][:: np.count_nonzero(known) // 4096 + 1]
    centre = np.median(glance, axis=0)
    spread = np.quantile(np.abs(glance - centre), 0.9, axis=0)
    spread = np.where(spread > 0, spread, np.abs(values[known] - centre).max(axis=0))
    scaled = np.clip((values - centre) / np.where(spread > 0, spread, 1), -1e9, 1e9)
    scaled[~known] = np.nan
    return scaled.astype(np.float32).reshape(*image.shape, -1)


def _typical_square(differences: NDArray[np.float32]) -> float:
    """The variance that the smaller `differences` imply, which edges hardly move."""
    squares = np.square(differences).reshape(-1)
    squares = squares[:: len(squares) // 65536 * 2 + 1]
    squares = squares[squares > 0]  # this drops NaN, and flat fills that hold no noise
    if len(squares) < 64:
        return math.nan
    kept = int(0.8 * len(squares))
    return float(np.partition(squares, kept)[:kept].mean()) / 0.4377  # that of a unit Gaussian


def _variogram(grid: NDArray[np.float32], lag: int) -> Table:
    """The typical squared difference at `lag` along each axis; NaN where there is none."""
    found = np.full(grid.ndim - 1, np.nan)
    long = np.greater(grid.shape[:-1], lag)
    found[long] = [_typical_square(b - a) for a, b in runs(grid, grid.ndim - 1, 2, lag)]
    return found


def variogram_rise(grid: NDArray[np.float32], lag: int = 1) -> float:
    """The factor by which differences grow when `lag` doubles: 1 for independent noise."""
    ratios = _variogram(grid, 2 * lag) / _variogram(grid, lag)
    return float(np.nanmean(ratios)) if np.isfinite(ratios).any() else math.nan


def noise_reach(grid: NDArray[np.float32]) -> tuple[int, float]:
    """The lag at which smooth noise becomes independent, and the sites that share one draw of it.

    A variogram climbs steeply until there, and then slowly as it meets more edges. Both numbers
    are 1 for texture, whose variogram keeps climbing.
    """
    levels = [_variogram(grid, 1), _variogram(grid, 2)]
    for reach in range(2, _LONGEST_REACH + 1):
        levels.append(_variogram(grid, reach + 1))
        slopes = np.diff(levels, axis=0)
        if np.nansum(slopes[-1]) < _LEVELLED * np.nansum(slopes, axis=1).max():
            lags = np.arange(1, reach + 1)[:, None]
            noise = np.array(levels[:reach]) - np.maximum(slopes[-1], 0) * lags
            correlations = np.clip(1 - noise / np.maximum(noise[-1], 1e-30), 0, 1)
            return reach, float((1 + 2 * np.nansum(correlations, axis=0)).prod())
    return 1, 1.0


def spikes(grid: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The sites that lie far from most of their neighbours."""
    ndim = grid.ndim - 1
    squares = [_typical_square(b - a) for a, b in runs(grid, ndim, 2)]
    limit = _SPIKE * math.sqrt(max(squares, default=math.nan) / 2)
    votes = np.zeros(grid.shape[:-1], np.int8)
    for (a, b), ends in zip(runs(grid, ndim, 2), runs(votes, ndim, 2), strict=True):
        gap = np.abs(b - a).max(axis=-1)
        vote = (gap > limit).astype(np.int8) - (gap <= limit)  # a missing neighbour has none
        ends[0] += vote
        ends[1] += vote
    return np.asarray(votes >= 2)


def without(image: Observation, sites: NDArray[np.bool_]) -> Observation:
    """`image` with no data at `sites`; itself if there are none."""
    if not sites.any():
        return image
    return replace(image, missing=sites if image.missing is None else sites | image.missing)


def hot_sites(image: Observation) -> NDArray[np.bool_]:
    """The spikes that lie well beyond the values of all regions."""
    if not image.values()[1].any():
        return np.zeros(image.shape, bool)
    grid = gridded(image)
    found = spikes(grid)
    calm = grid[~found & ~np.isnan(grid[..., 0])]
    if not found.any() or not len(calm):
        return found & False
    low, high = np.quantile(calm[:: len(calm) // 16384 + 1], [0.001, 0.999], axis=0)
    found[found] = (np.abs(grid[found] - (low + high) / 2) > 1.5 * (high - low)).any(axis=-1)
    return found


def clipping_limits(image: Observation, *, forced: bool = False) -> tuple[float, float]:
    """The least and the greatest value, each only if sites pile up on it."""
    values, known = image.values()
    if image.channels > 1:
        return -math.inf, math.inf
    distinct, counts = np.unique(values[known], return_counts=True)

    def piled(counts: NDArray[np.intp]) -> bool:
        many = counts[0] > max(0.002 * counts.sum(), 8) and len(counts) > 16
        return (forced and len(counts) > 1) or bool(many and counts[0] > _PILE * counts[1:4].max())

    low = float(distinct[0]) if piled(counts) else -math.inf
    return low, float(distinct[-1]) if piled(counts[::-1]) else math.inf


@dataclass(frozen=True)
class Findings:
    """What the residuals of a labelling show.

    Attributes
    ----------
    near, rough
        Their correlation between neighbours, and the part of it that is gone three sites away.
    troubled
        Whether they go together at all, near or far.
    blurred
        Whether, besides, the edges are gradual.
    misshapen
        Whether they are not Gaussian.
    """

    near: float
    rough: float
    troubled: bool
    blurred: bool
    misshapen: bool

    @classmethod
    def of(cls, grid: NDArray[np.float32], labels: Labels, classes: int) -> Self:
        """Examine a posterior draw of the labels."""
        scores = _residuals(grid, labels, classes)
        bounded = np.clip(scores, -3, 3)
        near = _correlation(bounded, 1)
        rough = max(near - _correlation(bounded, 3), 0) if near else 0.0
        troubled = max(near, 2 * _correlation(bounded, _FAR_LAG)) > CORRELATED
        blurred = troubled and edge_blur(grid, labels) > BLURRED
        return cls(near, rough, troubled, blurred, _misshapen(scores, labels, classes))


def _residuals(grid: NDArray[np.float32], labels: Labels, classes: int) -> NDArray[np.float32]:
    """Each value's distance from its class's mean in that class's deviations; 0 where unknown."""
    owners = np.where(np.isnan(grid[..., 0]), classes, np.minimum(labels, classes)).astype(np.intp)
    flat = owners.reshape(-1)
    sizes = np.maximum(np.bincount(flat, minlength=classes + 1), 1)
    scores = np.empty(grid.shape, np.float32)
    for channel in range(grid.shape[-1]):
        values = np.nan_to_num(grid[..., channel]).reshape(-1)
        offsets = values - (np.bincount(flat, values, classes + 1) / sizes)[flat]
        spreads = np.sqrt(np.bincount(flat, offsets**2, classes + 1) / sizes)
        scale = np.divide(1, spreads, out=np.zeros(classes + 1), where=spreads > 1e-5)
        scale[classes] = 0
        scores[..., channel] = (offsets * scale[flat]).reshape(owners.shape)
    return scores


def _correlation(scores: NDArray[np.float32], lag: int) -> float:
    """The correlation of residuals `lag` apart in the worst channel, less what chance explains."""
    products, count = np.zeros(scores.shape[-1]), 0
    for a, b in runs(scores, scores.ndim - 1, 2, lag):
        both = (a * b).reshape(-1, scores.shape[-1])
        products += [channel.sum() for channel in both.T]
        count += int(np.count_nonzero(both[:, 0]))
    return max(float(products.max() - 3 * math.sqrt(count)) / max(count, 1), 0.0)


def _misshapen(scores: NDArray[np.float32], labels: Labels, classes: int) -> bool:
    """Whether some class's residuals are more skewed, peaked or flat than a Gaussian's."""
    owners = np.minimum(labels, classes).reshape(-1).astype(np.intp)
    for channel in scores.reshape(len(owners), -1).T:
        squares = channel * channel
        sizes, third, fourth = (
            np.bincount(owners, power, classes)[:classes]
            for power in (squares, squares * channel, squares * squares)
        )
        # The Jarque-Bera statistic, about 2 for each Gaussian class.
        statistic = (third**2 / 6 + (fourth - 3 * sizes) ** 2 / 24) / np.maximum(sizes, 1)
        if statistic.sum() > 10 * classes + 0.004 * sizes.sum():
            return True
    return False


def edge_blur(grid: NDArray[np.float32], labels: Labels) -> float:
    """The share of the step between two classes that lies beside their boundary, not on it."""
    inner = outer = 0.0
    for (a, b, c, d), values in zip(
        runs(labels, labels.ndim, 4), runs(grid, labels.ndim, 4), strict=True
    ):
        across = (a == b) & (b != c) & (c == d) & (b != NO_SITE) & (c != NO_SITE)
        first, second, third, fourth = (part[across] for part in values)
        near, far = third - second, fourth - first
        usable = np.isfinite(near + far).all(axis=1)
        near, far, low, high = near[usable], far[usable], b[across][usable], c[across][usable]
        pairs = np.unique(low.astype(np.intp) << 8 | high, return_inverse=True)[1]
        sizes = np.bincount(pairs)
        for near_steps, far_steps in zip(near.T, far.T, strict=True):
            step = np.bincount(pairs, far_steps) / sizes
            inner += float(step @ np.bincount(pairs, near_steps))
            outer += float(step**2 @ sizes)
    return 1 - inner / outer if outer else 0.0
