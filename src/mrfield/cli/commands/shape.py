"""``mrfield shape learn``, ``fit`` and ``track``."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import mrfield
from mrfield.cli import messages
from mrfield.cli.destinations import FIGURE_SUFFIXES, ArrayOutput, DocumentOutput, Output
from mrfield.cli.jobs import Companion, Job, Outcome
from mrfield.cli.options import (
    IN_DATA,
    IN_MODEL,
    RUNNING,
    MainOutput,
    OtherOutput,
    Reading,
    given,
)
from mrfield.cli.outlines import Fits, image_files, silhouette, silhouettes_in
from mrfield.cli.runner import Batch

shape = App(name="shape", help="Learn shapes from silhouettes, find them in images and track them.")

_Threads = Annotated[int | None, Parameter(group=RUNNING)]
_Quiet = Annotated[bool, Parameter(alias="-q", group=RUNNING)]


@Parameter(name="*")
@dataclass(frozen=True)
class Fitting:
    """What fitting and tracking share.

    Parameters
    ----------
    prior
        A prior from mrfield shape learn. Without one, the contour is only kept short.
    weight
        A multiple of the prior's usual weight.
    start
        A mask of the object, on the grid of one frame. Without it the object is searched for.
    nodata
        A value that marks missing data.
    rng
        The random seed. It is fixed by default, so runs repeat.
    threads
        How many cores to use; all by default. The result does not depend on it.
    quiet
        Print only notes and errors.
    """

    prior: Annotated[Path | None, IN_MODEL] = None
    weight: Annotated[float | None, IN_MODEL] = None
    start: Annotated[Path | None, IN_DATA] = None
    nodata: Annotated[float | None, IN_DATA] = None
    rng: Annotated[int | None, Parameter(alias="--seed", group=RUNNING)] = None
    threads: _Threads = None
    quiet: _Quiet = False

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as arguments for the library."""
        prior = self.prior and mrfield.ShapePrior.load(self.prior)
        numbers = given(weight=self.weight, nodata=self.nodata, rng=self.rng, threads=self.threads)
        return {"prior": prior, **numbers}

    def batch(
        self,
        inputs: list[Path],
        fits: Fits,
        mask: Path,
        contours: Path | None,
        picture: DocumentOutput,
        summary: Path | None,
    ) -> Batch:
        """The inputs and outputs of either command."""
        outputs: list[Output] = [
            ArrayOutput("mask", mask, "uint8"),
            DocumentOutput("contours", contours, (".csv",)),
        ]
        return Batch(
            inputs,
            [*outputs, picture],
            fits.reading,
            summary,
            companions=[Companion("start", self.start)],
            protected=[self.prior],
            reader=fits.read,
            quiet=self.quiet,
        )


_FITTING = Fitting()


def _data(job: Job) -> dict[str, Any]:
    start = job.companions.get("start")
    return {"start": None if start is None else silhouette(start), "mask": job.mask, **job.geometry}


@shape.command
def learn(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    figure: OtherOutput = None,
    axes: Annotated[str | None, IN_DATA] = None,
    kind: Annotated[str, IN_MODEL] = "kernel",
    mirror: Annotated[bool, IN_MODEL] = False,
    threads: _Threads = None,
    quiet: _Quiet = False,
) -> None:
    """Learn a shape prior from silhouettes of any size and pose.

    Holes are filled, and only the largest part of each silhouette is kept.

    Parameters
    ----------
    inputs
        Masks in which the object is bright or opaque: files, folders of them, or stacks.
    output
        The prior, as .npz.
    figure
        A picture of the training shapes and their density.
    axes
        One letter for each axis of a stack, such as TYX, where the file is silent or wrong.
    kind
        kernel, which keeps clusters and views apart, or gaussian.
    mirror
        The object may face either way.
    threads
        How many cores to use; all by default. The result does not depend on it.
    quiet
        Print only notes and errors.
    """
    files = image_files(inputs)
    for path, suffixes in ((output, (".npz",)), (figure, FIGURE_SUFFIXES)):
        if path is not None:
            if path.suffix.lower() not in suffixes:
                raise ValueError(f"cannot write {path}: the name must end in {', '.join(suffixes)}")
            mrfield.io.check_path(path, [*inputs, *files])
    masks = dict(named for file in files for named in silhouettes_in(file, Reading(axes=axes)))
    progress = sys.stderr.isatty() and not quiet
    prior = mrfield.ShapePrior.fit(
        masks, kind=kind, mirror=mirror, threads=threads, progress=progress
    )
    with mrfield.io.Outputs() as outputs:
        prior.save(outputs.stage(output))
        if figure:
            mrfield.plots.shape_density_figure(prior).savefig(outputs.stage(figure))
    if not quiet:
        messages.say(
            f"learnt a {kind} prior from {len(masks)} silhouettes and wrote it to {output}"
        )


