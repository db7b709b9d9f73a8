"""Segmentation with nothing to tune."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import Estimator, Settings
from mrfield.learning.fit import NOISE_NAMES, fit_model
from mrfield.learning.fitted import Model
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.model import Lattice
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.observation import Observation
from mrfield.parallel import chunks
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.result import Segmentation

_ALIKE = 0.35  # deviations


def segment(
    image: ArrayLike,
    classes: int | None = None,
    *,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    noise: str | None = None,
    beta: float | None = None,
    connectivity: int | None = None,
    model: Model | None = None,
    estimator: str = "mpm",
    method: str | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    device: str = "cpu",
    progress: ProgressOption = None,
) -> Segmentation:
    """Label each site of a noisy image, with probabilities. What is not given is fitted.

    Parameters
    ----------
    image
        A signal, an image or a volume. NaN, infinity and masked entries are missing data, which
        are labelled from their neighbours.
    classes
        How many classes there are.
    mask
        Non-zero at the sites to label. The others get 0 and influence nothing.
    spacing
        The distance between sites along each axis. Nearer neighbours count for more.
    channel_axis
        The axis that holds colours or bands, if there is one.
    nodata
        A value that marks missing data.
    noise
        "gaussian" for a covariance per class, or "gaussian-shared" for one in all.
    beta
        The smoothing weight: 0 labels each site alone, and 1 to 2 is strong. Given without
        `connectivity`, it applies to face neighbours.
    connectivity
        1 for face neighbours, up to the number of axes for all that touch.
    model
        The `.model` of an earlier result, to skip fitting and keep its class numbers.
    estimator
        "mpm" makes the fewest wrong sites on average.
    method
        The algorithm: "gibbs" or "metropolis".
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
    Segmentation
        Classes are numbered from 1 by rising mean, with 0 outside the mask.
    """
    observed = Observation.of(
        image, mask=mask, spacing=spacing, channel_axis=channel_axis, nodata=nodata
    )
    chosen = Estimator.of(
        estimator, method, tolerance=tolerance, max_sweeps=max_sweeps, device=device
    )
    with reporting(progress) as report:
        settings = Settings.of(
            tolerance=tolerance,
            max_sweeps=max_sweeps,
            rng=rng,
            threads=threads,
            device=device,
            report=report,
        )
        if model is None:
            count = checks.whole_number("classes", classes, 1, MOST_CLASSES)
            if noise is not None:
                checks.choice("noise", noise, NOISE_NAMES)
            search = SmoothingSearch(observed.shape, observed.spacing, beta, connectivity)
            needed = int(np.prod(observed.shape)) * (8 * count + 8)
            checks.fits_in_memory(needed, f"segmenting shape {observed.shape} into {count} classes")
            model = fit_model(observed, count, noise, search, settings)
        else:
            _check_reuse(model, classes, noise=noise, beta=beta, connectivity=connectivity)
        estimate = chosen(model.energy(observed), settings, model.noise.means.mean(axis=1))
    energy = model.energy(observed.detached())
    labels = np.arange(1, model.classes + 1, dtype=np.uint8)
    notes = _idle_classes(model, estimate.labels, energy.lattice)
    return Segmentation.of(estimate, energy, settings, labels, model, notes=notes)


def _idle_classes(model: Model, labels: NDArray[np.uint8], lattice: Lattice) -> tuple[str, ...]:
    """Name the classes that the image does not support."""
    means, deviations, notes = model.noise.means, model.noise.deviations, []
    sites = labels if lattice.mask is None else labels[lattice.mask]
    for k in range(model.classes):
        if not any((sites.reshape(-1)[cells] == k).any() for cells in chunks(sites.size)):
            notes.append(f"Class {k + 1} is empty; the image may hold fewer classes.")
        elif k and np.all(
            np.abs(means[k] - means[k - 1]) + np.abs(deviations[k] - deviations[k - 1])
            < _ALIKE * deviations[k]
        ):
            notes.append(
                f"Class {k + 1} nearly duplicates class {k}; the image may hold fewer classes."
            )
    return tuple(notes)


def _check_reuse(model: Model, classes: int | None, **fitted: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a result's .model or Model.load(path), not {model!r}")
    checks.unused("beside model", **fitted)
    if classes not in (None, model.classes):
        raise ValueError(f"classes is {classes!r} but the model has {model.classes}")
