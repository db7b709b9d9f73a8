"""TIFF: plain, ImageJ and OME. Georeferenced files are handed to `geotiff`."""

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from mrfield.io import limits, units
from mrfield.io.formats import Request, load, split_name
from mrfield.io.formats.colour import apply_alpha, apply_palette
from mrfield.io.scan import SPACE, Scan, might_be_colour

# Pixel scale, tie points, transformation, keys, nodata and rational polynomial coefficients.
_GEO_TAGS = (33550, 33922, 34264, 34735, 42113, 50844)
_SCREEN_DPI = (1, 72, 96)
_DAMAGE = re.compile(
    r"invalid (page )?offset|corrupted (file|tag list)|failed to (read|reshape)|zeroed"
    r"|missing (data|ByteCounts|\d+)|incorrect Strip"
)
_IMAGEJ_TYPES = ("uint8", "uint16", "float32")
_OME_TYPES = (*_IMAGEJ_TYPES, "int8", "int16", "int32", "uint32", "float64")
_LARGEST_CLASSIC_TIFF = 2**32 - 2**25

Steps = dict[str, float]


def read(path: Path, request: Request) -> Scan:
    """Read one series of a TIFF file with its axes and spacing."""
    with _refusing_damage(), tifffile.TiffFile(path) as tif:
        _require_every_segment(tif.pages.first)
        # GDAL would read only the first page of a stack.
        if (
            _is_georeferenced(path, tif.pages.first)
            and tif.series[0].shape == tif.pages.first.shape
        ):
            scan: Scan = load("geotiff").read(path, request)
            return scan
        parts = _choose_series(tif, request)
        data, axes = _load(path, parts)
        data, axes = _interpret_samples(tif, parts[0].keyframe, data, axes, request)
        if axes == "SYX" and tif.is_shaped and "axes" not in (tif.shaped_metadata or [{}])[0]:
            axes = "QYX"  # tifffile stores any three or four planes as colour.
        steps, unit = _calibration(tif, parts[0])
        kind = "ome-tiff" if tif.is_ome else "tiff"
    notes: tuple[str, ...] = ()
    axes = _known_axes(axes, data.shape)
    if "Z" in axes and "Z" not in steps and "X" in steps:
        steps["Z"] = steps["X"]
        if unit:
            notes = ("The file gives no distance between slices, so the pixel width is used.",)
    spacing = tuple(steps.get(axis, 1.0) for axis in axes)
    return Scan(data, axes, spacing, unit=unit, format=kind, notes=notes)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Raise where tifffile would log that pages are lost and return the rest."""
    thread, complaints = threading.get_ident(), []

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and (found := _DAMAGE.search(record.getMessage())):
            complaints.append(found.string[found.start() :])
        return record.thread != thread

    tifffile.logger().addFilter(collect)
    try:
        yield
    except Exception:
        if not complaints:
            raise
    finally:
        tifffile.logger().removeFilter(collect)
    if complaints:
        raise ValueError(f"it is truncated or damaged ({complaints[0]})")


def _require_every_segment(page: Any) -> None:
    """Strips and tiles that a header does not list would be read as zeros."""
    if len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError(f"it is damaged: it has too few strips or tiles for shape {page.shape}")


def _is_georeferenced(path: Path, page: Any) -> bool:
    sidecars = (path.with_suffix(".tfw"), path.with_name(path.name + ".aux.xml"))
    return any(tag in page.tags for tag in _GEO_TAGS) or any(map(Path.exists, sidecars))


def _choose_series(tif: Any, request: Request) -> list[Any]:
    """The chosen series, or all of them if they are the pages of one stack."""
    series = [s for s in tif.series if not s.keyframe.is_reduced] or tif.series
    alike = len({(s.shape, s.dtype) for s in series}) == 1
    if request.key is None and alike and not tif.is_ome and all(len(s) == 1 for s in series):
        return list(series)
    return [series[int(request.choose([str(i) for i in range(len(series))], "images"))]]


def _load(path: Path, parts: list[Any]) -> tuple[NDArray[Any], str]:
    first, page = parts[0], parts[0].keyframe
    if page.compression == COMPRESSION.NONE and not page.is_tiled and not page.is_subsampled:
        limits.require_stored(path, page.shape, page.size * np.min(page.bitspersample) / 8)
    limits.require_loadable((len(parts), *first.shape) if parts[1:] else first.shape, first.dtype)
    for part in parts:
        _require_whole(part[-1])
    data = np.stack([part.asarray() for part in parts]) if parts[1:] else first.asarray()
    axes = ("Q" if parts[1:] else "") + first.axes
    extra = [i for i, axis in enumerate(axes) if data.shape[i] == 1 and axis in "TCSQI"]
    return data.squeeze(tuple(extra)), "".join(a for i, a in enumerate(axes) if i not in extra)


def _require_whole(page: Any) -> None:
    """Some codecs decode a cut-off strip without complaint."""
    if page is not None:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
        limits.require_stored(Path(page.parent.filehandle.path), page.shape, end)


def _interpret_samples(
    tif: Any, page: Any, data: NDArray[Any], axes: str, request: Request
) -> tuple[NDArray[Any], str]:
    """Apply palette, inversion and alpha. In microscopy files these only set the display."""
    measured = tif.is_imagej or tif.is_ome
    if page.photometric == PHOTOMETRIC.PALETTE and not (measured or request.indices):
        table = page.colormap.T
        table = table >> 8 if table.max() > np.iinfo(np.uint8).max else table
        data = apply_palette(data.astype(np.uint16), table.astype(np.uint8))
        return data, (axes + "S")[: data.ndim]
    if page.photometric == PHOTOMETRIC.MINISWHITE and not measured and data.dtype.kind in "bu":
        # tifffile itself stores boolean arrays under this tag, unchanged.
        return (data if tif.is_shaped else data.dtype.type(2**page.bitspersample - 1) ^ data), axes
    alphas = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    if "S" in axes and len(page.extrasamples) == 1 and page.extrasamples[0] in alphas:
        if tif.is_shaped and not _looks_like_alpha(data.take(-1, axes.index("S"))):
            return data, axes
        data = apply_alpha(np.moveaxis(data, axes.index("S"), -1))
        return data, (axes.replace("S", "") + "S")[: data.ndim]
    return data, axes


def _looks_like_alpha(band: NDArray[Any]) -> bool:
    """tifffile tags any fourth band as alpha. A real one is mostly clear or opaque."""
    opaque = np.iinfo(band.dtype).max if band.dtype.kind in "iu" else 1
    return bool(np.mean((band == 0) | (band == opaque)) > 0.5)


def _known_axes(axes: str, shape: tuple[int, ...]) -> str:
    """Translate tifffile's letters. Unnamed pages are slices unless they might be channels."""
    axes = "".join(axis if axis in "ZYXCT" else "?" for axis in axes.replace("S", "C"))
    if axes.count("C") > 1:
        return axes.replace("C", "?", 1)
    if axes == "?YX" and might_be_colour(shape[-1]):
        return "???"
    if axes == "?YXC" or (axes == "?YX" and not might_be_colour(shape[0])):
        return axes.replace("?", "Z")
    return axes


