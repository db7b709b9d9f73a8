"""Everything that the command line prints."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_EXPECTED = (ValueError, TypeError, OSError, MemoryError, RuntimeError, ImportError)
# A keyword argument in a message from the library, such as spacing=(1, 1, 1).
_KEYWORD = re.compile(r"(?<=[\s(`])([a-z][a-z_]+)=(\([^)]*\)|[^\s;)`]*)")
_BARE_KEYWORD = re.compile(r"(?<![^\s])(max_sweeps|channel_axis)(?=[.,;]?(\s|$))")
_FILE_NAME = re.compile(r"[/\\]|\.[a-zA-Z]{2,}")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Report a result on standard output."""
    _write(sys.stdout, text)


def note(text: str) -> None:
    """Tell the user, on standard error, of something that did not stop the work."""
    _write(sys.stderr, _as_options(text))


def error(text: str) -> None:
    """Report a failure in one line."""
    _write(sys.stderr, "error: " + " ".join(text.split()))


def failure(cause: Exception, subject: object = "") -> str:
    """Report an exception in one line that names `subject`, and return the reason."""
    if os.environ.get("MRFIELD_TRACEBACK"):
        traceback.print_exception(cause)
    if isinstance(cause, OSError) and cause.filename and cause.strerror:
        reason = f"{cause.filename}: {cause.strerror}"
    elif isinstance(cause, _EXPECTED):
        reason = _as_options(str(cause)) or type(cause).__name__
    else:
        reason = f"unexpected {cause!r}; set MRFIELD_TRACEBACK=1 to see where"
    error(reason if str(subject) in reason else f"{subject}: {reason}")
    return reason


def _as_options(text: str) -> str:
    """Respell the library's keyword arguments as the options that stand for them."""

    def option(match: re.Match[str]) -> str:
        if _FILE_NAME.search(match[2]):
            return match[0]
        value = match[2].replace(" ", "").strip("()'\"")
        return f"--{match[1].replace('_', '-')} {value}".rstrip()

    return _BARE_KEYWORD.sub(lambda m: "--" + m[0].replace("_", "-"), _KEYWORD.sub(option, text))


def _write(stream: TextIO, text: str) -> None:
    """File names may hold escape codes, or letters that the terminal lacks."""
    shown = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(shown.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except BrokenPipeError:  # Nobody reads the report any more, but the files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def library_log() -> Iterator[None]:
    """Show what the library logs, such as that it is compiling, and mute its dependencies."""
    ours, root = logging.getLogger("mrfield"), logging.getLogger()
    shown, muted, level = _Notes(), logging.NullHandler(), ours.level
    ours.addHandler(shown)
    root.addHandler(muted)
    ours.setLevel(logging.INFO)
    try:
        yield
    finally:
        ours.removeHandler(shown)
        root.removeHandler(muted)
        ours.setLevel(level)
