"""Time and memory."""

import ctypes
import gc
import multiprocessing
import platform
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from benchmarks.harness import MissingError

T = TypeVar("T")


def timed(
    call: Callable[[], T], repeats: int = 3, warm_up: Callable[[], object] | None = None
) -> tuple[T, float]:
    """Return the result of `call` and its least wall time, in seconds, over `repeats` warm runs.

    One untimed run comes first. For a slow call, give a cheaper `warm_up` to take its place.
    """
    (warm_up or call)()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def in_child(call: Callable[[], T]) -> T:
    """Run a `functools.partial` of a module-level function in a fresh interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call).result()


def added_bytes(call: Callable[[], object], warm_up: Callable[[], object]) -> int:
    """Return how far `call` lifts the peak resident memory of a fresh process, result included.

    Both are a `functools.partial` of a module-level function. `warm_up` is the same call on a
    small input: it keeps imports and compilation out of the figure. The inputs are not counted.
    """
    if platform.libc_ver()[0] != "glibc":
        raise MissingError("peak memory is measured only on Linux with glibc")
    return in_child(partial(_added_bytes_here, call, warm_up))


def _added_bytes_here(call: Callable[[], object], warm_up: Callable[[], object]) -> int:
    warm_up()
    gc.collect()
    # Freed memory that the allocator still holds would be reused without showing.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # sets the peak back to the present size
    before = _peak_bytes()
    call()
    return _peak_bytes() - before


def _peak_bytes() -> int:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)