@shape.command
def fit(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    contours: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    reading: Reading = Reading(),
    probability: Annotated[bool, IN_DATA] = False,
    smoothness: Annotated[str | None, IN_MODEL] = None,
    fitting: Fitting = _FITTING,
) -> int:
    """Outline one object in each image, ignoring clutter and filling in what is hidden.

    With several images, give each output as a folder or as a path with {name} in it.

    Parameters
    ----------
    inputs
        Images, folders of them, or stacks. Each plane is fitted on its own.
    output
        The mask: 255 on the object and 0 elsewhere. The suffix picks the format.
    contours
        The outline's points, as .csv.
    figure
        A picture of the contour over the image.
    summary
        Confidence, energy and area, as .json or .csv.
    probability
        The images hold each pixel's probability of being the object, from 0 to 1.
    smoothness
        membrane lets each region vary smoothly, for uneven light.
    """
    options, fits = fitting.keywords(), Fits(reading)

    def task(job: Job) -> Outcome:
        image = job.scan.data
        found = mrfield.fit_shape(
            image, probability=probability, smoothness=smoothness, **_data(job), **options
        )

        def draw(path: Path) -> None:
            mrfield.plots.shape_fit_figure(image, found, **job.geometry).savefig(path)

        return fits.outcome(job, found, figure=draw)

    picture = DocumentOutput("figure", figure, FIGURE_SUFFIXES)
    return fitting.batch(image_files(inputs), fits, output, contours, picture, summary).run(task)


@shape.command
def track(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    contours: OtherOutput = None,
    animation: OtherOutput = None,
    summary: OtherOutput = None,
    reading: Reading = Reading(),
    fitting: Fitting = _FITTING,
) -> int:
    """Follow one object through a sequence, and find it again if it is lost.

    Parameters
    ----------
    inputs
        Sequences: each is a folder of numbered frames, or a stack.
    output
        A stack of masks, such as a .tif: 255 on the object, and empty while it is lost.
    contours
        The outline's points in every frame, as .csv.
    animation
        The contour over the frames, as .gif.
    summary
        Each frame's confidence and area, as .json or .csv.
    """
    options, fits = fitting.keywords(), Fits(reading)
    following: Iterator[mrfield.ShapeFit] = iter(())
    first_mask: Any = None

    def task(job: Job) -> Outcome:
        nonlocal following, first_mask
        if len(fits.frames) < 2:
            raise ValueError("it is a single image; give a folder of frames, or a stack")
        if not fits.done:
            following, first_mask = mrfield.track(fits.frames, **_data(job), **options), job.mask
        if job.mask is not None and (job.mask != first_mask).any():
            raise ValueError("--mask must be the same in every frame")

        def play(path: Path) -> None:
            film = mrfield.plots.tracking_animation(fits.frames, fits.done, **job.geometry)
            film.save(path, writer="pillow")

        return fits.outcome(job, next(following), animation=play)

    picture = DocumentOutput("animation", animation, (".gif",))
    return fitting.batch(inputs, fits, output, contours, picture, summary).run(task)
