"""Marroquin's search for the smoothing that leaves the most even residuals.

It has one parameter, gamma = 2 * alpha / beta, where alpha is what a site pays for taking the label
next to the one that it shows. The search fails on grain that is finer than its blocks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mrfield.inference import Estimator, Settings
from mrfield.learning.fit import fit_model
from mrfield.learning.fitted import Model
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import Smoothing, SmoothingSearch
from mrfield.model import Energy, Potts
from mrfield.model.channel import Channel
from mrfield.model.lattice import box_sums
from mrfield.model.noise import Gaussian, Noise
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation
from mrfield.progress import Progress, ignore

AnyNoise = TypeVar("AnyNoise", bound=Noise)

_LEAST_GAMMA = 0.23 / 4  # for each neighbour; the most is 2, where the answer is the input
_COARSE, _FINE = 9, 6  # values of gamma
_BLOCK_SITES = 64
_SEARCHED_SITES = 1 << 17
_ROUNDS, _SWEEPS_A_ROUND = 3, 120


@dataclass(frozen=True)
class _Family(Generic[AnyNoise]):
    """Noise of one parameter: its alpha, each site's residual, and the fit to residuals."""

    alpha: Callable[[AnyNoise], float]
    residuals: Callable[[AnyNoise, Table, NDArray[np.uint8]], Table]
    refit: Callable[[AnyNoise, float], AnyNoise]


def fit_by_whiteness(
    image: Observation, classes: int, settings: Settings, connectivity: int | None = None
) -> Model:
    """Classes in additive Gaussian noise of one variance, with beta from the whiteness search."""
    search = SmoothingSearch(image.shape, image.spacing, None, connectivity)
    usual = replace(search, beta=search.first().beta)
    start = fit_model(image, classes, "gaussian-shared", usual, settings)
    if classes == 1:
        return start
    first = cast(Gaussian, start.noise)
    noise, smoothing = _whitest(image, first, _GAUSSIAN, "gibbs", connectivity, settings)
    return replace(start, noise=noise, smoothing=smoothing)


def fit_channel_by_whiteness(
    codes: Observation, classes: int, method: str, connectivity: int | None, settings: Settings
) -> tuple[Channel, Smoothing]:
    """The same for a symmetric channel. `method` is "fast" or a sampler."""
    noise = Channel(classes, 0.0)
    first = noise.with_rate(noise.blind_rate / 2)
    found, smoothing = _whitest(codes, first, _CHANNEL, method, connectivity, settings)
    return (found if smoothing.beta else noise), smoothing


def whiteness(residuals: Table, known: NDArray[np.bool_]) -> float:
    """Minus the summed squares by which the blocks' mean residuals differ from the whole's.

    Differences are relative, and a block that is partly known counts for that part.
    """
    side = round(_BLOCK_SITES ** (1 / max(sum(length > 1 for length in known.shape), 1)))
    sums = box_sums(np.where(known, residuals, 0.0), side, known.ndim)
    counts = box_sums(known.astype(np.float64), side, known.ndim)
    if not sums.any():
        return -math.inf
    sums, counts = sums[counts > 0], counts[counts > 0]
    spread = np.square(sums / counts / (sums.sum() / counts.sum()) - 1)
    return -float(spread @ counts) / _BLOCK_SITES


def _whitest(
    image: Observation,
    first: AnyNoise,
    family: _Family[AnyNoise],
    method: str,
    connectivity: int | None,
    settings: Settings,
) -> tuple[AnyNoise, Smoothing]:
    part = mosaic(image, _SEARCHED_SITES, settings.threads)
    lattice, (values, known) = part.lattice(connectivity or 1), part.values()
    estimator, rounds = Estimator.of("mpm", method), 1 if method == "fast" else _ROUNDS
    sweeps = Settings.max_sweeps if method == "fast" else _SWEEPS_A_ROUND
    brief = replace(settings, max_sweeps=sweeps, report=ignore)
    tried: dict[float, tuple[float, AnyNoise]] = {}

    def attempt(gamma: float) -> None:
        settings.report(Progress("Fitting", len(tried) / (_COARSE + _FINE)))
        noise, residuals = first, np.zeros(len(values))
        for _ in range(rounds):  # with gamma held, beta follows the refitted noise
            energy = Energy(lattice, part.cost(noise), Potts(2 * family.alpha(noise) / gamma))
            labels = estimator(energy, brief).labels.reshape(-1)
            residuals[known] = family.residuals(noise, values[known], labels[known])
            noise = family.refit(noise, float(residuals[known].mean()))
        tried[gamma] = whiteness(residuals.reshape(part.shape), known.reshape(part.shape)), noise

    def best() -> float:
        return max(tried, key=lambda gamma: tried[gamma][0])

    coarse = np.geomspace(_LEAST_GAMMA, 2, _COARSE) * (lattice.total_weight() or 1)
    for gamma in coarse.tolist():
        attempt(gamma)
    offsets = np.delete(np.linspace(-1, 1, _FINE + 3)[1:-1], _FINE // 2)
    for gamma in (best() * (coarse[1] / coarse[0]) ** offsets).tolist():
        if coarse[0] < gamma < coarse[-1]:
            attempt(gamma)
    score, noise = tried[best()]
    beta = 2 * family.alpha(noise) / best() if score > -math.inf else 0.0
    return noise, Smoothing(beta, lattice.connectivity)


def _squared_lengths(noise: Gaussian, offsets: Table) -> Table:
    """In units of the noise."""
    precision = np.linalg.inv(noise.covariances[0])
    return np.asarray(((offsets @ precision) * offsets).sum(axis=-1))


def _gaussian_alpha(noise: Gaussian) -> float:
    gaps = _squared_lengths(noise, noise.means[:, None] - noise.means)
    np.fill_diagonal(gaps, np.inf)
    return float(gaps.min(axis=1).mean()) / 2


def _gaussian_refit(noise: Gaussian, mean_square: float) -> Gaussian:
    channels = noise.means.shape[1]
    scaled = noise.covariances * mean_square / channels
    floor = np.eye(channels) * np.square(noise.resolution) + 1e-9 * noise.covariances
    return replace(noise, covariances=scaled + floor)


_GAUSSIAN = _Family[Gaussian](
    _gaussian_alpha,
    lambda noise, values, labels: _squared_lengths(noise, values - noise.means[labels]),
    _gaussian_refit,
)
_CHANNEL = _Family[Channel](
    lambda noise: noise.alpha,
    lambda noise, values, labels: (values[:, 0] != labels).astype(np.float64),
    Channel.with_rate,
)
