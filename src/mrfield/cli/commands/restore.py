"""``mrfield restore``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import mrfield
from mrfield.cli.destinations import ArrayOutput
from mrfield.cli.jobs import Job, Outcome
from mrfield.cli.labelling import label_outcome, label_outputs
from mrfield.cli.options import (
    IN_DATA,
    IN_INFERENCE,
    IN_MODEL,
    Inference,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch


def restore(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    probabilities: OtherOutput = None,
    uncertainty: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    reading: Reading = Reading(),
    nodata: Annotated[float | None, IN_DATA] = None,
    beta: Annotated[float | None, IN_MODEL] = None,
    error_rate: Annotated[float | None, IN_MODEL] = None,
    connectivity: Annotated[int | None, IN_MODEL] = None,
    fit: Annotated[str | None, IN_INFERENCE] = None,
    inference: Inference = Inference(),
    running: Running = Running(),
) -> int:
    """Clean a binary pattern or a label image in which some pixels are wrong.

    Parameters
    ----------
    inputs
        Images or volumes with at most 255 distinct values.
    output
        The restored pattern, with the input's values.
    probabilities
        The probability of each value, one channel each, in rising order.
    uncertainty
        Each pixel's chance of still being wrong.
    figure
        A picture of input, result and uncertainty.
    summary
        Sizes, model and diagnostics as .json, or sizes as .csv.
    nodata
        A value that marks missing data, which is filled from its neighbours.
    beta
        The strength of the smoothing. Fitted if not given.
    error_rate
        The chance that a pixel is wrong. Fitted if not given.
    connectivity
        1 for face neighbours, up to the number of axes for all neighbours.
    fit
        predictive (the default), or whiteness for Marroquin's search, which needs coarse grain.
    """
    if fit == "whiteness" and inference.method is None and (probabilities or uncertainty):
        raise ValueError("with --fit whiteness, probabilities need a sampler: add --method auto")
    options = given(
        nodata=nodata, beta=beta, error_rate=error_rate, connectivity=connectivity, fit=fit
    )

    def task(job: Job) -> Outcome:
        if job.scan.channel_axis is not None:
            raise ValueError(
                "restore needs one value at each pixel, not colours; save the pattern as grey or "
                "with a palette, or use mrfield segment"
            )
        result = mrfield.restore(
            job.scan.data,
            mask=job.mask_with_data,
            spacing=job.scan.spacing,
            **options,
            **inference.keywords(),
            **running.keywords(),
        )
        outcome = label_outcome(job, result)
        if job.scan.nodata is None or job.scan.mask is None:
            return outcome
        import numpy as np

        declared = np.ma.array(result.labels, mask=~job.scan.mask)  # so the file keeps its nodata
        return replace(outcome, products={**outcome.products, "labels": lambda: declared})

    labels = ArrayOutput("labels", output, "uint8")
    outputs = label_outputs(labels, probabilities, uncertainty, figure, inference)
    return Batch(inputs, outputs, reading, summary, indices=True, quiet=running.quiet).run(task)
