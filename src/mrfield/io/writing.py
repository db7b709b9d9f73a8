"""Writing a result so that it overlays its input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mrfield.io import formats
from mrfield.io.outputs import Outputs, PathLike, check_path
from mrfield.io.scan import Scan


def write(
    path: PathLike, array: ArrayLike, like: Scan | None = None, *, nodata: float | None = None
) -> None:
    """Write an array exactly, in the format that the suffix names, or leave `path` as it was.

    Parameters
    ----------
    path : path
        Ends in .png, .tif, .ome.tif, .nii, .nii.gz, .npy, .npz, .zarr or .ome.zarr.
    array : array_like
        One value for each site of `like`, or several with the channels last.
    like : Scan, optional
        The input whose geometry the file takes. Its own file is never overwritten.
    nodata : float, optional
        The value that a GeoTIFF declares as nodata, such as 0 for labels. Masked entries are
        written as this value; by default as NaN, or as the nodata of `like` if they are integers.

    Raises
    ------
    ValueError
        If the format would change the values, or `path` is the input.
    """
    path, data = Path(path), np.asanyarray(array)
    if data.dtype.kind not in "biuf" or data.ndim == 0 or data.size == 0:
        raise ValueError(f"cannot write {path}: {data.dtype} of shape {data.shape} is no image")
    if nodata is None and np.ma.is_masked(data):
        nodata = np.nan if data.dtype.kind == "f" else like.nodata if like else None
    with _naming(path):
        data = _filled(data, nodata)
        scan = replace(Scan(data) if like is None else like.holding(data), nodata=nodata)
        module = formats.module_for(path)
        module.check(path, scan)
    with Outputs(_sources(like)) as outputs:
        staged = outputs.stage(path)
        with _naming(path):
            module.write(staged, scan)


def check_format(
    path: PathLike, like: Scan, dtype: DTypeLike, *, channels: int | None = None
) -> None:
    """Raise now if `write` would later refuse such an array on the grid of `like`."""
    with _naming(path):
        formats.module_for(Path(path)).check(Path(path), _blank(like, dtype, channels))


def create_zarr(
    path: PathLike,
    like: Scan,
    dtype: DTypeLike,
    *,
    channels: int | None = None,
    chunks: Sequence[int] | None = None,
    resume: bool = False,
) -> Scan:
    """Make an empty Zarr or OME-Zarr store on the grid of `like`, to fill block by block.

    The store is visible while it is being filled, so make it under a temporary name, such as
    the one that `Outputs.stage` gives, and rename it when it is complete.

    Parameters
    ----------
    path : path
        A new store. It is OME-Zarr if `like` is, or if the name ends in .ome.zarr.
    like : Scan
        The input, which may be lazy.
    dtype : dtype
    channels : int, optional
        The length of a channel axis, which is never split among chunks.
    chunks : sequence of int, optional
        One length for each axis of ``like.shape``.
    resume : bool
        Open the store as it stands if it exists already.

    Returns
    -------
    Scan
        Its ``data`` is the writable Zarr array. OME-Zarr puts channels before space and plain
        Zarr puts them last: ``channel_axis`` says where they are.
    """
    path, store = Path(path), formats.load("zarr_store")
    check_path(path, _sources(like))
    if chunks is not None and len(chunks) != len(like.shape):
        raise ValueError(f"chunks {tuple(chunks)} do not match the shape {like.shape}")
    blank = _blank(like, dtype, channels)
    store.check(path, blank)
    if formats.is_zarr(path) and not resume:
        raise FileExistsError(f"{path} exists already")
    made: Scan = (
        store.reopen(path, blank) if formats.is_zarr(path) else store.create(path, blank, chunks)
    )
    return made


def _blank(like: Scan, dtype: DTypeLike, channels: int | None) -> Scan:
    """A scan with the layout of a result, and no memory behind it."""
    shape = like.shape if channels is None else (*like.shape, channels)
    return like.holding(np.broadcast_to(np.zeros((), dtype), shape))


def _sources(like: Scan | None) -> list[Path]:
    return [like.path] if like and like.path else []


def _filled(data: NDArray[Any], nodata: float | None) -> NDArray[Any]:
    if not np.ma.is_masked(data):
        return np.asarray(data)
    if nodata is None:
        raise ValueError("its masked entries need a value; pass nodata=")
    if data.dtype.kind != "f" and np.array(nodata).astype(data.dtype) != nodata:
        raise ValueError(f"{data.dtype} cannot hold nodata={nodata}")
    return np.asarray(np.ma.filled(data, nodata))


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot write {Path(path).name}: {error}") from error
