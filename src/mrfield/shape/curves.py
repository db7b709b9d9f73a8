"""Closed curves. Points are complex numbers, row + i column, and enclose a positive area."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import find_contours

from mrfield.kernels import outline, snake

Points = NDArray[np.complex128]
Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]

CONTROLS = 128  # control points of every spline
_AVERAGED = 4  # points of an outline that are averaged into each control point
_UNTANGLING_CELLS = 512


def as_rows(points: Points) -> Reals:
    """Points as (row, column) pairs along a new last axis."""
    return np.stack([points.real, points.imag], axis=-1)


def from_rows(rows: NDArray[Any]) -> Points:
    """The inverse of `as_rows`."""
    return np.asarray(rows @ np.array([1, 1j]))


def area(polygon: Points) -> float:
    """The signed area."""
    centred = polygon - polygon[0]
    return float(np.vdot(centred[:-1], centred[1:]).imag / 2)


def radius(polygon: Points) -> float:
    """The radius of the disc of the same area."""
    return float(np.sqrt(abs(area(polygon)) / np.pi))


def moments(polygon: Points) -> tuple[complex, float]:
    """The centroid of the enclosed area, and its radius of gyration."""
    a = polygon - polygon[0]
    b = a + edges(a)
    wedges = (a.conj() * b).imag
    shares = wedges / (wedges.sum() or 1)
    centre = (a + b) @ shares / 3
    square = (a * (a + b).conj() + b * b.conj()).real @ shares / 6
    return complex(polygon[0] + centre), float(np.sqrt(max(square - abs(centre) ** 2, 1e-12)))


def edges(polygon: Points) -> Points:
    """The step from each corner to the next."""
    return np.concatenate([polygon[1:], polygon[:1]]) - polygon


def evenly(polygon: Points, count: int) -> Points:
    """`count` points at equal distances along a polygon, from its first corner."""
    closed = np.append(polygon, polygon[0])
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    return np.asarray(np.interp(np.arange(count) * (along[-1] / count), along, closed))


def spline_through(polygon: Points) -> Points:
    """The control points of an evenly paced spline that follows a polygon."""
    dense = evenly(polygon, CONTROLS * _AVERAGED)
    means = np.roll(dense, _AVERAGED // 2).reshape(CONTROLS, _AVERAGED).mean(axis=1)
    # A spline cuts the corners of its control polygon, so they are pushed out beforehand.
    return np.asarray(means + (2 * means - np.roll(means, 1) - np.roll(means, -1)) / 6)


def traced(controls: Points) -> Points:
    """The polygon that stands for a spline."""
    polygon = np.empty(2 * len(controls), np.complex128)
    snake.trace(np.ascontiguousarray(controls), polygon)
    return polygon


def filled(polygon: Points, shape: tuple[int, ...]) -> Mask:
    """The cells whose centres are inside."""
    inside = np.empty(shape, bool)
    outline.fill(np.ascontiguousarray(polygon), inside)
    return inside


def largest_part(mask: NDArray[Any]) -> Mask:
    """The largest connected part of a mask that is not empty. Corners connect."""
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    return np.asarray(parts == (1 if count == 1 else np.bincount(parts[parts > 0]).argmax()))


def part_on(mask: Mask, other: Mask) -> Mask:
    """The connected part of a mask that overlaps another the most; empty if none does."""
    parts = ndimage.label(mask, np.ones((3, 3)))[0]
    return np.asarray(mask & (parts == np.bincount(parts[mask & other], minlength=1).argmax()))


def outline_of(mask: NDArray[Any]) -> Points:
    """The outer border of the largest part of a mask that is not empty."""
    part = largest_part(mask)
    rows, columns = np.flatnonzero(part.any(axis=1)), np.flatnonzero(part.any(axis=0))
    crop = np.pad(part[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    borders = [from_rows(b[:-1]) for b in find_contours(crop, 0.5, fully_connected="high")]
    outer = max(borders, key=lambda border: abs(area(border)))
    return positive(outer + complex(rows[0] - 1, columns[0] - 1))


def positive(polygon: Points) -> Points:
    """The polygon, running in the direction that gives it a positive area."""
    return polygon if area(polygon) > 0 else polygon[::-1].copy()


def crossings(polygon: Points) -> int:
    """How many pairs of edges cross."""
    return outline.contact(np.ascontiguousarray(polygon), 0.0, 0.0, np.zeros_like(polygon))[1]


def untangled(polygon: Points) -> Points:
    """The polygon itself or, if it crosses itself, the border of what it encloses."""
    if not crossings(polygon):
        return polygon
    corner = complex(polygon.real.min(), polygon.imag.min())
    cell = max(np.ptp(polygon.real), np.ptp(polygon.imag)) / (_UNTANGLING_CELLS - 1)
    inside = filled(positive(polygon - corner) / cell, (_UNTANGLING_CELLS,) * 2)
    while True:
        border = evenly(outline_of(inside), len(polygon))
        if not crossings(border):
            return np.asarray(corner + cell * border)
        # Chords cut across the narrowest necks and inlets: widen the one and close the other.
        inside = ndimage.maximum_filter(np.pad(inside, 1), 3)
        corner -= cell * (1 + 1j)
