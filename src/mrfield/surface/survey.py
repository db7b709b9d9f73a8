"""Noise, roughness and bending, from the likelihood of small groups of nearby samples.

Without lines, a group is Gaussian, and its covariance is a sum of three known matrices. In the
eigenvectors of the membrane's, the other two are nearly diagonal, so each group gives a short
spectrum whose variances are linear in the three unknowns.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.spatial import KDTree

from mrfield.surface.relief import FINEST
from mrfield.surface.samples import Flags, Samples

Table = NDArray[np.float64]

_GROUP, _GROUPS = 16, 400
_THINNINGS = (1, 6)  # wider groups see the gentle shapes that noise hides from narrow ones
_MOST_SAMPLES, _TILE = 30_000, 32
_LATTICE_OFFSET = 1.6169  # a lattice membrane's variogram is (log r + this) / (2 pi)
_MISFIT = 2.5  # a group whose mean square is this many times the expected one holds a break
_FEWEST_CLEAN = 0.05  # share of groups away from steps, below which all are used
_LEAST_WEIGHT = 0.2  # of a typical sample's; the noise of poorer ones would swamp their groups
_ROUNDS = 12


@dataclass(frozen=True)
class Lengths:
    """Three standard deviations, as in `SurfaceModel`."""

    noise: float
    roughness: float
    bending: float


@dataclass(frozen=True)
class Survey:
    """The lengths of the smooth parts and of everything."""

    smooth: Lengths
    whole: Lengths


def survey(samples: Samples, near_steps: Flags, plate: bool, noise: float | None) -> Survey:
    """Fit the lengths by restricted maximum likelihood. A given `noise` is held."""
    rng = np.random.default_rng(0)
    rows, columns = _some_places(samples, rng)
    places = np.column_stack([rows, columns]) * samples.aspect
    values = samples.values[:, rows, columns].T.astype(np.float64)
    weight = samples.weight[rows, columns].astype(np.float64)
    if len(places) < (6 if plate else 3):
        spread = max(float(values.std(axis=0).max()), FINEST)
        extent = max(float(np.ptp(places, axis=0).max()), 1.0)
        guess = Lengths(noise or FINEST, spread, spread / extent)
        return Survey(guess, guess)
    spectra, clean = [], []
    for thinning in _THINNINGS:
        if thinning == 1 or len(places) >= 4 * _GROUP * thinning:
            kept = rng.permutation(len(places))[: len(places) // thinning]
            size = min(_GROUP, len(kept))
            _, groups = KDTree(places[kept]).query(places[kept[:_GROUPS]], size)
            groups = kept[groups]
            spectra.append(_spectra(places[groups], values[groups], weight[groups], plate))
            clean.append(~near_steps[rows[groups], columns[groups]].any(axis=1))
    power, basis = (np.concatenate(part) for part in zip(*spectra, strict=True))
    whole = _maximise(power, basis, noise, 0)
    if np.count_nonzero(clean[0]) < _FEWEST_CLEAN * len(clean[0]):
        clean[0][:] = True
    narrow, kept = int(np.count_nonzero(clean[0])), np.concatenate(clean)
    smooth = _maximise(power[kept], basis[kept], noise, narrow)
    return Survey(_shrunk(smooth, basis[kept][:narrow]), whole)


def _shrunk(lengths: Lengths, basis: Table) -> Lengths:
    """Where noise holds most of the power, the rest is mostly chance and small steps."""
    powers = basis[basis[..., 1] > 0] * np.square(astuple(lengths))
    share = float(np.mean(1 - powers[:, 0] / powers.sum(axis=1)))
    return Lengths(lengths.noise, share * lengths.roughness, share * lengths.bending)


def _some_places(samples: Samples, rng: np.random.Generator) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of the good samples, in random tiles only if there are very many."""
    known = samples.weight > _LEAST_WEIGHT
    known = known if known.any() else samples.weight > 0
    share = _MOST_SAMPLES / np.count_nonzero(known)
    if share < 1:
        height, width = samples.shape
        lots = rng.random((-(-height // _TILE), -(-width // _TILE))).astype(np.float32)
        lots = lots.repeat(_TILE, 0)[:height].repeat(_TILE, 1)[:, :width]
        known &= lots <= np.quantile(lots[known][::61], share)
    return np.nonzero(known)


def _spectra(places: Table, values: Table, weight: Table, plate: bool) -> tuple[Table, Table]:
    """Each group's power (groups, size), and its expected power for unit lengths (..., 3)."""
    size = places.shape[1]
    places = places - places.mean(axis=1, keepdims=True)
    distance = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1)
    logarithm = np.log(np.where(distance > 0, distance, 1))
    membrane = -np.maximum(logarithm + _LATTICE_OFFSET, 0.5) * (distance > 0) / (2 * math.pi)
    bending = distance**2 * logarithm / (8 * math.pi)
    trend = np.concatenate([np.ones_like(places[..., :1]), places * plate], axis=-1)
    free = np.eye(size) - trend @ np.linalg.pinv(trend, 1e-9)
    strengths, modes = np.linalg.eigh(free @ membrane @ free)
    used = strengths > 1e-6  # the others are the trend, which has no prior
    modes = modes * used[:, None]
    basis = [
        np.einsum("gik,gi->gk", modes**2, 1 / weight),
        strengths * used,
        (modes * (bending @ modes)).sum(axis=1).clip(0) * plate,
    ]
    return np.square(modes.transpose(0, 2, 1) @ values).mean(axis=-1), np.stack(basis, axis=-1)


def _maximise(power: Table, basis: Table, noise: float | None, narrow: int) -> Lengths:
    """Fisher scoring of the three variances, each step a least squares fit of the powers.

    With `narrow` above 0, groups that fit badly are left out, but never most of the first `narrow`.
    """
    used = basis[..., 1] > 0
    counts = np.maximum(used.sum(axis=1), 1)
    level = float(np.median(power.sum(axis=1) / counts)) + FINEST**2
    variances = level / 3 / np.maximum(np.median(basis[used], axis=0), 1e-9)
    kept, first = np.ones(len(power), bool), int(noise is not None)
    variances[:first] = (noise or 0) ** 2
    for _ in range(_ROUNDS):
        expected = basis @ variances + 1e-30
        if narrow:
            misfit = (used * power / expected).sum(axis=1) / counts
            kept = misfit <= max(_MISFIT, float(np.quantile(misfit[:narrow], 0.4)))
        chosen = used & kept[:, None]
        shares = basis[chosen] * variances / expected[chosen, None]
        wanted = power[chosen] / expected[chosen] - shares[:, :first].sum(axis=1)
        sizes = np.linalg.norm(shares[:, first:], axis=0) + 1e-30
        factors = nnls(shares[:, first:] / sizes, wanted)[0] / sizes
        variances[first:] = np.maximum(variances[first:] * factors.clip(0.05), (FINEST / 100) ** 2)
    fitted, roughness, bending = np.sqrt(variances).tolist()
    return Lengths(noise or max(fitted, FINEST), roughness, bending)
