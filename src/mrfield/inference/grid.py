"""A lattice as flat, padded planes, in which every neighbour lies at a fixed jump."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mrfield.model import Energy, Lattice
from mrfield.parallel import chunks, parallel_map


class Grid:
    """The box of a lattice with a border of one cell, flattened.

    Attributes
    ----------
    size
        The length of a plane.
    jumps
        For each direction that has edges, the step along a plane to the neighbour.
    """

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        extent = [side.stop - side.start for side in lattice.box]
        self._shape = tuple(length + 2 * (length > 1) for length in extent)
        self._interior = tuple(slice(1, -1) if length > 1 else slice(1) for length in extent)
        self.size = math.prod(self._shape)
        if self.size >= 2**31:
            raise MemoryError(f"this method holds fewer than {2**31:,} cells, not {extent}")
        self._offsets = [
            offset
            for offset in lattice.directions
            if np.all(np.abs(offset) < extent) and lattice.weight(offset).any()
        ]
        strides = [math.prod(self._shape[axis + 1 :]) for axis in range(lattice.ndim)]
        self.jumps = np.array([np.dot(offset, strides) for offset in self._offsets], np.int64)

    def _cells(self, plane: NDArray[Any]) -> NDArray[Any]:
        return plane.reshape(self._shape)[self._interior]

    def plane(self, image: NDArray[Any], dtype: DTypeLike, fill: float = 0) -> NDArray[Any]:
        """An image as a plane, with `fill` wherever there is no site."""
        plane, box = np.full(self.size, fill, dtype), self.lattice.box
        inside = True if self.lattice.mask is None else self.lattice.mask[box]
        np.copyto(self._cells(plane), image[box], where=inside, casting="unsafe")
        return plane

    def image(self, plane: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `plane`, with zeros outside the box."""
        image = np.zeros(self.lattice.shape, plane.dtype)
        image[self.lattice.box] = self._cells(plane)
        return image

    def weights(self) -> NDArray[np.float32]:
        """The weight of the edge from each cell in each direction, or zero if there is none."""
        lattice = self.lattice
        inside = self.plane(lattice.inside, bool)
        weights = np.zeros((len(self.jumps), self.size), np.float32)
        for row, offset, jump in zip(weights, self._offsets, self.jumps, strict=True):
            weight = lattice.weight(offset)
            weight = self.plane(weight, np.float32)[:-jump] if weight.ndim else weight
            np.multiply(inside[:-jump] & inside[jump:], weight, out=row[:-jump])
        return weights

    def preference(self, energy: Energy, limit: float, threads: int = 1) -> NDArray[np.float32]:
        """How much less label 1 costs than label 0, as a plane of values within `limit`."""
        image = np.empty(self.lattice.size, np.float32)

        def compare(cells: slice) -> None:
            cost = energy.cost_rows(cells)
            with np.errstate(invalid="ignore"):  # costs outside the mask mean nothing
                image[cells] = np.clip(cost[:, 0] - cost[:, 1], -limit, limit)

        parallel_map(compare, chunks(len(image)), threads)
        return checked_costs(self.plane(image.reshape(self.lattice.shape), np.float32))

    def costs(self, energy: Energy, limit: float, threads: int = 1) -> NDArray[np.float32]:
        """Each label's cost above the site's least, up to `limit`, shape (K, size)."""
        images = np.empty((energy.classes, self.lattice.size), np.float32)

        def load(cells: slice) -> None:
            cost = np.ascontiguousarray(energy.cost_rows(cells).T)
            with np.errstate(invalid="ignore"):
                images[:, cells] = np.minimum(cost - cost.min(axis=0), np.float64(limit))

        parallel_map(load, chunks(self.lattice.size), threads)
        planes = np.empty((energy.classes, self.size), np.float32)
        for plane, image in zip(planes, images, strict=True):
            plane[:] = checked_costs(self.plane(image.reshape(self.lattice.shape), np.float32))
        return planes


def is_potts(pairs: NDArray[np.float64]) -> bool:
    """Whether all pairs of equal labels cost the least, and all others the most."""
    return np.array_equal(pairs, np.where(np.eye(len(pairs)), pairs.min(), pairs.max()))


def checked_costs(relative: NDArray[Any]) -> NDArray[Any]:
    """Differences between the costs of sites, which lazy costs may have left undefined."""
    if np.isnan(relative).any():
        raise ValueError("the costs of some site are NaN, or none of them is finite")
    return relative
