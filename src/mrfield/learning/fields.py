"""Smooth fields on a coarse grid, with as much detail as the data support."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.learning.symptoms import runs
from mrfield.model.noise.base import Table

_SCALES = (6.0, 3.0, 1.5)  # in knots

_DEGREE = 3
_WORTHWHILE = 0.02  # of the residual variance, for a scale to be used
_SHRINKAGE = 0.03  # of the mean weight; where data are scarce, the coarser scales decide


class Smoother:
    """A polynomial trend, then finer and finer detail while it predicts knots that are left out."""

    def __init__(self, shape: tuple[int, ...], box: tuple[int, ...], steps: Table) -> None:
        self.box, self._shape = box, shape
        self.grid = tuple(-(-length // side) for length, side in zip(shape, box, strict=True))
        self._stretch = steps.min() / steps
        places = np.meshgrid(
            *(np.linspace(-1, 1, n) for n in self.grid), indexing="ij", sparse=True
        )
        degrees = [range(min(_DEGREE, (n - 1) // 2) + 1) for n in self.grid]
        self._terms = np.array(
            [
                np.ravel(math.prod(x**p for x, p in zip(places, powers, strict=True)))
                for powers in itertools.product(*degrees)
                if sum(powers) <= _DEGREE
            ]
        )
        knots = [np.arange(length) // side for length, side in zip(shape, box, strict=True)]
        self._owners = np.ravel_multi_index(np.ix_(*knots), self.grid).reshape(-1)

    def pool(self, cells: NDArray[Any], sites: NDArray[np.intp] | slice = slice(None)) -> Table:
        """The sum over each knot's box of `cells`, which hold the `sites` of the flattened grid."""
        sums = np.bincount(self._owners[sites], cells, math.prod(self.grid))
        return np.asarray(sums, np.float64).reshape(self.grid)

    def trend_between_edges(self, sums: Table, weights: Table) -> Table:
        """The polynomial whose slopes match most steps from knot to knot, however regions lie."""
        full = weights > 0.5 * weights.max()
        terms = np.moveaxis(self._terms.reshape(-1, *self.grid), 0, -1)
        table = np.concatenate([terms, (sums / np.maximum(weights, 1e-9))[..., None]], axis=-1)
        pairs = zip(runs(table, full.ndim, 2), runs(full, full.ndim, 2), strict=True)
        steps = np.concatenate(
            [table[:0].reshape(0, table.shape[-1]), *((b - a)[c & d] for (a, b), (c, d) in pairs)]
        )
        if len(steps) < 4 * len(self._terms):
            return np.zeros(self.grid)
        design, rises = steps[:, :-1], steps[:, -1]
        fitted = np.zeros(len(self._terms))
        for _ in range(6):  # steps that cross an edge lose their weight
            misfit = np.abs(rises - design @ fitted)
            trusted = design.T / (
                1 + np.square(misfit / (2 * np.median(misfit) + 1e-6 * misfit.max() + 1e-300))
            )
            normal = np.einsum("in,nj->ij", trusted, steps)
            fitted = np.linalg.lstsq(normal[:, :-1], normal[:, -1])[0]
        trend = terms @ fitted
        return np.asarray(np.clip(trend, trend[full].min(), trend[full].max()) - trend[full].mean())

    def trend(self, sums: Table, weights: Table) -> Table:
        """The polynomial nearest to `sums / weights`."""
        normal = np.einsum("in,jn->ij", self._terms * weights.reshape(-1), self._terms)
        normal += np.eye(len(normal)) * (1e-6 * normal[0, 0] + 1e-300)
        trend = np.linalg.solve(normal, self._terms @ sums.reshape(-1)) @ self._terms
        seen = trend[weights.reshape(-1) > 0]  # a polynomial runs wild beyond its data
        return np.asarray(
            np.clip(trend, seen.min(initial=0), seen.max(initial=0)).reshape(self.grid)
        )

    def blurred(self, knots: Table, scale: float) -> Table:
        """Sums over a Gaussian window of `scale` knots."""
        sigma = scale * self._stretch * np.greater(self.grid, 1)
        return np.asarray(ndimage.gaussian_filter(knots, sigma, mode="constant", truncate=3))

    def fit(self, sums: Table, weights: Table, scatter: float, finest: float) -> Table:
        """A field near `sums / weights`, with no detail below `finest` cells.

        `scatter` is the weighted sum of squares left at sites.
        """
        trend = self.trend(sums, weights)
        scales = [scale for scale in _SCALES if scale * max(self.box) >= finest] or _SCALES[:1]
        return trend + self.detail(sums - weights * trend, weights, scatter, scales)

    def detail(
        self, sums: Table, weights: Table, scatter: float, scales: Sequence[float] = _SCALES
    ) -> Table:
        """As `fit`, but with no trend: the field is zero where there are no data."""
        field = np.zeros(self.grid)
        steady = _SHRINKAGE * weights.sum() / max(np.count_nonzero(weights), 1) + 1e-300
        for scale in scales:
            left = sums - weights * field
            near, mass = self.blurred(left, scale), self.blurred(weights, scale) + steady
            own = self._own_share(scale)
            guess = (near - own * left) / (mass - own * weights)
            if np.sum(guess * (2 * left - weights * guess)) > _WORTHWHILE * scatter:
                field = field + near / mass
        return field

    def _own_share(self, scale: float) -> float:
        sigmas = (scale * self._stretch)[np.greater(self.grid, 1)]
        return math.prod(
            float(ndimage.gaussian_filter1d(np.ones(1), sigma, mode="constant", truncate=3)[0])
            for sigma in sigmas
        )
