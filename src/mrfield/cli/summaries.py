"""The ``--summary`` file: JSON, or a CSV table."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mrfield
from mrfield.cli.jobs import Outcome

SUFFIXES = (".json", ".csv")


@dataclass(frozen=True)
class Record:
    """What became of one input, without its arrays."""

    facts: Mapping[str, Any]
    rows: Sequence[Mapping[str, Any]]

    @classmethod
    def of(cls, source: Path, outcomes: Sequence[Outcome], *, timed: bool) -> "Record":
        """The record of a finished input, with an entry for each frame if it is `timed`."""
        frames = [{**outcome.summary, "notes": list(outcome.notes)} for outcome in outcomes]
        rows = [
            {"input": str(source), **({"frame": frame} if timed else {}), **row}
            for frame, outcome in enumerate(outcomes)
            for row in outcome.rows
        ]
        return cls({"input": str(source), **({"frames": frames} if timed else frames[0])}, rows)

    @classmethod
    def of_failure(cls, source: Path, reason: str) -> "Record":
        """The record of an input that failed."""
        facts = {"input": str(source), "failure": reason}
        return cls(facts, [facts])


def write(path: Path, records: Record | list[Record]) -> None:
    """Write one input's record, or a batch's list of them."""
    batch = records if isinstance(records, list) else [records]
    if path.suffix.lower() == ".csv":
        mrfield.io.write_table(path, [row for record in batch for row in record.rows])
    else:
        facts = [_plain(record.facts) for record in batch]
        path.write_text(json.dumps(facts if batch is records else facts[0], indent=2) + "\n")


def _plain(value: Any) -> Any:
    """JSON has no arrays, NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
