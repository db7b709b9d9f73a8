"""Several sweeps over a band of blocks on the CPU, in an order that keeps them in cache."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import kernel
from mrfield.kernels.simd import CACHE_LINE, LANES, all_lanes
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

_LEAST_TILE = 64  # blocks
_SCRATCH_FLOATS = 4096  # half of a small first-level cache


class Strips(NamedTuple):
    """Stored blocks by slice and by strip within it. Neighbours are at most one strip apart."""

    slices: NDArray[np.int64]  # of each stored block
    starts: NDArray[np.int64]  # [slice, strip]: the first block, and lastly the slice's end


@kernel
def sweep_band(
    field: Field,
    stencils: Stencil,
    recipe: Recipe,
    places: NDArray[np.int64],
    keys: NDArray[np.uint32],
    scales: Floats,
    steps: tuple[int, int],
    band: tuple[int, int],
    slope: int,
    reach: int,
    strips: Strips,
    window: tuple[int, int],
) -> None:
    """Run the steps (one colour of one sweep each) in `steps` on the blocks in `band`.

    Each step moves both ends of the band inwards by `slope` blocks, and negative blocks wrap
    round. A step trails the one before by `reach`, the furthest that neighbours lie apart, so the
    outcome is exactly that of whole passes in turn. Only the strips in `window` are visited, and
    it moves back by one at each step, so that windows can be run in rising order.
    """
    colours, count = places.shape
    block_floats = scratch_rows(recipe.classes) * LANES
    run_blocks = max(_SCRATCH_FLOATS // block_floats, 1)
    scratch = np.empty(run_blocks * block_floats + CACHE_LINE, np.float32)
    scratch = scratch[-np.intp(scratch.ctypes.data) % CACHE_LINE // 4 :]
    depth, across = steps[1] - steps[0], strips.starts.shape[1] - 1
    tile = max(reach, _LEAST_TILE)
    overhang = depth * max(-slope, 0)
    for front in range(band[0] - overhang, band[1] + overhang + depth * reach, tile):
        for lag in range(depth):
            sweep, colour = divmod(steps[0] + lag, colours)
            turn = Turn(keys[sweep, 0], keys[sweep, 1], scales[sweep, 0], scales[sweep, 1])
            stencil = Stencil(
                stencils.offsets[colour], stencils.edge_offsets[colour], stencils.weights
            )
            first = max(front - lag * reach, band[0] + lag * slope)
            last = min(front + tile - lag * reach, band[1] - lag * slope)
            low, high = min(max(window[0] - lag, 0), across), min(max(window[1] - lag, 0), across)
            while first < last:
                block = first + count if first < 0 else first
                starts = strips.starts[strips.slices[block]]
                if block < starts[low]:
                    first += starts[low] - block
                elif block >= starts[high]:
                    first += starts[across] - block
                else:
                    length = min(last - first, run_blocks, starts[high] - block)
                    run = Run(places, colour * count + block, length, all_lanes(), scratch)
                    update_sites(field, stencil, recipe, turn, run)
                    first += length
