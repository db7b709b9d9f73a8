"""The GPU's sweep of a surface: one thread for each site, running the CPU's update."""

import functools
from typing import Any

import numpy as np
from numba import cuda

from mrfield.kernels.compile import inlined
from mrfield.kernels.cuda import plain
from mrfield.kernels.surface.sheet import Plan, Sheet
from mrfield.kernels.surface.update import update_sites


@inlined
def _update_strided(
    sheet: Sheet, plan: Plan, step: int, first: int, last: int, stride: int
) -> None:
    for cell in range(first, last, stride):
        update_sites(sheet, plan, step >> 2, step & 3, cell, np.uint32(0))


@functools.cache
def colour_sweeper(channels: int, plate: bool, kinds: int, moments: int) -> Any:
    """A kernel for one step, which is one colour of one sweep, with its plan compiled in."""

    def sweep_colour(
        state: Any,
        lines: Any,
        data: Any,
        weight: Any,
        edges: Any,
        sums: Any,
        laws: Any,
        turns: Any,
        plane: int,
        pitch: int,
        margin: int,
        step: int,
    ) -> None:
        sheet = Sheet(
            plain(state),
            plain(lines),
            plain(data),
            plain(weight),
            plain(edges),
            plain(sums),
            plain(laws),
            plain(turns),
        )
        plan = Plan(plane, pitch, channels, plate, kinds, moments)
        _update_strided(sheet, plan, step, margin + cuda.grid(1), plane - margin, cuda.gridsize(1))

    return cuda.jit(sweep_colour)
