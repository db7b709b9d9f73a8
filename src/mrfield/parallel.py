"""One thread pool for kernels that release the GIL."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CHUNK = 1 << 16  # sites whose temporaries still fit in a core's cache


def available_threads() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(os.cpu_count() or 1, 2), thread_name_prefix="mrfield")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def parallel_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> list[Outcome]:
    """Apply `function` to each item on up to `threads` threads, keeping the order.

    The caller works too, so nested and concurrent calls cannot starve each other.
    """
    work = list(items)
    if min(threads, len(work)) <= 1:
        return [function(item) for item in work]
    outcomes: dict[int, Outcome] = {}
    pending = iter(range(len(work)))

    def drain() -> None:
        try:
            for index in pending:
                outcomes[index] = function(work[index])
        finally:
            for _ in pending:  # after a failure or Ctrl-C, leave nothing for the others
                pass

    workers = [_pool().submit(drain) for _ in range(min(threads, len(work)) - 1)]
    try:
        drain()
    finally:
        started = [worker for worker in workers if not worker.cancel()]
        wait(started)
    for worker in started:
        worker.result()
    return [outcomes[index] for index in range(len(work))]


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    """Consecutive slices of at most `size` items that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_chunks(
    function: Callable[[slice], Outcome], count: int, threads: int, size: int = CHUNK
) -> list[Outcome]:
    """Apply `function` to slices that cover `count` items.

    Many threads get longer slices, or they would queue for the GIL between NumPy's calls.
    """
    longer = min(threads // 2, count // (16 * threads * size))
    return parallel_map(function, chunks(count, size * max(longer, 1)), threads)