def _calibration(tif: Any, series: Any) -> tuple[Steps, str | None]:
    if tif.is_ome:
        return _ome_calibration(tif.ome_metadata, tif.series.index(series))
    page, imagej = series.keyframe, tif.imagej_metadata or {}
    shaped = (tif.shaped_metadata or [{}])[0]
    if "steps" in shaped:
        return dict(zip(shaped["axes"], shaped["steps"], strict=True)), shaped.get("unit")
    unit = units.symbol(imagej.get("unit"))
    steps = {"T": float(imagej.get("finterval", 1))}
    per_unit = page.get_resolution()
    if min(per_unit) <= 0 or "XResolution" not in page.tags:
        return steps, None
    if unit is None:
        unit = {RESUNIT.CENTIMETER: "cm", RESUNIT.INCH: "in"}.get(page.resolutionunit)
        if unit == "in" and per_unit[0] == per_unit[1] and round(per_unit[0]) in _SCREEN_DPI:
            return steps, None
    steps |= {"X": 1 / per_unit[0], "Y": 1 / per_unit[1]}
    if "spacing" in imagej or "unit" in imagej:
        steps["Z"] = abs(float(imagej.get("spacing", 1)))  # ImageJ leaves out a spacing of 1.
    for axis in "ZY":
        if axis in steps:
            steps[axis] *= units.factor(units.symbol(imagej.get(f"{axis.lower()}unit")), unit)
    return steps, unit


