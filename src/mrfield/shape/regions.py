"""Region terms: each turns a view, and a contour in it, into evidence for the object."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy import ndimage

from mrfield import checks
from mrfield.kernels.relaxation import relax_membrane
from mrfield.model.lattice import box_sums
from mrfield.model.noise import Gaussian, Noise
from mrfield.model.observation import Observation
from mrfield.parallel import chunks
from mrfield.shape.appearance import (
    RESOLUTION,
    Codes,
    Palette,
    evidence_of_costs,
    evidence_table,
    levelled,
    tally,
)
from mrfield.shape.curves import Mask, Reals
from mrfield.shape.view import Box, View

_MEMBRANE_REACH = 0.2  # of the object's radius
_MEMBRANE_SWEEPS = 16


class Region(Protocol):
    """The region term of the energy."""

    def evidence(self, box: Box, inside: Mask, trusted: Mask) -> Reals:
        """The evidence in a box, if its `trusted` cells are the object just where `inside` is."""


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Object and background, each with its own share of every Gaussian of a palette."""

    codes: Codes
    colours: int

    def evidence(self, box: Box, inside: Mask, trusted: Mask) -> Reals:
        codes = self.codes[box]
        return evidence_table(tally(codes, inside, trusted, self.colours)).take(codes)


@dataclass(frozen=True, eq=False)
class Given:
    """Evidence that does not depend on the contour."""

    values: Reals

    def evidence(self, box: Box, inside: Mask, trusted: Mask) -> Reals:
        return self.values[box]


@dataclass(frozen=True, eq=False)
class Membranes:
    """The full diffusion snake: each region is a smooth function plus Gaussian noise."""

    values: Reals
    known: Mask

    @classmethod
    def of(cls, view: View) -> Self:
        """The region term of a view."""
        return cls(levelled(view), view.known)

    def evidence(self, box: Box, inside: Mask, trusted: Mask) -> Reals:
        values, known = self.values[box], self.known[box]
        sides = [~inside & trusted & known, inside & trusted & known]
        if not all(side.any() for side in sides):
            return np.zeros(inside.shape)
        reach = _MEMBRANE_REACH * np.sqrt(np.count_nonzero(inside) / np.pi)
        fitted = [membrane(values, side, reach) for side in sides]
        residuals = [(values - smooth).reshape(inside.size, -1) for smooth, _ in fitted]
        own = np.where(inside.reshape(-1, 1), residuals[1], residuals[0])
        blank = Gaussian.blank(2, own, np.full(own.shape[1], RESOLUTION), shared=True)
        noise = blank.refit(own, np.stack(sides, axis=2).reshape(-1, 2).astype(np.float64))
        noise = replace(noise, means=np.zeros_like(noise.means))
        costs = [
            sum(noise.cost(term.reshape(own.shape))[:, 0] for term in (residual, *(reach * slopes)))
            for residual, (_, slopes) in zip(residuals, fitted, strict=True)
        ]
        return np.asarray(evidence_of_costs(np.stack(costs, axis=1)).reshape(inside.shape) * known)


def membrane(values: Reals, region: Mask, reach: float) -> tuple[Reals, Reals]:
    """The u of least (values - u)^2 + reach^2 |grad u|^2 in a region, and its slope on each axis.

    Cells beyond the region take both from the nearest cell in it. As u is smooth, it is found on
    boxes of up to half the reach.
    """
    side = max(int(reach / 2), 1)
    weights, sums = (
        np.pad(box_sums(cells * region[..., None], side, 2), ((1, 1), (1, 1), (0, 0)))
        for cells in (1.0, values)
    )
    heights, tension = sums / np.maximum(weights, 1), (reach / side) ** 2
    stride = 2 / (1 + np.sqrt(1 - (4 * tension / (4 * tension + 1)) ** 2))  # Young's best
    relax_membrane(heights, sums, weights[..., 0], tension, stride, _MEMBRANE_SWEEPS)
    nearest = ndimage.distance_transform_edt(weights[..., 0] == 0, None, False, True)
    smooth = heights[tuple(nearest)]
    slopes = np.array(np.gradient(smooth, side, axis=(0, 1)))[:, *nearest]
    rows, columns = (np.arange(length) // side + 1 for length in region.shape)
    return smooth.take(rows, 0).take(columns, 1), slopes.take(rows, 1).take(columns, 2)


@dataclass(frozen=True)
class RegionModel:
    """The user's choice of region term."""

    probability: bool
    noise: Noise | None
    smooth: bool
    seed: int

    def region(self, view: View) -> Region:
        """The region term on a view."""
        require_contrast(view, "the image")
        if self.probability:
            return Given((2 * view.values[..., 0] - 1) * view.known)
        values = view.values[view.known]
        if self.noise is not None:
            evidence = np.zeros(view.shape)
            evidence[view.known] = evidence_of_costs(self.noise.cost(values))
            return Given(evidence)
        if self.smooth:
            return Membranes.of(view)
        palette = Palette.of(values, np.random.default_rng(self.seed))
        return Mixtures(palette.codes(view), len(palette))


def chosen(
    image: Observation, probability: bool, noise: Noise | None, smoothness: str | None, seed: int
) -> RegionModel:
    """Check the options that choose the region term."""
    if not isinstance(probability, bool | np.bool_):
        raise TypeError("probability must be True or False; pass the probabilities as the image")
    if probability:
        checks.unused("on probabilities", noise=noise, smoothness=smoothness)
        _require_probabilities(image)
    if noise is not None:
        checks.unused("with a given noise model", smoothness=smoothness)
        if not hasattr(noise, "cost"):
            raise TypeError(f"noise must be a noise model of two classes, not {noise!r}")
        if noise.means.shape != (2, image.channels):
            classes, channels = noise.means.shape
            raise ValueError(
                f"noise must have 2 classes and {image.channels} channels, "
                f"but it has {classes} and {channels}"
            )
    if smoothness is not None:
        checks.choice("smoothness", smoothness, ["membrane"])
    return RegionModel(probability, noise, smoothness is not None, seed)


def _require_probabilities(image: Observation) -> None:
    if image.channels != 1:
        raise ValueError(
            f"a probability map has one channel, the object's, but this has {image.channels}"
        )
    for cells in chunks(image.data.size):
        values, known = image.values(cells)
        wrong = values[known & (np.abs(values[:, 0] - 0.5) > 0.5 + 1e-6), 0]
        if wrong.size:
            raise ValueError(f"probabilities lie from 0 to 1, but the image holds {wrong[0]:g}")


def require_contrast(view: View, name: str) -> None:
    """Refuse a view in which no outline could be seen."""
    if not view.known.any():
        raise ValueError(f"{name} has too few pixels with data")
    if not np.ptp(view.values[view.known], axis=0).any():
        raise ValueError(f"{name} has 1 distinct value, so it shows no object")
