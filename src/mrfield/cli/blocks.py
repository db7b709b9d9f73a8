"""Running a labelling command block by block."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from mrfield.cli.options import RUNNING

if TYPE_CHECKING:
    from mrfield.io import Scan
    from mrfield.tiles.folder import RunFolder

MOST_SITES_LOADED = 1 << 25  # a Zarr input with more is left on disk
IN_BLOCKS = ("labels", "probabilities", "uncertainty", "figure", "summary", "model")


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True)
class Blocks:
    """How to work on images beyond memory.

    Parameters
    ----------
    blocks
        Work in overlapping blocks, which is the default for a large Zarr input. If it is
        interrupted, the same command resumes.
    scheduler
        The address of a dask.distributed scheduler to run the blocks on.
    """

    blocks: bool = False
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None

    def suit(self, scan: Scan) -> bool:
        """Whether this input is to be processed in blocks."""
        asked = self.blocks or self.scheduler is not None
        if scan.time_axis is not None:
            if asked:
                raise ValueError("a time series is processed frame by frame, and not in blocks")
            return False
        return asked or (scan.format.endswith("zarr") and math.prod(scan.shape) > MOST_SITES_LOADED)


@dataclass
class BlockRun:
    """Where the arrays of one input go, and the folder that holds them until then."""

    targets: dict[str, Path]
    scheduler: str | None
    folder: RunFolder | None = None

    def complete(self, result: Any, scan: Scan) -> None:
        """Work through the blocks of `result`."""
        self.folder = result.draft(self.targets, scan, self.scheduler)
