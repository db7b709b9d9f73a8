"""Surfaces from scattered points."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.observation import Observation
from mrfield.surface.reconstruct import BYTES_PER_SITE, reconstruct
from mrfield.surface.result import Surface
from mrfield.surface.samples import checked_confidence, prepare
from mrfield.surface.sketch import SURE_JUMP, sketch

Table = NDArray[np.float64]

_CELLS_PER_POINT, _MOST_CELLS_PER_POINT = 4, 100
_OFF_GRID = 0.02  # of a cell, by which printed coordinates may miss their grid
_CENTRINGS = 3


def reconstruct_points(
    xyz: ArrayLike,
    spacing: ArrayLike | None = None,
    *,
    confidence: ArrayLike | None = None,
    nodata: float | None = None,
    **options: Any,
) -> Surface:
    """Reconstruct a surface on a grid that covers some scattered points.

    Parameters
    ----------
    xyz
        Shape (n, 3): the x, y and z of each point. Rows that hold NaN are left out.
    spacing
        The width of a cell in the units of x and y, or its height and width. The default is the
        points' own grid if they lie on one, and otherwise half their mean distance.
    confidence
        Each point's weight, in proportion to one over its noise variance.
    nodata
        A value of z that marks a missing point.
    **options
        Any other option of `reconstruct`. A mask or a guide lies on the result's grid.

    Returns
    -------
    Surface
        `values[i, j]` lies at `y, x = origin + (i, j) * spacing`, so row 0 has the least y.
    """
    grid = PointGrid.of(xyz, spacing, confidence, nodata)
    surface = reconstruct(grid.heights, spacing=grid.spacing, confidence=grid.weight, **options)
    return replace(surface, origin=grid.origin)


@dataclass(frozen=True, eq=False)
class PointGrid:
    """Points gathered in cells: the height at each centre or NaN, and its total confidence."""

    heights: Table
    weight: Table
    spacing: tuple[float, ...]
    origin: tuple[float, ...]

    @classmethod
    def of(
        cls,
        xyz: ArrayLike,
        spacing: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        nodata: float | None = None,
    ) -> Self:
        """Check the points and gather them."""
        places, heights, weight = _checked_points(xyz, confidence, nodata)
        origin = places.min(axis=0)
        places = places - origin
        steps = _natural_spacing(places) if spacing is None else checks.axis_spacing(spacing, 2)
        rows, columns = (int(last) + 1 for last in np.rint(places.max(axis=0) / steps))
        checks.fits_in_memory(
            BYTES_PER_SITE * rows * columns, f"a grid of {rows} x {columns} at spacing {steps}"
        )
        grids = _gathered(places / steps, heights, weight, (rows, columns))
        return cls(*grids, steps, tuple(origin.tolist()))


def _checked_points(
    xyz: ArrayLike, confidence: ArrayLike | None, nodata: float | None
) -> tuple[Table, Table, Table]:
    """The (y, x), z and confidence of the points that count."""
    points = checks.real_array("xyz", xyz)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"xyz must have shape (n, 3), for x, y and z, not {points.shape}")
    known = np.isfinite(points).all(axis=1) & ~np.ma.getmaskarray(np.asanyarray(xyz)).any(axis=1)
    if nodata is not None:
        known &= points[:, 2] != checks.any_number("nodata", nodata)
    weight = known * 1.0 if confidence is None else checked_confidence(confidence, known)
    if not weight.any():
        raise ValueError("there are no data: every point is NaN, nodata or of zero confidence")
    kept = points[weight > 0].astype(np.float64)
    return kept[:, 1::-1], kept[:, 2], weight[weight > 0]


def _natural_spacing(places: Table) -> tuple[float, ...]:
    extent, count = places.max(axis=0), len(places)
    if not extent.any():
        return 1.0, 1.0
    gaps = np.array([np.diff(np.unique(axis)).min(initial=extent.max()) for axis in places.T])
    if np.prod(extent / gaps + 1) <= _MOST_CELLS_PER_POINT * count:
        steps = np.array([_refined(axis, gap) for axis, gap in zip(places.T, gaps, strict=True)])
        if np.abs(places / steps - np.rint(places / steps)).max() < _OFF_GRID:
            return tuple(steps.tolist())
    cells = _CELLS_PER_POINT * count
    step = max(math.sqrt(np.prod(extent) / cells), float(extent.max()) / cells)
    return step, step


def _refined(coordinates: Table, gap: float) -> float:
    """A grid's step from its whole length, since one gap carries the rounding of printed digits."""
    cells = np.rint(np.diff(np.unique(coordinates)) / gap).sum()
    return float(coordinates.max() / cells) if cells else gap


def _gathered(
    places: Table, heights: Table, weight: Table, shape: tuple[int, int]
) -> tuple[Table, Table]:
    """Carry each point along the local slope to the centre of its cell, and average there."""
    rows, columns = np.rint(places).astype(np.intp).T
    cells, offsets = rows * shape[1] + columns, places - np.rint(places)
    centred, scatter = heights, 0.0
    for _ in range(_CENTRINGS if offsets.any() else 1):
        medians = _medians(cells, centred, shape)
        samples, frame = prepare(Observation.of(medians), None, None)
        drawn = sketch(samples, plate=True)
        slopes = frame.unit * drawn.state.facets[0, 1:, rows, columns].astype(np.float64)
        centred, scatter = heights - (slopes * offsets).sum(axis=1), frame.unit * drawn.scatter
    medians = _medians(cells, centred, shape)
    gaps = centred - medians.reshape(-1)[cells]
    # A cell that holds both sides of a step, or an outlier, keeps the side of its median.
    weight = weight * (np.abs(gaps) <= SURE_JUMP * max(scatter, 1.5 * np.median(np.abs(gaps))))
    total, shift = (
        np.bincount(cells, w, medians.size).astype(float) for w in (weight, weight * gaps)
    )
    return medians + (shift / np.where(total > 0, total, 1)).reshape(shape), total.reshape(shape)


def _medians(cells: NDArray[np.intp], heights: Table, shape: tuple[int, int]) -> Table:
    order = np.lexsort((heights, cells))
    filled, first, counts = np.unique(cells[order], return_index=True, return_counts=True)
    grid = np.full(shape, np.nan)
    grid.reshape(-1)[filled] = heights[order[first + counts // 2]]
    return grid
