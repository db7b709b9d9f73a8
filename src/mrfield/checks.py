"""Checks of the arguments that every task shares. Each returns the value in its plain form."""

import functools
import math
import numbers
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield.parallel import available_threads

RandomOption = int | np.random.Generator | None


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    """An integer from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {span}, not {value}")
    return int(value)


def any_number(name: str, value: object) -> float:
    """A real number, NaN and infinity included."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def real_number(name: str, value: object, *, zero: bool = False) -> float:
    """A finite number above zero, or equal to it if `zero` allows."""
    number = any_number(name, value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
        bound = "zero or more" if zero else "above zero"
        raise ValueError(f"{name} must be finite and {bound}, not {value}")
    return number


def choice(name: str, value: object, options: Collection[str]) -> str:
    """One of the named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def unused(reason: str, **options: object) -> None:
    """Refuse options that were given but would be ignored."""
    given = [name for name, value in options.items() if value is not None]
    if given:
        raise ValueError(f"{' and '.join(given)} would have no effect {reason}")


def real_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """A non-empty array of booleans, integers or floats."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} must hold at least one site, but its shape is {array.shape}")
    return array


def site_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """A private copy of `mask`, true where it is non-zero, or None if that is everywhere."""
    if mask is None:
        return None
    array = real_array("mask", mask)
    if array.shape != shape:
        raise ValueError(f"the mask has shape {array.shape} but the image has shape {shape}")
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError("the mask holds NaN; it must be non-zero inside and zero outside")
    inside = np.array(array, dtype=bool, order="C")
    if not inside.any():
        raise ValueError(f"the mask of shape {shape} is empty: it selects none of the image")
    return None if inside.all() else inside


def guide_image(guide: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """A picture on a grid of `shape`, with a last axis of channels."""
    array = real_array("guide", guide)
    if shape not in (array.shape, array.shape[:-1]):
        raise ValueError(
            f"the guide has shape {array.shape} but the image has shape {shape}; "
            "it must be on the same grid, with any channels last"
        )
    return array.reshape(*shape, -1)


def axis_spacing(spacing: ArrayLike | None, ndim: int) -> tuple[float, ...]:
    """One positive distance for each axis."""
    if spacing is None:
        return (1.0,) * ndim
    steps = np.asarray(spacing).tolist()
    steps = steps if isinstance(steps, list) else [steps] * ndim
    if len(steps) != ndim:
        raise ValueError(f"spacing has {len(steps)} values but the image has {ndim} spatial axes")
    return tuple(real_number("spacing", step) for step in steps)


def thread_count(threads: int | None) -> int:
    """The number of threads to use: every core unless given."""
    return available_threads() if threads is None else whole_number("threads", threads, 1)


def seed_from(rng: RandomOption) -> int:
    """A 63-bit seed from an integer or a NumPy generator; None gives a fresh one."""
    if rng is not None and not isinstance(rng, np.random.Generator):
        whole_number("rng", rng, 0)
    return int(np.random.default_rng(rng).integers(1 << 63))


def fits_in_memory(needed: int, what: str) -> None:
    """Refuse at once a job that needs more bytes than the machine has."""
    if needed > (limit := _memory_limit()):
        raise MemoryError(
            f"{what} needs {needed / 1e9:.1f} GB of memory; this machine has {limit / 1e9:.1f} GB"
        )


@functools.cache
def _memory_limit() -> float:
    """The installed memory, or a container's or a process's lower cap."""
    if sys.platform == "win32":
        return math.inf  # memory is committed when it is asked for, so NumPy refuses in time
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)
