"""The outputs that a command offers, and the file that each input's output goes to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import mrfield

if TYPE_CHECKING:
    from mrfield.io import Scan

NAME = "{name}"
FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff")


@dataclass(frozen=True)
class ArrayOutput:
    """An image on the input's grid. `dtype` and `channels` let its format be checked early."""

    name: str
    path: Path | None
    dtype: str = "float32"
    channels: bool = False
    nodata: float | None = None

    def suffix_for(self, scan: Scan) -> str:
        """The suffix that it gets in a folder."""
        small = self.dtype in ("uint8", "uint16") and not self.channels
        return mrfield.io.fitting_suffix(scan, small_integers=small)

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The suffixes that it may have."""
        return tuple(s for s in mrfield.io.SUFFIXES if s not in (".jpg", ".jpeg", ".bmp"))


@dataclass(frozen=True)
class DocumentOutput:
    """A figure, a model or the like. With `once`, a whole batch may share one such file."""

    name: str
    path: Path | None
    suffixes: tuple[str, ...]
    once: bool = False

    def suffix_for(self, scan: Scan) -> str:
        """The suffix that it gets in a folder."""
        return self.suffixes[0]


Output = ArrayOutput | DocumentOutput


def for_input(path: Path, source: Path) -> Path:
    """`path` with the input's name in place of ``{name}``."""
    return Path(str(path).replace(NAME, _name_of(source)))


def _name_of(source: Path) -> str:
    named = source if source.name not in ("", "..") else source.resolve()
    name, suffix = mrfield.io.split_name(named)
    return named.name if source.is_dir() and not suffix.endswith(".zarr") else name


def is_folder(path: Path) -> bool:
    """Whether an output names a folder, in which files get names of their own."""
    suffix = mrfield.io.split_name(path)[1]
    return not suffix or (path.is_dir() and suffix not in mrfield.io.SUFFIXES)


def is_per_input(path: Path) -> bool:
    """Whether each input gets its own file."""
    return NAME in str(path) or is_folder(path)


def destination(output: Output, source: Path, scan: Scan | None) -> Path:
    """The file for one input. In a folder, it has no suffix until the input has been read."""
    path = for_input(Path(str(output.path)), source)
    if not is_folder(Path(str(output.path))):
        return path
    return path / f"{_name_of(source)}_{output.name}{output.suffix_for(scan) if scan else ''}"


def check_plan(outputs: Sequence[Output], sources: Sequence[Path]) -> None:
    """Refuse unusable suffixes, and two results that would go to one file."""
    owners: dict[Path, str] = {}
    for output in outputs:
        path = Path(str(output.path))
        suffix = mrfield.io.split_name(path)[1]
        if not is_folder(path) and suffix not in output.suffixes:
            lossy = "JPEG would change the values; " if suffix in (".jpg", ".jpeg") else ""
            raise ValueError(
                f"cannot write the {output.name} to {path}: {lossy}"
                f"the name must end in one of {', '.join(output.suffixes)}"
            )
        shared = isinstance(output, DocumentOutput) and output.once and not is_per_input(path)
        for source in sources[:1] if shared else sources:
            target, owner = destination(output, source, None), f"the {output.name} of {source}"
            if target.resolve() in owners:
                hint = "" if is_per_input(path) or len(sources) == 1 else _BATCH_HINT
                raise ValueError(
                    f"{owners[target.resolve()]} and {owner} would both go to {target}{hint}"
                )
            owners[target.resolve()] = owner


_BATCH_HINT = f"; name a folder, or put {NAME} in the file name"


@contextmanager
def folders_made(folders: Sequence[Path]) -> Iterator[None]:
    """Make the folders that are missing, and remove those that are still empty afterwards."""
    made = []
    try:
        for folder in folders:
            if not folder.is_dir():
                folder.mkdir()
                made.append(folder)
        yield
    finally:
        for folder in reversed(made):
            with suppress(OSError):
                folder.rmdir()
