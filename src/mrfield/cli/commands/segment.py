"""``mrfield segment``."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import mrfield
from mrfield.cli.blocks import Blocks
from mrfield.cli.destinations import ArrayOutput, DocumentOutput
from mrfield.cli.jobs import Companion, Job, Outcome
from mrfield.cli.labelling import label_outcome, label_outputs
from mrfield.cli.options import (
    IN_DATA,
    IN_MODEL,
    MODEL,
    Inference,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True)
class Effects:
    """What to force into the model or out of it. Otherwise each is in if the image shows it.

    Parameters
    ----------
    shading
        Uneven light, or a bias field.
    partial_volume
        Pixels that mix two classes.
    mixture
        Classes that are skewed or have several modes.
    clipped
        Saturated values.
    outliers
        Wild values.
    correlated
        Noise that neighbours share.
    """

    shading: Annotated[bool | None, Parameter(negative="--no-shading")] = None
    partial_volume: Annotated[bool | None, Parameter(negative="--no-partial-volume")] = None
    mixture: Annotated[bool | None, Parameter(negative="--no-mixture")] = None
    clipped: Annotated[bool | None, Parameter(negative="--no-clipped")] = None
    outliers: Annotated[bool | None, Parameter(negative="--no-outliers")] = None
    correlated: Annotated[bool | None, Parameter(negative="--no-correlated")] = None


_CHOSEN = Effects()


def segment(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    probabilities: OtherOutput = None,
    uncertainty: OtherOutput = None,
    fractions: OtherOutput = None,
    shading_field: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    measure: OtherOutput = None,
    save_model: OtherOutput = None,
    reading: Reading = Reading(),
    nodata: Annotated[float | None, IN_DATA] = None,
    fill: Annotated[bool, IN_DATA] = False,
    seeds: Annotated[Path | None, IN_DATA] = None,
    atlas: Annotated[Path | None, IN_DATA] = None,
    classes: Annotated[int | Literal["auto"], IN_MODEL, Parameter(alias="-k")] = "auto",
    noise: Annotated[str | None, IN_MODEL] = None,
    beta: Annotated[float | None, IN_MODEL] = None,
    connectivity: Annotated[int | None, IN_MODEL] = None,
    fit: Annotated[str | None, IN_MODEL] = None,
    effects: Effects = _CHOSEN,
    model: Annotated[Path | None, IN_MODEL] = None,
    shared_model: Annotated[bool, IN_MODEL] = False,
    inference: Inference = Inference(),
    running: Running = Running(),
    blocks: Blocks = Blocks(),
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
    fractions
        The expected share of each class in each pixel, one channel each.
    shading_field
        The brightness that the shading adds; zero if the model has none.
    figure
        A picture of input, labels and uncertainty.
    summary
        Class sizes, model and diagnostics as .json, or class sizes as .csv.
    measure
        Each class's area or volume with a 90% credible interval, as .csv.
    save_model
        The fitted model as .json, for --model.
    nodata
        A value that marks missing data, which is labelled from its neighbours.
    fill
        Also label the pixels that the file marks as nodata or transparent; they are 0 otherwise.
    seeds
        A label image of scribbles, with 0 for unknown. They train the classes and name them.
    atlas
        Prior probabilities, one channel for each class.
    classes
        The number of classes, or auto to count them.
    noise
        gaussian, gaussian-shared, poisson, rician, gamma or texture. Chosen if not given.
    beta
        The strength of the smoothing. Fitted if not given.
    connectivity
        1 for face neighbours, up to the number of axes for all neighbours.
    fit
        How beta is chosen: predictive, or whiteness for the paper's search.
    model
        A saved model to use without fitting.
    shared_model
        Fit the first input or frame only, and use its model for all the others.
    """
    if model and shared_model:
        raise ValueError("--shared-model would have no effect with --model, which is not fitted")
    fitting = given(
        classes=classes,
        noise=noise,
        beta=beta,
        connectivity=connectivity,
        fit=fit,
        model=model and mrfield.Model.load(model),
        **asdict(effects),
    )

    def task(job: Job) -> Outcome:
        nonlocal fitting
        result = mrfield.segment(
            job.image(),
            mask=job.mask if fill else job.mask_with_data,
            nodata=nodata,
            **job.geometry,
            seeds=job.companions.get("seeds"),
            atlas=job.companions.get("atlas"),
            **fitting,
            **inference.keywords(),
            **running.keywords(),
        )
        if shared_model:
            fitting = {"model": result.model}
        outcome = label_outcome(job, result)
        products = {"fractions": lambda: _fractions(result), "shading": lambda: _shading(result)}
        return replace(outcome, products={**outcome.products, **products})

    labels = ArrayOutput("labels", output, "uint8", nodata=0)
    outputs = [
        *label_outputs(labels, probabilities, uncertainty, figure, inference),
        ArrayOutput("fractions", fractions, channels=True),
        ArrayOutput("shading", shading_field),
        DocumentOutput("measurement", measure, (".csv",)),
        DocumentOutput("model", save_model, (".json",), once=shared_model or model is not None),
    ]
    guides = [Companion("seeds", seeds, indices=True), Companion("atlas", atlas)]
    return Batch(
        inputs, outputs, reading, summary, guides, [model], quiet=running.quiet, blocks=blocks
    ).run(task)


def _fractions(result: "mrfield.Segmentation") -> Any:
    """Without partial volume a pixel is all one class, so its expected shares are its chances."""
    return result.probabilities if result.fractions is None else result.fractions


def _shading(result: "mrfield.Segmentation") -> Any:
    import numpy as np

    return np.zeros(result.labels.shape, np.float32) if result.shading is None else result.shading