def _ome_calibration(xml: str, index: int) -> tuple[Steps, str | None]:
    images = tifffile.xml2dict(xml)["OME"]["Image"]
    pixels = (images[index] if isinstance(images, list) else images)["Pixels"]
    stated = {
        axis: units.symbol(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XYZ"
        if f"PhysicalSize{axis}" in pixels
    }
    unit = next(iter(stated.values()), None)
    steps = {
        a: float(pixels[f"PhysicalSize{a}"]) * units.factor(u, unit) for a, u in stated.items()
    }
    return steps | {"T": float(pixels.get("TimeIncrement", 1))}, unit


def check(path: Path, scan: Scan) -> None:
    """Raise unless a TIFF can hold the scan exactly."""
    if len(scan.along(SPACE + "?", scan.steps)) < 2:
        raise ValueError("TIFF cannot hold a 1-D signal; use .npy")
    if _asks_for_ome(path) and (scan.data.dtype.name not in (*_OME_TYPES, "bool")):
        raise ValueError(f"OME-TIFF cannot hold {scan.data.dtype} values; use .tif or .npy")


def write(path: Path, scan: Scan) -> None:
    """Write the kind of TIFF that the scan came from, or one that ImageJ opens calibrated."""
    if scan.data.dtype == bool:
        scan = replace(scan, data=scan.data.astype(np.uint8))
    if scan.format == "geotiff" and len(scan.shape) == 2 and not _asks_for_ome(path):
        load("geotiff").write(path, scan)
        return
    big = scan.data.nbytes > _LARGEST_CLASSIC_TIFF
    options: dict[str, Any] = {"photometric": "minisblack", "bigtiff": big}
    if scan.axes == "???" and scan.data.shape[-1] == 3:
        options["photometric"] = "rgb"
    elif "?" not in scan.axes:
        scan = scan.arranged("TZCYX")
        dtype = scan.data.dtype.name
        # tifffile would take a width of 1 for the samples of an ImageJ pixel.
        imagej = dtype in _IMAGEJ_TYPES and not big and scan.data.shape[-1] > 1
        if dtype in _OME_TYPES and (scan.format == "ome-tiff" or _asks_for_ome(path) or not imagej):
            options |= _ome_options(scan)
        elif imagej:
            options |= _imagej_options(scan)
        else:
            options["metadata"] = {"axes": scan.axes, "steps": scan.steps, "unit": scan.unit}
    tifffile.imwrite(path, scan.data, **options)


def _asks_for_ome(path: Path) -> bool:
    return split_name(path)[1].startswith(".ome")


def _imagej_options(scan: Scan) -> dict[str, Any]:
    steps = dict(zip(scan.axes, scan.steps, strict=True))
    unit = {"µm": "um", "Å": "angstrom", "in": "inch", None: "pixel"}.get(scan.unit, scan.unit)
    metadata = {"axes": scan.axes, "unit": str(unit).encode("ascii", "backslashreplace").decode()}
    names = {"Z": "spacing", "T": "finterval"}
    return {
        "imagej": True,
        "resolution": (1 / steps["X"], 1 / steps["Y"]),
        "metadata": metadata | {names[axis]: steps[axis] for axis in names if axis in steps},
    }


def _ome_options(scan: Scan) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": scan.axes}
    calibrated = scan.unit or set(scan.along(SPACE, scan.steps)) != {1.0}
    for axis, step in zip(scan.axes, scan.steps, strict=True):
        if axis in SPACE and calibrated:
            metadata[f"PhysicalSize{axis}"] = step
            metadata[f"PhysicalSize{axis}Unit"] = (
                scan.unit if units.full_name(scan.unit) else "pixel"
            )
        elif axis == "T":
            metadata["TimeIncrement"] = step
    return {"ome": True, "metadata": metadata}
