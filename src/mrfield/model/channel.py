"""A symmetric channel: noise that replaces a label with another, chosen evenly."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mrfield import checks
from mrfield.model.noise.base import Table

LEAST_ERROR_RATE = 1e-6


@dataclass(frozen=True)
class Channel:
    """Each of the labels 0 to `classes` - 1 is seen as another with probability `error_rate`."""

    classes: int
    error_rate: float

    def __post_init__(self) -> None:
        checks.whole_number("classes", self.classes, 1)
        rate = checks.real_number("error_rate", self.error_rate, zero=True)
        if rate >= self.blind_rate:
            raise ValueError(
                f"error_rate must be below {self.blind_rate:.4g}, at which the labels say nothing "
                f"about {self.classes} classes, but it is {self.error_rate}"
            )

    @property
    def blind_rate(self) -> float:
        """The error rate of pure noise."""
        return 1 - 1 / max(self.classes, 2)

    @property
    def alpha(self) -> float:
        """What a label costs where another was seen, above its cost where it was itself."""
        odds = max(self.classes - 1, 1) * (1 - self.error_rate)
        return math.log(odds / self.error_rate) if self.error_rate else math.inf

    @property
    def _transitions(self) -> Table:
        return (1 - self.error_rate) * np.where(np.eye(self.classes), 1, math.exp(-self.alpha))

    @property
    def means(self) -> Table:
        return self._transitions @ np.arange(self.classes)[:, None]

    @property
    def deviations(self) -> Table:
        squares = np.square(np.arange(self.classes) - self.means)
        return np.asarray(np.sqrt((self._transitions * squares).sum(axis=1, keepdims=True)))

    @property
    def parameters(self) -> int:
        return 1

    def cost(self, values: Table) -> Table:
        same = np.rint(values[:, 0]) == np.arange(self.classes)[:, None]
        right = -math.log1p(-self.error_rate)
        return np.where(same, right, right + self.alpha).T

    def refit(self, values: Table, weights: Table) -> Self:
        same = np.rint(values) == np.arange(self.classes)
        return self.with_rate(float(weights[~same].sum() / weights.sum()))

    def with_rate(self, error_rate: float) -> Self:
        """The same classes with an estimated rate, which is kept clear of its two limits."""
        most = 0.99 * self.blind_rate
        return replace(self, error_rate=min(max(error_rate, LEAST_ERROR_RATE), most))
