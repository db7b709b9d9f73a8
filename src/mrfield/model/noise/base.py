"""What fitting and inference ask of a noise model."""

from typing import Any, Protocol, Self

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


def has_settled(old: Noise, new: Noise, precision: float) -> bool:
    """Whether a refit moved every class by at most `precision` deviations."""
    moved = np.abs(new.means - old.means) + np.abs(new.deviations - old.deviations)
    return bool(np.all(moved <= precision * old.deviations))


def check_noise(noise: Any, values: Table, channels: int) -> None:
    """Try a user's noise model on some values, and say what is wrong with it."""
    needed = ("means", "deviations", "parameters", "cost", "refit")
    if lacking := [name for name in needed if not hasattr(noise, name)]:
        raise TypeError(f"noise must be a name or a noise model, and {noise!r} lacks {lacking}")
    shape = (len(noise.means), channels)
    for name in ("means", "deviations"):
        if getattr(getattr(noise, name), "shape", None) != shape:
            raise ValueError(f"the noise model's {name} must be an array of shape {shape}")
    cost = np.asarray(noise.cost(values))
    if cost.shape != (len(values), shape[0]):
        raise ValueError(
            f"the noise model's cost has shape {cost.shape} for {len(values)} values and "
            f"{shape[0]} classes; it must be {(len(values), shape[0])}"
        )
    if not np.isfinite(cost.min(axis=1)).all():
        raise ValueError("the noise model's cost is NaN for some value, or finite for no class")
