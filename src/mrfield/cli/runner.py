"""Running a task on each input: checking first, and writing all or nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrfield
from mrfield.cli import destinations, messages, summaries
from mrfield.cli.blocks import IN_BLOCKS, BlockRun, Blocks
from mrfield.cli.destinations import ArrayOutput, DocumentOutput, Output, destination, for_input
from mrfield.cli.jobs import Companion, Outcome, Task, jobs_of, read_input, time_position
from mrfield.cli.options import Reading
from mrfield.cli.summaries import Record

if TYPE_CHECKING:
    from mrfield.io import Scan


@dataclass
class Batch:
    """The inputs and outputs of one command.

    Attributes
    ----------
    outputs
        All that the command offers. Those without a path are not wanted.
    summary
        From ``--summary``: one file for the batch, unless it names a file for each input.
    companions
        Images to read on each input's grid. Their paths may hold ``{name}``.
    protected
        Other files that the command reads, which must not be overwritten.
    indices
        Whether the inputs are label images, whose palettes are ignored.
    channels
        Whether the inputs must have channels, so that a bare array has them last.
    blocks
        Given by commands that can work in blocks.
    reader
        Stands in for the image reader, for inputs of another kind.
    """

    inputs: Sequence[Path]
    outputs: Sequence[Output]
    reading: Reading = field(default_factory=Reading)
    summary: Path | None = None
    companions: Sequence[Companion] = ()
    protected: Sequence[Path | None] = ()
    indices: bool = False
    channels: bool = False
    reader: Callable[[Path], Scan] | None = None
    quiet: bool = False
    blocks: Blocks | None = None

    def run(self, task: Task) -> int:
        """Do `task` for every input, and return how many of them failed."""
        summary = DocumentOutput("summary", self.summary, summaries.SUFFIXES, once=True)
        wanted = [output for output in (*self.outputs, summary) if output.path is not None]
        destinations.check_plan(wanted, self.inputs)
        with destinations.folders_made(self._folders(wanted)):
            self._check_paths(wanted)
            combined = self.summary if len(self.inputs) > 1 and _is_shared(summary) else None
            if combined:
                wanted.remove(summary)
            records = [self._attempt(task, source, wanted) for source in self.inputs]
            if combined:
                with mrfield.io.Outputs() as files:
                    summaries.write(files.stage(combined), records)
        failures = sum("failure" in record.facts for record in records)
        if failures and len(records) > 1:
            messages.error(f"{failures} of {len(records)} inputs failed")
        return failures

    def _folders(self, wanted: list[Output]) -> list[Path]:
        """Folders are made for a batch's files, but a typing slip in one path is an error."""
        per_input = [o for o in wanted if destinations.is_per_input(Path(str(o.path)))]
        folders = [destination(o, source, None).parent for o in per_input for source in self.inputs]
        return list(dict.fromkeys(folders))

    def _check_paths(self, wanted: list[Output]) -> None:
        templates = [self.reading.mask, *(each.path for each in self.companions)]
        sides = [for_input(path, source) for path in templates if path for source in self.inputs]
        self._sources = mrfield.io.Inputs([*self.inputs, *sides, *filter(None, self.protected)])
        targets = (destination(output, source, None) for output in wanted for source in self.inputs)
        for target in dict.fromkeys(targets):
            mrfield.io.check_path(target, self._sources)

    def _attempt(self, task: Task, source: Path, wanted: list[Output]) -> Record:
        try:
            record = self._process(task, source, wanted)
        except Exception as error:
            return Record.of_failure(source, messages.failure(error, source))
        wanted[:] = [output for output in wanted if not _is_shared(output)]
        return record

    def _read(self, source: Path) -> Scan:
        if self.reader:
            return self.reader(source)
        read = partial(
            read_input, source, self.reading, indices=self.indices, channels=self.channels
        )
        scan = read(lazy=self.blocks is not None)
        unwanted = self.blocks and mrfield.tiles.is_lazy(scan.data) and not self.blocks.suit(scan)
        return read() if unwanted else scan

    def _block_run(self, scan: Scan, targets: dict[Output, Path]) -> BlockRun | None:
        if self.blocks is None or not self.blocks.suit(scan):
            return None
        if beyond := [output.name for output in targets if output.name not in IN_BLOCKS]:
            raise ValueError(f"an image that is processed in blocks has no {beyond[0]} output")
        arrays = {o.name: path for o, path in targets.items() if isinstance(o, ArrayOutput)}
        return BlockRun(arrays, self.blocks.scheduler)

    def _process(self, task: Task, source: Path, wanted: list[Output]) -> Record:
        scan = self._read(source)
        targets = {output: destination(output, source, scan) for output in wanted}
        for output, target in targets.items():
            mrfield.io.check_path(target, self._sources)
            if isinstance(output, ArrayOutput):
                channels = 2 if output.channels else None
                mrfield.io.check_format(target, scan, output.dtype, channels=channels)
        mask = self.reading.mask and for_input(self.reading.mask, source)
        companions = [
            replace(c, path=c.path and for_input(c.path, source)) for c in self.companions
        ]
        run = self._block_run(scan, targets)
        jobs = [replace(job, run=run) for job in jobs_of(scan, mask, companions)]
        for sentence in scan.notes:
            messages.note(f"{source}: {sentence}")
        outcomes = [task(jobs[0]), *(_arrays_only(task(job), wanted) for job in jobs[1:])]
        record = Record.of(source, outcomes, timed=scan.time_axis is not None)
        folder = run.folder if run else None
        with mrfield.io.Outputs() as files:
            # Drafts go last: once one is moved, a failure would lose its finished blocks.
            for output in sorted(targets, key=lambda output: isinstance(output, ArrayOutput)):
                staged = files.stage(targets[output])
                if folder and isinstance(output, ArrayOutput):
                    folder.drafts[output.name].deliver(staged, _grid(scan), output.nodata)
                else:
                    _write(staged, output, scan, outcomes, record)
        if folder:
            folder.remove()
        self._tell(source, scan, outcomes, targets)
        return record

    def _tell(
        self, source: Path, scan: Scan, outcomes: list[Outcome], targets: dict[Output, Path]
    ) -> None:
        say = (lambda _: None) if self.quiet else messages.say
        say(f"{source}: {_describe(scan)}")
        for frame, outcome in enumerate(outcomes):
            where = "" if scan.time_axis is None else f"frame {frame}: "
            say("  " + (where + outcome.report).replace("\n", "\n  "))
            for sentence in outcome.notes:
                messages.note(f"{source}: {where}{sentence}")
        for output, target in targets.items():
            say(f"  wrote the {output.name} to {target}")


