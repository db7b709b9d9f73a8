"""Groups of options that mean the same in every command."""

import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Group, Parameter, Token

OUTPUTS = Group("Outputs", sort_key=1)
DATA = Group("Data", sort_key=2)
MODEL = Group("Model", sort_key=3)
INFERENCE = Group("Inference", sort_key=4)
RUNNING = Group("Running", sort_key=5)
IN_DATA, IN_MODEL, IN_INFERENCE = (Parameter(group=group) for group in (DATA, MODEL, INFERENCE))


def _one_per_axis(hint: Any, tokens: Sequence[Token]) -> list[Any]:
    """Read ``2 1 1``, ``2,1,1`` or ``2x1x1``."""
    number = int if int in get_args(hint) else float
    text = " ".join(token.value for token in tokens)
    try:
        return [number(part) for part in re.split(r"[ ,x]+", text)]
    except ValueError:
        raise ValueError(f"expected one number for each axis, not {text!r}") from None


PER_AXIS = Parameter(converter=_one_per_axis, consume_multiple=True)
MainOutput = Annotated[Path, Parameter(name=["--output", "-o"], group=OUTPUTS)]
OtherOutput = Annotated[Path | None, Parameter(group=OUTPUTS)]


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class Reading:
    """How to read the inputs.

    Parameters
    ----------
    mask
        An image that is non-zero where the work is to be done.
    spacing
        The step along each spatial axis, in array order, in place of the file's.
    channel_axis
        The axis that holds channels, where the file does not say: -1 is the last.
    axes
        One letter for each axis, such as ZYX or TYXC, where the file is silent or wrong.
    key
        Which array of an .npz or Zarr group, series of a TIFF, or level of an OME-Zarr.
    """

    mask: Path | None = None
    spacing: Annotated[list[float] | None, PER_AXIS] = None
    channel_axis: int | None = None
    axes: str | None = None
    key: str | None = None


@Parameter(name="*", group=INFERENCE)
@dataclass(frozen=True)
class Inference:
    """How the answer is computed.

    Parameters
    ----------
    estimator
        mpm for the fewest wrong labels (the default), tpm for the least squared error, map for the
        likeliest whole labelling, or ml for each site alone. Only mpm and tpm have probabilities.
    method
        For mpm and tpm: auto, gibbs, metropolis, cluster, exact or fast. For map: cut, anneal, icm
        or exact. The first is the default.
    tolerance
        The Monte Carlo error at which sampling stops.
    max_sweeps
        Stop after this many sweeps, converged or not.
    """

    estimator: str | None = None
    method: str | None = None
    tolerance: float | None = None
    max_sweeps: int | None = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as arguments for the library."""
        return given(**asdict(self))


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True)
class Running:
    """Where and how the work runs.

    Parameters
    ----------
    rng
        The random seed. It is fixed by default, so runs repeat.
    threads
        How many cores to use; all by default. The result does not depend on it.
    device
        cpu or cuda.
    quiet
        Print only notes and errors.
    """

    rng: Annotated[int | None, Parameter(alias="--seed")] = None
    threads: int | None = None
    device: str | None = None
    quiet: Annotated[bool, Parameter(alias="-q")] = False

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as arguments for the library."""
        progress = sys.stderr.isatty() and not self.quiet
        return given(rng=self.rng, threads=self.threads, device=self.device, progress=progress)


def given(**options: Any) -> dict[str, Any]:
    """The options that are not None, so that the library's defaults stand for the rest."""
    return {name: value for name, value in options.items() if value is not None}
