"""Reports from long work, and the bar that shows them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

_QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class Progress:
    """What a `progress=` callback receives.

    Attributes
    ----------
    stage
        What is being done, in a word or two.
    fraction
        How much of this stage is done, from 0 to 1. It is an estimate while sampling.
    preview
        While sampling, a function that returns the marginals so far. Call it inside the callback.
    """

    stage: str
    fraction: float
    preview: "Callable[[], NDArray[Any]] | None" = None


Reporter = Callable[[Progress], None]
ProgressOption = Reporter | bool | None


def ignore(progress: Progress) -> None:
    """The reporter of a silent run."""


@contextmanager
def reporting(progress: ProgressOption) -> Iterator[Reporter]:
    """Turn the `progress=` option into a reporter: a bar for True, silence for None or False."""
    if progress is True:
        with ExitStack() as stack:
            yield _Bar(stack)
    elif progress is None or progress is False:
        yield ignore
    elif callable(progress):
        yield progress
    else:
        raise TypeError(f"progress must be True, False or a function, not {progress!r}")


class _Bar:
    """A bar on standard error that appears only once the work has proved slow."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._due = time.monotonic() + _QUIET_SECONDS
        self._update: Callable[..., None] | None = None

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() >= self._due:
            self._update = self._update or self._open()
            self._update(description=progress.stage, completed=progress.fraction)

    def _open(self) -> Callable[..., None]:
        from rich.console import Console
        from rich.progress import Progress as Display

        display = self._stack.enter_context(Display(console=Console(stderr=True), transient=True))
        task = display.add_task("", total=1.0)
        return lambda **fields: display.update(task, **fields)
