"""The compile options of every kernel."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: infinite costs and NaN tests must keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial, GIL-free function on first use, and cache it where a folder is writable."""
    # Numba's cache watches only the kernel's own file, so the helpers' files go into its name.
    function.__qualname__ += f"_{_fingerprint():08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


@functools.cache
def _fingerprint() -> int:
    """A checksum of the source of all kernels."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def inlined(function: Function) -> Function:
    """Compile a helper that never allocates, to be merged into the kernels that call it."""
    # Without reference counts, passing an array to a helper costs nothing.
    options = {**_OPTIONS, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


@functools.cache
def _announce_once() -> None:
    logging.getLogger("mrfield").info("Compiling kernels for this machine; later runs skip this.")


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("mrfield."):
            _announce_once()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
