"""Noise whose size depends on how far the signal is from zero: counts, magnitudes and speckle."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.model.noise.base import Table

_FAINTEST = 1e-9  # of the brightest class; a level of exactly zero has no density


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A level for each class and channel, and a `spread` for each channel that all classes share.

    Channels are independent given the class.
    """

    name: ClassVar[str]
    levels: Table
    spread: Table

    def __post_init__(self) -> None:
        if np.ndim(self.levels) != 2 or np.shape(self.spread) != self.levels.shape[1:]:
            raise ValueError("levels and spread must have shapes (K, channels) and (channels,)")
        if self.levels.min() <= 0 or self.spread.min() <= 0:
            raise ValueError(f"the levels and spread of {self.name} noise must be above zero")

    @classmethod
    def blank(cls, classes: int, values: Table) -> Self:
        """Classes that are all alike, as something to `refit`."""
        level = np.where(values.any(axis=0), np.abs(values).mean(axis=0), 1)
        return cls(np.tile(level, (classes, 1)), np.ones_like(level))

    @property
    def means(self) -> Table:
        return self.levels

    @property
    def parameters(self) -> int:
        return self.levels.size + self.spread.size

    @property
    @abstractmethod
    def deviations(self) -> Table:
        """Each class's standard deviation, shape (K, channels)."""

    @abstractmethod
    def refit(self, values: Table, weights: Table) -> Self:
        """The best model of this kind if class k holds `weights[i, k]` copies of value i."""

    @abstractmethod
    def _channel_cost(self, values: Table, levels: Table, spread: float) -> Table:
        """Minus the log density of n values under `levels` of shape (K, 1), shape (K, n)."""

    def cost(self, values: Table) -> Table:
        channels = zip(np.maximum(values.T, 0), self.levels.T, self.spread, strict=True)
        costs = (self._channel_cost(v, levels[:, None], spread) for v, levels, spread in channels)
        return np.asarray(sum(costs)).T

    def reordered(self, order: NDArray[np.intp]) -> Self:
        """The same classes in another order."""
        return replace(self, levels=self.levels[order])

    def _averages(self, values: Table, weights: Table, otherwise: Table) -> Table:
        """Each class's mean of `values`, kept above zero."""
        sizes = weights.sum(axis=0)[:, None]
        means = np.divide(weights.T @ values, sizes, out=otherwise.copy(), where=sizes > 1e-3)
        return np.asarray(np.maximum(means, _FAINTEST * (np.abs(means).max() or 1)))


class Poisson(Family):
    """Counts of photons or other events. Each level is a rate."""

    name = "poisson"

    @property
    def deviations(self) -> Table:
        return np.sqrt(self.levels)

    def _channel_cost(self, values: Table, levels: Table, spread: float) -> Table:
        from scipy.special import gammaln

        return np.asarray(levels - values * np.log(levels) + gammaln(values + 1))

    def refit(self, values: Table, weights: Table) -> Self:
        return replace(self, levels=self._averages(values, weights, self.levels))


class Gamma(Family):
    """Speckle in radar, ultrasound or laser intensities. The spread is the number of looks."""

    name = "gamma"

    @property
    def deviations(self) -> Table:
        return np.asarray(self.levels / np.sqrt(self.spread))

    def _channel_cost(self, values: Table, levels: Table, spread: float) -> Table:
        from scipy.special import gammaln

        values = np.maximum(values, 1e-3 * levels.min())  # a zero is a rounded small value
        rates = spread / levels
        constant = gammaln(spread) - spread * np.log(rates)
        return np.asarray(rates * values + constant - (spread - 1) * np.log(values))

    def refit(self, values: Table, weights: Table) -> Self:
        levels = self._averages(values, weights, self.levels)
        sizes = weights.sum(axis=0)
        scatter = sizes @ (self._averages(values**2, weights, levels**2) / levels**2 - 1)
        return replace(self, levels=levels, spread=1 / np.maximum(scatter / sizes.sum(), 1e-6))


class Rician(Family):
    """The magnitude of a complex signal, as in MRI. The spread is the noise's deviation."""

    name = "rician"

    @property
    def deviations(self) -> Table:
        return np.broadcast_to(self.spread, self.levels.shape)

    def _channel_cost(self, values: Table, levels: Table, spread: float) -> Table:
        from scipy.special import i0e

        values, levels = np.maximum(values / spread, 1e-3), levels / spread
        bessel = np.log(i0e(values * levels))
        return np.asarray(0.5 * (values - levels) ** 2 - bessel - np.log(values / spread))

    def refit(self, values: Table, weights: Table) -> Self:
        from scipy.special import i0e, i1e

        sizes = weights.sum(axis=0) / weights.sum()
        levels = self._averages(values, weights, self.levels)
        power = self._averages(values**2, weights, levels**2)
        least = (1e-4 * levels.max(axis=0)) ** 2
        variance = np.maximum(sizes @ (power - levels**2), least)
        for _ in range(20):  # EM, with the unseen phase as the missing datum
            for k in np.flatnonzero(sizes > 1e-9):
                argument = values * levels[k] / variance
                in_phase = values * i1e(argument) / i0e(argument)
                levels[k] = weights[:, k] @ in_phase / weights[:, k].sum()
            variance = np.maximum(sizes @ (power - levels**2) / 2, least)
        levels = np.maximum(levels, _FAINTEST * levels.max())
        return replace(self, levels=levels, spread=np.sqrt(variance))


FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Poisson, Rician, Gamma)}
