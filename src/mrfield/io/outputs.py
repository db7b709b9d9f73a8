"""Where results may be written, and writing several of them all or not at all."""

import errno
import os
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Self

from mrfield.io.formats import is_zarr, split_name
from mrfield.storage import replacing

PathLike = str | os.PathLike[str]


class Inputs:
    """Files and folders that no output may change.

    They are known by identity, not by name, which links and case-blind file systems would defeat.
    """

    def __init__(self, paths: Iterable[PathLike] = ()) -> None:
        existing = [Path(path) for path in paths if Path(path).exists()]
        self._own = {_identity(path): path for path in existing}
        self._holders = {_identity(up): path for path in existing for up in path.resolve().parents}

    def harmed_by(self, target: Path) -> Path | None:
        """The input that `target` is, lies inside or holds, if there is one."""
        if target.exists() and _identity(target) in self._holders:
            return self._holders[_identity(target)]
        places = (_identity(place) for place in (target, *target.parents) if place.exists())
        return next((self._own[place] for place in places if place in self._own), None)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_path(path: PathLike, inputs: Inputs | Iterable[PathLike] = ()) -> None:
    """Raise unless `path` can be written without harm to `inputs` or to other files.

    Raises
    ------
    ValueError
        If it is an input, lies inside one or holds one, or is a folder that is no Zarr store.
    OSError
        If its folder is missing or cannot be written.
    """
    target = Path(path).resolve()
    if source := (inputs if isinstance(inputs, Inputs) else Inputs(inputs)).harmed_by(target):
        raise ValueError(f"cannot write {path}: that would change the input {source}")
    if target.is_dir():
        replaceable = is_zarr(target) or not any(target.iterdir())
        if not (replaceable and split_name(Path(path))[1].endswith(".zarr")):
            raise ValueError(f"cannot write {path}: it is a folder")
    elif target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        reason = error.strerror if target.parent.is_dir() else "it does not exist"
        message = f"cannot write in the folder {Path(path).parent} ({reason})"
        raise OSError(error.errno, message, str(path)) from None


class Outputs:
    """Several files that replace older ones together, and only if all were written.

    Examples
    --------
    >>> with Outputs(inputs=[scan.path]) as outputs:  # doctest: +SKIP
    ...     write(outputs.stage("labels.tif"), labels, like=scan)
    ...     model.save(outputs.stage("model.json"))
    """

    def __init__(self, inputs: Iterable[PathLike] = ()) -> None:
        self._inputs = Inputs(inputs)
        self._staged: set[Path] = set()
        self._stack = ExitStack()

    def stage(self, path: PathLike) -> Path:
        """A temporary path with the same suffix, which becomes `path` when the block ends."""
        check_path(path, self._inputs)
        target = Path(path)
        if target.resolve() in self._staged:
            raise ValueError(f"two outputs are both named {path}")
        self._staged.add(target.resolve())
        return self._stack.enter_context(replacing(target))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with _uninterrupted():
            self._stack.__exit__(kind, error, traceback)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C for the moment that it takes to rename the files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            if (handler := signal.getsignal(number)) is not None:
                handlers.callback(signal.signal, number, handler)
                signal.signal(number, lambda received, _: held.append(received))
        yield
    for received in held:
        signal.raise_signal(received)
