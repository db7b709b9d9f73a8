"""Segmentation with nothing to tune."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import Estimator, Settings
from mrfield.learning.fitted import Model
from mrfield.learning.guidance import with_atlas, with_seeds
from mrfield.learning.learn import learn
from mrfield.learning.smoothing import SmoothingSearch
from mrfield.learning.survey import Effects
from mrfield.learning.whiteness import fit_by_whiteness
from mrfield.model import Lattice
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.noise import Noise
from mrfield.model.observation import Observation
from mrfield.parallel import chunks
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.result import Segmentation

MODEL_OPTIONS = (
    *("classes", "seeds", "atlas", "noise", "beta", "connectivity", "model", "fit"),
    *vars(Effects()),
)

_ALIKE = 0.35  # deviations


def segment(
    image: ArrayLike,
    classes: int | str = "auto",
    *,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    seeds: ArrayLike | None = None,
    atlas: ArrayLike | None = None,
    noise: str | Noise | None = None,
    beta: float | None = None,
    connectivity: int | None = None,
    shading: bool | None = None,
    partial_volume: bool | None = None,
    mixture: bool | None = None,
    clipped: bool | None = None,
    outliers: bool | None = None,
    correlated: bool | None = None,
    model: Model | None = None,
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
    """Label each site of a noisy image, with probabilities. What is not given is fitted.

    Parameters
    ----------
    image
        A signal, an image or a volume. NaN, infinity and masked entries are missing data, which
        are labelled from their neighbours. A Dask or Zarr array is processed in blocks.
    classes
        How many classes there are. "auto" takes the number from the seeds, atlas or model, or
        else counts them. Give it if you know it: that is quicker, and safer on real images.
    mask
        Non-zero at the sites to label. The others get 0 and influence nothing.
    spacing
        The distance between sites along each axis. Nearer neighbours count for more.
    channel_axis
        The axis that holds colours or bands, if there is one.
    nodata
        A value that marks missing data.
    seeds
        Scribbles: 0 where unknown, and elsewhere the label of the class. They train the classes,
        which may then differ in texture alone, and they keep their labels.
    atlas
        Prior probabilities, shape (*shape, K). The classes follow the order of its channels.
    noise
        "gaussian" for a covariance per class, "gaussian-shared" for one in all, "poisson" for
        counts, "rician" for magnitude MRI, "gamma" for speckle, "texture" for classes that differ
        in pattern, or a model of your own. The default suits most images.
    beta
        The smoothing weight: 0 labels each site alone, and 1 to 2 is strong. Given without
        `connectivity`, it applies to face neighbours.
    connectivity
        1 for face neighbours, up to the number of axes for all that touch.
    shading, partial_volume, mixture, clipped, outliers, correlated
        Force in or out: uneven brightness; sites that mix two classes; classes that are skewed or
        have several modes; saturated values; wild values; noise that neighbours share. By default
        each is in if the image shows it, and `result.model` says which were.
    model
        The `.model` of an earlier result, to keep its classes and their numbers. Only the shading
        is fitted again.
    estimator
        "mpm" makes the fewest wrong sites on average, and "tpm" the least squared error in the
        class means. "map" is the most probable labelling, and "ml" ignores the neighbours.
    method
        For "mpm" and "tpm": "auto", "gibbs", "metropolis", "cluster", "exact" or "fast". For
        "map": "cut", "anneal", "icm" or "exact". The first is the default.
    fit
        How `beta` is chosen: "predictive" (the default), or "whiteness" for the paper's search,
        which needs `classes` and assumes flat classes in Gaussian noise of one variance.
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
        Classes are numbered from 1 by rising mean, with 0 outside the mask. For a Dask or Zarr
        array it is a `BlockSegmentation`, whose arrays are lazy.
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
        count = classes if isinstance(classes, int) and 0 < classes <= MOST_CLASSES else 2
        needed = math.prod(observed.shape) * (8 * count + 8)
        checks.fits_in_memory(
            needed, f"segmenting shape {observed.shape} in memory, not in blocks,"
        )
        observed, model = fitted(
            observed,
            settings,
            classes=classes,
            seeds=seeds,
            atlas=atlas,
            noise=noise,
            beta=beta,
            connectivity=connectivity,
            model=model,
            fit=fit,
            shading=shading,
            partial_volume=partial_volume,
            mixture=mixture,
            clipped=clipped,
            outliers=outliers,
            correlated=correlated,
        )
        seen = model.observe(observed, threads=settings.threads)
        estimate = chosen(model.energy_of_observed(seen), settings, model.levels)
    seen = seen.detached(settings.threads)
    energy, found = model.energy_of_observed(seen), model.effects
    known = estimate.labels if estimate.marginals is None else estimate.marginals
    return Segmentation.of(
        estimate,
        energy,
        settings,
        model.numbers,
        model,
        notes=_idle_classes(model, estimate.labels, energy.lattice, guided=observed.guided),
        fractions=partial(_fractions, model.noise, seen, known)
        if found["partial_volume"]
        else None,
        shading=partial(_shading, seen) if found["shading"] else None,
    )


