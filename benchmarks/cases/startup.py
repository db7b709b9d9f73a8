"""What a user waits for at the command line."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import mrfield
from benchmarks.commands import MRFIELD, finish
from benchmarks.harness import Bench, case
from benchmarks.images import noisy_blobs


def _least_seconds(*arguments: object) -> float:
    return min(finish(*arguments).seconds for _ in range(5))


@case
def startup(bench: Bench) -> None:
    """The command line, against importing numba, scipy.ndimage and Pillow."""
    imports = _least_seconds(sys.executable, "-c", "import numba, scipy.ndimage, PIL.Image")
    bench.figure("the imports", imports, "s")
    bench.figure("--help", _least_seconds(*MRFIELD, "--help") / imports, "x", at_most=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        image = noisy_blobs((512, 512), 3, grain=8, noise=0.7, seed=5)[0]
        mrfield.io.write(folder / "in.png", (98 + 30 * image).clip(0, 255).astype(np.uint8))
        command = (*MRFIELD, "segment", folder / "in.png", "-k", 3, "-o", folder / "out.png")
        bench.figure(
            "warm segment of a 512x512 PNG", _least_seconds(*command) / imports, "x", at_most=4
        )
        first = finish(*command, NUMBA_CACHE_DIR=str(folder / "cache"))
        bench.figure("its first run ever", first.seconds / imports, "x", at_most=40)
        bench.figure(
            "times it says that it is compiling", first.errors.count("Compiling"), at_least=1
        )
