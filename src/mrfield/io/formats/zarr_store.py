"""Zarr arrays and OME-Zarr images (0.4 on Zarr 2, 0.5 on Zarr 3). Both open lazily."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from mrfield.io import limits, units
from mrfield.io.formats import Request, split_name
from mrfield.io.scan import SPACE, Scan

_CHUNK_SIDES = {1: 2**20, 2: 1024, 3: 128}
_AXIS_TYPES = {"T": "time", "C": "channel"}
_OME_ORDER = "TCZYX"


def read(path: Path, request: Request) -> Scan:
    """Open an array, the chosen array of a group, or an OME image at its finest level."""
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        request.refuse_key()
        scan = _plain(node)
    elif _multiscale(node):
        scan = _ome(node, request).squeezed("TCZ")
    else:
        members = dict(node.members(max_depth=3))
        images = [n for n, m in members.items() if isinstance(m, zarr.Group) and _multiscale(m)]
        arrays = [n for n, m in members.items() if isinstance(m, zarr.Array)]
        return read(path / request.choose(sorted(images or arrays), "arrays"), Request())
    limits.require_plausible(scan.data.shape, scan.data.dtype)
    return scan


def _plain(array: Any) -> Scan:
    scan = Scan(array, format="zarr", header={"zarr_format": array.metadata.zarr_format})
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    letters = [str(name).upper() for name in names or ()]
    if letters and set(letters) <= set(_OME_ORDER):
        scan = scan.with_axes("".join(letters))
    own = array.attrs.get("mrfield", {})
    return replace(scan, steps=own["steps"], unit=own["unit"]) if own else scan


def _multiscale(group: Any) -> Any:
    attributes = dict(group.attrs)
    return (attributes.get("ome", attributes).get("multiscales") or [None])[0]


def _ome(group: Any, request: Request) -> Scan:
    image = _multiscale(group)
    levels = {level["path"]: level for level in image["datasets"]}
    name = next(iter(levels)) if request.key is None else request.choose(list(levels), "levels")
    array = group[name]
    axes = [{"name": a} if isinstance(a, str) else a for a in image.get("axes", "tczyx")]
    letters = {kind: letter for letter, kind in _AXIS_TYPES.items()}
    order = "".join(letters.get(axis.get("type", ""), axis["name"].upper()) for axis in axes)
    scan = Scan(array).with_axes(order)
    steps, origin = np.ones(array.ndim), np.zeros(array.ndim)
    for owner in (levels[name], image):
        for move in owner.get("coordinateTransformations") or ():
            steps *= move.get("scale", 1)
            origin = origin * move.get("scale", 1) + move.get("translation", 0)
    stated = [units.symbol(axis.get("unit")) for axis in axes]
    unit = scan.along(SPACE, stated)[-1]
    factors = [units.factor(each, unit) for each in stated]
    return replace(
        scan,
        steps=tuple((steps * factors).tolist()),
        origin=tuple((origin * factors).tolist()),
        unit=unit,
        format="ome-zarr",
        header={
            "zarr_format": array.metadata.zarr_format,
            "axes": dict(zip(scan.axes, axes, strict=True)),
        },
    )


def _is_ome(path: Path, scan: Scan) -> bool:
    return scan.format == "ome-zarr" or split_name(path)[1] == ".ome.zarr"


def check(path: Path, scan: Scan) -> None:
    """Raise unless the store can describe the scan."""
    if _is_ome(path, scan) and len(scan.spacing or ()) < 2:
        raise ValueError("OME-Zarr needs two or three known spatial axes; use a plain .zarr")


def write(path: Path, scan: Scan) -> None:
    """Write the whole array."""
    stored = create(path, scan, None)
    stored.data[...] = scan.data if stored.axes == scan.axes else scan.arranged(stored.axes).data


def create(path: Path, scan: Scan, chunks: Sequence[int] | None) -> Scan:
    """Make an empty store for `scan`, whose values are not used. `chunks` omits channels."""
    ome = _is_ome(path, scan)
    side = _CHUNK_SIDES.get(len(scan.along(SPACE + "?", scan.steps)), 32)
    given = iter(chunks or [1 if axis == "T" else side for axis in scan.axes if axis != "C"])
    lengths = zip(scan.axes, scan.data.shape, strict=True)
    block = [length if axis == "C" else min(next(given), length) for axis, length in lengths]
    if ome:
        block = [block[scan.axes.index(axis)] for axis in _OME_ORDER if axis in scan.axes]
        scan = scan.arranged(_OME_ORDER)
    source = scan.header if scan.format.endswith("zarr") else {}
    version = source.get("zarr_format", 3)
    known = source.get("axes", {})
    axes = [_ome_axis(letter, scan.unit, known.get(letter, {})) for letter in scan.axes]
    names = None if "?" in scan.axes else [axis["name"] for axis in axes]
    attributes: dict[str, Any] = {"_ARRAY_DIMENSIONS": names} if names and version == 2 else {}
    if ome:
        zarr.create_group(path, zarr_format=version, attributes=_ome_header(scan, axes, version))
    elif names:
        attributes["mrfield"] = {"steps": scan.steps, "unit": scan.unit}
    array = zarr.create_array(
        path / "0" if ome else path,
        shape=scan.data.shape,
        dtype=scan.data.dtype,
        chunks=tuple(block),
        fill_value=0,
        zarr_format=version,
        attributes=attributes,
        dimension_names=names if version == 3 else None,
        chunk_key_encoding={"name": "v2" if version == 2 else "default", "separator": "/"},
    )
    return replace(scan, data=array, path=path)


def reopen(path: Path, scan: Scan) -> Scan:
    """Open for writing a store that `create` made for `scan`."""
    ome = _is_ome(path, scan)
    scan = scan.arranged(_OME_ORDER) if ome else scan
    array = zarr.open_array(path / "0" if ome else path, mode="r+")
    if (array.shape, array.dtype) != (scan.data.shape, scan.data.dtype):
        raise ValueError(
            f"{path} holds {array.dtype} of shape {array.shape}, "
            f"not {scan.data.dtype} of shape {scan.data.shape}"
        )
    return replace(scan, data=array, path=path)


def _ome_axis(letter: str, unit: str | None, source: dict[str, str]) -> dict[str, str]:
    axis = {"name": letter.lower(), "type": _AXIS_TYPES.get(letter, "space")} | source
    if letter in SPACE and (name := units.full_name(unit)):
        axis["unit"] = name
    return axis


def _ome_header(scan: Scan, axes: list[dict[str, str]], version: int) -> dict[str, Any]:
    moves = [
        {"type": "scale", "scale": scan.steps},
        {"type": "translation", "translation": scan.origin},
    ]
    image = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": moves}]}
    if version == 2:
        return {"multiscales": [image | {"version": "0.4"}]}
    return {"ome": {"version": "0.5", "multiscales": [image]}}
