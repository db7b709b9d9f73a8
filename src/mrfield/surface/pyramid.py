"""Coarser grids, on which a chain crosses a large hole in a few sweeps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.surface.samples import Flags, Floats, Samples
from mrfield.surface.sketch import SURE_JUMP, Sketch

_HOLE = 12  # cells from the nearest sample
_SMOOTH_HOLE = 3.0  # distances between samples
_QUARTERS = ((0, 0), (0, 1), (1, 0), (1, 1))


def holes(samples: Samples, drawn: Sketch, rolls: bool) -> Flags | None:
    """The cells of large holes, all but their rims, or None if there are none."""
    # A rolling surface must not keep the false cliffs where the sketch's planes meet.
    depth = min(round(_SMOOTH_HOLE * samples.spacing), _HOLE) if rolls else _HOLE
    deep = drawn.distance >= depth
    if not deep.any():
        return None
    found: Flags = ndimage.maximum_filter(deep, 2 * depth + 1) & (drawn.distance > 1)
    return found


def halved(samples: Samples, drawn: Sketch) -> Samples:
    """The samples on cells twice as wide. Of two sides of a step, a cell keeps one."""
    trusted = np.where(drawn.state.outliers, np.float32(0), samples.weight)
    weights = np.stack([_quarter(trusted, *at) for at in _QUARTERS])
    facets, centred = drawn.state.facets, []
    for row, column in _QUARTERS:
        rise = (0.5 - row) * _quarter(facets[:, 1], row, column)
        rise += (0.5 - column) * _quarter(facets[:, 2], row, column)
        centred.append(_quarter(samples.values, row, column) + rise)
    values = np.stack(centred)
    leader = np.take_along_axis(values, weights.argmax(axis=0)[None, None], axis=0)
    weights *= np.linalg.norm(values - leader, axis=1) <= SURE_JUMP * drawn.scatter
    weight = weights.sum(axis=0)
    mean = (values * weights[:, None]).sum(axis=0) / np.maximum(weight, np.float32(1e-30))
    inside = np.any([_quarter(samples.inside, *at) for at in _QUARTERS], axis=0)
    contrast = None if samples.contrast is None else _halved_contrast(samples.contrast)
    return Samples(mean, weight, inside, contrast, samples.aspect)


def doubled(cells: Floats, shape: tuple[int, ...]) -> Floats:
    """Each cell of the last two axes repeated, to fill the finer `shape`."""
    return cells.repeat(2, -2)[..., : shape[0], :].repeat(2, -1)[..., : shape[1]]


def doubled_facets(facets: Floats, shape: tuple[int, ...]) -> Floats:
    """The same planes on the finer `shape`."""
    fine = doubled(facets, shape)
    fine[:, 1:] /= 2
    fine[:, 0] += fine[:, 1] * (np.arange(shape[0], dtype=np.float32)[:, None] % 2 - 0.5)
    fine[:, 0] += fine[:, 2] * (np.arange(shape[1], dtype=np.float32) % 2 - 0.5)
    return fine


def _quarter(cells: NDArray[Any], row: int, column: int) -> NDArray[Any]:
    """One cell of each block of four, and zero where an odd size leaves none."""
    height, width = cells.shape[-2:]
    part = np.zeros((*cells.shape[:-2], (height + 1) // 2, (width + 1) // 2), cells.dtype)
    taken = cells[..., row::2, column::2]
    part[..., : taken.shape[-2], : taken.shape[-1]] = taken
    return part


def _halved_contrast(contrast: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The easier of the two ways from one block to the next."""
    (a, b, c, d) = (_quarter(contrast, *at) for at in _QUARTERS)
    down = np.minimum(np.maximum(a[0], c[0]), np.maximum(b[0], d[0]))
    return np.stack([down, np.minimum(np.maximum(a[1], b[1]), np.maximum(c[1], d[1]))])
