"""A part of an image on square cells, few enough to work on quickly."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.ndimage import find_objects

from mrfield.kernels.blur import Singles, convolve
from mrfield.model.observation import Observation
from mrfield.shape.curves import Mask, Points, Reals, radius

Box = tuple[slice, slice]

_LEAST_SIDE = 8
_PIXELS_A_CELL = 2.5  # along each axis
_LEAST_SHARE = 0.05  # of a cell's pixels, for it to be known
_ROOM = 1e30  # the largest offset in single precision, so that a wild one drowns no others


def observed(
    name: str,
    image: ArrayLike,
    mask: ArrayLike | None,
    spacing: ArrayLike | None,
    channel_axis: int | None,
    nodata: float | None,
) -> Observation:
    """A checked 2-D image."""
    if channel_axis is None and np.ndim(image) == 3:
        raise ValueError(
            f"shapes are found in 2-D images, but {name} has shape {np.shape(image)}; "
            "if it is in colour, pass channel_axis=-1"
        )
    seen = Observation.of(
        image, mask=mask, spacing=spacing, channel_axis=channel_axis, nodata=nodata
    )
    if len(seen.shape) != 2 or min(seen.shape) < _LEAST_SIDE:
        raise ValueError(
            f"shapes are found in 2-D images of at least {_LEAST_SIDE} pixels a side, "
            f"but {name} has shape {seen.shape}"
        )
    return seen


def resized(plane: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A plane averaged onto a grid of another shape."""
    picture = Image.fromarray(plane.astype(np.float32))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def smoothed(picture: NDArray[Any], deviation: float) -> Singles:
    """A Gaussian blur along the first two axes."""
    half = int(2.5 * deviation + 1)
    return filtered(picture, np.exp(-((np.arange(-half, half + 1) / deviation) ** 2) / 2))


def filtered(picture: NDArray[Any], taps: Reals) -> Singles:
    """Weighted means along the first two axes, with the borders repeated."""
    rows = np.ascontiguousarray(picture, np.float32).reshape(len(picture), -1)
    result = np.zeros(rows.shape, np.float32)
    convolve(
        rows, rows.shape[1] // picture.shape[1], (taps / taps.sum()).astype(np.float32), result
    )
    return result.reshape(picture.shape)


def box_around(polygon: Points, margin: float, shape: tuple[int, ...]) -> Box:
    """The cells within `margin` of a polygon's bounds; a few at the border if it lies outside."""

    def span(values: Reals, length: int) -> slice:
        first = max(min(int(values.min() - margin), length - _LEAST_SIDE), 0)
        return slice(first, min(max(int(values.max() + margin) + 2, first + _LEAST_SIDE), length))

    return span(polygon.real, shape[0]), span(polygon.imag, shape[1])


def corner_of(box: Box) -> complex:
    """The first cell of a box."""
    return complex(box[0].start, box[1].start)


@dataclass(frozen=True, eq=False)
class View:
    """Values on square cells.

    Attributes
    ----------
    values
        Shape (rows, columns, channels), in the image's units. Unknown cells hold the median.
    known
        Where there are data.
    origin, steps
        The pixel coordinates of the first cell's centre, and the pixels from cell to cell.
    cell
        The side of a cell, in the units of the image's spacing.
    """

    values: Reals
    known: Mask
    origin: complex
    steps: tuple[float, float]
    cell: float

    @classmethod
    def of(cls, image: Observation, most_cells: float, box: Box | None = None) -> Self:
        """A box of the image, by default its mask's, on at most about `most_cells` cells."""
        if box is None:
            whole = (slice(0, image.shape[0]), slice(0, image.shape[1]))
            box = whole if image.mask is None else find_objects(image.mask.view(np.uint8))[0]
        extent = np.multiply(image.data[box].shape[:2], image.spacing)
        cell = max(np.sqrt(extent.prod() / most_cells), min(image.spacing))
        # A few pixels from each cell are enough, and bound the time and memory of a large image.
        strides = [max(int(cell / (_PIXELS_A_CELL * step)), 1) for step in image.spacing]
        thinned = tuple(slice(b.start, b.stop, s) for b, s in zip(box, strides, strict=True))
        values, known = _values(image.crop(thinned))
        shape = tuple(max(round(length / cell), 2) for length in extent)
        down, across = np.multiply(known.shape, strides) / shape
        if shape != known.shape:
            values, known = _averaged(values, known, shape)
        origin = corner_of(box) + (complex(down, across) - complex(*strides)) / 2
        return cls(values, known, origin, (down, across), cell)

    @classmethod
    def around(cls, image: Observation, polygon: Points, margin: float, most_cells: float) -> Self:
        """The surroundings of a polygon in pixel coordinates, to a `margin` of so many radii."""
        stretch = np.sqrt(max(image.spacing) / min(image.spacing))
        box = box_around(polygon, margin * stretch * radius(polygon) + 4, image.shape)
        return cls.of(image, most_cells, box)

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns."""
        return self.known.shape

    def to_pixels(self, points: Points) -> Points:
        """Points of this view, in the image's coordinates."""
        return self.origin + _stretched(points, *self.steps)

    def from_pixels(self, points: Points) -> Points:
        """Points of the image, in this view's coordinates."""
        return _stretched(points - self.origin, 1 / self.steps[0], 1 / self.steps[1])


def _stretched(points: Points, down: float, across: float) -> Points:
    return np.asarray(points.real * down + 1j * across * points.imag)


def _values(crop: Observation) -> tuple[Reals, Mask]:
    values, known = crop.values()
    if not known.all():
        values[~known] = _typical(values[known]) if known.any() else 0
    return values.reshape(crop.data.shape), known.reshape(crop.shape)


def _typical(values: Reals) -> Reals:
    return np.asarray(np.median(values[:: 1 + len(values) // 500], axis=0))


def _averaged(values: Reals, known: Mask, shape: tuple[int, ...]) -> tuple[Reals, Mask]:
    typical = _typical(values.reshape(known.size, -1)) if known.all() else values[~known][0]
    share = np.ones(shape) if known.all() else resized(known, shape)
    averages = np.empty((*shape, len(typical)))
    for channel, level in enumerate(typical):
        # Single precision is enough only without the offset and the scale.
        offsets = values[..., channel] - level
        scale = np.abs(offsets).max() / _ROOM or 1.0
        means = resized(offsets / scale, shape) / np.maximum(share, _LEAST_SHARE)
        averages[..., channel] = level + scale * means.astype(np.float64)
    return averages, share > _LEAST_SHARE
