"""Atomic replacement of files and folders."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
