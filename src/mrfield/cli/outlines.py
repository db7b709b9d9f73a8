"""Reading silhouettes and sequences for ``mrfield shape``, and describing its fits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrfield
from mrfield.cli.jobs import Job, Outcome, read_input
from mrfield.cli.options import Reading

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from mrfield import ShapeFit
    from mrfield.io import Scan


def image_files(inputs: Sequence[Path]) -> list[Path]:
    """The inputs, with each folder of images replaced by the images in it."""

    def is_image(path: Path) -> bool:
        suffix = mrfield.io.split_name(path)[1]
        return suffix in mrfield.io.SUFFIXES and suffix != ".npz"  # which is likely to be a prior

    files = []
    for path in inputs:
        if not path.is_dir() or is_image(path):
            files.append(path)
        elif inside := [p for p in path.iterdir() if is_image(p) and not p.name.startswith(".")]:
            files += sorted(inside)
        else:
            raise ValueError(f"{path} is a folder with no images in it")
    return files


def as_frames(scan: Scan) -> Scan:
    """A stack of planes, or a folder of them, as a sequence in time."""
    scan = scan.squeezed("Z") if scan.time_axis is not None else scan
    if "Z" in scan.axes and scan.time_axis is None:
        return scan.with_axes(scan.axes.replace("Z", "T"))
    return scan


def silhouettes_in(path: Path, reading: Reading) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each mask in a file, with a name for messages."""
    scan = as_frames(read_input(path, reading, indices=False))
    for index, frame in enumerate(scan.frames()):
        name = str(path) if scan.time_axis is None else f"frame {index} of {path}"
        yield name, silhouette(frame.channels_last().data)


def silhouette(picture: NDArray[Any]) -> NDArray[Any]:
    """A mask from a picture of one. Where some of it is transparent, the rest is the object."""
    import numpy as np

    plane = picture.max(axis=2) if picture.ndim == 3 else picture
    return np.asarray(~np.ma.getmaskarray(plane) if np.ma.is_masked(plane) else plane)


@dataclass
class Fits:
    """The input that is being worked on, and the fits of its frames so far."""

    reading: Reading
    frames: list[Any] = field(default_factory=list)
    done: list[ShapeFit] = field(default_factory=list)

    def read(self, path: Path) -> Scan:
        """Begin on an input."""
        scan = as_frames(read_input(path, self.reading, indices=False))
        self.frames, self.done = [frame.data for frame in scan.frames()], []
        return scan

    def outcome(self, job: Job, fit: ShapeFit, **documents: Callable[[Path], object]) -> Outcome:
        """Take in the next frame's fit."""
        self.done.append(fit)
        rows, columns = job.scan.spacing or (1.0, 1.0)
        pixels = int(fit.mask.sum())
        facts = {
            "found": fit.found,
            "confidence": fit.confidence,
            "energy": fit.energy,
            "pixels": pixels,
            "area": pixels * rows * columns,
        }
        products: dict[str, Any] = {
            "mask": lambda: 255 * fit.mask.astype("uint8"),
            "contours": self._write_contours,
            **documents,
        }
        report = f"{pixels} pixels, confidence {fit.confidence:.2f}" if fit.found else "lost"
        return Outcome(products, report, facts, [facts])

    def _write_contours(self, path: Path) -> None:
        rows = [
            {"frame": frame, "row": row, "column": column}
            for frame, fit in enumerate(self.done)
            if fit.found
            for row, column in fit.contour.round(3).tolist()
        ]
        mrfield.io.write_table(path, rows)
