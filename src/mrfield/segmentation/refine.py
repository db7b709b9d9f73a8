"""A spatially coherent posterior from any classifier's probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mrfield import checks
from mrfield.inference import Estimator, Settings
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.trust import Trust
from mrfield.learning.trust_fit import fit_trust
from mrfield.model import Energy
from mrfield.model.beliefs import Beliefs
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.result import Segmentation


def refine(
    probabilities: ArrayLike,
    *,
    guide: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    beta: float | None = None,
    connectivity: int | None = None,
    model: Trust | None = None,
    estimator: str = "mpm",
    method: str | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    device: str = "cpu",
    progress: ProgressOption = None,
) -> Segmentation:
    """Join a classifier's or network's probabilities with a spatial prior.

    Parameters
    ----------
    probabilities
        Shape (*shape, K), summing to 1 along the last axis (or to 255 in uint8, and so on). A site
        of NaN or of zeros has no evidence, and is labelled from its neighbours.
    guide
        An image of the same shape, with any channels last. Boundaries cost less at its edges.
    beta
        The smoothing weight. If it is given, the probabilities are taken exactly as they are;
        if not, it is fitted together with how far to trust them.
    model
        The `.model` of an earlier result from the same classifier, to skip fitting.
    mask, spacing, connectivity, estimator, method, tolerance, max_sweeps
        As in `segment`.
    rng, threads, device, progress
        As in `segment`.

    Returns
    -------
    Segmentation
        Classes are the channel numbers 0 to K - 1, with -1 outside the mask.
    """
    beliefs = Beliefs.of(probabilities, guide=guide, mask=mask, spacing=spacing)
    grid = beliefs.probabilities
    limits: dict[str, Any] = {"tolerance": tolerance, "max_sweeps": max_sweeps, "device": device}
    chosen = Estimator.of(estimator, method, **limits)
    with reporting(progress) as report:
        settings = Settings.of(rng=rng, threads=threads, report=report, **limits)
        model = fitted(beliefs, settings, estimator, beta, connectivity, model)
        energy = model.energy(beliefs)
        estimate = chosen(energy, settings)
    kept = Energy(
        energy.lattice, model.cost(replace(beliefs, probabilities=grid.detached())), energy.prior
    )
    classes = np.arange(grid.channels, dtype=np.int16)
    return Segmentation.of(estimate, kept, settings, classes, model, outside=-1)


def fitted(
    beliefs: Beliefs,
    settings: Settings,
    estimator: str,
    beta: float | None,
    connectivity: int | None,
    model: Trust | None,
) -> Trust:
    """The model that these options of `refine` call for."""
    if estimator == "tpm":
        raise ValueError("tpm needs classes that have an order, and a classifier's have none")
    if model is None:
        grid = beliefs.probabilities
        search = SmoothingSearch(grid.shape, grid.spacing, beta, connectivity)
        return fit_trust(beliefs, search, settings)
    if not isinstance(model, Trust):
        raise TypeError(f"model must be the .model of a result of refine, not {model!r}")
    checks.unused("beside model", beta=beta, connectivity=connectivity)
    return model
