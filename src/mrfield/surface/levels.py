"""Surfaces that may take only some values."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks

Levels = NDArray[np.float64]
_MOST_LEVELS = 1 << 16


def checked_levels(levels: int | ArrayLike) -> int | Levels:
    """A count of levels, or their values in rising order."""
    if isinstance(levels, numbers.Number):
        return checks.whole_number("a count of levels", levels, 2, _MOST_LEVELS)
    values = checks.real_array("levels", levels).astype(np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ValueError(f"levels must be a count or a list of finite values, not {levels!r}")
    return np.unique(values)


def nearest_level(values: NDArray[Any], levels: Levels) -> NDArray[np.intp]:
    """The index of the level nearest to each value."""
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


class Votes:
    """How often each site's draws fell nearest to each level."""

    def __init__(self, shape: tuple[int, ...], levels: Levels) -> None:
        checks.fits_in_memory(4 * len(levels) * int(np.prod(shape)), "counting each site's levels")
        self._levels, self._counts = levels, np.zeros((*shape, len(levels)), np.uint32)

    def add(self, heights: NDArray[Any]) -> None:
        """Count one draw."""
        rows = self._counts.reshape(-1, len(self._levels))
        rows[np.arange(len(rows)), nearest_level(heights.reshape(-1), self._levels)] += 1

    def winners(self) -> Levels:
        """Each site's most probable level."""
        return np.asarray(self._levels[self._counts.argmax(axis=-1)])
