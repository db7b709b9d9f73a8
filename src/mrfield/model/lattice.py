"""The sites of an image and the weights of the edges between them."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks

Offset = tuple[int, ...]
Window = tuple[slice, ...]


class Lattice:
    """A grid of 1 to 3 axes with free borders.

    Parameters
    ----------
    shape
        The number of cells along each axis.
    mask
        Non-zero where a cell is a site. Other cells have no label and no edges.
    spacing
        The distance between cells along each axis. An edge weighs the least spacing over its
        length, so 1 between the faces of a square grid.
    connectivity
        How many axes a step to a neighbour may move along: 1 for faces, up to the number of axes.
    diagonal
        A factor on the weight of every edge that moves along more than one axis.
    edge_weights
        Further factors, by offset from `directions`: a number, or an array of `shape` that holds
        the edge from each cell to the cell at that offset. Offsets left out keep a factor of 1.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        connectivity: int = 1,
        diagonal: float = 1.0,
        edge_weights: Mapping[Offset, ArrayLike] | None = None,
    ) -> None:
        self.shape = tuple(checks.whole_number("each axis of shape", n, 1) for n in shape)
        self.ndim = len(self.shape)
        if not 1 <= self.ndim <= 3:
            raise ValueError(f"a lattice has 1 to 3 axes, but shape is {self.shape}")
        self.size = math.prod(self.shape)
        self.mask = checks.site_mask(mask, self.shape)
        self.spacing = checks.axis_spacing(spacing, self.ndim)
        self.connectivity = checks.whole_number("connectivity", connectivity, 1, self.ndim)
        self.diagonal = checks.real_number("diagonal", diagonal, zero=True)
        self.directions = forward_offsets(self.ndim, self.connectivity)
        self._factors = {
            offset: self._checked_factor(offset, factor)
            for offset, factor in (edge_weights or {}).items()
        }

    def _checked_factor(self, offset: Offset, factor: ArrayLike) -> NDArray[np.float32]:
        if offset not in self.directions:
            raise ValueError(f"edge_weights has the offset {offset}; use {self.directions}")
        array = np.asarray(factor, dtype=np.float32)
        if array.shape not in ((), self.shape):
            raise ValueError(f"edge weights have shape {array.shape}; the lattice has {self.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"the edge weights at offset {offset} are not all finite")
        return array

    @cached_property
    def sites(self) -> int:
        """The number of sites."""
        return self.size if self.mask is None else int(np.count_nonzero(self.mask))

    @property
    def inside(self) -> NDArray[np.bool_]:
        """True at each site. It takes no memory where there is no mask."""
        return np.broadcast_to(True, self.shape) if self.mask is None else self.mask

    @property
    def uniform(self) -> bool:
        """Whether all edges of one direction weigh the same."""
        return all(factor.ndim == 0 for factor in self._factors.values())

    @cached_property
    def box(self) -> Window:
        """The smallest window that holds every site."""
        if self.mask is None:
            return tuple(slice(0, n) for n in self.shape)
        axes = set(range(self.ndim))
        used = [np.flatnonzero(self.mask.any(axis=tuple(axes - {axis}))) for axis in sorted(axes)]
        return tuple(slice(int(cells[0]), int(cells[-1]) + 1) for cells in used)

    def weight(self, offset: Offset) -> NDArray[np.float32]:
        """The weight of the edges along one of `directions`: a 0-d array, or one of `shape`."""
        length = math.hypot(*(step * size for step, size in zip(offset, self.spacing, strict=True)))
        scale = self.diagonal if np.count_nonzero(offset) > 1 else 1.0
        weight = scale * min(self.spacing) / length * self._factors.get(offset, 1.0)
        return np.asarray(weight, dtype=np.float32)

    def total_weight(self) -> float:
        """The mean, over sites far from any border, of the summed size of their edges' weights."""
        real = [offset for offset in self.directions if np.all(np.abs(offset) < self.shape)]
        return 2 * sum(float(np.abs(self.weight(offset)).mean()) for offset in real)

    def edges(self) -> Iterator[tuple[Window, Window, NDArray[np.float32]]]:
        """For each direction, the windows of the edges' two ends and the edges' weights.

        Edges that leave the mask weigh zero.
        """
        for offset in self.directions:
            here, there = end_windows(offset)
            weights = np.broadcast_to(self.weight(offset), self.shape)[here]
            if self.mask is not None:
                weights = weights * (self.mask[here] & self.mask[there])
            yield here, there, weights


def forward_offsets(ndim: int, connectivity: int) -> list[Offset]:
    """One of each opposite pair of neighbour offsets: faces first, in the order of the axes."""
    steps = itertools.product((1, 0, -1), repeat=ndim)
    forward = [step for step in steps if step > (0,) * ndim]
    near = [step for step in forward if np.count_nonzero(step) <= connectivity]
    return sorted(near, key=lambda step: int(np.count_nonzero(step)))


def end_windows(offset: Offset) -> tuple[Window, Window]:
    """The windows of the cells that have a neighbour at `offset`, and of those neighbours."""
    ends = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return tuple(ends[step] for step in offset), tuple(ends[-step] for step in offset)


def box_sums(cells: NDArray[Any], side: int, ndim: int) -> NDArray[np.float64]:
    """Sums over boxes of `side` cells along the first `ndim` axes. The last boxes may be short."""
    for axis in range(ndim):
        cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], side), axis)
    return cells
