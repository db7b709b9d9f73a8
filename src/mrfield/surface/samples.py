"""A user's heights, checked and put in the units that the sampler works in."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from mrfield import checks
from mrfield.model.lattice import Window
from mrfield.model.observation import Observation
from mrfield.parallel import chunks

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]

SPAN = 1000.0  # of the bulk of the data, in working units; float32 has room on both sides of it
_FARTHEST = 1e3 * SPAN  # values are clipped here, where they can only be outliers
_SURVEYED = 1 << 16  # samples that set the units
_CROWD, _SPARSE_SPACING = 16, 1.7  # cells
_WEIGHT_RANGE = 1e6
_BALANCE, _FAINTEST_HUE = 0.3, 0.01  # a balance of 0.5 would give all mixtures equal power
_EDGE_CONTRAST = 3.0  # times the guide's mean difference counts as half an edge


@dataclass(frozen=True, eq=False)
class Samples:
    """Data on a grid of rows and columns.

    Attributes
    ----------
    values
        Shape (channels, *shape), and 0 where there is no sample.
    weight
        Each sample's precision relative to a typical one, and 0 where there is none.
    inside
        True at the sites.
    contrast
        The guide's edge from each cell to the next, from 0 to 255, shape (2, *shape); or None.
    aspect
        The spacing along each axis, scaled so that a cell's area is 1.
    traced
        Whether the contrast comes from the samples' own contours, and not from a picture.
    """

    values: Floats
    weight: Floats
    inside: Flags
    contrast: NDArray[np.uint8] | None = None
    aspect: tuple[float, float] = (1.0, 1.0)
    traced: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns."""
        return self.weight.shape

    @property
    def channels(self) -> int:
        """The number of values in a sample."""
        return len(self.values)

    @cached_property
    def spacing(self) -> float:
        """The side of the square that a typical sample has to itself. Large holes do not count."""
        counts, areas = (block_sums(cells, _CROWD) for cells in (self.weight > 0, self.inside))
        crowding = np.sum(counts * (counts - 1)) / max(np.sum(counts * (areas - 1)), 1)
        return float(max(crowding, counts.sum() / areas.sum()) ** -0.5)

    @property
    def sparse(self) -> bool:
        """Whether most cells between the samples have none."""
        return self.spacing > _SPARSE_SPACING

    def without(self, dropped: Flags) -> Self:
        """The same grid with some samples missing."""
        return replace(self, weight=np.where(dropped, np.float32(0), self.weight))

    def reached(self) -> Self:
        """The same samples without the parts of the mask that hold none."""
        return replace(self, inside=_reached(self.inside, self.weight))

    def degrees(self) -> NDArray[np.uint8]:
        """How many neighbours each site has."""
        down, across = self.joined().view(np.uint8)
        return np.asarray(down + across + np.roll(down, 1, 0) + np.roll(across, 1, 1))

    def joined(self) -> Flags:
        """Whether each cell and the next along each axis are both sites, shape (2, *shape)."""
        return pairs(self.inside, np.logical_and)


@dataclass(frozen=True, eq=False)
class Frame:
    """How working values relate to the user's: `offset + unit * value`, within `box` of `shape`.

    A sample of working weight 1 has the confidence `confidence`.
    """

    offset: NDArray[np.float64]
    unit: float
    confidence: float
    shape: tuple[int, ...]
    box: Window


def pairs(cells: NDArray[Any], combine: Any) -> NDArray[Any]:
    """`combine(next cell, cell)` along both axes, shape (2, *shape), and zero past the end."""
    edges = np.zeros((2, *cells.shape), cells.dtype)
    combine(cells[1:], cells[:-1], out=edges[0, :-1])
    combine(cells[:, 1:], cells[:, :-1], out=edges[1, :, :-1])
    return edges


def block_sums(cells: NDArray[Any], side: int) -> Floats:
    """The sum over each square of a grid."""
    columns = np.arange(0, cells.shape[1], side)
    rows = [cells[part].sum(axis=0, dtype=np.float32) for part in chunks(len(cells), side)]
    return np.asarray(np.add.reduceat(rows, columns, axis=1))


