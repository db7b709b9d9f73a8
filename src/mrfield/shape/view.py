"""A part of an image on square cells, few enough to work on quickly."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.ndimage import find_objects

from mrfield.kernels.evidence import Singles, convolve
from mrfield.model.observation import Observation
from mrfield.shape.curves import Mask, Points, Reals, radius

Box = tuple[slice, slice]

_LEAST_SIDE = 8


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
        Shape (rows, columns, channels), in the image's units. Unknown cells hold the mean.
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
        crop = replace(
            image,
            data=image.data[box],
            mask=None if image.mask is None else image.mask[box],
            missing=None if image.missing is None else image.missing[box],
        )
        extent = np.multiply(crop.shape, image.spacing)
        cell = max(np.sqrt(extent.prod() / most_cells), min(image.spacing))
        shape = tuple(max(round(length / cell), 2) for length in extent)
        values, known = crop.values()
        if not known.all():
            values[~known] = values[known].mean(axis=0) if known.any() else 0
        values, known = values.reshape(crop.data.shape), known.reshape(crop.shape)
        if shape != crop.shape:
            values, known = _averaged(values, known, shape)
        steps = crop.shape[0] / shape[0], crop.shape[1] / shape[1]
        return cls(values, known, corner_of(box) + complex(*steps) / 2 - (0.5 + 0.5j), steps, cell)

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


def _averaged(values: Reals, known: Mask, shape: tuple[int, ...]) -> tuple[Reals, Mask]:
    mean = values.mean(axis=0).mean(axis=0) if known.all() else values[~known][0]
    values -= mean  # single precision is enough only without the offset and the scale
    scale = max(values.max(), -values.min()) or 1.0
    values /= scale
    share = resized(known, shape).astype(np.float64)
    planes = [
        resized(plane, shape) / np.maximum(share, 0.25) for plane in np.moveaxis(values, 2, 0)
    ]
    return mean + scale * np.dstack(planes), share > 0.25
