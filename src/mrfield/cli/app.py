"""The list of commands, and the process around them: errors, signals and exit status."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from mrfield.cli import messages
from mrfield.cli.commands.demo import demo
from mrfield.cli.commands.segment import segment
from mrfield.cli.commands.simulate import simulate

FAILED, MISUSED, INTERRUPTED = 1, 2, 130
COMMANDS: tuple[Callable[..., int | None], ...] = (segment, simulate, demo)

app = App(
    name="mrfield",
    help="Bayesian image segmentation and surface reconstruction with Markov random fields.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
for position, command in enumerate(COMMANDS):
    app.command(command, sort_key=position)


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
    except KeyboardInterrupt:
        messages.error("interrupted")
        return INTERRUPTED
    except Exception as error:
        messages.failure(error)
        return FAILED


def main() -> NoReturn:
    """The ``mrfield`` program."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _notice_lost_interrupt
    status = run(sys.argv[1:])
    if status == INTERRUPTED:
        _leave_at_once()
    sys.exit(status)


def _notice_lost_interrupt(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback from the compiler."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        messages.error("interrupted")
        _leave_at_once()
    sys.__unraisablehook__(unraisable)


def _leave_at_once() -> NoReturn:
    """An ordinary exit would wait for threads that are inside a kernel."""
    sys.stdout.flush()
    os._exit(INTERRUPTED)
