"""A smooth field that brightens and darkens an image, such as uneven light or a coil's bias."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.model.lattice import Window
from mrfield.model.noise.base import Table

_GAINS = (0.3, 3.0)  # beyond these a correction would only blow up noise, or erase contrast


@dataclass(frozen=True, eq=False)
class Shading:
    """A value v is seen as `v + b + (slope * b + c) * (v - anchor)`, where b and c are smooth.

    A slope of 0 adds the brightness b, and `1 / anchor` multiplies by it. Fitting the slope covers
    both without relying on where the image's zero lies. c is any further change of contrast, such
    as ink that fades or cells that took up more stain.

    Attributes
    ----------
    knots
        b for each channel and then c, on a coarse grid: shape (*grid, 2 * channels).
    first, step
        The place of the first knot and the distance between knots, in cells along each axis.
    anchor, slope
        One of each for each channel.
    limits
        Values at or beyond these were clipped, and are left as they are.
    levels, spreads
        The classes that the field was fitted beside, shape (K, channels), for fitting another.
    fingerprint
        A checksum of the image that the field belongs to, or None if it is not to be fitted again.
    """

    knots: Table
    first: tuple[float, ...]
    step: tuple[float, ...]
    anchor: Table
    slope: Table
    limits: tuple[float, float] = (-math.inf, math.inf)
    levels: Table | None = None
    spreads: Table | None = None
    fingerprint: int | None = 0

    def __post_init__(self) -> None:
        channels, axes = np.shape(self.anchor), len(self.step)
        if self.knots.shape[axes:] != (2 * channels[0],) or np.shape(self.slope) != channels:
            raise ValueError("the shading's knots, anchor and slope do not have the same channels")
        if len(self.first) != axes or min(self.step) <= 0:
            raise ValueError("the shading needs a first knot and a positive step along each axis")
        levels, spreads = self.levels, self.spreads
        if levels is not None and (
            spreads is None
            or not levels.shape == spreads.shape == (len(levels), *channels)
            or spreads.min() <= 0
        ):
            raise ValueError("the shading needs a level and a positive spread for each class")

    def within(self, window: Window) -> Self:
        """The same field, for the part of the image that `window` slices out."""
        starts = np.array([side.start or 0 for side in window])
        strides = np.array([side.step or 1 for side in window])
        first, step = (self.first - starts) / strides, self.step / strides
        return replace(self, first=tuple(first.tolist()), step=tuple(step.tolist()))

    def field(self, shape: tuple[int, ...], cells: slice = slice(None)) -> Table:
        """The knots interpolated to some cells of a flattened image, shape (n, 2 * channels)."""
        start, stop, _ = cells.indices(math.prod(shape))
        width = shape[-1]
        rows = np.arange(start // width, (stop - 1) // width + 1)
        start, stop = start - rows[0] * width, stop - rows[0] * width
        columns = np.arange(width) if len(rows) > 1 else np.arange(start, stop)
        places = np.unravel_index(rows, shape[:-1]) if len(shape) > 1 else ()
        lines = np.moveaxis(self._lines(places), -1, 0)  # long rows keep NumPy's loops vectorised
        below, above, share = self._between(len(shape) - 1, columns)
        field = lines.take(below, axis=2) * (1 - share)
        field += lines.take(above, axis=2) * share
        field = field.reshape(len(field), -1).T
        return np.asarray(field[start:stop] if len(rows) > 1 else field)

    def _lines(self, places: tuple[NDArray[np.intp], ...]) -> Table:
        """The knots along the last axis, interpolated to some rows of the image."""
        corners: list[tuple[tuple[NDArray[np.intp], ...], Table]]
        corners = [((), np.ones(1))]
        for axis, place in enumerate(places):
            below, above, share = self._between(axis, place)
            corners = [
                ((*index, end), weight * part)
                for index, weight in corners
                for end, part in ((below, 1 - share), (above, share))
            ]
        return np.asarray(sum(self.knots[i] * weight[:, None, None] for i, weight in corners))

    def _between(
        self, axis: int, cells: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], Table]:
        last = self.knots.shape[axis] - 1
        place = np.clip((cells - self.first[axis]) / self.step[axis], 0, last)
        below = place.astype(np.intp)
        return below, np.minimum(below + 1, last), place - below

    def gain(self, field: Table) -> Table:
        """The factor on contrast where the field has these values."""
        brightness, contrast = np.split(field, 2, axis=-1)
        return np.asarray(np.clip(1 + self.slope * brightness + contrast, *_GAINS))

    def removed(self, values: Table, field: Table) -> Table:
        """What `values` would have been with no shading."""
        even = (values - self.anchor - field[:, : len(self.anchor)]) / self.gain(
            field
        ) + self.anchor
        low, high = self.limits
        if math.isfinite(low) or math.isfinite(high):
            np.copyto(even, values, where=(values <= low) | (values >= high))
        return np.asarray(even)
