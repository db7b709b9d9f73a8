"""Reading an image, and the masks and guides that must lie on its grid."""

import errno
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.io import formats, limits
from mrfield.io.formats import Request, slices
from mrfield.io.scan import SPACE, Scan

# Two grids are the same if no corner differs by more than this share of a voxel.
_ALIGNMENT = 0.01


def read(
    path: str | os.PathLike[str],
    *,
    axes: str | None = None,
    channel_axis: int | None = None,
    key: str | int | None = None,
    indices: bool = False,
    lazy: bool = False,
) -> Scan:
    """Read an image, a volume or a time series with its geometry.

    Parameters
    ----------
    path : path
        A PNG, JPEG, BMP, TIFF, NIfTI, .npy or .npz file, a Zarr or OME-Zarr store, or a folder
        of numbered slices.
    axes : str, optional
        One letter for each axis, such as ``"ZYX"``, ``"YXC"`` or ``"TYX"``. Give it where the
        file is silent or wrong.
    channel_axis : int, optional
        A shorter way to say only which axis holds channels.
    key : str or int, optional
        Which array of an .npz file or Zarr group, series of a TIFF, or level of an OME-Zarr.
    indices : bool
        Read a palette image as its indices, not its colours. Choose this for label images.
    lazy : bool
        Leave a Zarr store on disk, so that ``data`` loads what is indexed. Other formats are
        loaded all the same.

    Raises
    ------
    ValueError
        If the file is damaged or holds no image.
    MemoryError
        If it would not fit in memory.
    """
    path = Path(path)
    if axes is not None and channel_axis is not None:
        raise ValueError("give axes= or channel_axis=, not both")
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "no such file or folder", str(path))
    try:
        scan = _open(path, Request(None if key is None else str(key), indices))
        if axes is not None:
            scan = scan.with_axes(axes)
        if channel_axis is not None:
            scan = scan.with_channel_axis(channel_axis)
        return replace(scan, data=scan.data if lazy else _in_memory(scan.data), path=path)
    except (ImportError, PermissionError):
        raise
    except MemoryError as error:
        raise MemoryError(f"cannot read {path}: {error}") from error
    except Exception as error:  # Each format library fails on a damaged file in its own ways.
        raise ValueError(f"cannot read {path}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    if type(error) is ValueError:
        return str(error).removeprefix("cannot read ")
    return f"it is truncated or damaged ({error.__cause__ or error})"


def _open(path: Path, request: Request) -> Scan:
    if formats.is_zarr(path):
        module = formats.load("zarr_store")
    elif path.is_dir():
        return slices.read(path, lambda file: read(file, key=request.key, indices=request.indices))
    else:
        module = formats.module_for(path)
    scan: Scan = module.read(path, request)
    return scan


def _in_memory(data: Any) -> NDArray[Any]:
    if not isinstance(data, np.ndarray):
        limits.require_loadable(data.shape, data.dtype)
    array: NDArray[Any] = np.asanyarray(data)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def read_aligned(path: str | os.PathLike[str], like: Scan, *, indices: bool = False) -> Scan:
    """Read a guide, an atlas or seeds that must lie on the grid of `like`, channels last.

    For a time series the file holds either every frame, or one that serves for all.

    Raises
    ------
    ValueError
        If the shapes or the affines differ. The message shows both.
    """
    scan = read(path, indices=indices)
    grids = {
        like.shape: like.axes,
        like.along(SPACE + "?", like.data.shape): like.axes.replace("T", ""),
    }
    if scan.shape not in grids:
        # A bare array does not say that its last axis is channels.
        scan = scan.with_channel_axis(-1) if scan.data.shape[:-1] in grids else scan
    if scan.shape not in grids and scan.data.shape not in grids:
        raise ValueError(f"{path} has shape {scan.shape}, but {_name(like)} has {like.shape}")
    _require_same_place(scan, like)
    if scan.shape not in grids:
        return replace(scan, axes=grids[scan.data.shape].replace("C", ""))
    scan = scan.channels_last()
    channels = "" if scan.channel_axis is None else "C"
    return replace(scan, axes=grids[scan.shape].replace("C", "") + channels)


def read_mask(path: str | os.PathLike[str], like: Scan) -> NDArray[np.bool_]:
    """Read a mask on the grid of `like`: True where it is not zero, NaN or transparent."""
    scan = read_aligned(path, like)
    values = np.ma.filled(scan.data, 0)
    inside: NDArray[np.bool_] = (values != 0) & ~np.isnan(values)
    return inside if scan.channel_axis is None else np.asarray(inside.any(axis=-1))


def _require_same_place(scan: Scan, like: Scan) -> None:
    if scan.affine is None or like.affine is None or scan.format != like.format:
        return
    rank = len(like.affine) - 1
    extent = [*like.along(SPACE, like.data.shape), 1, 1][:rank]
    drift = np.abs(scan.affine - like.affine) @ [*extent, 1]
    if drift.max() > _ALIGNMENT * min(like.spacing or (1.0,)):
        ours, theirs = (affine[:rank].round(6).tolist() for affine in (scan.affine, like.affine))
        raise ValueError(
            f"{scan.path} has the affine {ours}, but {_name(like)} has {theirs}; "
            "resample one onto the other"
        )
    if like.format == "geotiff":
        ours, theirs = scan.header["crs"], like.header["crs"]
        if ours and theirs and ours != theirs:
            raise ValueError(f"{scan.path} is in {ours}, but {_name(like)} is in {theirs}")


def _name(scan: Scan) -> str:
    return str(scan.path or "the image")
