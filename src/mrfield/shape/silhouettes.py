"""Masks and outlines as users pass them."""

import logging
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.shape import curves
from mrfield.shape.curves import Mask, Points

_LEAST_PIXELS = 9
_MOST_LABELS = 8
_NOTABLE_LOSS = 0.05


def is_outline(array: NDArray[Any]) -> bool:
    """Whether an array lists points; no silhouette is two pixels wide."""
    return array.ndim == 2 and array.shape[1] == 2


def polygon_of(name: str, shape: ArrayLike) -> Points:
    """The outline of a mask, or the checked polygon of an (n, 2) array of points."""
    array = checks.real_array(name, np.ma.filled(shape, 0) if np.ma.is_masked(shape) else shape)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a 2-D mask or an (n, 2) outline, but its shape is {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    if is_outline(array):
        return _checked_outline(name, curves.from_rows(array))
    mask = _object_in(name, array)
    polygon = curves.outline_of(mask)
    lost = np.count_nonzero(mask & ~curves.filled(polygon, mask.shape)) / np.count_nonzero(mask)
    if lost > _NOTABLE_LOSS:
        logging.getLogger("mrfield").warning(
            "%s has several parts; all but the largest are left out (%.0f%% of its pixels)",
            name,
            100 * lost,
        )
    if curves.area(polygon) < _LEAST_PIXELS - 1:
        raise ValueError(f"{name} is too small: a shape needs {_LEAST_PIXELS} connected pixels")
    return polygon


def _object_in(name: str, array: NDArray[Any]) -> Mask:
    low, high = float(array.min()), float(array.max())
    if high == low == 0:
        raise ValueError(f"{name} is empty")
    if high == low:
        raise ValueError(f"{name} has no background: every pixel is {high:g}")
    between = array[(array > low) & (array < high)]
    # Every label of a label image is object, but soft edges and JPEG's ringing are cut halfway.
    labelled = len(np.unique(between)) <= _MOST_LABELS and array.dtype.kind != "f"
    mask: Mask = array > (low if labelled else (low + high) / 2)
    faint = (array > low + (high - low) / 4) & ~mask
    if np.count_nonzero(faint) > np.count_nonzero(mask) / 4:
        raise ValueError(
            f"{name} is no silhouette: it has many values between {low:g} and {high:g}; "
            "pass a mask of the object alone"
        )
    rim = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    if rim.mean() > 0.5 and mask[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise ValueError(
            f"{name} is bright around its border; the object must be the bright part, "
            "so invert a dark silhouette, or pad one that fills its frame"
        )
    return mask


def _checked_outline(name: str, points: Points) -> Points:
    polygon = points[curves.edges(points) != 0]
    if (
        len(polygon) < 3
        or abs(curves.area(polygon)) <= 1e-9 * np.abs(polygon - polygon[0]).max() ** 2
    ):
        raise ValueError(f"{name} encloses no area; an outline lists its points in order")
    return curves.untangled(curves.positive(polygon))


def start_of(start: ArrayLike, shape: tuple[int, ...]) -> Points:
    """The outline of a start, which must lie on an image of this shape."""
    array = checks.real_array("start", start)
    if not is_outline(array) and array.shape != shape:
        raise ValueError(f"start has shape {array.shape} but the image has shape {shape}")
    polygon = polygon_of("start", start)
    if np.count_nonzero(curves.filled(polygon, shape)) < _LEAST_PIXELS:
        raise ValueError(
            f"start covers fewer than {_LEAST_PIXELS} pixels of the image of shape {shape}; "
            "an outline's points are (row, column), in pixels"
        )
    return polygon
