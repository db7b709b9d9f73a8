"""CSV tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping
from numbers import Number

from mrfield.io.outputs import Outputs, PathLike

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(path: PathLike, rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows as CSV, with a column for each key in order of first appearance.

    Text that a spreadsheet would run as a formula, or turn into a number or a date, is written
    with a leading apostrophe. Numbers are written as they are, and None as an empty cell.
    """
    rows = list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with (
        Outputs() as outputs,
        # The byte-order mark is what makes Excel read the file as UTF-8.
        outputs.stage(path).open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    if value is None or isinstance(value, Number):
        return value
    text = str(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    is_figure = text != "" and set(text) <= set("0123456789.,-/:eE% ") and text[0] not in "eE"
    return "'" + text if is_formula or is_figure else text
