"""Where each site of a lattice is stored, so that a sweep reads only contiguous memory.

The lattice's box is padded and flattened. A cell at position p has colour p mod C and is stored
at p // C of that colour's plane. The strides are padded until no two neighbours share a colour,
so every neighbour of a block of sites is another block at a fixed offset, in any dimension.
Costs and sums are stored only for the blocks that hold a site.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.simd import LANES
from mrfield.kernels.site import Stencil
from mrfield.kernels.slots import gather_labels, mark_blocks, number_slots, scatter
from mrfield.kernels.sweep import Strips
from mrfield.model.lattice import Lattice, Offset
from mrfield.parallel import CHUNK, chunks, parallel_map

MOST_SLOTS = 2**31 - 1
_LARGE_SLICE = 64  # blocks of each colour


class Layout:
    """The storage plan of one lattice. It depends on no weight, so chains can share it.

    Attributes
    ----------
    places
        For each colour and stored block, its first lane's index in the planes.
    slots
        For each cell of the flattened image, its slot, or -1 outside the mask.
    reach
        The furthest, in stored blocks, that two neighbours lie apart.
    strips
        How the large slices of a volume divide into pieces that fit in cache.
    """

    def __init__(self, lattice: Lattice, threads: int = 1) -> None:
        self.shape, self.box = lattice.shape, lattice.box
        self._extent = tuple(side.stop - side.start for side in self.box)
        flat_axes = np.equal(self._extent, 1)
        self.directions = [
            d for d in lattice.directions if not np.any(flat_axes & (d != np.zeros(1)))
        ]
        diagonals = any(np.count_nonzero(offset) > 1 for offset in self.directions)
        self._colour_bits = int(np.count_nonzero(~flat_axes)) if diagonals else 1
        self.colours = 1 << self._colour_bits
        block_span = self.colours * LANES
        self._strides = _colouring_strides(self._extent, self.directions, self.colours)
        self._jumps = np.array([np.dot(d, self._strides) for d in self.directions], np.int64)
        self._blocks = int(np.dot(np.subtract(self._extent, 1), self._strides)) // block_span + 1
        if self._blocks * block_span > MOST_SLOTS:
            raise MemoryError(f"a chain holds at most {MOST_SLOTS:,} sites, not {self._extent}")
        self._margin = int(np.abs(self._jumps).max(initial=0)) // block_span + 1
        self._plane = (self._blocks + 2 * self._margin) * LANES
        stored, self.slots = self._number_slots(lattice, threads)
        self.count = len(stored)
        furthest = np.searchsorted(stored, stored + self._margin, side="right") - 1
        self.reach = max(int((furthest - np.arange(self.count)).max()), 1)
        planes = self._plane * np.arange(self.colours)
        self.places = planes[:, None] + (stored + self._margin) * LANES
        self.strips = self._cut_into_strips((stored + 1) * block_span - 1)

    def _cut_into_strips(self, ends: NDArray[np.int64]) -> Strips:
        """`ends` holds the position of each stored block's last cell."""
        if not _has_large_slices(self._extent, self.colours):
            return Strips(np.zeros(self.count, np.int64), np.array([[0, self.count]]))
        _, row, whole = sorted(self._strides)
        width = row + 1 + self.colours * LANES  # so that neighbours are at most a strip apart
        offsets = np.append(np.arange(0, whole, width), whole)
        edges = np.add.outer(np.arange(max(self._extent[:2])) * whole, offsets)
        return Strips(ends // whole, np.searchsorted(ends, edges))

    def _number_slots(
        self, lattice: Lattice, threads: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        width = self.shape[-1]
        starts = np.array(-self.box[-1].start, np.int64)
        for length, side, stride in zip(self.shape[:-1], self.box, self._strides, strict=False):
            starts = np.add.outer(starts, (np.arange(length) - side.start) * stride)
        starts = starts.reshape(-1)
        inside = lattice.inside.reshape(-1, width)

        def for_rows(work: Callable[[NDArray[np.bool_], slice], None]) -> None:
            pieces = chunks(len(starts), 4 * CHUNK // width + 1)
            parallel_map(lambda rows: work(inside[rows].copy(), rows), pieces, threads)

        used, bits = np.zeros(self._blocks, bool), self._colour_bits
        for_rows(lambda mask, rows: mark_blocks(mask, starts[rows], bits, used))
        stored, rank = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - np.int32(1)
        slots = np.empty(inside.shape, np.int32)
        for_rows(
            lambda mask, rows: number_slots(
                mask, starts[rows], rank, bits, len(stored), slots[rows]
            )
        )
        return stored, slots.reshape(-1)

    def to_planes(self, image: NDArray[Any], fill: float, threads: int = 1) -> NDArray[Any]:
        """The sites' values as the colours' planes, one after another, padded with `fill`."""
        planes = np.full(self._plane * self.colours, fill, image.dtype)
        values, places = image.reshape(-1), self.places.reshape(-1)

        def move(cells: slice) -> None:
            scatter(np.require(values[cells], None, ["C", "W"]), self.slots[cells], places, planes)

        parallel_map(move, chunks(len(values), 4 * CHUNK), threads)
        return planes

    def labels_from(self, planes: NDArray[np.uint8], threads: int = 1) -> NDArray[np.uint8]:
        """The label image that these planes hold."""
        labels, places = np.empty(len(self.slots), np.uint8), self.places.reshape(-1)

        def move(cells: slice) -> None:
            gather_labels(planes, self.slots[cells], places, labels[cells])

        parallel_map(move, chunks(len(labels), 4 * CHUNK), threads)
        return labels.reshape(self.shape)

    def stencils(self, lattice: Lattice) -> Stencil:
        """Every colour's neighbours, with the weights of `lattice`."""
        by_weight: dict[float, list[int]] = {}
        for index, offset in enumerate(self.directions):
            weight = float(lattice.weight(offset)) if lattice.uniform else 1.0
            by_weight.setdefault(weight, []).append(index)
        fours, weights = [], []
        for weight, members in by_weight.items():
            for pair in (members[first : first + 2] for first in range(0, len(members), 2)):
                fours.append([pair[0], pair[0], pair[-1], pair[-1]])
                weights.append(weight * len(pair) / 2)
        if not fours:  # a lone site is its own neighbour, at no weight
            nowhere = np.zeros((self.colours, 1, 4), np.int64)
            return Stencil(nowhere, nowhere, np.zeros(1, np.float32))
        direction, backward = np.array(fours), np.array([0, 1, 0, 1])
        colour = np.arange(self.colours)[:, None, None]
        shift, other = np.divmod(colour + self._jumps[direction] * (1 - 2 * backward), self.colours)
        offsets = (other - colour) * self._plane + shift
        # An edge is stored at the end that it leaves in the forward direction.
        edge_offsets = direction * self._plane * self.colours + backward * offsets
        return Stencil(offsets, edge_offsets, np.array(weights, np.float32))

    def edge_planes(self, lattice: Lattice) -> NDArray[np.float32]:
        """The weights of single edges, or nothing if each direction has one weight."""
        directions = [] if lattice.uniform else self.directions
        images = (np.broadcast_to(lattice.weight(offset), self.shape) for offset in directions)
        planes = np.empty((len(directions), self._plane * self.colours), np.float32)
        for row, image in zip(planes, images, strict=True):
            row[:] = self.to_planes(image, 0)
        return planes.reshape(-1)


def evenly_spread(total: int, count: int) -> NDArray[np.int64]:
    """`count` rising indices below `total`, one from each equal stretch, with no period."""
    jitter = np.arange(count) * (5**0.5 - 1) / 2 % 1
    ends = np.arange(count + 1) * total // count
    return np.asarray(ends[:-1] + jitter * np.diff(ends), np.int64)


def _has_large_slices(extent: tuple[int, ...], colours: int) -> bool:
    if len(extent) < 3 or min(extent) == 1:
        return False
    return min(extent[:2]) * extent[2] >= _LARGE_SLICE * colours * LANES


def _colouring_strides(
    extent: tuple[int, ...], directions: list[Offset], colours: int
) -> tuple[int, ...]:
    """The tightest strides that leave a gap after each row and give neighbours other colours.

    A volume is sliced across the longer of its first two axes, which makes the slices small.
    """
    inner_first = list(reversed(range(len(extent))))
    if len(extent) == 3 and extent[0] < extent[1]:
        inner_first = [2, 0, 1]
    steps = np.array(directions, np.int64).reshape(-1, len(extent))
    # No block may hold sites of two slices that are cut into strips.
    gaps = (0, colours * LANES * _has_large_slices(extent, colours))
    strides = np.ones(len(extent), np.int64)
    for extras in itertools.product(range(colours), repeat=len(extent) - 1):
        for (inner, outer), extra, gap in zip(
            itertools.pairwise(inner_first), extras, gaps, strict=False
        ):
            strides[outer] = strides[inner] * (extent[inner] + (extent[inner] > 1)) + gap + extra
        if np.all(steps @ strides % colours):
            return tuple(strides.tolist())
    raise AssertionError("strides of 1, 2 and 4 modulo 8 colour every neighbourhood")
