"""What a case needs: `@case` registers it, and a `Bench` takes its figures."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

OWN_PACKAGES = ("mrfield", "benchmarks")


class MissingError(Exception):
    """Something optional, such as a data file or a peer, is not on this machine."""


@dataclass(frozen=True)
class Row:
    """One figure and its target, or in `note` the reason why there is none."""

    name: str
    status: str  # "measured", "met", "missed", "skipped" or "failed"
    value: float | None = None
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""


@dataclass
class Bench:
    """The options of the run, and the rows of one case."""

    data_folder: Path | None = None
    ants_python: Path | None = None
    on_row: Callable[[Row], None] = lambda row: None
    rows: list[Row] = field(default_factory=list)

    def figure(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """Record a figure, with its target if it has one.

        With the unit "%", give the value and its bounds as shares of 1.
        """
        value = float(value)
        if at_least is None and at_most is None:
            status = "measured"
        elif (at_least is None or value >= at_least) and (at_most is None or value <= at_most):
            status = "met"
        else:
            status = "missed"
        self.add(Row(name, status, value, unit, at_least, at_most))

    def data(self, relative_path: str) -> Path:
        """Return a path under ``--data``. Its absence skips the case, or the optional block."""
        if self.data_folder is None:
            raise MissingError(f"needs --data, a folder that holds {relative_path}")
        path = self.data_folder / relative_path
        if not path.exists():
            raise MissingError(f"{path} does not exist")
        return path

    @contextmanager
    def optional(self, name: str) -> Iterator[None]:
        """Turn a missing peer or data file inside the block into one skipped row."""
        try:
            yield
        except MissingError as missing:
            self.add(Row(name, "skipped", note=str(missing)))
        except ModuleNotFoundError as missing:
            if (missing.name or "").partition(".")[0] in OWN_PACKAGES:
                raise
            self.add(Row(name, "skipped", note=f"{missing.name} is not installed"))

    def add(self, row: Row) -> None:
        """Keep a row and show it at once."""
        self.rows.append(row)
        self.on_row(row)


Case = Callable[[Bench], None]
_cases: dict[str, Case] = {}


def case(function: Case) -> Case:
    """Register a case. `two_means` is run as ``two-means``; its docstring describes it."""
    name = function.__name__.replace("_", "-")
    if name in _cases:
        raise ValueError(f"{function.__module__} and {_cases[name].__module__} both define {name}")
    _cases[name] = function
    return function


def find_cases() -> dict[str, Case]:
    """Import every module in benchmarks/cases and return the cases by name."""
    package = importlib.import_module("benchmarks.cases")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    return dict(sorted(_cases.items()))