def fitted(
    observed: Observation,
    settings: Settings,
    *,
    classes: int | str,
    seeds: ArrayLike | None,
    atlas: ArrayLike | None,
    noise: str | Noise | None,
    beta: float | None,
    connectivity: int | None,
    model: Model | None,
    fit: str | None,
    **forced: bool | None,
) -> tuple[Observation, Model]:
    """The image with its seeds and atlas, and the model that `MODEL_OPTIONS` call for."""
    effects = Effects(**forced)
    if model is not None:
        _check_reuse(model, noise=noise, beta=beta, connectivity=connectivity, fit=fit, **forced)
    observed, count, numbers = _guided(observed, classes, seeds, atlas, model, noise)
    if model is not None:
        return observed, model.adapted(observed, settings.seed, settings.threads)
    if fit is not None and checks.choice("fit", fit, ("predictive", "whiteness")) == "whiteness":
        checks.unused(
            "with fit='whiteness'", seeds=seeds, atlas=atlas, noise=noise, beta=beta, **forced
        )
        if count is None:
            raise ValueError("fit='whiteness' cannot count the classes; give their number")
        return observed, fit_by_whiteness(observed, count, settings, connectivity)
    search = SmoothingSearch(observed.shape, observed.spacing, beta, connectivity)
    model = learn(observed, count, noise, effects, search, settings)
    return observed, replace(model, labels=numbers)


def _guided(
    image: Observation,
    classes: int | str,
    seeds: ArrayLike | None,
    atlas: ArrayLike | None,
    model: Model | None,
    noise: str | Noise | None,
) -> tuple[Observation, int | None, NDArray[Any] | None]:
    """The image with its seeds and atlas, the number of classes if known, and any seeds' labels."""
    counts, numbers = {}, None
    if isinstance(classes, str):
        checks.choice("classes, unless it is a number,", classes, ["auto"])
    else:
        counts["classes is"] = checks.whole_number("classes", classes, 1, MOST_CLASSES)
    if model is not None:
        counts["the model has"] = model.classes
    if noise is not None and hasattr(noise, "means"):
        counts["the noise model has"] = len(noise.means)
    if atlas is not None:
        image = with_atlas(image, atlas)
        counts["the atlas has"] = np.shape(image.atlas)[-1]  # type: ignore[arg-type]
    if seeds is not None:
        image, numbers = with_seeds(image, seeds, None if model is None else model.numbers)
        counts[f"the seeds' values {numbers.tolist()} make"] = len(numbers)
    if len(set(counts.values())) > 1:
        claims = ", ".join(f"{source} {count}" for source, count in counts.items())
        raise ValueError(f"the numbers of classes differ: {claims}")
    return image, next(iter(counts.values()), None), numbers


def _fractions(noise: Any, image: Observation, known: NDArray[Any]) -> NDArray[np.float32]:
    """Each class's share of each site. `known` holds the probabilities, or else the labels."""
    classes, inside = len(noise.means), image.lattice().inside
    rows, single = known.reshape(inside.size, -1), np.eye(classes, dtype=np.float32)
    fractions = np.empty((inside.size, classes), np.float32)
    for cells in chunks(inside.size):
        chances = (
            rows[cells] if known.ndim > inside.ndim else single.take(rows[cells, 0], 0, mode="clip")
        )
        values, present = image.values(cells)
        fractions[cells] = chances
        fractions[cells][present] = noise.shares(values[present], chances[present])
    fractions = fractions.reshape(*inside.shape, classes)
    fractions *= inside[..., None]
    return fractions


def _shading(image: Observation) -> NDArray[np.float32]:
    """The brightness that the shading adds to a typical site, for each channel if several."""
    assert image.shading is not None
    field = np.empty((math.prod(image.shape), image.channels), np.float32)
    for cells in chunks(len(field)):
        field[cells] = image.shading.field(image.shape, cells)[:, : image.channels]
    return field.reshape(image.shape if image.channels == 1 else (*image.shape, -1))


def _idle_classes(
    model: Model, labels: NDArray[np.uint8], lattice: Lattice, *, guided: bool
) -> tuple[str, ...]:
    """Name the classes that the image does not support."""
    means, deviations, notes = model.noise.means, model.noise.deviations, []
    sites = labels if lattice.mask is None else labels[lattice.mask]
    for k, number in enumerate(model.numbers):
        change = np.abs(means[k] - means[k - 1]) + np.abs(deviations[k] - deviations[k - 1])
        if not any((sites.reshape(-1)[cells] == k).any() for cells in chunks(sites.size)):
            notes.append(f"Class {number} is empty; the image may hold fewer classes.")
        elif k and not guided and np.all(change < _ALIKE * deviations[k]):
            notes.append(
                f"Class {number} nearly duplicates class {model.numbers[k - 1]}; "
                "the image may hold fewer classes."
            )
    return tuple(notes)


def _check_reuse(model: Model, **fitted: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a result's .model or Model.load(path), not {model!r}")
    checks.unused("beside model", **fitted)
