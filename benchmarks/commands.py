"""Running the command line as a user does."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

MRFIELD = (sys.executable, "-m", "mrfield")
# A child's peak memory starts from its parent's, so a small parent stands in between.
_GO_BETWEEN = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Finished:
    """A process that succeeded."""

    seconds: float
    out: str
    errors: str


def finish(*arguments: object, **environment: str) -> Finished:
    """Run a program to its end."""
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, arguments)), env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Finished(time.perf_counter() - start, done.stdout, done.stderr)


def seconds_and_peak_bytes(*arguments: object) -> tuple[float, int]:
    """A program's wall time and greatest resident memory, on Linux."""
    done = finish(sys.executable, "-c", _GO_BETWEEN, *arguments)
    return done.seconds, 1024 * int(done.out.split()[-1])
