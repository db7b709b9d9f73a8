"""The planes of an image or a volume that a figure shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A panel has fewer pixels than this, so drawing more would only cost time.
_MOST_PIXELS_A_SIDE = 1200


@dataclass(frozen=True)
class View:
    """One plane, thinned to screen size.

    Attributes
    ----------
    index
        Selects the plane from any array whose first axes are the image's.
    extent
        Its width and height in physical units.
    upright
        Whether the first axis runs to the right and the second up, rather than down and right.
    """

    index: tuple[int | slice, ...]
    extent: tuple[float, float]
    upright: bool = False
    caption: str = ""

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """This plane of `array`, as rows from top to bottom."""
        plane = array[self.index]
        return plane.swapaxes(0, 1)[::-1] if self.upright else plane


def channels_last(
    image: ArrayLike, channel_axis: int | None, shape: tuple[int, ...]
) -> NDArray[Any]:
    """An input, checked against the `shape` of its result."""
    values = np.asanyarray(image)
    if channel_axis is not None:
        values = np.moveaxis(values, channel_axis, -1)
    if shape != (values.shape if channel_axis is None else values.shape[:-1]):
        raise ValueError(
            f"the result has shape {shape} but the image has shape {np.shape(image)} "
            f"with channel_axis={channel_axis}"
        )
    return values


def views_of(inside: NDArray[np.bool_], spacing: tuple[float, ...], upright: bool) -> list[View]:
    """The image itself, or three orthogonal slices through the middle of `inside`."""
    if inside.ndim == 2:
        return [_view(inside.shape, spacing, upright, {})]
    thin = [axis for axis in range(3) if inside.shape[axis] == 1]
    axes = thin[:1] or ([2, 1, 0] if upright else [0, 1, 2])
    return [_view(inside.shape, spacing, upright, {axis: _middle(inside, axis)}) for axis in axes]


def _middle(inside: NDArray[np.bool_], axis: int) -> int:
    """The median slice, which is never an empty one between two objects."""
    counts = np.count_nonzero(inside, axis=tuple(a for a in range(3) if a != axis)).cumsum()
    return int(np.searchsorted(counts, counts[-1] / 2))


def _view(
    shape: tuple[int, ...], spacing: tuple[float, ...], upright: bool, fixed: dict[int, int]
) -> View:
    index = tuple(
        fixed.get(axis, slice(None, None, -(-length // _MOST_PIXELS_A_SIDE)))
        for axis, length in enumerate(shape)
    )
    first, second = (shape[a] * spacing[a] for a in range(len(shape)) if a not in fixed)
    caption = "".join(f"axis {axis}, slice {position}" for axis, position in fixed.items())
    return View(index, (first, second) if upright else (second, first), upright, caption)
