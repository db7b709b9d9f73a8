"""Sweeps on an NVIDIA GPU. A chain's arrays stay there from its first sweep to its last."""

import importlib
import importlib.util
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.layout import Layout
from mrfield.kernels.simd import LANES
from mrfield.kernels.site import Field, Floats, Recipe, Stencil


class DeviceFullError(MemoryError):
    """A chain does not fit in the GPU's memory."""


def require() -> ModuleType:
    """The GPU's kernels, or an error that says what is missing."""
    if importlib.util.find_spec("numba_cuda") is None:
        raise RuntimeError('device="cuda" needs the numba-cuda package: install the "cuda" extra')
    gpu = importlib.import_module("mrfield.kernels.cuda")
    if not gpu.is_available():
        raise RuntimeError('device="cuda" found no NVIDIA GPU with a working driver')
    return gpu


class GpuMemory:
    """Arrays on the GPU."""

    def __init__(self) -> None:
        self._gpu = require()
        self._recycled: dict[tuple[Any, Any], Floats] = {}

    def zeros(self, size: int) -> Any:
        array = self._gpu.device_array(size, np.float32)
        self.clear(array)
        return array

    def clear(self, array: Any) -> None:
        self._gpu.launch_strided(self._gpu.clear, array.size, array)

    def upload(self, array: NDArray[Any]) -> Any:
        return self._gpu.to_device(array)

    def download(self, array: Any) -> NDArray[Any]:
        # Fresh memory would be faulted in page by page, which takes longer than the transfer.
        return np.asarray(array.copy_to_host(self._recycled.pop((array.shape, array.dtype), None)))

    def recycle(self, array: Floats) -> None:
        self._recycled[array.shape, array.dtype] = array

    def pick(self, array: Any, rows: NDArray[np.int64], width: int) -> Floats:
        picked = self._gpu.device_array(len(rows) * width, np.float32)
        self._gpu.launch_strided(
            self._gpu.pick_rows, picked.size, array, self.upload(rows), width, picked
        )
        return self.download(picked).reshape(-1, width)


class Cuda(GpuMemory):
    """Runs the sweeps of one layout, with a GPU thread for each site."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout, self._places = layout, self.upload(layout.places.reshape(-1))

    def zeros(self, size: int) -> Any:
        needed, free = 2 * 4 * size, self._gpu.free_bytes()  # the costs are as large as the sums
        if needed > free:
            raise DeviceFullError(
                f"this chain needs {needed / 1e9:.1f} GB on the GPU, which has {free / 1e9:.1f} GB "
                "free"
            )
        return super().zeros(size)

    def sweep(
        self,
        field: Field,
        stencils: Stencil,
        recipe: Recipe,
        keys: NDArray[np.uint32],
        scales: Floats,
    ) -> None:
        kernel, count = self._gpu.colour_sweeper(recipe), self._layout.count
        # Tuples travel with the launch, and their lengths let the compiler unroll every loop.
        by_colour = [
            (_tuples(offsets), _tuples(edge_offsets), tuple(stencils.weights))
            for offsets, edge_offsets in zip(stencils.offsets, stencils.edge_offsets, strict=True)
        ]
        for key, scale in zip(map(tuple, keys), map(tuple, scales), strict=True):
            for colour, stencil in enumerate(by_colour):
                where = (self._places, colour * count, count, stencil)
                self._gpu.launch_strided(kernel, count * LANES, *field, *where, key, scale)


def _tuples(table: NDArray[Any]) -> tuple[tuple[Any, ...], ...]:
    return tuple(map(tuple, table))
