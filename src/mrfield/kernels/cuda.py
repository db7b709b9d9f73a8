"""The GPU's sweep: one thread for each site, running the same update as the CPU."""

import functools
from typing import Any

import numpy as np
from numba import cuda

from mrfield.kernels.simd import LANES
from mrfield.kernels.site import Field, Recipe, Run, Stencil, Turn, scratch_rows, update_sites

THREADS = 4 * LANES  # in a block of threads


def is_available() -> bool:
    """Whether there is a GPU with its driver, or numba's simulator stands in for one."""
    return bool(cuda.is_available())


@functools.cache
def colour_sweeper(recipe: Recipe) -> Any:
    """A kernel for one colour. The recipe is compiled in, so that scratch fits in registers."""
    classes, move, weighted, general, records = recipe
    rows = scratch_rows(classes)

    def sweep_colour(
        labels: Any,
        cost: Any,
        sums: Any,
        edge_weights: Any,
        pair_cost: Any,
        places: Any,
        first: int,
        count: int,
        stencil: Any,
        keys: Any,
        scales: Any,
    ) -> None:
        thread = cuda.grid(1)
        if thread < count * LANES:
            scratch = cuda.local.array(rows, np.float32)
            update_sites(
                Field(labels, cost, sums, edge_weights, pair_cost),
                Stencil(stencil[0], stencil[1], stencil[2]),
                Recipe(classes, move, weighted, general, records),
                Turn(keys[0], keys[1], scales[0], scales[1]),
                Run(places, first + thread // LANES, 1, np.uint32(thread % LANES), scratch),
            )

    return cuda.jit(sweep_colour)


@cuda.jit
def clear(array: Any) -> None:
    """Set a flat array to zero."""
    index = cuda.grid(1)
    if index < array.size:
        array[index] = 0


@cuda.jit
def pick_rows(array: Any, rows: Any, width: int, picked: Any) -> None:
    """Copy some rows of a flat array whose rows are `width` long."""
    index = cuda.grid(1)
    if index < picked.size:
        picked[index] = array[rows[index // width] * width + index % width]


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Start `kernel` on at least `threads` threads."""
    kernel[-(-threads // THREADS), THREADS](*arguments)


to_device, device_array = cuda.to_device, cuda.device_array
