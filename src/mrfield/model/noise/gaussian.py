"""Gaussian noise on one channel or many."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels import gaussian
from mrfield.model.noise.base import Table


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A mean and a full covariance for each class.

    Attributes
    ----------
    means
        Shape (K, channels).
    covariances
        Shape (K, channels, channels).
    shared
        Whether `refit` gives every class the same covariance.
    resolution
        A deviation that `refit` adds to each channel, so that no class shrinks to a point.
    """

    means: Table
    covariances: Table
    shared: bool = False
    resolution: Table | float = 0.0

    def __post_init__(self) -> None:
        shape = np.shape(self.means)
        if len(shape) != 2 or np.shape(self.covariances) != (*shape, shape[1]):
            raise ValueError(
                f"means of shape {shape} and covariances of shape {np.shape(self.covariances)} "
                "are not (K, channels) and (K, channels, channels)"
            )
        if not np.all(np.diagonal(self.covariances, axis1=1, axis2=2) > 0):
            raise ValueError("every class needs a variance above zero")

    @classmethod
    def blank(cls, classes: int, values: Table, resolution: Table, *, shared: bool) -> Self:
        """Classes that are all alike, as something to `refit`."""
        spread = np.diag(values.var(axis=0) + resolution**2)
        means = np.tile(values.mean(axis=0), (classes, 1))
        return cls(means, np.tile(spread, (classes, 1, 1)), shared, resolution)

    @property
    def deviations(self) -> Table:
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    @property
    def parameters(self) -> int:
        classes, channels = map(int, self.means.shape)
        return classes * channels + (1 if self.shared else classes) * channels * (channels + 1) // 2

    @cached_property
    def _whitening(self) -> tuple[Table, Table]:
        """For each class, the matrix that makes half a squared length the cost, and the rest."""
        roots = np.linalg.cholesky(self.covariances.astype(np.float64))
        log_scale = np.log(np.sqrt(2 * np.pi) * np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return np.linalg.inv(roots) * np.sqrt(0.5), log_scale

    def cost(self, values: Table) -> Table:
        table = np.empty((len(self.means), len(values)))
        gaussian.costs(*self._arguments(values, np.float64), table)
        return table.T

    def likeliest(self, values: Table) -> NDArray[np.intp]:
        """Each value's class of least cost, in single precision and with no table."""
        codes = np.empty(len(values), np.int32)
        gaussian.cheapest(*self._arguments(values, np.float32), codes)
        return codes.astype(np.intp)

    def _arguments(self, values: Table, dtype: type) -> tuple[Table, Table, Table, Table]:
        if values.shape[1] != self.means.shape[1]:
            raise ValueError(f"values need {self.means.shape[1]} channels, not {values.shape[1]}")
        by_channel, means, whitening, rest = (
            np.require(array, dtype, ["C", "W"])
            for array in (values.T, self.means, *self._whitening)
        )
        return by_channel, means, whitening, rest

    def refit(self, values: Table, weights: Table) -> Self:
        by_channel, by_class = np.ascontiguousarray(values.T), np.ascontiguousarray(weights.T)
        channels, sizes = len(by_channel), by_class.sum(axis=1)
        means, scatters = self.means.copy(), np.zeros_like(self.covariances)
        for k in np.flatnonzero(sizes > 1e-3):  # an empty class stays where it was
            means[k] = by_channel @ by_class[k] / sizes[k]
            offsets = by_channel - means[k, :, None]
            scatters[k] = (offsets * by_class[k]) @ offsets.T
        pooled = scatters.sum(axis=0) / sizes.sum()
        if self.shared:
            covariances = np.broadcast_to(pooled, scatters.shape)
        else:  # a few pooled values steady the smallest classes
            covariances = (scatters + channels * pooled) / (sizes[:, None, None] + channels)
        floor = np.eye(channels) * (np.square(self.resolution) + 1e-9 * covariances)
        return replace(self, means=means, covariances=covariances + floor)

    def reordered(self, order: NDArray[np.intp]) -> Self:
        """The same classes in another order."""
        return replace(self, means=self.means[order], covariances=self.covariances[order])