def _is_shared(output: Output) -> bool:
    once = isinstance(output, DocumentOutput) and output.once
    return once and output.path is not None and not destinations.is_per_input(output.path)


def _arrays_only(outcome: Outcome, wanted: list[Output]) -> Outcome:
    """Let go of all of a frame's result that will not be written."""
    arrays = {o.name: outcome.products[o.name]() for o in wanted if isinstance(o, ArrayOutput)}
    return replace(outcome, products={name: partial(arrays.get, name) for name in arrays})


def _write(path: Path, output: Output, scan: Scan, outcomes: list[Outcome], record: Record) -> None:
    """Arrays hold every frame of a time series, and documents show the first."""
    if output.name == "summary":
        summaries.write(path, record)
    elif isinstance(output, DocumentOutput):
        outcomes[0].products[output.name](path)
    else:
        frames = [outcome.products[output.name]() for outcome in outcomes]
        if frames[0] is None:
            raise ValueError(f"this estimator gives no {output.name}")
        array = frames[0] if scan.time_axis is None else _stacked(frames, time_position(scan))
        mrfield.io.write(path, array, like=_grid(scan), nodata=output.nodata)


def _grid(scan: Scan) -> Scan:
    return scan if scan.channel_axis is None else scan.take(scan.channel_axis, 0)


def _stacked(frames: list[Any], axis: int) -> Any:
    import numpy as np

    return np.stack(frames, axis)


def _describe(scan: Scan) -> str:
    """What the input was taken to be, so that a wrong reading is seen."""
    lengths = scan.along("ZYX", scan.data.shape)
    kind = ("signal", "image", "volume")[len(lengths) - 1]
    parts = [f"{' x '.join(map(str, lengths))} {kind}", str(scan.data.dtype)]
    for letter, noun in (("C", "channels"), ("T", "frames")):
        parts += [f"{count} {noun}" for count in scan.along(letter, scan.data.shape)]
    steps = scan.spacing or ()
    if scan.unit or set(steps) != {1.0}:
        parts.append(f"spacing {' x '.join(f'{s:.4g}' for s in steps)} {scan.unit or ''}".strip())
    return ", ".join(parts)
