"""``mrfield reconstruct``."""

import importlib.util
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import mrfield
from mrfield.cli.destinations import FIGURE_SUFFIXES, ArrayOutput, DocumentOutput
from mrfield.cli.jobs import Companion, Job, Outcome, read_input
from mrfield.cli.options import (
    IN_DATA,
    IN_INFERENCE,
    IN_MODEL,
    MainOutput,
    OtherOutput,
    Reading,
    Running,
    given,
)
from mrfield.cli.runner import Batch

_POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".xyz")
_NAN = float("nan")


def reconstruct(
    inputs: list[Path],
    /,
    *,
    output: MainOutput,
    std: OtherOutput = None,
    breaks: OtherOutput = None,
    creases: OtherOutput = None,
    outliers: OtherOutput = None,
    figure: OtherOutput = None,
    summary: OtherOutput = None,
    save_model: OtherOutput = None,
    reading: Reading = Reading(),
    nodata: Annotated[float | None, IN_DATA] = None,
    guide: Annotated[Path | None, IN_DATA] = None,
    confidence: Annotated[Path | None, IN_DATA] = None,
    columns: Annotated[str | None, IN_DATA] = None,
    decimal: Annotated[str | None, IN_DATA] = None,
    crs: Annotated[str | None, IN_DATA] = None,
    noise: Annotated[float | None, IN_MODEL] = None,
    beta: Annotated[float | None, IN_MODEL] = None,
    smoothness: Annotated[str | None, IN_MODEL] = None,
    lines: Annotated[str | None, IN_MODEL] = None,
    levels: Annotated[str | None, IN_MODEL, Parameter(allow_leading_hyphen=True)] = None,
    model: Annotated[Path | None, IN_MODEL] = None,
    estimator: Annotated[str | None, IN_INFERENCE] = None,
    tolerance: Annotated[float | None, IN_INFERENCE] = None,
    max_sweeps: Annotated[int | None, IN_INFERENCE] = None,
    running: Running = Running(),
) -> int:
    """Denoise and complete depth maps, elevation models or scattered heights, keeping their steps.

    With several inputs, give each output as a folder or as a path with {name} in it.

    Parameters
    ----------
    inputs
        Grids (PNG, TIFF, GeoTIFF, NumPy and so on), or x, y, z points as .csv, .tsv, .txt or .xyz.
        Points go on a north-up grid whose cells are --spacing wide.
    output
        The surface, in the input's units. The suffix picks the format, which must hold floats.
    std
        Each value's standard deviation.
    breaks
        The probability of a step to the next row, and to the next column, as two channels.
    creases
        The same for folds; needs --lines creases.
    outliers
        Each sample's probability of being an outlier.
    figure
        A picture of the data, the shaded surface with its breaks, and the error bars.
    summary
        Counts, model and diagnostics as .json or .csv.
    save_model
        The fitted model as .json, for --model.
    nodata
        A value that marks missing data. NaN and a GeoTIFF's own nodata need no option.
    guide
        A picture on the same grid. Breaks are likelier at its edges.
    confidence
        An image of each sample's weight, in proportion to one over its noise variance.
    columns
        The headings of x, y and z in a file of points, as in east,north,level.
    decimal
        The decimal mark of a file of points, if its numbers read both ways.
    crs
        The coordinate system of the points, such as EPSG:32616, for GeoTIFF outputs.
    noise
        The noise's standard deviation. Fitted if not given.
    beta
        The cost of a line. Fitted if not given.
    smoothness
        plate, which keeps slopes, or membrane.
    lines
        steps, creases (as well as steps) or none.
    levels
        The values that the surface may take, as in 0,10,25, or how many there are.
    model
        A saved model to use without fitting.
    estimator
        tpm for the posterior mean, mpm for the likeliest level, or map for least energy.
    tolerance
        The Monte Carlo error, as a share of the error bar, at which sampling stops.
    max_sweeps
        Stop after this many sweeps, converged or not.
    """
    if std and estimator == "map":
        raise ValueError("--estimator map gives no error bars, so --std needs --estimator tpm")
    saved = None if model is None else mrfield.SurfaceModel.load(model)
    if creases and (saved.lines if saved else lines) != "creases":
        raise ValueError("--creases needs --lines creases")
    reader = _Reader(reading, nodata, columns, decimal, crs)
    reader.check(inputs, confidence)
    options = given(noise=noise, beta=beta, smoothness=smoothness, lines=lines, model=saved)
    options |= given(estimator=estimator, tolerance=tolerance, max_sweeps=max_sweeps)
    options |= given(levels=None if levels is None else _levels(levels)) | running.keywords()

    def task(job: Job) -> Outcome:
        data = {**job.companions, "nodata": nodata, **reader.weights}
        surface = mrfield.reconstruct(
            job.scan.data, mask=job.mask, **job.geometry, **data, **options
        )
        return _outcome(job, surface, data["nodata"])

    outputs: list[ArrayOutput | DocumentOutput] = [
        ArrayOutput("surface", output, nodata=_NAN),
        ArrayOutput("std", std, nodata=_NAN),
        ArrayOutput("breaks", breaks, channels=True),
        ArrayOutput("creases", creases, channels=True),
        ArrayOutput("outliers", outliers),
        DocumentOutput("figure", figure, FIGURE_SUFFIXES),
        DocumentOutput("model", save_model, (".json",), once=model is not None),
    ]
    companions = [Companion("guide", guide), Companion("confidence", confidence)]
    return Batch(
        inputs, outputs, reading, summary, companions, [model], reader=reader, quiet=running.quiet
    ).run(task)


