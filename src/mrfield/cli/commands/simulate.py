"""``mrfield simulate``."""

from typing import Annotated

from cyclopts import Parameter

import mrfield
from mrfield.cli import messages
from mrfield.cli.options import PER_AXIS, MainOutput, OtherOutput, given


def simulate(
    *,
    output: MainOutput,
    truth: OtherOutput = None,
    shape: Annotated[list[int], PER_AXIS] = [256, 256],  # noqa: B006
    classes: Annotated[int | None, Parameter(alias="-k")] = None,
    beta: float | None = None,
    noise: float | None = None,
    connectivity: int | None = None,
    sweeps: int | None = None,
    rng: Annotated[int | None, Parameter(alias="--seed")] = None,
) -> None:
    """Draw a label pattern from the prior and add noise, to test on a known truth.

    Parameters
    ----------
    output
        The noisy image, in a format that holds fractions: .tif, .nii.gz, .npy or .zarr.
    truth
        The true labels.
    shape
        The length of each of one to three axes.
    classes
        The number of classes; 3 if not given.
    beta
        The strength of the smoothing.
    noise
        The standard deviation of the noise. Class means are 1 apart.
    connectivity
        1 for face neighbours, up to the number of axes for all neighbours.
    sweeps
        How long the pattern grows. More sweeps give a coarser grain.
    rng
        The random seed.
    """
    import numpy as np

    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise ValueError(f"--shape needs one to three positive lengths, not {shape}")
    grid = mrfield.io.Scan(np.broadcast_to(0, shape), "ZYX"[-len(shape) :])
    wanted = [(output, "float32"), *([(truth, "uint8")] if truth else [])]
    for path, dtype in wanted:
        mrfield.io.check_format(path, grid, dtype)
        mrfield.io.check_path(path)
    options = given(classes=classes, beta=beta, noise=noise, connectivity=connectivity)
    image, labels = mrfield.simulate(tuple(shape), **options, **given(sweeps=sweeps, rng=rng))
    with mrfield.io.Outputs() as files:
        mrfield.io.write(files.stage(output), image, like=grid)
        if truth:
            mrfield.io.write(files.stage(truth), labels, like=grid)
    messages.say(f"wrote the image to {output}" + (f" and the truth to {truth}" if truth else ""))
