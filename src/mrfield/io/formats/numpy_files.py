"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mrfield.io import limits
from mrfield.io.formats import Request
from mrfield.io.scan import Scan


def read(path: Path, request: Request) -> Scan:
    """Read a bare array."""
    if path.suffix.lower() == ".npy":
        request.refuse_key()
        with path.open("rb") as file:
            return Scan(_array(path, file, ratio=1), format="numpy")
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        with archive.open(request.choose(names, "arrays") + ".npy") as member:
            return Scan(_array(path, member, limits.DEFLATE_RATIO), format="numpy")


def _array(path: Path, file: IO[bytes], ratio: int) -> NDArray[Any]:
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    limits.require_plausible(shape, dtype)
    limits.require_stored(path, shape, (file.tell() + limits.byte_count(shape, dtype)) / ratio)
    limits.require_loadable(shape, dtype)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def check(path: Path, scan: Scan) -> None:
    """NumPy's files hold any array."""


def write(path: Path, scan: Scan) -> None:
    """Write the array as it is, without geometry. In an .npz its name is ``data``."""
    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, scan.data, allow_pickle=False)
        else:
            np.savez_compressed(file, data=scan.data)
