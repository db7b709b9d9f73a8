"""Dropping an axis from an array on disk without loading it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Section:
    """One position along an axis of a chunked array. It loads only what is indexed."""

    def __init__(self, array: Any, axis: int, index: int) -> None:
        self._array, self._axis, self._index = array, axis, index
        self.shape: tuple[int, ...] = array.shape[:axis] + array.shape[axis + 1 :]
        self.chunks: tuple[int, ...] = array.chunks[:axis] + array.chunks[axis + 1 :]
        self.ndim = len(self.shape)
        self.dtype = array.dtype

    def __getitem__(self, key: Any) -> Any:
        parts = list(key) if isinstance(key, tuple) else [key]
        if Ellipsis not in parts:
            parts.append(Ellipsis)
        at = parts.index(Ellipsis)
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + 1)
        parts.insert(self._axis, self._index)
        return self._array[tuple(parts)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype=dtype)


def take(array: Any, axis: int, index: int) -> Any:
    """`array` at `index` along `axis`, as a view."""
    if isinstance(array, np.ndarray):
        return array[(slice(None),) * axis + (index,)]
    return Section(array, axis, index)
