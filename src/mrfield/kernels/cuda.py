"""The GPU's sweep: one thread for each site, running the same update as the CPU."""

import functools
import warnings
from typing import Any

import numpy as np
from numba import config, cuda

from mrfield.kernels.compile import inlined
from mrfield.kernels.simd import LANES
from mrfield.kernels.site import (
    Field,
    Floats,
    Recipe,
    Run,
    Stencil,
    Turn,
    scratch_rows,
    update_sites,
)

SIMULATED = bool(getattr(config, "ENABLE_CUDASIM", False))
THREADS = 4 * LANES  # in a block of threads

to_device, device_array = cuda.to_device, cuda.device_array
# The simulator wraps arrays in objects that compiled helpers cannot take.
plain = np.asarray if SIMULATED else inlined(lambda array: array)


def is_available() -> bool:
    """Whether there is a GPU with its driver, or numba's simulator stands in for one."""
    return bool(cuda.is_available())


def free_bytes() -> float:
    """The GPU's free memory."""
    context = cuda.current_context()
    if not SIMULATED:
        context.deallocations.clear()
    return float(context.get_memory_info()[0])


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Start `kernel` on at least `threads` threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*under-utilization")  # true of small images
        kernel[-(-threads // THREADS), THREADS](*arguments)


def launch_strided(kernel: Any, items: int, *arguments: Any) -> None:
    """Start a kernel whose threads stride over `items`. The slow simulator gets few."""
    if SIMULATED:
        kernel[2, 2](*arguments)
    else:
        launch(kernel, items, *arguments)


@inlined
def _update_strided(
    field: Field, stencil: Stencil, recipe: Recipe, turn: Turn, run: Run, stride: int
) -> None:
    """Update every `stride`-th site of `run`, from the one that `run.lane` counts to."""
    site = np.uint64(run.lane)
    while site < np.uint64(run.length * LANES):
        block: Any = np.int64(site // np.uint64(LANES))
        lane = np.uint32(site % np.uint64(LANES))
        alone = Run(run.places, run.first + block, 1, lane, run.scratch)
        update_sites(field, stencil, recipe, turn, alone)
        site += np.uint64(stride)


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
        _update_strided(
            Field(plain(labels), plain(cost), plain(sums), plain(edge_weights), plain(pair_cost)),
            Stencil(stencil[0], stencil[1], stencil[2]),
            Recipe(classes, move, weighted, general, records),
            Turn(keys[0], keys[1], scales[0], scales[1]),
            Run(plain(places), first, count, cuda.grid(1), cuda.local.array(rows, np.float32)),
            cuda.gridsize(1),
        )

    return cuda.jit(sweep_colour)


@cuda.jit
def clear(array: Floats) -> None:
    """Set a flat array to zero."""
    plain(array)[cuda.grid(1) :: cuda.gridsize(1)] = 0


@cuda.jit
def pick_rows(array: Floats, rows: Any, width: int, picked: Floats) -> None:
    """Copy some rows of a flat array whose rows are `width` long."""
    for index in range(cuda.grid(1), picked.size, cuda.gridsize(1)):
        picked[index] = array[rows[index // width] * width + index % width]
