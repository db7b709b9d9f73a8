"""``mrfield paper``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mrfield
from mrfield.cli import messages


def paper(
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("mrfield-paper"),
    *,
    seeds: int = 20,
) -> None:
    """Redraw the figures and the table of Marroquin's paper, and two of Cremers's examples.

    Parameters
    ----------
    output
        The folder for the pictures and the table.
    seeds
        How many simulated patterns table 1 averages over.
    """
    from mrfield.paper import FIGURES, table_1

    table = table_1(seeds)
    output.mkdir(parents=True, exist_ok=True)
    with mrfield.io.Outputs() as files:
        for name, draw in FIGURES.items():
            draw().savefig(files.stage(output / f"{name}.png"))
        files.stage(output / "table-1.md").write_text(f"{table}\n", encoding="utf-8")
    messages.say(f"{table}\n\nwrote table-1.md and {len(FIGURES)} figures to {output}")