def row_chunks(shape: tuple[int, ...]) -> list[slice]:
    """Runs of rows whose temporaries stay in cache."""
    return chunks(shape[0], max((1 << 15) // shape[1], 1))


def prepare(
    image: Observation, confidence: ArrayLike | None, guide: ArrayLike | None
) -> tuple[Samples, Frame]:
    """The samples of an image, cropped to its sites. Parts of a mask with no data are left out."""
    if len(image.shape) > 2:
        raise ValueError(
            f"a surface has one or two axes, but the shape is {image.shape}; "
            "if one axis holds channels, name it with channel_axis"
        )
    shape = (1, *image.shape)[-2:]
    known = np.concatenate([image.values(cells)[1] for cells in chunks(math.prod(shape))])
    weight = _weights(confidence, known.reshape(image.shape)).reshape(shape)
    colours = None if guide is None else checks.guide_image(guide, image.shape).reshape(*shape, -1)
    if not weight.any():
        raise ValueError(
            "there are no data to reconstruct from: every value is NaN, infinite, nodata, "
            "outside the mask or of zero confidence"
        )
    inside = np.ones(shape, bool) if image.mask is None else _reached(image.mask, weight)
    (box,) = ndimage.find_objects(inside.view(np.uint8))
    inside, weight, data = inside[box], weight[box], image.data.reshape(*shape, -1)[box]
    places = np.flatnonzero(weight)
    some = np.unravel_index(places[:: 1 + len(places) // _SURVEYED], weight.shape)
    typical = float(np.quantile(weight[some], 0.75, method="higher"))
    np.clip(weight / typical, 1 / _WEIGHT_RANGE, _WEIGHT_RANGE, out=weight, where=weight > 0)
    offset, unit = _units(data[some].astype(np.float64), data, weight)
    values = np.zeros((image.channels, *weight.shape), np.float32)
    for plane, channel, centre in zip(values, np.moveaxis(data, -1, 0), offset, strict=True):
        kept = np.where(weight > 0, channel, centre).astype(np.float64, copy=False)
        plane[:] = np.clip((kept - centre) / unit, -_FARTHEST, _FARTHEST)
    stretch = math.sqrt(image.spacing[0] / image.spacing[-1])
    contrast = None if colours is None else _contrast(colours[box], inside)
    weight = weight.astype(np.float32)
    samples = Samples(
        values, weight, np.ascontiguousarray(inside), contrast, (stretch, 1 / stretch)
    )
    return samples, Frame(offset, unit, typical, image.shape, box)


def checked_confidence(confidence: ArrayLike, known: Flags) -> NDArray[np.float64]:
    """Confidences that are zero where no value is `known`."""
    given = checks.real_array("confidence", confidence)
    if given.shape != known.shape:
        raise ValueError(f"confidence has shape {given.shape} but the data have {known.shape}")
    weight = np.where(known, np.ma.filled(confidence, 0), 0).astype(np.float64)
    wrong = ~(np.isfinite(weight) & (weight >= 0))
    if wrong.any():
        raise ValueError(f"confidence must be finite and zero or more, not {weight[wrong][0]}")
    return weight


def _weights(confidence: ArrayLike | None, known: Flags) -> NDArray[np.float64]:
    return known.astype(np.float64) if confidence is None else checked_confidence(confidence, known)


def _reached(mask: Flags, weight: NDArray[Any]) -> Flags:
    parts, count = ndimage.label(mask.reshape(weight.shape))
    has_data = np.zeros(count + 1, bool)
    has_data[parts[weight > 0]] = True
    reached: Flags = has_data[parts]
    return reached


def _units(
    some: NDArray[np.float64], data: NDArray[Any], weight: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """The centre of each channel, and the unit in which the bulk of the data span `SPAN`."""
    centre = np.median(some, axis=0)
    distances = np.abs(some - centre).max(axis=1)
    if not distances.any():
        distances = np.abs(data[weight > 0] - centre).max(axis=1)
    if not distances.any():
        return centre, 1e-9 * (float(np.abs(centre).max()) or 1.0) / SPAN
    return centre, 2 * float(np.quantile(distances[distances > 0], 0.75)) / SPAN


def _balanced_colours(channels: Floats) -> Floats:
    """Mixtures of channels that lift changes of hue towards those of brightness.

    Texture and shading mostly change brightness, and the rims of things change hue as well.
    """
    flat = channels.reshape(len(channels), -1)
    stride = 1 + flat.shape[1] // _SURVEYED
    changes = flat[:, 1::stride] - flat[:, :-1:stride]
    powers, mixtures = np.linalg.eigh(changes @ changes.T)
    gains = (powers.clip(0) / max(powers[-1], 1e-30) + _FAINTEST_HUE) ** -_BALANCE
    return np.asarray((mixtures * gains).T, np.float32)


def _contrast(colours: NDArray[Any], inside: Flags) -> NDArray[np.uint8] | None:
    """Differences of colour as bytes, on the scale of their mean; or None if there are none."""
    finite = np.isfinite(colours).all(axis=-1) & inside
    squares, joined = np.zeros((2, *inside.shape), np.float32), pairs(finite, np.logical_and)
    if not joined.any():
        return None
    low, high = float(colours[finite].min()), float(colours[finite].max())
    scaled = np.zeros((colours.shape[-1], *inside.shape), np.float32)
    for plane, channel in zip(scaled, np.moveaxis(colours, -1, 0), strict=True):
        plane[:] = (np.where(finite, channel, np.float64(low)) - low) / (high - low or 1)
    for mixture in _balanced_colours(scaled):
        squares += np.square(pairs(np.tensordot(mixture, scaled, 1), np.subtract))
    differences = np.sqrt(squares, out=squares) * joined
    half = _EDGE_CONTRAST * float(differences.sum() / joined.sum())
    if not half:
        return None
    contrast: NDArray[np.uint8] = np.rint(255 * differences / (differences + half)).astype(np.uint8)
    return contrast
