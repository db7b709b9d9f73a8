"""Refusing what a header claims before any memory is spent on it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from mrfield.checks import fits_in_memory

# Deflate cannot shrink anything by more than this.
DEFLATE_RATIO = 1032
# A bound on lazily opened arrays, whose block lists must still fit in memory.
MOST_VALUES = 2**44


def require_stored(path: Path, shape: Sequence[int], least_bytes: float) -> None:
    """Refuse a file that is too short to hold the array that its header describes."""
    size = path.stat().st_size
    if size < least_bytes:
        raise ValueError(
            f"it is truncated or damaged: {size:,} bytes cannot hold the shape {tuple(shape)} "
            "that its header claims"
        )


def require_plausible(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse an array that is no image, however it might be processed."""
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"it holds {np.dtype(dtype)} values, not real numbers")
    if not shape or min(shape) < 1:
        raise ValueError(f"it holds no image: its shape is {tuple(shape)}")
    if math.prod(shape) > MOST_VALUES:
        raise ValueError(
            f"its header claims the shape {tuple(shape)}, over the limit of 2^44 values"
        )


def require_loadable(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse an array that is no image or that would not fit in memory."""
    require_plausible(shape, dtype)
    fits_in_memory(byte_count(shape, dtype), f"an array of shape {tuple(shape)}")


def byte_count(shape: Sequence[int], dtype: DTypeLike) -> int:
    """The size of an array in bytes."""
    return math.prod(map(int, shape)) * np.dtype(dtype).itemsize
