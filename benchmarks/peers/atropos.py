"""ANTs' Atropos with its defaults. It pins an older NumPy, so it has its own interpreter."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import MissingError
from benchmarks.scores import Labelling


def atropos_segment(
    python: Path | None,
    image: NDArray[Any],
    classes: int,
    mask: NDArray[np.bool_] | None = None,
    spacing: Sequence[float] | None = None,
    repeats: int = 2,
) -> tuple[Labelling, float]:
    """Return the result and the least seconds of `repeats` calls, start-up left out."""
    if python is None or not python.is_file():
        raise MissingError("needs --ants-python, an interpreter that has antspyx")
    if subprocess.run([python, "-c", "import ants"], capture_output=True).returncode:
        raise MissingError(f"{python} cannot import ants")
    with tempfile.TemporaryDirectory() as folder:
        job, answer = Path(folder, "job.npz"), Path(folder, "answer.npz")
        np.savez(
            job,
            image=image,
            classes=classes,
            mask=np.ones(image.shape, bool) if mask is None else mask,
            spacing=np.ones(image.ndim) if spacing is None else spacing,
            repeats=repeats,
        )
        # Atropos leaves its probability images behind in the temporary folder.
        subprocess.run(
            [python, Path(__file__).with_name("atropos_script.py"), job, answer],
            env=os.environ | {"TMPDIR": folder},
            check=True,
        )
        with np.load(answer) as saved:
            return Labelling(saved["labels"], saved["probabilities"]), float(saved["seconds"])
