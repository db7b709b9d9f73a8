"""Scattered points from CSV files, as spreadsheets and instruments save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.checks import fits_in_memory
from mrfield.io.outputs import PathLike

_NAMES = (
    ("x", "easting", "east", "longitude", "lon"),
    ("y", "northing", "north", "latitude", "lat"),
    ("z", "elevation", "elev", "height", "altitude", "depth", "value"),
)
# A comma inside a number is likelier than a semicolon, so commas are tried later.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_MOST_TITLE_ROWS = 200
_MEMORY_PER_FILE_BYTE = 40


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_points(
    path: PathLike, *, columns: Sequence[str] | None = None, decimal: str | None = None
) -> NDArray[np.float64]:
    """Read scattered points as an array of shape (n, 3) whose columns are x, y and z.

    Title rows, empty rows, other columns, letter case and the choice of delimiter do not matter.
    A file without a header must have exactly three columns.

    Parameters
    ----------
    path : path
        A CSV or other delimited text file.
    columns : three str, optional
        The headings of x, y and z, if they are not such names as x, easting or elevation.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only if every number reads both ways, as 1,234 does.

    Raises
    ------
    ValueError
        With the line and the cell that cannot be read.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if columns is not None and len(columns) != len(_NAMES):
        raise ValueError(f"columns must name x, y and z, not {columns!r}")
    fits_in_memory(path.stat().st_size * _MEMORY_PER_FILE_BYTE, f"reading {path}")
    # Only digits and headings matter, so a title in another encoding does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        if "\0" in text:
            raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
        names = _NAMES if columns is None else [(_plain(name),) for name in columns]
        rows, delimiter = _table(text.split("\n"), names, headless=columns is None)
        return _numbers(rows, decimal, delimiter)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip():
            yield _Row(reader.line_num, cells)


def _plain(heading: str) -> str:
    """A heading without its case, its unit or a comment mark: ``# X (m)`` is ``x``."""
    return re.sub(r"^[#/\s]+|\s*[(\[].*|[_\s]m$", "", heading.strip().casefold())


def _table(
    lines: list[str], names: Sequence[Sequence[str]], *, headless: bool
) -> tuple[list[_Row], str]:
    """The x, y and z cells of each row of data, and the delimiter."""
    top = lines[:_MOST_TITLE_ROWS]
    for delimiter in _DELIMITERS:
        for header in _rows(top, delimiter):
            if picks := _find_columns(header, names):
                return _body(lines, delimiter, header, picks), delimiter
    for delimiter in _DELIMITERS if headless else ():
        if first := _first_bare_row(top, delimiter):
            return _body(lines, delimiter, _Row(first - 1, ["x", "y", "z"]), [0, 1, 2]), delimiter
    wanted = ", ".join(options[0] for options in names)
    raise ValueError(
        f"no row has the headings {wanted}; rename the columns, or name them with columns="
    )


def _find_columns(header: _Row, names: Sequence[Sequence[str]]) -> list[int] | None:
    headings = [_plain(cell) for cell in header.cells]
    found = [[name for name in options if name in headings] for options in names]
    if not all(found):
        return None
    for options, present in zip(names, found, strict=True):
        if headings.count(present[0]) > 1 or (present[0] != options[0] and present[1:]):
            raise ValueError(
                f"line {header.line} has several columns that could be {options[0]} "
                f"({', '.join(present)}); rename them, or choose with columns="
            )
    picks = [headings.index(present[0]) for present in found]
    # In "# x y z" the comment mark is no column.
    return (
        [pick - 1 for pick in picks]
        if header.cells[0] in ("#", "//") and _spaced(header)
        else picks
    )


def _spaced(header: _Row) -> bool:
    return len(header.cells) == len(_NAMES) + 1


def _first_bare_row(top: Sequence[str], delimiter: str) -> int | None:
    """The line where three unnamed numeric columns start, unless other headings name them."""
    for row in _rows(top, delimiter):
        cells = [cell.strip() for cell in row.cells if cell.strip()]
        numeric = [re.fullmatch(r"[-+\d.,eE]*\d\.?", cell) is not None for cell in cells]
        if len(cells) == len(_NAMES) and all(numeric):
            return row.line
        is_title = len(cells) == 1 or cells[0].startswith("#")
        if not is_title and (delimiter != " " or numeric[0]):
            return None
    return None


def _body(lines: list[str], delimiter: str, header: _Row, picks: list[int]) -> list[_Row]:
    rows, width = [], len(header.cells)
    for line, cells in _rows(lines, delimiter):
        if line <= header.line or cells == header.cells or cells[0].startswith("# "):
            continue
        if len(cells) <= max(picks) or "".join(cells[width:]).strip():
            raise ValueError(f"line {line} has {len(cells)} cells where {width} are expected")
        rows.append(_Row(line, [cells[pick] for pick in picks]))
    if rows and not re.search(r"\d", "".join(rows[0].cells)):
        del rows[0]  # A row of units under the headings.
    if not rows:
        raise ValueError("it has headings but no points")
    return rows


def _numbers(rows: list[_Row], decimal: str | None, delimiter: str) -> NDArray[np.float64]:
    cells = [cell for row in rows for cell in row.cells]
    has_commas = any("," in cell for cell in cells)
    # Only where commas separate decimals do points separate thousands.
    marks = decimal or (".," if has_commas or delimiter == ";" else ".")
    readings = [_parse(cells, mark) for mark in marks]
    whole = [values for values in readings if np.isfinite(values).all()]
    if not whole:
        best = min(readings, key=lambda values: np.count_nonzero(~np.isfinite(values)))
        at = int(np.argmin(np.isfinite(best)))
        raise ValueError(
            f"line {rows[at // 3].line}: {'xyz'[at % 3]} is {cells[at].strip()!r}, "
            "which is not a number like the others"
        )
    if not np.array_equal(whole[0], whole[-1]):
        at = int(np.argmax(whole[0] != whole[-1]))
        raise ValueError(
            f"line {rows[at // 3].line}: {cells[at].strip()!r} could be {whole[0][at]:g} or "
            f"{whole[-1][at]:g}; say which with decimal=. or decimal=,"
        )
    return whole[0].reshape(-1, len(_NAMES))


def _parse(cells: list[str], mark: str) -> NDArray[np.float64]:
    """The cells' values with `mark` as the decimal mark, and NaN where they do not read so."""
    if mark == ".":
        try:
            return np.array(cells, np.float64)
        except ValueError:
            pass
    groups = ("," if mark == "." else ".") + " '\u2019\xa0\u202f"
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d*)"
    number = re.compile(rf"[-+\u2212]?(?=[{mark}]?\d){whole}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")
    plain = str.maketrans(mark + "\u2212", ".-", groups)
    stripped = (cell.strip() for cell in cells)
    return np.array(
        [float(c.translate(plain)) if number.fullmatch(c) else np.nan for c in stripped]
    )
