"""``mrfield segment``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mrfield
from mrfield.cli.destinations import ArrayOutput, DocumentOutput
from mrfield.cli.jobs import Job, Outcome
from mrfield.cli.labelling import label_outcome, label_outputs
from mrfield.cli.options import (
    DATA,
    MODEL,
    Inference,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch

_IN_MODEL = Parameter(group=MODEL)


def segment(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    probabilities: OtherOutput = None,
    uncertainty: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    save_model: OtherOutput = None,
    reading: Reading = Reading(),
    nodata: Annotated[float | None, Parameter(group=DATA)] = None,
    fill: Annotated[bool, Parameter(group=DATA)] = False,
    classes: Annotated[int | None, _IN_MODEL, Parameter(alias="-k")] = None,
    noise: Annotated[str | None, _IN_MODEL] = None,
    beta: Annotated[float | None, _IN_MODEL] = None,
    connectivity: Annotated[int | None, _IN_MODEL] = None,
    model: Annotated[Path | None, _IN_MODEL] = None,
    shared_model: Annotated[bool, _IN_MODEL] = False,
    inference: Inference = Inference(),
    running: Running = Running(),
) -> int:
    """Label each pixel of images or volumes, and say how sure each label is.

    With several inputs, give each output as a folder or as a path with {name} in it.

    Parameters
    ----------
    inputs
        PNG, JPEG, TIFF, NIfTI, NumPy or Zarr files, or folders of slices.
    output
        The labels: 1 to K, and 0 outside the mask. The suffix picks the format.
    probabilities
        The probability of each class, one channel each.
    uncertainty
        Each label's chance of being wrong.
    figure
        A picture of input, labels and uncertainty.
    summary
        Class sizes, model and diagnostics as .json, or class sizes as .csv.
    save_model
        The fitted model as .json, for --model.
    nodata
        A value that marks missing data, which is labelled from its neighbours.
    fill
        Also label the pixels that the file marks as nodata or transparent; they are 0 otherwise.
    classes
        The number of classes.
    noise
        The noise model, such as gaussian or gaussian-shared. Chosen if not given.
    beta
        The strength of the smoothing. Fitted if not given.
    connectivity
        1 for face neighbours, up to the number of axes for all neighbours.
    model
        A saved model to use without fitting.
    shared_model
        Fit the first input or frame only, and use its model for all the others.
    """
    if classes is None and model is None:
        raise ValueError("give the number of classes with --classes, or a saved --model")
    if model and shared_model:
        raise ValueError("--shared-model would have no effect with --model, which is not fitted")
    fitting = given(
        classes=classes,
        noise=noise,
        beta=beta,
        connectivity=connectivity,
        model=model and mrfield.Model.load(model),
    )

    def task(job: Job) -> Outcome:
        nonlocal fitting
        result = mrfield.segment(
            job.scan.data,
            mask=job.mask if fill else job.mask_with_data,
            nodata=nodata,
            **job.geometry,
            **fitting,
            **inference.keywords(),
            **running.keywords(),
        )
        if shared_model:
            fitting = {"model": result.model}
        return label_outcome(job, result)

    labels = ArrayOutput("labels", output, "uint8", nodata=0)
    outputs = [
        *label_outputs(labels, probabilities, uncertainty, figure),
        DocumentOutput("model", save_model, (".json",), once=shared_model or model is not None),
    ]
    batch = Batch(inputs, outputs, reading, summary, protected=[model], quiet=running.quiet)
    return batch.run(task)
