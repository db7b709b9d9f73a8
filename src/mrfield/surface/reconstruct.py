"""Surface reconstruction with nothing to tune."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference.posterior import Diagnostics
from mrfield.inference.settings import Settings
from mrfield.model.observation import Observation
from mrfield.progress import ProgressOption, reporting
from mrfield.surface import sampling
from mrfield.surface.chain import Summary
from mrfield.surface.fit import Given, fit_surface
from mrfield.surface.levels import Levels, Votes, checked_levels, nearest_level
from mrfield.surface.model import LINES, SurfaceModel
from mrfield.surface.relief import FINEST
from mrfield.surface.result import Surface
from mrfield.surface.samples import SPAN, Frame, Samples, prepare
from mrfield.surface.sketch import FEWEST_TO_DOUBT, sketch

BYTES_PER_SITE = 100
_ESTIMATORS = ("tpm", "mpm", "map")
_LEAST_SWEEPS = 2  # one for each chain of a pair


def reconstruct(
    depth: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    confidence: ArrayLike | None = None,
    guide: ArrayLike | None = None,
    noise: float | None = None,
    beta: float | None = None,
    smoothness: str | None = None,
    lines: str | None = None,
    levels: int | ArrayLike | None = None,
    model: SurfaceModel | None = None,
    estimator: str = "tpm",
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    device: str = "cpu",
    progress: ProgressOption = None,
) -> Surface:
    """Denoise and complete a surface, keeping its steps. What is not given is fitted.

    Parameters
    ----------
    depth
        Heights on a grid or along a line, or a picture. NaN, infinity and masked entries are
        missing, and are filled in.
    mask
        Non-zero at the sites of the surface. The others get NaN and influence nothing.
    spacing
        The distance between sites along each axis. Only its ratio matters.
    channel_axis
        The axis that holds colours. Channels share their breaks and must share their units.
    nodata
        A value that marks missing data, such as 0 in a depth camera's frames.
    confidence
        Each sample's weight, in proportion to one over its noise variance. 0 means missing.
    guide
        A picture on the same grid, with any channels last. Breaks are likelier at its edges.
    noise
        The standard deviation of a sample of confidence 1. Give a tiny one for exact data.
    beta
        The cost of a line: near 0 the surface breaks readily, and at 3 only at plain cliffs.
    smoothness
        "plate", the default, carries slopes across holes. "membrane" is faster and prefers level
        ground, as in the classical Mumford-Shah functional.
    lines
        "steps", the default; "creases" to find folds as well; or "none" for one smooth surface.
    levels
        The values that the answer may take, or how many to spread evenly over its range.
    model
        The `.model` of an earlier result, to skip fitting.
    estimator
        "tpm" is the posterior mean, moved to the nearest of any `levels`; it has the least squared
        error. "mpm" is each site's most probable level. "map" is the piecewise smooth surface of
        least energy, which has crisp steps and no error bar.
    tolerance, max_sweeps
        Sampling stops when `diagnostics.error` falls to `tolerance`, or after `max_sweeps`.
    rng
        A seed or a NumPy generator. The default is fixed, so runs repeat; None is fresh each time.
    threads
        Every core unless given. The result does not depend on it.
    device
        "cpu", or "cuda" for an NVIDIA GPU.
    progress
        True for a bar on standard error, or a function that receives each `Progress`.

    Returns
    -------
    Surface
        Values, standard deviations and the probabilities of breaks, all from one posterior.
    """
    size = math.prod(np.shape(depth))
    checks.fits_in_memory(BYTES_PER_SITE * size, f"reconstructing shape {np.shape(depth)}")
    image = Observation.of(
        depth, mask=mask, spacing=spacing, channel_axis=channel_axis, nodata=nodata
    )
    given = _checked_choices(model, noise, beta, smoothness, lines, guide)
    allowed = None if levels is None else checked_levels(levels)
    _check_estimator(estimator, allowed, tolerance)
    with reporting(progress) as report:
        settings = Settings.of(
            tolerance=tolerance,
            max_sweeps=sampling.MAX_SWEEPS if max_sweeps is None else max_sweeps,
            rng=rng,
            threads=threads,
            device=device,
            report=report,
        )
        if tolerance is None:
            settings = replace(settings, tolerance=sampling.TOLERANCE)
        checks.whole_number("max_sweeps", settings.max_sweeps, _LEAST_SWEEPS)
        samples, frame = prepare(image, confidence, guide)
        started, fitted = _begin(samples, frame, given, model, settings, estimator != "map")
        summary, diagnostics = _estimate(started, samples, frame, estimator, allowed, settings)
    del started
    model = model or fitted.scaled(frame.unit, frame.confidence)
    surface = _surface(summary, diagnostics, model, image, samples, frame, channel_axis)
    return surface if allowed is None else _rounded(surface, allowed)


def _checked_choices(
    model: SurfaceModel | None,
    noise: float | None,
    beta: float | None,
    smoothness: str | None,
    lines: str | None,
    guide: ArrayLike | None,
) -> Given:
    if model is not None:
        if not isinstance(model, SurfaceModel):
            raise TypeError(f"model must be a Surface's .model, not {model!r}")
        checks.unused("beside model", noise=noise, beta=beta, smoothness=smoothness, lines=lines)
        smoothness, lines = model.smoothness, model.lines
    if lines == "none":
        checks.unused('with lines="none"', beta=beta, guide=guide)
    smoothness = "plate" if smoothness is None else smoothness
    plate = checks.choice("smoothness", smoothness, ("plate", "membrane")) == "plate"
    if lines == "creases" and not plate:
        raise ValueError('a membrane has no slopes to crease: use smoothness="plate"')
    return Given(
        plate,
        checks.choice("lines", "steps" if lines is None else lines, LINES),
        None if noise is None else checks.real_number("noise", noise, zero=True),
        None if beta is None else checks.real_number("beta", beta, zero=True),
    )


def _check_estimator(estimator: str, levels: int | Levels | None, tolerance: float | None) -> None:
    if checks.choice("estimator", estimator, _ESTIMATORS) == "map":
        checks.unused('with estimator="map"', tolerance=tolerance)
    if estimator == "mpm" and (levels is None or isinstance(levels, int)):
        raise ValueError('estimator="mpm" needs the values to choose from, as in levels=[0, 1, 2]')


def _begin(
    samples: Samples,
    frame: Frame,
    given: Given,
    model: SurfaceModel | None,
    settings: Settings,
    variance: bool,
) -> tuple[sampling.Launch, SurfaceModel]:
    """A chain at its start, and its model in working units."""
    drawn = sketch(samples, given.plate, doubt=model is None or model.outliers > 0)
    if model is None:
        if given.noise is not None:
            noise = given.noise / frame.unit / math.sqrt(frame.confidence)
            given = replace(given, noise=min(max(noise, FINEST), 1e3 * SPAN))
        model = fit_surface(samples, drawn, given, settings)
    else:
        model = model.scaled(1 / frame.unit, 1 / frame.confidence)
    drawn, hole_variance = sampling.bridge(samples, model, drawn, settings, variance)
    samples = sampling.trace(samples, model, drawn, settings)
    return sampling.launch(samples, model, drawn, settings, hole_variance), model


def _estimate(
    started: sampling.Launch,
    samples: Samples,
    frame: Frame,
    estimator: str,
    levels: int | Levels | None,
    settings: Settings,
) -> tuple[Summary, Diagnostics]:
    if estimator == "map":
        return sampling.anneal(started, settings)
    if estimator == "tpm":
        return sampling.average(started, settings)
    offset = frame.offset[:, None, None]
    votes = Votes(samples.values.shape, np.asarray(levels))
    summary, diagnostics = sampling.average(
        started, settings, lambda heights: votes.add(offset + frame.unit * heights)
    )
    winners = ((votes.winners() - offset) / frame.unit).astype(np.float32)
    return replace(summary, mean=winners), diagnostics


def _surface(
    summary: Summary,
    diagnostics: Diagnostics,
    model: SurfaceModel,
    image: Observation,
    samples: Samples,
    frame: Frame,
    channel_axis: int | None,
) -> Surface:
    """Put the averages back on the user's grid and in the user's units."""
    exact = np.result_type(image.data.dtype, np.float32)

    def placed(grids: NDArray[Any], dtype: Any = np.float32, outside: float = 0) -> NDArray[Any]:
        whole = np.full((len(grids), *(1, *frame.shape)[-2:]), outside, dtype)
        np.copyto(whole[:, *frame.box], grids, where=samples.inside)
        return whole.reshape(-1, *frame.shape)

    def like_input(grids: NDArray[Any], offset: NDArray[np.float64]) -> NDArray[Any]:
        whole = placed(grids, exact, np.nan)
        for channel, centre in zip(whole, offset, strict=True):
            channel *= frame.unit
            channel += centre
        return whole[0] if channel_axis is None else np.moveaxis(whole, 0, channel_axis)

    axes, variance = len(frame.shape), summary.variance
    return Surface(
        like_input(summary.mean, frame.offset),
        None if variance is None else like_input(np.sqrt(variance), 0 * frame.offset),
        placed(summary.breaks[-axes:]),
        None if summary.creases is None else placed(summary.creases[-axes:]),
        placed(summary.outliers[None])[0],
        model,
        diagnostics,
        image.spacing,
        (0.0,) * axes,
        channel_axis,
        _notes(image, samples),
    )


def _notes(image: Observation, samples: Samples) -> tuple[str, ...]:
    sites = math.prod(image.shape) if image.mask is None else np.count_nonzero(image.mask)
    cut_off, count = sites - np.count_nonzero(samples.inside), np.count_nonzero(samples.weight)
    notes = [f"{cut_off} sites are NaN: their part of the mask holds no data."] if cut_off else []
    if count < FEWEST_TO_DOUBT:
        notes.append(f"With only {count} samples, fitted error bars mean little.")
    return tuple(notes)


def _rounded(surface: Surface, levels: int | Levels) -> Surface:
    values = surface.values
    if isinstance(levels, int):
        levels = np.linspace(float(np.nanmin(values)), float(np.nanmax(values)), levels)
    rounded = np.where(np.isnan(values), np.nan, levels[nearest_level(values, levels)])
    return replace(surface, values=rounded.astype(values.dtype))
