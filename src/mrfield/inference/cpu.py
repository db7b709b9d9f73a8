"""Sweeps on the CPU: bands for the threads, each swept several times while it is in cache."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.layout import Layout
from mrfield.kernels.simd import CACHE_LINE, LANES
from mrfield.kernels.site import Field, Floats, Recipe, Stencil
from mrfield.kernels.sweep import sweep_band
from mrfield.parallel import parallel_map

_NEAR_CACHE, _FAR_CACHE = 640 << 10, 8 << 20  # bytes that one thread may count on
_LEAST_SWEEPS = 8  # on a cached band, to hide the trip to memory
_LEAST_SHARE = 1 << 18  # label updates that are worth waking a thread for
_MOST_SHARE = 1 << 29  # label updates between chances for Ctrl-C


def aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE, np.float32)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + size].reshape(shape)


class HostMemory:
    """Arrays that stay where NumPy has them."""

    def zeros(self, size: int) -> Floats:
        return aligned_zeros((size,))

    def clear(self, array: Floats) -> None:
        array.fill(0)

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def recycle(self, array: Floats) -> None:
        pass

    def pick(self, array: Floats, rows: NDArray[np.int64], width: int) -> Floats:
        return array.reshape(-1, width)[rows]


class Cpu(HostMemory):
    """Runs the sweeps of one layout on threads."""

    def __init__(self, layout: Layout, threads: int) -> None:
        self._layout, self._threads = layout, threads
        self._strips = layout.strips.starts.shape[1] - 1

    def sweep(
        self,
        field: Field,
        stencils: Stencil,
        recipe: Recipe,
        keys: NDArray[np.uint32],
        scales: Floats,
    ) -> None:
        layout = self._layout
        steps = len(keys) * layout.colours
        bands, depth, width = self._plan(recipe.classes, steps)
        ends = [layout.count * band // bands for band in range(bands + 1)]
        # Bands shrink at each step so as never to need each other; the seams then catch up.
        slope = layout.reach if bands > 1 else 0
        shrinking = [(band, slope) for band in itertools.pairwise(ends)]
        seams = [((end, end), -slope) for end in ends[:-1]]
        sweep_part = partial(sweep_band, field, stencils, recipe, layout.places, keys, scales)
        for first in range(0, steps, depth):
            span = (first, min(first + depth, steps))
            for jobs in [shrinking, seams] if slope and span[1] - first > 1 else [shrinking]:
                for low in range(0, self._strips + span[1] - first - 1, width):
                    where = (layout.reach, layout.strips, (low, low + width))
                    work = [(span, *job, *where) for job in jobs]
                    parallel_map(lambda arguments: sweep_part(*arguments), work, bands)

    def _plan(self, classes: int, steps: int) -> tuple[int, int, int]:
        """The number of bands, the steps to take before threads meet, and the strips at a time."""
        layout, strips = self._layout, self._strips
        step_work = layout.count * LANES * classes
        lag_bytes = layout.reach * layout.colours * LANES * 8 * classes
        most = min(max(_NEAR_CACHE // lag_bytes, _LEAST_SWEEPS * layout.colours), steps)
        room = _FAR_CACHE * strips // lag_bytes  # for the steps times the strips in cache
        if strips > 1 and room < most * strips:
            # A window moves at each step, so it must be wider than it is deep to gain anything.
            most = max(min(most, math.isqrt(room // 2)), 1)
            width = max(room // most, 1)
        else:
            most, width = min(most, room), strips + steps
        most = max(min(most, _MOST_SHARE * strips // (step_work * min(width, strips))), 1)
        for bands in range(min(self._threads, layout.count), 1, -1):
            depth = min(most, layout.count // bands // (2 * layout.reach) + 1)
            if depth * step_work >= bands * _LEAST_SHARE:
                return bands, depth, width
        return 1, most, width
