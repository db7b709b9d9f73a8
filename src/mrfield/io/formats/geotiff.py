"""GeoTIFF, with its transform, projection, nodata and scale factors."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning

from mrfield.io import limits, units
from mrfield.io.formats import Request
from mrfield.io.formats.colour import apply_palette
from mrfield.io.scan import Scan, without


@contextmanager
def _opened(path: Path, mode: str, **profile: Any) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.simplefilter("ignore", NodataShadowWarning)
        with rasterio.open(path.absolute(), mode, driver="GTiff", **profile) as raster:
            yield raster


def read(path: Path, request: Request) -> Scan:
    """Read all bands, channels last, masked where the raster has no data."""
    request.refuse_key()
    with _opened(path, "r") as raster:
        limits.require_loadable((*raster.shape, raster.count), raster.dtypes[0])
        data = _values(raster, request)
        transform, crs = raster.transform, raster.crs
        points, points_crs = raster.gcps
        header = {"crs": points_crs, "gcps": points} if points else {"crs": crs}
        if not transform.is_identity:
            header["transform"] = transform
        header |= {"rpcs": raster.rpcs}
        nodata = raster.nodata
    a, b, c, d, e, f = transform[:6]
    return Scan(
        data,
        "YXC"[: data.ndim],
        (math.hypot(b, e), math.hypot(a, d), 1.0)[: data.ndim],
        unit=units.symbol(crs.units_factor[0]) if crs else None,
        affine=np.array([[b, a, c], [e, d, f], [0, 0, 1]], float),
        nodata=nodata,
        format="geotiff",
        header=header,
    )


def _values(raster: Any, request: Request) -> NDArray[Any]:
    roles = zip(raster.indexes, raster.colorinterp, strict=True)
    bands = [index for index, role in roles if role != ColorInterp.alpha]
    data, missing = raster.read(bands), raster.read_masks(bands) == 0
    # In 8-bit colour one band alone often equals nodata by chance, as in pure red.
    missing = missing.all(axis=0) if data.dtype == np.uint8 else missing.any(axis=0)
    data = np.moveaxis(data, 0, -1)
    scales, offsets = (np.take(v, np.subtract(bands, 1)) for v in (raster.scales, raster.offsets))
    if (scales != 1).any() or offsets.any():
        data = data * scales + offsets
    if len(bands) == 1:
        data = data[..., 0]
    if raster.colorinterp[0] == ColorInterp.palette and not request.indices:
        data = apply_palette(data, np.array(list(raster.colormap(1).values()), np.uint8)[:, :3])
    return without(data, missing if data.ndim == 2 else missing[..., None])


def write(path: Path, scan: Scan) -> None:
    """Write one band for each channel, at the place of the raster that the scan came from."""
    bands = scan.arranged("CYX").data.reshape(-1, *scan.shape)
    if bands.dtype == np.float16:
        bands = bands.astype(np.float32)
    layout = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    # Without this, GDAL would take a fourth 8-bit band for alpha.
    colours = "RGB" if len(bands) == 3 and bands.dtype == np.uint8 else "MINISBLACK"
    storage = {"compress": "deflate", "bigtiff": "if_safer", "photometric": colours}
    profile = scan.header | layout | storage
    with _opened(path, "w", dtype=bands.dtype, nodata=scan.nodata, **profile) as raster:
        raster.write(bands)
