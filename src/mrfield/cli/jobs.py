"""What a command's task receives, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrfield
from mrfield.cli.blocks import BlockRun
from mrfield.cli.options import Reading

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from mrfield.io import Scan


@dataclass(frozen=True)
class Job:
    """One image, volume or frame to work on.

    Attributes
    ----------
    scan
        The input. Its axes are known and it has no time axis.
    mask
        From ``--mask``.
    companions
        Further images on the same grid, such as a guide, by name and with channels last.
    run
        Set if the work is to be done in blocks.
    """

    scan: Scan
    mask: NDArray[Any] | None = None
    companions: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    run: BlockRun | None = None

    def image(self, *, channels_last: bool = False) -> Any:
        """The values to pass to the library, in a form that says whether to work in blocks."""
        if self.run:
            axis = self.scan.channel_axis if channels_last else None
            return mrfield.tiles.Source(self.scan.data, axis)
        return (self.scan.channels_last() if channels_last else self.scan).data

    @property
    def geometry(self) -> dict[str, Any]:
        """`spacing` and `channel_axis`, as arguments for the library."""
        return {"spacing": self.scan.spacing, "channel_axis": self.scan.channel_axis}

    @property
    def mask_with_data(self) -> NDArray[Any] | None:
        """`mask`, less the pixels that the file marks as nodata or transparent."""
        present = self.scan.mask
        if self.mask is None or present is None:
            return present if self.mask is None else self.mask
        both: NDArray[Any] = self.mask & present
        return both


@dataclass(frozen=True)
class Outcome:
    """What a task made of one job.

    Attributes
    ----------
    products
        For each output's name, a function that is called only if that output is wanted. That of
        an array takes nothing and returns it; that of a document takes a path and writes it.
    report
        What to print.
    summary, rows
        The facts for a JSON summary, and for a CSV one.
    notes
        Sentences that the user should see even with ``--quiet``.
    """

    products: Mapping[str, Callable[..., Any]]
    report: str = ""
    summary: Mapping[str, Any] = field(default_factory=dict)
    rows: Sequence[Mapping[str, Any]] = ({},)
    notes: Sequence[str] = ()


Task = Callable[[Job], Outcome]


@dataclass(frozen=True)
class Companion:
    """A further input on the grid of the main one. With `indices`, it holds labels."""

    name: str
    path: Path | None
    indices: bool = False


def read_input(
    path: Path,
    reading: Reading,
    *,
    indices: bool = False,
    channels: bool = False,
    lazy: bool = False,
) -> Scan:
    """Read an input as the options say, and insist on knowing its axes.

    With `channels` it must have some, so the last axis holds them unless another does.
    """
    scan = mrfield.io.read(
        path,
        axes=reading.axes,
        channel_axis=reading.channel_axis,
        key=reading.key,
        indices=indices,
        lazy=lazy,
    )
    if channels and scan.channel_axis is None:
        if len(scan.axes) < 3:
            raise ValueError(
                f"shape {scan.shape} has one channel, and each class needs its own; "
                "for a signal with its classes last, pass --channel-axis -1"
            )
        scan = scan.with_channel_axis(-1)
    if reading.spacing is not None:
        count = len(scan.along("ZYX?", scan.steps))
        spacing = reading.spacing * count if len(reading.spacing) == 1 else reading.spacing
        scan = replace(scan.with_spacing(spacing), notes=())
    if "?" in scan.axes:
        raise ValueError(_ask_for_axes(scan.data.shape))
    return _without_copied_channels(scan)


def _ask_for_axes(shape: tuple[int, ...]) -> str:
    channels = 0 if shape[0] < shape[-1] else -1
    if len(shape) == 3:
        return (
            f"shape {shape} could be a colour image or a volume; pass --channel-axis {channels} "
            "for colour or --axes ZYX for a volume"
        )
    example = "TZYXC"[-len(shape) :]
    return (
        f"the file does not say what the axes of shape {shape} are; pass --channel-axis "
        f"{channels}, or name them all as in --axes {example}"
    )


def _without_copied_channels(scan: Scan) -> Scan:
    """A grey picture that was saved as RGB must give the grey picture's result."""
    if scan.channel_axis is None or scan.data.dtype.kind == "f" or mrfield.tiles.is_lazy(scan.data):
        return scan
    axis = scan.channel_axis
    first = scan.take(axis, 0)
    others = (scan.take(axis, index).data for index in range(1, scan.data.shape[axis]))
    return first if all((other == first.data).all() for other in others) else scan


def jobs_of(scan: Scan, mask: Path | None, companions: Sequence[Companion]) -> list[Job]:
    """One job for each frame of the input."""
    inside = None if mask is None else mrfield.io.read_mask(mask, scan)
    masks = repeat(inside) if inside is None else _mask_of_each_frame(inside, scan)
    others = {
        each.name: mrfield.io.read_aligned(each.path, scan, indices=each.indices)
        for each in companions
        if each.path is not None
    }
    return [
        Job(frame, next(masks), {name: _frame_of(other, index) for name, other in others.items()})
        for index, frame in enumerate(scan.frames())
    ]


def _mask_of_each_frame(mask: Any, scan: Scan) -> Iterator[Any]:
    if scan.time_axis is None or mask.shape != scan.shape:
        return repeat(mask)
    axis = time_position(scan)
    return (mask.take(index, axis) for index in range(mask.shape[axis]))


def time_position(scan: Scan) -> int:
    """Where the time axis lies in a label image."""
    return scan.axes.replace("C", "").index("T")


def _frame_of(scan: Scan, index: int) -> Any:
    return (scan if scan.time_axis is None else scan.take(scan.time_axis, index)).data
