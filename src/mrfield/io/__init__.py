"""Files to arrays with their geometry, and back."""

from mrfield.io.formats import SUFFIXES, fitting_suffix, split_name
from mrfield.io.outputs import Inputs, Outputs, check_path
from mrfield.io.points import read_points
from mrfield.io.reading import read, read_aligned, read_mask
from mrfield.io.scan import Scan
from mrfield.io.tables import write_table
from mrfield.io.writing import check_format, create_zarr, write

__all__ = [
    "SUFFIXES",
    "Inputs",
    "Outputs",
    "Scan",
    "check_format",
    "check_path",
    "create_zarr",
    "fitting_suffix",
    "read",
    "read_aligned",
    "read_mask",
    "read_points",
    "split_name",
    "write",
    "write_table",
]
