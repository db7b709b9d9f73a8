"""The order in which a chain stores a grid's cells."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.cpu import aligned_zeros
from mrfield.kernels.simd import LANES


class Planes:
    """Four planes of `size` cells, one for each parity of row and column.

    Each row of a plane ends in padding and is `pitch` long. A `margin` of padding at both ends of
    a plane is as long as neighbours lie apart.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._rows = shape, (shape[0] + 1) // 2
        self.pitch = (shape[1] + 1) // 2 + 1
        self.margin = LANES * math.ceil((self.pitch + 1) / LANES)
        self.size = LANES * math.ceil(self._rows * self.pitch / LANES) + 2 * self.margin
        self.cells = 4 * self.size

    def pack(self, grids: NDArray[Any], padding: int = 0, out: Any = None) -> NDArray[Any]:
        """A flat array of the stored form of each grid in the last two axes."""
        shape = (*grids.shape[:-2], self.cells)
        if out is None:
            out = (
                aligned_zeros(shape) if grids.dtype == np.float32 else np.empty(shape, grids.dtype)
            )
        stored: NDArray[Any] = out.reshape(shape)
        stored.fill(padding)
        for plane, window in self._views(stored):
            plane[:] = grids[window]
        return stored.reshape(-1)

    def unpack(self, flat: NDArray[Any]) -> NDArray[Any]:
        """The grids of a flat array, shape (count, *shape)."""
        stored = flat.reshape(-1, self.cells)
        grids = np.empty((len(stored), *self._shape), flat.dtype)
        for plane, window in self._views(stored):
            grids[window] = plane
        return grids

    def _views(self, stored: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Any]]:
        height, width = self._shape
        for colour in range(4):
            (row, column), start = divmod(colour, 2), colour * self.size + self.margin
            plane = stored[..., start : start + self._rows * self.pitch]
            plane = plane.reshape(*stored.shape[:-1], self._rows, self.pitch)
            used = plane[..., : (height + 1 - row) // 2, : (width + 1 - column) // 2]
            yield used, np.s_[..., row::2, column::2]
