"""``mrfield demo``."""

import importlib.resources
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mrfield
from mrfield.cli import messages
from mrfield.cli.commands.segment import segment

_SAMPLE = "camera.png"
_CLASSES = 4
_ABOUT = "a photograph by Lav Varshney (CC0) that comes with scikit-image"


def demo(
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("mrfield-demo"),
) -> int:
    """Segment a sample image, given only the number of classes.

    Parameters
    ----------
    output
        The folder for the sample, its labels, probabilities and figure.
    """
    output.mkdir(parents=True, exist_ok=True)
    sample, bundled = output / _SAMPLE, importlib.resources.files("skimage.data") / _SAMPLE
    if sample.exists() and sample.read_bytes() != bundled.read_bytes():
        raise ValueError(f"{sample} exists and is not the sample; choose another folder with -o")
    with mrfield.io.Outputs() as files:
        files.stage(sample).write_bytes(bundled.read_bytes())
    words = ["mrfield", "segment", sample, "--classes", _CLASSES, "-o", output]
    words += ["--probabilities", output, "--figure", output]
    messages.say(f"The sample is {_ABOUT}. Running:\n\n  {shlex.join(map(str, words))}\n")
    return segment([sample], classes=_CLASSES, output=output, probabilities=output, figure=output)
