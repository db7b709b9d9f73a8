"""Fitting one model to a lazy image, and planning its blocks. `options` are a task's arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from dask.tokenize import tokenize
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference import Estimator, Settings
from mrfield.learning.fitted import Model
from mrfield.learning.trust import Trust
from mrfield.model.beliefs import Beliefs
from mrfield.model.lattice import Window
from mrfield.model.observation import Observation, checked_channel_axis
from mrfield.model.texture import HALO
from mrfield.progress import reporting
from mrfield.segmentation import refine as refining
from mrfield.segmentation import segment as segmenting
from mrfield.segmentation.result import Segmentation
from mrfield.tiles.grid import Grid
from mrfield.tiles.result import BlockSegmentation
from mrfield.tiles.source import Source, as_source
from mrfield.tiles.work import Work

_LIMITS = ("tolerance", "max_sweeps", "device")
_EDGE_BYTES = {1: 8, 2: 32, 3: 104}  # a site, for the weights that a guide gives its edges


def segment(options: dict[str, Any]) -> BlockSegmentation:
    """`mrfield.segment` in blocks."""
    image = as_source(options.pop("image"))
    axis = checked_channel_axis(image.shape, options.pop("channel_axis"), options["spacing"])
    image, nodata = Source(image, axis), options.pop("nodata")
    grid = _lazy_grid(_WithChannels(image, axis is not None, nodata), options)
    sources = {"image": image} | _on_grid(grid, options, "mask", "seeds", "atlas")
    choices = {name: options.pop(name) for name in segmenting.MODEL_OPTIONS}
    with reporting(options["progress"]) as report:
        settings = _settings(options, report)
        model = segmenting.fitted(grid, settings, **choices)[1]
    fixed = {"channel_axis": None if axis is None else -1, "nodata": nodata}
    return _planned(
        partial(_segment_block, model),
        model,
        model.numbers,
        0,
        grid,
        sources,
        options | fixed,
        settings,
    )


def _segment_block(model: Model, window: Window, **options: Any) -> Segmentation:
    if "seeds" in options and not options["seeds"].any():
        del options["seeds"]
    return segmenting.segment(model=model.within(window), **options)


def refine(options: dict[str, Any]) -> BlockSegmentation:
    """`mrfield.refine` in blocks."""
    probabilities = as_source(options.pop("probabilities"))
    Beliefs.of(probabilities[(slice(32),) * (len(probabilities.shape) - 1)])
    grid = _lazy_grid(_WithChannels(probabilities, True, None), options)
    sources = {"probabilities": probabilities} | _on_grid(grid, options, "mask", "guide")
    guide = sources.get("guide")
    channels = guide and _WithChannels(guide, guide.shape != grid.shape, None)
    choices = {name: options.pop(name) for name in ("beta", "connectivity", "model")}
    with reporting(options["progress"]) as report:
        settings = _settings(options, report)
        model = refining.fitted(Beliefs(grid, channels), settings, options["estimator"], **choices)
    classes = np.arange(grid.channels, dtype=np.int16)
    return _planned(
        partial(_refine_block, model), model, classes, -1, grid, sources, options, settings
    )


def _refine_block(model: Trust, window: Window, **options: Any) -> Segmentation:
    return refining.refine(model=model, **options)


@dataclass(frozen=True, eq=False)
class _WithChannels:
    """A source as an `Observation` holds its data: with a channel axis, and NaN where missing."""

    source: Source
    has_channels: bool
    nodata: float | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape + (() if self.has_channels else (1,))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    def __getitem__(self, window: Window) -> NDArray[Any]:
        values = self.source.read(window)
        spacing = (1,) * len(window)
        axis = -1 if self.has_channels else None
        part = Observation.of(values, spacing=spacing, channel_axis=axis, nodata=self.nodata)
        return (
            part.data
            if part.missing is None
            else np.where(part.missing[..., None], np.nan, part.data)
        )


def _lazy_grid(data: Any, options: dict[str, Any]) -> Observation:
    shape = data.shape[:-1]
    spacing = options["spacing"] = checks.axis_spacing(options["spacing"], len(shape))
    return Observation(data, checks.site_mask(options["mask"], shape), spacing)


def _on_grid(grid: Observation, options: dict[str, Any], *names: str) -> dict[str, Source]:
    sources = {name: as_source(options[name]) for name in names if options[name] is not None}
    for name, source in sources.items():
        if grid.shape not in (source.shape, source.shape[:-1]):
            raise ValueError(f"the {name} has shape {source.shape}; the image has {grid.shape}")
    return sources


def _settings(options: dict[str, Any], report: Any) -> Settings:
    _estimator(options)
    return Settings.of(
        report=report, **{name: options[name] for name in (*_LIMITS, "rng", "threads")}
    )


def _estimator(options: dict[str, Any]) -> Estimator:
    return Estimator.of(options["estimator"], options["method"], **{n: options[n] for n in _LIMITS})


def _planned(
    solve: Callable[..., Segmentation],
    model: Model | Trust,
    classes: NDArray[Any],
    outside: int,
    grid: Observation,
    sources: dict[str, Source],
    options: dict[str, Any],
    settings: Settings,
) -> BlockSegmentation:
    kept = (*_LIMITS, "estimator", "method", "spacing", "channel_axis", "nodata")
    fixed = {name: options[name] for name in kept if name in options}
    site_bytes = 8 * len(classes) + 16 + _EDGE_BYTES[len(grid.shape)] * ("guide" in sources)
    site_bytes += grid.data.dtype.itemsize * (grid.channels - 1)
    work = Work(
        partial(solve, **fixed),
        sources,
        Grid.of(grid.shape, site_bytes, HALO if getattr(model, "texture", None) else 0),
        classes,
        outside,
        _estimator(options).has_marginals,
        settings.seed,
        settings.threads,
        identity=repr((version("mrfield"), fixed, tokenize(model))),
    )
    return BlockSegmentation(model, work, options["progress"])
