"""An array together with the meaning of its axes and its place in the world."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.io.lazy import take

SPACE = "ZYX"


@dataclass(frozen=True, eq=False)
class Scan:
    """An image, volume or time series as a file holds it.

    Attributes
    ----------
    data : array
        The values, in the file's axis order. A masked array where the file marks pixels as
        nodata or transparent; an array-like that loads on indexing if it was read lazily.
    axes : str
        One letter for each axis: ``Z``, ``Y`` and ``X`` for space in array order, ``C`` for
        channels, ``T`` for time, and ``?`` where the file does not say.
    steps, origin : tuple of float
        For each axis, the distance between samples and the position of the first.
    unit : str or None
        The unit of length, where the file states one.
    affine : ndarray or None
        Array indices to world coordinates: 4x4 for NIfTI and 3x3 for GeoTIFF.
    nodata : float or None
        The value that marks missing pixels in the file.
    format, header, path
        Where the scan came from. Writers copy from `header` what the other fields cannot say.
    notes : tuple of str
        What had to be assumed in reading it.
    """

    data: Any = field(repr=False)
    axes: str = ""
    steps: tuple[float, ...] = ()
    origin: tuple[float, ...] = ()
    unit: str | None = None
    affine: NDArray[np.float64] | None = field(default=None, repr=False)
    nodata: float | None = None
    format: str = ""
    header: Any = field(default=None, repr=False)
    path: Path | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        ndim = len(self.data.shape)
        steps = (float(step) if 0 < step < np.inf else 1.0 for step in self.steps or (1,) * ndim)
        object.__setattr__(self, "axes", self.axes or _evident_axes(self.data.shape))
        object.__setattr__(self, "steps", tuple(steps))
        object.__setattr__(self, "origin", self.origin or (0.0,) * ndim)

    @property
    def channel_axis(self) -> int | None:
        """The axis of `data` that holds channels, if there is one."""
        return self.axes.index("C") if "C" in self.axes else None

    @property
    def time_axis(self) -> int | None:
        """The axis of `data` that holds frames, if there is one."""
        return self.axes.index("T") if "T" in self.axes else None

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The step along each spatial axis, or None while the axes are unknown."""
        return None if "?" in self.axes else self.along(SPACE, self.steps)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels, which is the shape of a label image."""
        return self.along(SPACE + "T?", self.data.shape)

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """True where the file has data, or None if it has data everywhere."""
        if not np.ma.isMaskedArray(self.data):
            return None
        missing = np.ma.getmaskarray(self.data)
        return np.asarray(~missing.any(axis=self.along("C", range(missing.ndim))))

    def along(self, letters: str, values: Sequence[Any]) -> tuple[Any, ...]:
        """Of one value for each axis, those of the axes named in `letters`, in array order."""
        return tuple(v for v, axis in zip(values, self.axes, strict=True) if axis in letters)

    def arranged(self, order: str) -> Scan:
        """The same scan with its axes transposed to follow the letters of `order`."""
        moves = [self.axes.index(axis) for axis in order if axis in self.axes]
        return self._with_layout(self.data.transpose(moves), moves)

    def channels_last(self) -> Scan:
        """The same scan with its channels, if any, on the last axis."""
        return (
            self if self.channel_axis is None else self.arranged(self.axes.replace("C", "") + "C")
        )

    def take(self, axis: int, index: int) -> Scan:
        """One position along an axis, without that axis."""
        kept = [i for i in range(len(self.axes)) if i != axis]
        return self._with_layout(take(self.data, axis, index), kept)

    def squeezed(self, letters: str) -> Scan:
        """The scan without those of the named axes that have length one."""
        scan = self
        for axis in reversed(range(len(self.axes))):
            if self.axes[axis] in letters and self.data.shape[axis] == 1:
                scan = scan.take(axis, 0)
        return scan

    def frames(self) -> Iterator[Scan]:
        """Each time point in turn, or the scan itself if it has no time axis."""
        if self.time_axis is None:
            yield self
        else:
            for index in range(self.data.shape[self.time_axis]):
                yield self.take(self.time_axis, index)

    def with_axes(self, axes: str) -> Scan:
        """The scan with its axes read as `axes`, such as ``"TYX"`` or ``"XYZC"``."""
        axes, shape = axes.upper(), self.data.shape
        known = len(set(axes) & set(SPACE + "CT"))
        if not known == len(axes) == len(shape) or not set(axes) & set(SPACE):
            raise ValueError(
                f"axes={axes} must give each axis of shape {shape} its own letter out of "
                "Z, Y, X, C and T, at least one of them spatial"
            )
        least = min(self.along(SPACE, self.steps), default=1.0)
        steps = tuple(
            step if (old in SPACE) == (new in SPACE) else least if new in SPACE else 1.0
            for step, old, new in zip(self.steps, self.axes, axes, strict=True)
        )
        return replace(self, axes=_in_array_order(axes), steps=steps, notes=())

    def with_channel_axis(self, axis: int) -> Scan:
        """The scan with channels on `axis`, and space on the other axes that are not time."""
        ndim = len(self.axes)
        if not -ndim <= axis < ndim:
            raise ValueError(f"channel_axis={axis} is not an axis of shape {self.data.shape}")
        letters = ["T" if letter == "T" else "X" for letter in self.axes]
        letters[axis] = "C"
        return self.with_axes(_in_array_order("".join(letters)))

    def with_spacing(self, spacing: Sequence[float], unit: str | None = None) -> Scan:
        """The scan with another spacing. Three values say that unknown axes are a volume."""
        if not all(0 < step < np.inf for step in spacing):
            raise ValueError(f"spacing must be positive and finite, not {tuple(spacing)}")
        axes = _in_array_order(self.axes.replace("?", "X"))
        count = sum(axis in SPACE for axis in axes)
        if len(spacing) != count:
            raise ValueError(
                f"spacing has {len(spacing)} values, but shape {self.data.shape} with axes "
                f"{self.axes} has {count} spatial axes"
            )
        given = iter(spacing)
        steps = [next(given) if a in SPACE else s for a, s in zip(axes, self.steps, strict=True)]
        return replace(self, axes=axes, steps=tuple(steps), unit=unit or self.unit)

    def holding(self, array: Any) -> Scan:
        """Another array on this scan's grid: one value for each site, or channels last."""
        if array.shape == self.data.shape:
            return replace(self, data=array)
        sites = [i for i, axis in enumerate(self.axes) if axis != "C"]
        if array.shape == self.shape:
            return self._with_layout(array, sites)
        if array.shape[:-1] != self.shape:
            raise ValueError(
                f"an array of shape {array.shape} does not lie on a grid of shape {self.shape}"
            )
        grid = self._with_layout(array, sites)
        axes = _in_array_order(grid.axes.replace("?", "X")) + "C"
        return replace(grid, axes=axes, steps=(*grid.steps, 1.0), origin=(*grid.origin, 0.0))

    def _with_layout(self, data: Any, kept: Sequence[int]) -> Scan:
        return replace(
            self,
            data=data,
            axes="".join(self.axes[i] for i in kept),
            steps=tuple(self.steps[i] for i in kept),
            origin=tuple(self.origin[i] for i in kept),
        )


def without(data: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """`data` masked where `missing`, which broadcasts to it; a plain array if nothing is."""
    if not missing.any():
        return data
    return np.ma.MaskedArray(data, np.broadcast_to(missing, data.shape).copy())


def _evident_axes(shape: tuple[int, ...]) -> str:
    """The axes of a bare array: space, unless its first or last axis might be colour."""
    if len(shape) > 3 or (len(shape) == 3 and any(map(might_be_colour, shape[::2]))):
        return "?" * len(shape)
    return SPACE[len(SPACE) - len(shape) :]


def might_be_colour(length: int) -> bool:
    """Whether an unnamed axis is short enough to be taken for channels."""
    return 1 < length <= 4


def _in_array_order(axes: str) -> str:
    count = sum(axis in SPACE for axis in axes)
    if count > len(SPACE):
        raise ValueError(f"{count} axes cannot all be spatial; name them, as in axes=TZYXC")
    names = iter(SPACE[len(SPACE) - count :])
    return "".join(next(names) if axis in SPACE else axis for axis in axes)
