"""Keeping things on disk: atomic replacement, and versioned JSON."""

import json
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path of the same name, and move it over `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    staging = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    draft, previous = staging / target.name, staging / f"previous-{target.name}"
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(previous)  # a rename cannot replace a folder that has content
        draft.replace(target)
    finally:
        if previous.exists() and not target.exists():
            previous.rename(target)
        shutil.rmtree(staging, ignore_errors=True)


class Stored(ABC):
    """Something that is kept as JSON, under a format name and version. Loading runs no code."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int] = 1

    @abstractmethod
    def _fields(self) -> dict[str, Any]:
        """The content as plain data."""

    @classmethod
    @abstractmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `_fields`."""

    def to_dict(self) -> dict[str, Any]:
        """The content as plain data, with its format name and version."""
        return {"format": self.FORMAT, "version": self.VERSION, **self._fields()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        fields = dict(data) if isinstance(data, dict) else {}
        name, version = fields.pop("format", None), fields.pop("version", None)
        if name != cls.FORMAT:
            raise ValueError(f"it is not an {cls.FORMAT.replace('-', ' ')}: its format is {name!r}")
        if version != cls.VERSION:
            raise ValueError(f"it has format version {version}; this mrfield reads {cls.VERSION}")
        try:
            return cls._from_fields(fields)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise ValueError(f"the model is damaged: {cause}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON."""
        text = json.dumps(self.to_dict(), indent=2) + "\n"
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}") from error
