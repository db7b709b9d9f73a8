"""The list of commands, and the process around them: errors, signals and exit status."""

import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from mrfield.cli import commands, messages

FAILED, MISUSED, INTERRUPTED = 1, 2, 130
_PATIENCE_SECONDS = 0.25

app = App(
    name="mrfield",
    help="Bayesian image segmentation and surface reconstruction with Markov random fields.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
# Each module of `commands` holds a function, or a group of commands, of its own name.
for module in pkgutil.iter_modules(commands.__path__):
    app.command(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))


def run(arguments: Sequence[str]) -> int:
    """Run one command in this process and return its exit status."""
    try:
        function, bound, _ = app.parse_args(list(arguments), print_error=False, exit_on_error=False)
    except CycloptsError as error:
        messages.error(str(error))
        return MISUSED
    try:
        with messages.library_log():
            return FAILED if function(*bound.args, **bound.kwargs) else 0
    except Exception as error:
        messages.failure(error)
        return FAILED


def main() -> NoReturn:
    """The ``mrfield`` program."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _hide_lost_interrupt
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        messages.error("interrupted")
        os._exit(INTERRUPTED)  # An ordinary exit would wait for threads that are in a kernel.
    sys.exit(status)


def _interrupt(*_: object) -> NoReturn:
    """Interrupt now, and again until that works.

    One interrupt may be lost in a callback from the compiler, or end in a wait for a thread that
    is compiling. Renaming and removing outputs is shielded from all of them.
    """
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        signal.signal(signal.SIGINT, _interrupt)
        signal.setitimer(signal.ITIMER_REAL, _PATIENCE_SECONDS)
    raise KeyboardInterrupt


def _hide_lost_interrupt(unraisable: Any) -> None:
    if not isinstance(unraisable.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
