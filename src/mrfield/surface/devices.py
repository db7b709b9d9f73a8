"""Where a surface's chain keeps its arrays, and how it sweeps them."""

import ctypes
import importlib
import itertools
import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.cpu import HostMemory
from mrfield.inference.cuda import GpuMemory
from mrfield.kernels.simd import LANES
from mrfield.kernels.surface.sheet import Plan, Sheet
from mrfield.kernels.surface.update import sweep_strip
from mrfield.parallel import parallel_map

Writer = Callable[[NDArray[Any]], object]

_DEPTH = 32  # steps on a strip before the threads meet
_LEAST_STRIP = 2048  # cells of a plane that are worth waking a thread for


def return_freed_memory() -> None:
    """glibc keeps the room of freed arrays of middling size, which large ones cannot reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Cpu(HostMemory):
    """Strips for the threads, each swept several times while it is in cache."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def restorer(self, write: Writer, target: Any) -> Callable[[], object]:
        """A function that puts what `write` writes into `target`. No copy is kept, to save room."""
        return partial(write, target)

    def sweep(self, sheet: Sheet, plan: Plan, margin: int, sweeps: int) -> None:
        length = plan.plane - 2 * margin
        strips = max(min(self._threads, length // max(_LEAST_STRIP, 8 * margin)), 1)
        depth = _DEPTH if strips == 1 else min(_DEPTH, (length // strips - LANES) // (2 * margin))
        ends = [margin + length // LANES * i // strips * LANES for i in range(strips + 1)]
        # Strips shrink at each step so as never to need each other; the seams then catch up.
        shrinking = [
            ((low, high), (margin * (low > ends[0]), -margin * (high < ends[-1])))
            for low, high in itertools.pairwise(ends)
        ]
        seams = [((end, end), (-margin, margin)) for end in ends[1:-1]]
        for first in range(0, 4 * sweeps, depth):
            steps = (first, min(first + depth, 4 * sweeps))
            for jobs in (shrinking, seams):
                work = [(sheet, plan, steps, *job, margin) for job in jobs]
                parallel_map(lambda arguments: sweep_strip(*arguments), work, strips)


class Cuda(GpuMemory):
    """One GPU thread for each site of a colour. Only the tables of the sweeps travel."""

    def __init__(self) -> None:
        super().__init__()
        self._kernels = importlib.import_module("mrfield.kernels.surface.cuda")

    def restorer(self, write: Writer, target: Any) -> Callable[[], object]:
        source = np.empty(target.shape, target.dtype)
        write(source)
        return partial(target.copy_to_device, self.upload(source))

    def sweep(self, sheet: Sheet, plan: Plan, margin: int, sweeps: int) -> None:
        kernel = self._kernels.colour_sweeper(plan.channels, plan.plate, plan.kinds, plan.moments)
        for step in range(4 * sweeps):
            where = (plan.plane, plan.pitch, margin, step)
            self._gpu.launch_strided(kernel, plan.plane - 2 * margin, *sheet, *where)
