"""Classes built from several Gaussian components, with clipped values and outliers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.model.noise.base import Table
from mrfield.model.noise.gaussian import Gaussian

UNLIMITED = (-math.inf, math.inf)

_TABLE_STEPS, _TABLE_REACH = 256, 9  # to each unit of arcsinh, and units on each side
_AT_LIMIT = 0.4  # of the outliers at each limit, where dead and saturated sensors put them
_TINY = 1e-290


@dataclass(frozen=True, eq=False)
class Mixture:
    """Each class draws a component, and the component draws the value.

    Attributes
    ----------
    components
        L Gaussians.
    weights
        Each class's chance of drawing each component, shape (L, K).
    fractions
        With partial volume, how much of each class a component's sites hold, shape (L, K).
        Such components stay where they are when the model is refitted.
    limits
        The values at which the one channel was clipped. They stand for all that lies beyond.
    outliers
        The share of values that say nothing about their class.
    span
        The range of each channel, over which outliers are spread evenly.
    free
        Whether the weights give classes a shape of their own, such as skew or several modes.
    """

    components: Gaussian
    weights: Table
    fractions: Table | None = None
    limits: tuple[float, float] = UNLIMITED
    outliers: float = 0.0
    span: Table | float = 1.0
    free: bool = False

    def __post_init__(self) -> None:
        shape = np.shape(self.weights)
        if len(shape) != 2 or shape[0] != len(self.components.means):
            raise ValueError(f"weights of shape {shape} do not have a row for each component")
        if np.min(self.weights) < 0 or not np.allclose(self.weights.sum(axis=0), 1):
            raise ValueError("each class's weights must be positive and sum to 1")
        if self.fractions is not None and np.shape(self.fractions) != shape:
            raise ValueError(f"fractions must have the shape of the weights, {shape}")
        if not (0 <= self.outliers < 1 and np.all(np.greater(self.span, 0))):
            raise ValueError("outliers must be a share below 1, spread over a span above zero")
        if len(self.limits) != 2 or self.limits[0] >= self.limits[1]:
            raise ValueError(f"limits must be a low and a high value, not {self.limits}")

    @classmethod
    def of(cls, noise: "Gaussian | Self") -> Self:
        """The same densities as `noise`."""
        return cls(noise, np.eye(len(noise.means))) if isinstance(noise, Gaussian) else noise

    @classmethod
    def blank(cls, channels: int) -> Self:
        """One class, with no clipping and no outliers."""
        return cls.of(Gaussian(np.zeros((1, channels)), np.eye(channels)[None]))

    @property
    def means(self) -> Table:
        return self.weights.T @ self.components.means

    @property
    def deviations(self) -> Table:
        offsets = self.components.means[:, None] - self.means
        squares = np.square(offsets) + np.square(self.components.deviations)[:, None]
        return np.asarray(np.sqrt(np.einsum("lk,lkc->kc", self.weights, squares)))

    @property
    def parameters(self) -> int:
        return self.components.parameters + len(self.weights) - len(self.weights.T)

    @property
    def clipped(self) -> bool:
        """Whether there is a limit on either side."""
        return self.limits != UNLIMITED

    def cost(self, values: Table) -> Table:
        if self.fractions is None or values.shape[1] > 1:
            return self._exact_cost(values)
        return self._cost_table.take(self._table_rows(values[:, 0]), axis=1).T

    def shares(self, values: Table, probabilities: NDArray[np.float32]) -> Table:
        """The expected fraction of each class in sites with these values and label chances."""
        assert self.fractions is not None
        if values.shape[1] > 1:
            densities = self.densities(values)[0]
            scaled = probabilities.T / (self.weights.T @ densities + _TINY)
            return np.asarray((densities * (self.weights @ scaled)).T @ self.fractions)
        rows, shares = self._table_rows(values[:, 0]), np.zeros(probabilities.shape)
        for table, chance in zip(self._share_tables, probabilities.T, strict=True):
            shares += table.take(rows, axis=0) * chance[:, None]
        return shares

    def refit(self, values: Table, weights: Table) -> Self:
        densities, stray, _ = self.densities(values)
        scaled = weights.T / (self.weights.T @ densities + stray)
        owned, counts = densities * (self.weights @ scaled), self.weights * (densities @ scaled.T)
        counts += 1e-6 * self.weights  # an empty class stays as it was
        outliers = self.outliers and float(np.clip(1 - owned.sum() / weights.sum(), 1e-6, 0.5))
        components = self.components
        if self.fractions is None:
            components = components.refit(*self._unclipped(values, owned.T))
        return replace(
            self, components=components, weights=counts / counts.sum(axis=0), outliers=outliers
        )

    def reordered(self, order: NDArray[np.intp]) -> Self:
        """The same classes in another order."""
        fractions = None if self.fractions is None else self.fractions[:, order]
        return replace(self, weights=self.weights[:, order], fractions=fractions)

    def with_components(
        self, components: Gaussian, mass: Table, fractions: Table | None = None
    ) -> Self:
        """Other classes with the same limits and outliers. `mass` need not sum to 1."""
        weights = mass / mass.sum(axis=0)
        return replace(self, components=components, weights=weights, fractions=fractions)

    def split(self) -> Self:
        """Nearly the same densities, with each component cut in three along its longest axis."""
        parts = self.components
        sizes, axes = np.linalg.eigh(parts.covariances)
        longest = axes[..., -1] * np.sqrt(sizes[:, -1:])
        narrower = parts.covariances - 0.6 * longest[:, :, None] * longest[:, None]
        means = np.concatenate([parts.means + step * longest for step in (-0.95, 0, 0.95)])
        thirds = replace(parts, means=means, covariances=np.tile(narrower, (3, 1, 1)), shared=False)
        return replace(self.with_components(thirds, np.tile(self.weights, (3, 1))), free=True)

    def _exact_cost(self, values: Table) -> Table:
        densities, stray, least = self.densities(values)
        return np.asarray(least - np.log(self.weights.T @ densities + stray)).T

    def densities(self, values: Table) -> tuple[Table, Table, Table]:
        """Those of the components (L, n) and of outliers (n), and minus the log of their unit."""
        cost = self.components.cost(values).T - math.log1p(-self.outliers)
        wild = math.inf
        if self.outliers:
            between = self.outliers * (1 - _AT_LIMIT * len(self._sides()))
            wild = float(np.log(self.span).sum()) - math.log(between)
        stray = np.full(len(values), wild)
        for side, limit in self._sides():
            at_limit = side * (values[:, 0] - limit) >= -self._hair
            cost[:, at_limit] = -self._tails(side, limit)[0][:, None] - math.log1p(-self.outliers)
            stray[at_limit] = -math.log(self.outliers * _AT_LIMIT) if self.outliers else math.inf
        least = np.minimum(cost.min(axis=0), stray)
        densities = np.exp(np.maximum(least - cost, -600))
        return densities, np.exp(least - stray) + _TINY, least

    @property
    def _hair(self) -> float:
        """How near to a limit counts as on it, since a histogram's bin may hold a little more."""
        return 0.01 * float(np.median(self.components.deviations))

    def _sides(self) -> list[tuple[int, float]]:
        sides = zip((-1, 1), self.limits, strict=True)
        return [(side, limit) for side, limit in sides if math.isfinite(limit)]

    def _tails(self, side: int, limit: float) -> tuple[Table, Table, Table]:
        """Each component's log mass beyond `limit`, and the mean and deviation of that part."""
        from scipy.special import log_ndtr

        means, deviations = self.components.means[:, 0], self.components.deviations[:, 0]
        distance = np.clip(side * (limit - means) / deviations, -35, 35)
        log_mass = log_ndtr(-distance)
        hazard = np.exp(-0.5 * distance**2 - log_mass) / math.sqrt(2 * math.pi)
        spread = np.sqrt(np.maximum(1 + distance * hazard - hazard**2, 0))
        return log_mass, means + side * hazard * deviations, spread * deviations

    def _unclipped(self, values: Table, weights: Table) -> tuple[Table, Table]:
        """Each component's clipped values, replaced by two with the moments that it expects."""
        for side, limit in self._sides():
            at_limit = np.abs(values[:, 0] - limit) <= self._hair
            _, mean, spread = self._tails(side, limit)
            halves = np.diag(weights[at_limit].sum(axis=0) / 2)
            guesses = np.concatenate([mean - spread, mean + spread])[:, None]
            values = np.concatenate([values[~at_limit], guesses])
            weights = np.concatenate([weights[~at_limit], halves, halves])
        return values, weights

    @cached_property
    def _table_scale(self) -> tuple[float, float]:
        means = self.means[:, 0]
        return float(means.mean()), float(np.ptp(means) / 4 + self.components.deviations.min())

    @cached_property
    def _table_values(self) -> Table:
        """Values that stand for all: close together near the classes, and sparse far away."""
        centre, scale = self._table_scale
        reach = _TABLE_REACH * _TABLE_STEPS
        values = centre + scale * np.sinh(np.arange(-reach, reach + 1) / _TABLE_STEPS)
        return np.asarray(values[:, None])

    def _table_rows(self, values: Table) -> NDArray[np.intp]:
        centre, scale = self._table_scale
        furthest = math.sinh(_TABLE_REACH)
        scaled = np.clip((values - centre) / scale, -furthest, furthest).astype(np.float32)
        place = np.arcsinh(scaled) * np.float32(_TABLE_STEPS)
        rows = (place + np.float32(_TABLE_REACH * _TABLE_STEPS + 0.5)).astype(np.intp)
        for side, limit in self._sides():
            rows[side * values >= side * limit] = 0 if side < 0 else -1
        return rows

    @cached_property
    def _cost_table(self) -> Table:
        return np.ascontiguousarray(self._exact_cost(self._table_values).T)

    @cached_property
    def _share_tables(self) -> list[Table]:
        """For each label, the expected fractions at each of the table's values."""
        assert self.fractions is not None
        cost = self.components.cost(self._table_values)
        tables = []
        for weights in self.weights.T:
            own = cost[:, weights > 0]
            odds = np.exp(own.min(axis=1, keepdims=True) - own) * weights[weights > 0]
            tables.append(odds @ self.fractions[weights > 0] / odds.sum(axis=1, keepdims=True))
        return tables