def _levels(text: str) -> int | list[float]:
    try:
        return [float(part) for part in text.split(",")] if "," in text else int(text)
    except ValueError:
        raise ValueError(f"--levels takes a count, or values as in 0,10,25; not {text!r}") from None


def _holds_points(path: Path) -> bool:
    return path.suffix.lower() in _POINT_SUFFIXES


@dataclass
class _Reader:
    """Reads a grid, or gathers points on one. `weights` holds the options that go with points."""

    reading: Reading
    nodata: float | None
    columns: str | None
    decimal: str | None
    crs: str | None
    weights: dict[str, Any] = field(default_factory=dict)

    def check(self, inputs: list[Path], confidence: Path | None) -> None:
        for_grids = given(**asdict(self.reading) | {"mask": None, "spacing": None})
        for_grids |= given(confidence=confidence)
        for_points = given(columns=self.columns, decimal=self.decimal, crs=self.crs)
        for path in inputs:
            for name in for_grids if _holds_points(path) else for_points:
                raise ValueError(f"--{name.replace('_', '-')} would have no effect on {path}")

    def __call__(self, path: Path) -> "mrfield.io.Scan":
        from mrfield.surface.points import PointGrid

        self.weights = {}
        if not _holds_points(path):
            return read_input(path, self.reading, indices=False)
        headings = None if self.columns is None else self.columns.split(",")
        points = mrfield.io.read_points(path, columns=headings, decimal=self.decimal)
        steps = self.reading.spacing
        spacing = steps[0] if steps and len(steps) == 1 else steps
        grid = PointGrid.of(points, spacing, nodata=self.nodata)
        self.weights = {"confidence": grid.weight[::-1], "nodata": None}
        place = self._place(grid)
        return mrfield.io.Scan(grid.heights[::-1], "YX", grid.spacing, path=path, **place)

    def _place(self, grid: Any) -> dict[str, Any]:
        """Where a north-up raster of the grid lies, as fields of a `Scan`."""
        import numpy as np

        (tall, wide), (south, west) = grid.spacing, grid.origin
        top, left = south + (len(grid.heights) - 0.5) * tall, west - wide / 2
        if importlib.util.find_spec("rasterio") is None:
            if self.crs:
                raise ValueError('--crs needs rasterio: install the "geo" extra')
            corner = f"the top left corner is at x={left:.12g}, y={top:.12g}"
            return {"notes": (f'{corner}; install the "geo" extra to keep that in a GeoTIFF',)}
        import rasterio

        crs = self.crs and rasterio.CRS.from_user_input(self.crs)
        return {
            "affine": np.array([[0, wide, left], [-tall, 0, top], [0, 0, 1]]),
            "format": "geotiff",
            "header": {"crs": crs, "transform": rasterio.Affine(wide, 0, left, 0, -tall, top)},
        }


def _outcome(job: Job, surface: "mrfield.Surface", nodata: float | None) -> Outcome:
    import numpy as np

    def draw(path: Path) -> None:
        title = job.scan.path.name if job.scan.path else None
        mrfield.plots.surface_figure(job.scan.data, surface, nodata=nodata, title=title).savefig(
            path
        )

    def last(array: Any, axis: int | None) -> Any:
        return array if axis is None else np.moveaxis(array, axis, -1)

    counts = {
        "breaks": int(np.count_nonzero(surface.breaks > 0.5)),
        "outliers": int(np.count_nonzero(surface.outliers > 0.5)),
    }
    diagnostics, model, affine = surface.diagnostics, surface.model, job.scan.affine
    grid = {"shape": job.scan.shape, "spacing": job.scan.spacing, "affine": affine}
    lengths = {name: getattr(model, name) for name in ("noise", "roughness", "bending", "step")}
    return Outcome(
        products={
            "surface": lambda: last(surface.values, surface.channel_axis),
            "std": lambda: last(surface.std, surface.channel_axis),
            "breaks": lambda: last(surface.breaks, 0),
            "creases": lambda: last(surface.creases, 0),
            "outliers": lambda: surface.outliers,
            "figure": draw,
            "model": model.save,
        },
        report=str(surface),
        summary=grid | counts | {"model": model.to_dict(), "diagnostics": asdict(diagnostics)},
        rows=[counts | lengths | {"converged": diagnostics.converged}],
        notes=surface.notes,
    )
