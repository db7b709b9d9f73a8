"""The size of each class, with a credible interval."""

import csv
import os
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.sampling import MOBILE_STRENGTH
from mrfield.model import Energy, LazyCost, Potts
from mrfield.storage import replacing

Sizes = NDArray[np.float64]

_MOST_STRONGER = 2.0


def with_rival_prior(energy: Energy) -> Energy | None:
    """The same data under a stronger prior that would do about as well, if there is one.

    A Potts prior so strong that its boundaries stick only stands in for smooth outlines. The rough
    ones that it draws take area from some classes, by more than the noise does in a large image.
    """
    beta = energy.prior.beta
    factor = min(beta * energy.lattice.total_weight() / MOBILE_STRENGTH, _MOST_STRONGER**0.5) ** 2
    if factor <= 1:
        return None
    return Energy(energy.lattice, LazyCost(energy.classes, energy.cost_rows), Potts(factor * beta))


@dataclass(frozen=True, eq=False)
class Measurement:
    """Lengths, areas or volumes, in the units of `spacing`. Each array has an entry per class.

    Attributes
    ----------
    classes
        The labels.
    size
        The posterior mean size.
    lower, upper
        The ends of the central credible interval.
    level
        The probability that the interval holds the true size, if the noise model is right.
    """

    classes: NDArray[Any]
    size: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    level: float

    @classmethod
    def of(cls, classes: NDArray[Any], sizes: Sizes, rival: Sizes, level: float) -> Self:
        """Summarise the sizes in joint draws, shape (draws, K).

        The shift to the `rival` prior's sizes counts as one standard deviation of further error.
        """
        mean, tails = sizes.mean(axis=0), [(1 - level) / 2, (1 + level) / 2]
        doubt = NormalDist().inv_cdf(tails[1]) * (rival.mean(axis=0) - mean)
        below, above = np.hypot(np.quantile(sizes, tails, axis=0) - mean, doubt)
        return cls(classes, mean, (mean - below).clip(0), (mean + above).clip(0, mean.sum()), level)

    def rows(self) -> list[dict[str, Any]]:
        """One record per class, for a data frame or a CSV writer."""
        columns = {
            "class": self.classes,
            "size": self.size,
            "lower": self.lower,
            "upper": self.upper,
        }
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in values]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `rows` as CSV."""
        rows = self.rows()
        with replacing(path) as draft, draft.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def __str__(self) -> str:
        line = "class {class}: {size:.6g} ({level:.0%} interval {lower:.6g} to {upper:.6g})"
        return "\n".join(line.format(**row, level=self.level) for row in self.rows())
