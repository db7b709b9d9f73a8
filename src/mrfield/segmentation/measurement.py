"""The size of each class, with a credible interval."""

import csv
import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.storage import replacing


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
        The probability that the interval holds the true size, if the model is right.
    """

    classes: NDArray[Any]
    size: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    level: float

    @classmethod
    def of(cls, classes: NDArray[Any], sizes: NDArray[np.float64], level: float) -> Self:
        """Summarise the sizes in joint draws, shape (draws, K)."""
        lower, upper = np.quantile(sizes, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return cls(classes, sizes.mean(axis=0), lower, upper, level)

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
