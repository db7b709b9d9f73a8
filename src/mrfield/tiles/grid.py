"""Cutting an image into blocks that overlap."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

from mrfield.model.lattice import Window

BLOCK_BYTES = 350_000_000  # of working memory for a block's core
_HALOS = {1: 512, 2: 32, 3: 8}  # cells, by the number of axes; a border's pull fades within them


@dataclass(frozen=True)
class Block:
    """A part of the image: the `core` that it answers for, inside the `window` that it reads."""

    number: int
    core: Window
    window: Window

    @property
    def kept(self) -> Window:
        """The core's place within the window."""
        pairs = zip(self.core, self.window, strict=True)
        return tuple(
            slice(core.start - around.start, core.stop - around.start) for core, around in pairs
        )


@dataclass(frozen=True)
class Grid:
    """Blocks whose sides are powers of two. They depend on no machine, so neither do results."""

    shape: tuple[int, ...]
    sides: tuple[int, ...]
    reach: int = 0  # how far the model's filters look, beyond the usual overlap

    @classmethod
    def of(cls, shape: tuple[int, ...], site_bytes: int, reach: int = 0) -> Self:
        """The largest blocks, near to cubes, that fit the memory allowed for one."""
        sides = [1 << (length - 1).bit_length() for length in shape]
        while math.prod(map(min, sides, shape)) * site_bytes > BLOCK_BYTES and max(sides) > 1:
            sides[sides.index(max(sides))] //= 2
        return cls(shape, tuple(sides), reach)

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of blocks along each axis."""
        return tuple(
            -(-length // side) for length, side in zip(self.shape, self.sides, strict=True)
        )

    def blocks(self) -> list[Block]:
        """Every block, in C order."""
        halo = self.reach + _HALOS[max(sum(length > 1 for length in self.shape), 1)]

        def cuts(margin: int) -> list[Window]:
            by_axis = (
                [
                    slice(max(start - margin, 0), min(start + side + margin, length))
                    for start in range(0, length, side)
                ]
                for length, side in zip(self.shape, self.sides, strict=True)
            )
            return list(itertools.product(*by_axis))

        return list(map(Block, itertools.count(), cuts(0), cuts(halo)))
