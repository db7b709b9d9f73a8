"""``mrfield refine``."""

from pathlib import Path
from typing import Annotated

import mrfield
from mrfield.cli.blocks import Blocks
from mrfield.cli.destinations import ArrayOutput, DocumentOutput
from mrfield.cli.jobs import Companion, Job, Outcome
from mrfield.cli.labelling import label_outcome, label_outputs
from mrfield.cli.options import (
    IN_DATA,
    IN_MODEL,
    Inference,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch


def refine(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    probabilities: OtherOutput = None,
    uncertainty: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    measure: OtherOutput = None,
    save_model: OtherOutput = None,
    reading: Reading = Reading(),
    guide: Annotated[Path | None, IN_DATA] = None,
    beta: Annotated[float | None, IN_MODEL] = None,
    connectivity: Annotated[int | None, IN_MODEL] = None,
    model: Annotated[Path | None, IN_MODEL] = None,
    shared_model: Annotated[bool, IN_MODEL] = False,
    inference: Inference = Inference(),
    running: Running = Running(),
    blocks: Blocks = Blocks(),
) -> int:
    """Make a classifier's probabilities spatially coherent.

    Parameters
    ----------
    inputs
        Images with a channel for each class, from 0 to 1 or over the range of an 8- or 16-bit file.
    output
        The labels: channel numbers from 0, and -1 outside the mask.
    probabilities
        The refined probability of each class, one channel each.
    uncertainty
        Each label's chance of being wrong.
    figure
        A picture of input, labels and uncertainty.
    summary
        Class sizes, model and diagnostics as .json, or class sizes as .csv.
    measure
        Each class's area or volume with a 90% credible interval, as .csv.
    save_model
        The fitted model as .json, for --model.
    guide
        An image at whose edges boundaries are likelier.
    beta
        The strength of the smoothing. Fitted if not given.
    connectivity
        1 for face neighbours, up to the number of axes for all neighbours.
    model
        A saved model to use without fitting.
    shared_model
        Fit the first input or frame only, and use its model for all the others.
    """
    fitting = given(beta=beta, connectivity=connectivity, model=model and mrfield.Trust.load(model))

    def task(job: Job) -> Outcome:
        nonlocal fitting
        result = mrfield.refine(
            job.image(channels_last=True),
            guide=job.companions.get("guide"),
            mask=job.mask_with_data,
            spacing=job.scan.spacing,
            **fitting,
            **inference.keywords(),
            **running.keywords(),
        )
        if shared_model:
            fitting = {"model": result.model}
        return label_outcome(job, result)

    labels = ArrayOutput("labels", output, "int16", nodata=-1)
    outputs = [
        *label_outputs(labels, probabilities, uncertainty, figure, inference),
        DocumentOutput("measurement", measure, (".csv",)),
        DocumentOutput("model", save_model, (".json",), once=shared_model or model is not None),
    ]
    batch = Batch(
        inputs,
        outputs,
        reading,
        summary,
        [Companion("guide", guide)],
        protected=[model],
        channels=True,
        blocks=blocks,
        quiet=running.quiet,
    )
    return batch.run(task)
