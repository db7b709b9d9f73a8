"""One module for each file format, imported only when a file needs it.

A module has ``read(path, request) -> Scan``. To be written it also has ``check(path, scan)``,
which raises unless the format can hold the scan exactly, and ``write(path, scan)``.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from mrfield.io.scan import Scan

# Longer suffixes come before the shorter ones that they end with.
_MODULES = {
    ".png": "picture",
    ".jpg": "picture",
    ".jpeg": "picture",
    ".bmp": "picture",
    ".ome.tif": "tiff",
    ".ome.tiff": "tiff",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".npy": "numpy_files",
    ".npz": "numpy_files",
    ".ome.zarr": "zarr_store",
    ".zarr": "zarr_store",
}
_EXTRAS = {"rasterio": ("GeoTIFF", "geo"), "zarr": ("Zarr", "zarr")}
SUFFIXES = tuple(_MODULES)


@dataclass(frozen=True)
class Request:
    """What the caller of `read` asked for."""

    key: str | None = None
    indices: bool = False

    def choose(self, names: list[str], what: str) -> str:
        """The one of a file's several arrays that is meant."""
        if self.key is None and len(names) == 1:
            return names[0]
        if self.key in names:
            return str(self.key)
        if not names:
            raise ValueError(f"it holds no {what}")
        found = "several" if self.key is None else f"no {self.key!r} among its"
        raise ValueError(
            f"it holds {found} {what} ({', '.join(names[:12])}); choose one, as in key={names[0]}"
        )

    def refuse_key(self) -> None:
        """Raise if one array was picked from a file that can hold no other."""
        if self.key is not None:
            raise ValueError(f"it holds only one array, so key={self.key} has no meaning")


def split_name(path: Path) -> tuple[str, str]:
    """A file's name and its lower-case suffix, where ``.nii.gz`` counts as one suffix."""
    name = path.name
    suffix = next((s for s in SUFFIXES if name.lower().endswith(s)), path.suffix.lower())
    return name[: len(name) - len(suffix)], suffix


def is_zarr(path: Path) -> bool:
    """Whether `path` is the folder of a Zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def fitting_suffix(scan: Scan, *, small_integers: bool) -> str:
    """The suffix of a format that keeps a result's values and the geometry of `scan`."""
    if scan.format == "picture" and small_integers and len(scan.shape) == 2:
        return ".png"
    own = {"nifti": ".nii.gz", "numpy": ".npy", "ome-tiff": ".ome.tif"}
    return (own | {"zarr": ".zarr", "ome-zarr": ".ome.zarr"}).get(scan.format, ".tif")


def module_for(path: Path) -> ModuleType:
    """The module that handles files with the suffix of `path`."""
    suffix = split_name(path)[1]
    if suffix not in _MODULES:
        raise ValueError(f"the suffix {suffix!r} is not one of {', '.join(SUFFIXES)}")
    return load(_MODULES[suffix])


def load(name: str) -> ModuleType:
    """Import a format's module, and say what to install if its library is absent."""
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        title, extra = _EXTRAS[error.name]
        raise ModuleNotFoundError(
            f"{title} files need the '{extra}' extra: pip install {error.name}", name=error.name
        ) from None
