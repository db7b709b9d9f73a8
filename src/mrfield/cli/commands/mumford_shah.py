"""``mrfield mumford-shah``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mrfield
from mrfield.cli.destinations import ArrayOutput
from mrfield.cli.jobs import Job, Outcome
from mrfield.cli.labelling import label_outcome, label_outputs
from mrfield.cli.options import (
    IN_DATA,
    IN_MODEL,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch


def mumford_shah(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    reading: Reading = Reading(),
    nodata: Annotated[float | None, IN_DATA] = None,
    regions: Annotated[int, IN_MODEL, Parameter(alias="-k")] = 2,
    nu: Annotated[float | None, IN_MODEL] = None,
    noise: Annotated[str | None, IN_MODEL] = None,
    running: Running = Running(),
) -> int:
    """Split images into regions of one mean and one sigma each, with short boundaries.

    Parameters
    ----------
    inputs
        Grey or colour images or volumes.
    output
        The regions: 1 to K, and 0 outside the mask.
    figure
        A picture of input and regions.
    summary
        Sizes, model, boundary length and energy as .json or .csv.
    nodata
        A value that marks missing data, which is labelled from its neighbours.
    regions
        The number of regions.
    nu
        The price of a unit of boundary, in the units of the spacing. Chosen if not given.
    noise
        gaussian (the default), gaussian-shared for one sigma in all, or another noise model.
    """
    options = running.keywords()
    if options.pop("device", "cpu") != "cpu":
        raise ValueError("mumford-shah uses graph cuts, which run only with --device cpu")

    def task(job: Job) -> Outcome:
        result = mrfield.mumford_shah(
            job.scan.data,
            regions,
            mask=job.mask_with_data,
            **given(nu=nu, noise=noise, nodata=nodata),
            **job.geometry,
            **options,
        )
        outcome = label_outcome(job, result)
        totals = {"length": result.length, "energy": result.energy}
        return replace(
            outcome,
            report=f"{outcome.report}\nboundary {result.length:.6g}, energy {result.energy:.8g}",
            summary={**outcome.summary, **totals},
            rows=[{**row, **totals} for row in outcome.rows],
        )

    outputs = label_outputs(ArrayOutput("labels", output, "uint8", nodata=0), None, None, figure)
    return Batch(inputs, outputs, reading, summary, quiet=running.quiet).run(task)
