"""What fitting and inference ask of a noise model."""

from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]


class Noise(Protocol):
    """A density for each class. `values` always has shape (n, channels) and is finite."""

    @property
    def means(self) -> Table:
        """Each class's mean, shape (K, channels)."""

    @property
    def deviations(self) -> Table:
        """Each class's standard deviation, shape (K, channels)."""

    @property
    def parameters(self) -> int:
        """How many numbers were fitted."""

    def cost(self, values: Table) -> Table:
        """Minus the log density of each value under each class, shape (n, K)."""

    def refit(self, values: Table, weights: Table) -> Self:
        """The best model of this kind if class k holds `weights[i, k]` copies of value i."""
