"""A folder of 2-D slices as one volume."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mrfield.io import limits
from mrfield.io.formats import SUFFIXES, split_name
from mrfield.io.scan import Scan, without


def read(folder: Path, read_slice: Callable[[Path], Scan]) -> Scan:
    """Stack the images of a folder along a new first axis, in natural order."""
    files = _slice_files(folder)
    first = read_slice(files[0])
    if len(first.shape) != 2 or first.time_axis is not None:
        raise ValueError(f"{files[0].name} has shape {first.data.shape}, so it is not a slice")
    shape, dtype = first.data.shape, first.data.dtype
    limits.require_loadable((len(files), *shape), dtype)
    data = np.empty((len(files), *shape), dtype)
    missing = np.zeros(data.shape, bool)
    for index, file in enumerate(files):
        plane = read_slice(file).data if index else first.data
        if (plane.shape, plane.dtype) != (shape, dtype):
            raise ValueError(
                f"its slices differ: {files[0].name} is {dtype} {shape}, "
                f"{file.name} is {plane.dtype} {plane.shape}"
            )
        data[index] = plane
        if np.ma.is_masked(plane):
            missing[index] = plane.mask
    note = "Slices do not say how far apart they are, so the pixel width is used."
    return replace(
        first,
        data=without(data, missing),
        axes="Z" + first.axes,
        steps=(first.steps[first.axes.index("X")], *first.steps),
        origin=(),
        format="slices",
        affine=None,
        notes=(note,) if first.unit else (),
    )


def _slice_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.iterdir()
        if file.is_file() and split_name(file)[1] in SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise ValueError("it is a folder with no images in it")
    files.sort(key=lambda file: (_natural_key(file), file.name))
    # A preview, a mask or a second channel among the slices must not become part of the volume.
    patterns = {tuple(_natural_key(file)[::2]): file.name for file in reversed(files)}
    if len(patterns) > 1:
        examples = " and ".join(sorted(patterns.values())[:2])
        raise ValueError(
            f"it mixes names such as {examples}; the slices of a volume may differ only in "
            "their numbers"
        )
    return files


def _natural_key(file: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", file.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
