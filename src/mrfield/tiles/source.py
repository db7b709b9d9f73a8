"""Arrays that load only what is sliced."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Window = tuple[slice, ...]


def is_lazy(array: object) -> bool:
    """Whether `array` is chunked and not in memory, as Dask's and Zarr's are."""
    return isinstance(array, Source) or bool(getattr(array, "chunks", None))


@dataclass(frozen=True, eq=False)
class Source:
    """Any array, sliced by its spatial axes alone, with its channels coming out last.

    Wrap an array that is in memory in one of these to have it processed in blocks.
    """

    array: Any
    channel_axis: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape with any channels last."""
        lengths = list(self.array.shape)
        if self.channel_axis is not None:
            lengths.append(lengths.pop(self.channel_axis))
        return tuple(lengths)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        dtype: np.dtype[Any] = self.array.dtype
        return dtype

    def __getitem__(self, window: Window) -> Any:
        if self.channel_axis is None:
            return self.array[window]
        key = list(window[: len(self.shape) - 1])
        key.insert(self.channel_axis % len(self.shape), slice(None))
        return np.moveaxis(self.array[tuple(key)], self.channel_axis, -1)

    def read(self, window: Window) -> Any:
        """The values in `window`, in memory."""
        part = self[window]
        return part.compute() if hasattr(part, "compute") else part

    @property
    def on_disk(self) -> bool:
        """Whether a worker can slice it for itself, which spares sending it the values."""
        if isinstance(self.array, Source):
            return self.array.on_disk
        return not isinstance(self.array, np.ndarray) and not hasattr(self.array, "compute")


def as_source(array: Any) -> Source:
    """A user's array, lazy or not, as a source."""
    if isinstance(array, Source):
        return array
    if hasattr(array, "dims"):  # an xarray, whose slices would be labelled arrays too
        array = array.data
    return Source(array if is_lazy(array) else np.asanyarray(array))
