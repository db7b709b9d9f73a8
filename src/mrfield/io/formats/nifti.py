"""NIfTI-1 and NIfTI-2."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from mrfield.io import limits, units
from mrfield.io.formats import Request
from mrfield.io.scan import SPACE, Scan

_LONGEST_NIFTI1_AXIS = 2**15 - 1
_UNIT_CODES = {1: "m", 2: "mm", 3: "µm"}
_BLOCK_BYTES = 2**24


def read(path: Path, request: Request) -> Scan:
    """Read a volume in its stored order, with scale factors applied."""
    request.refuse_key()
    with _quiet():
        image: Any = nibabel.load(path)
    header = image.header
    data = _values(path, image.dataobj)
    axes = SPACE[-data.ndim :] + {4: "C", 5: "TC"}.get(data.ndim, "?" * (data.ndim - 3))
    scan = Scan(
        data,
        axes,
        (*header.get_zooms(), 1.0)[: data.ndim],
        unit=_UNIT_CODES.get(int(header["xyzt_units"]) % 8),
        affine=image.affine,
        format="nifti",
        header=header,
        notes=("The fourth axis is read as channels; for frames pass axes=XYZT.",)
        if len(image.shape) == 4 and image.shape[3] > 1
        else (),
    )
    return scan.squeezed("TC?")


@contextmanager
def _quiet() -> Iterator[None]:
    """nibabel prints each header fault that it mends, and raises for the others."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("nibabel.global")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


def _values(path: Path, stored: Any) -> NDArray[Any]:
    size = limits.byte_count(stored.shape, stored.dtype)
    packed = path.suffix.lower() == ".gz"
    least = (stored.offset + size) / (limits.DEFLATE_RATIO if packed else 1)
    limits.require_stored(path, stored.shape, least)
    scaled = (stored.slope, stored.inter) != (1, 0)
    limits.require_loadable(stored.shape, float if scaled or stored.dtype.names else stored.dtype)
    # Reading to the very end is what makes gzip verify its checksum.
    raw = np.empty(size, np.uint8)
    with nibabel.openers.ImageOpener(str(path)) as file:
        file.seek(stored.offset)
        for start in range(0, size, _BLOCK_BYTES):
            block = raw[start : start + _BLOCK_BYTES]
            if file.readinto(block.data) != len(block):
                raise ValueError(f"it is truncated: its header claims the shape {stored.shape}")
        file.read(1)
    data: NDArray[Any] = raw.view(stored.dtype).reshape(stored.shape, order="F")
    if stored.dtype.names:
        return np.asarray(structured_to_unstructured(data)[..., :3])
    return data * np.float64(stored.slope) + np.float64(stored.inter) if scaled else data


def check(path: Path, scan: Scan) -> None:
    """NIfTI holds any scan."""


def write(path: Path, scan: Scan) -> None:
    """Write space first, then time, then channels, in the frame that the scan came from."""
    if "?" not in scan.axes:
        scan = scan.arranged(SPACE + "TC")
    data, steps = scan.data, list(scan.steps)
    rank = len(scan.along(SPACE + "?", steps))
    if rank < min(3, data.ndim):
        data = np.expand_dims(data, tuple(range(rank, 3)))
        steps[rank:rank] = [1.0] * (3 - rank)
    data = data.astype({"bool": "u1", "float16": "f4"}.get(data.dtype.name, data.dtype), copy=False)
    source = scan.header if scan.format == "nifti" else None
    wide = max(data.shape) > _LONGEST_NIFTI1_AXIS or isinstance(source, nibabel.Nifti2Header)
    kind: Any = nibabel.Nifti2Image if wide else nibabel.Nifti1Image
    image = kind(data, None, dtype=data.dtype)
    if source is None:
        _place_on_grid(image.header, steps, scan.unit)
    else:
        _copy_geometry(image.header, source)
    with nibabel.openers.ImageOpener(str(path), "wb") as file:
        image.to_stream(file.fobj)


def _place_on_grid(header: Any, steps: list[float], unit: str | None) -> None:
    target = unit if unit in _UNIT_CODES.values() else "mm" if units.full_name(unit) else None
    lengths = [step * units.factor(unit, target) for step in steps[:3]]
    header.set_zooms([*lengths, *steps[3:]])
    affine = np.diag([*[*lengths, 1, 1][:3], 1.0])
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header["xyzt_units"] = next((code for code, name in _UNIT_CODES.items() if name == target), 0)


def _copy_geometry(header: Any, source: Any) -> None:
    """Only geometry: the source's scale factors and display range would spoil a result."""
    for name in header:
        if name.startswith(("qform", "sform", "quatern", "qoffset", "srow", "pixdim", "xyzt")):
            header[name] = source[name]
