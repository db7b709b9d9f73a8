"""Restoration of a pattern in which some sites have taken the wrong value."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import Estimator, Settings
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.whiteness import fit_channel_by_whiteness
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.observation import Observation, may_be_colour
from mrfield.parallel import chunks
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.channel_fit import ChannelModel, fit_channel
from mrfield.segmentation.result import Segmentation

FITS = ("predictive", "whiteness")


def restore(
    noisy_labels: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    nodata: float | None = None,
    beta: float | None = None,
    error_rate: float | None = None,
    connectivity: int | None = None,
    estimator: str = "mpm",
    method: str | None = None,
    fit: str | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    device: str = "cpu",
    progress: ProgressOption = None,
) -> Segmentation:
    """Clean a pattern of a few values, each of which may have been swapped for any other.

    What is not given is fitted. For values that are blurred by noise, use `segment`.

    Parameters
    ----------
    noisy_labels
        A signal, an image or a volume with at most 255 distinct values. NaN, infinity and masked
        entries are missing data, which are filled from their neighbours.
    mask
        Non-zero at the sites to restore. The others keep their values and influence nothing.
    error_rate
        The chance that a site is wrong. With 0, only missing data change.
    method
        As in `segment`. For two values, "fast" is Marroquin's deterministic algorithm.
    fit
        "predictive", the default, picks the parameters that best predict each site from the others.
        "whiteness" is Marroquin's search for the most even residuals, which fails on grain finer
        than 8 sites. It uses method="fast" for two values, unless another is given.
    spacing, nodata, beta, connectivity, estimator, tolerance, max_sweeps
        As in `segment`. The levels of estimator="tpm" are the pattern's values.
    rng, threads, device, progress
        As in `segment`.

    Returns
    -------
    Segmentation
        `labels` has the input's type and values, which `classes` lists. `model` has `beta` and
        `error_rate`.
    """
    observed = _observe(noisy_labels, mask, spacing, nodata)
    classes, codes = _encode(observed)
    whiteness = fit is not None and checks.choice("fit", fit, FITS) == "whiteness"
    if whiteness:
        checks.unused("with fit='whiteness', which finds both", beta=beta, error_rate=error_rate)
        wants_sampler = tolerance is not None or device != "cpu"
        if method is None and len(classes) == 2 and estimator == "mpm" and not wants_sampler:
            method = "fast"
    elif beta is not None and error_rate is not None:
        checks.unused("beside beta and error_rate, which leave nothing to fit", fit=fit)
    search = SmoothingSearch(codes.shape, codes.spacing, beta, connectivity)
    limits: dict[str, Any] = {"tolerance": tolerance, "max_sweeps": max_sweeps, "device": device}
    chosen = Estimator.of(estimator, method, **limits)
    with reporting(progress) as report:
        settings = Settings.of(**limits, rng=rng, threads=threads, report=report)
        if whiteness:
            inner = "fast" if method == "fast" else "gibbs"
            found = fit_channel_by_whiteness(codes, len(classes), inner, connectivity, settings)
            model = ChannelModel(*found)
        else:
            model = fit_channel(
                codes, len(classes), error_rate, search, settings, fast=method == "fast"
            )
        energy = model.energy(codes)
        estimate = chosen(energy, settings, classes.astype(np.float64))
    notes: tuple[str, ...] = ()
    if beta is None and not model.beta and len(classes) > 1:
        notes = ("No noise could be told from the pattern, so it is left as it was.",)
    outside = observed.data[..., 0]
    return Segmentation.of(estimate, energy, settings, classes, model, outside=outside, notes=notes)


def _observe(
    pattern: ArrayLike, mask: ArrayLike | None, spacing: ArrayLike | None, nodata: float | None
) -> Observation:
    shape = checks.real_array("noisy_labels", pattern).shape
    if len(shape) > 3 or may_be_colour(shape, spacing):
        raise ValueError(
            f"noisy_labels has shape {shape}, but it needs one value at each site of at most 3 "
            "axes. Number the colours of a picture first, or pass spacing=(1, 1, 1) for a volume"
        )
    return Observation.of(pattern, mask=mask, spacing=spacing, nodata=nodata)


def _encode(observed: Observation) -> tuple[NDArray[Any], Observation]:
    """The distinct values, and a private copy of the pattern that holds their ranks."""
    data = observed.data.reshape(-1)
    classes, known = data[:0], np.empty(len(data), bool)
    for cells in chunks(len(data)):
        known[cells] = observed.values(cells)[1]
        values = data[cells][known[cells]]
        classes = np.union1d(classes, values[~np.isin(values, classes)])
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"noisy_labels has more than {MOST_CLASSES} distinct values, so it is not a "
                "pattern of labels; use segment for a noisy image"
            )
    if not len(classes):
        raise ValueError("noisy_labels has no data: every site is NaN, infinite, masked or nodata")
    ranks = np.empty(len(data), np.uint8)
    for cells in chunks(len(data)):
        ranks[cells] = np.searchsorted(classes, data[cells])
    missing = None if known.all() else ~known.reshape(observed.shape)
    return classes, replace(observed, data=ranks.reshape(observed.data.shape), missing=missing)
