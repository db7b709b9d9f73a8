"""One Gaussian over control points, from which both kinds of prior are built."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from mrfield.shape import alignment
from mrfield.shape.curves import CONTROLS, Points, Reals

MODES = 112  # directions with a variance of their own; the rest share the least
# Deformations that no example shows, as (reach, share of the slack). Bends move whatever is
# near in the plane, and bumps whatever is near along the outline, in control points.
_BENDS = ((1.0, 1.0), (0.4, 0.6))
_BUMPS = ((5.0, 0.45), (1.5, 0.2))


@dataclass(frozen=True, eq=False)
class Component:
    """A Gaussian in the space that is left when shift, turn and scale are taken out.

    Attributes
    ----------
    mean
        Normalised control points.
    basis
        Orthonormal rows of interleaved coordinates, by falling variance.
    variances
        One for each row.
    """

    mean: Points
    basis: Reals
    variances: Reals

    @classmethod
    def of(cls, mean: Points, deviations: Points, slack: float) -> Self:
        """The sum of the outer products of `deviations`, and smooth noise of size `slack`."""
        apart = np.abs(mean[:, None] - mean) ** 2
        smooth = _bumps() + sum(s**2 * np.exp(-apart / (2 * reach**2)) for reach, s in _BENDS)
        seen = np.ascontiguousarray(deviations).view(np.float64)
        covariance = seen.T @ seen + slack**2 * np.kron(smooth, np.eye(2))
        ones = np.ones(CONTROLS)
        poses = np.stack([ones, 1j * ones, mean, 1j * mean]).view(np.float64) / np.sqrt(CONTROLS)
        covariance -= poses.T @ (poses @ covariance)
        covariance -= (covariance @ poses.T) @ poses
        variances, vectors = np.linalg.eigh(covariance)
        leading = slice(None, -MODES - 1, -1)
        return cls(mean, np.ascontiguousarray(vectors.T[leading]), variances[leading].copy())

    def energy(self, controls: Points) -> float:
        """Half the squared Mahalanobis distance of corresponding control points, in any pose."""
        offset = alignment.deviation(controls, self.mean).view(np.float64)
        along = self.basis @ offset
        rest = offset @ offset - along @ along
        return float(along**2 @ (1 / self.variances) + rest / self.variances[-1]) / 2

    def state(self, controls: Points, noise: float = 0.0) -> Reals:
        """The pose and the likeliest coefficients, given control points with this much noise."""
        shift, factor = alignment.pose_of(controls, self.mean)
        along = self.basis @ alignment.deviation(controls, self.mean).view(np.float64)
        along /= 1 + noise**2 / self.variances
        return np.concatenate([[shift.real, shift.imag, factor.real, factor.imag], along])

    def controls(self, states: Reals) -> Points:
        """The control points of a state, or of each of several. The last modes may be left out."""
        pose = np.ascontiguousarray(states[..., :4]).view(np.complex128)
        shape = self.mean + (states[..., 4:] @ self.basis[: states.shape[-1] - 4]).view(
            np.complex128
        )
        return np.asarray(pose[..., :1] + pose[..., 1:] * shape)


@cache
def _bumps() -> Reals:
    ring = np.exp(2j * np.pi * np.arange(CONTROLS) / CONTROLS) * CONTROLS / (2 * np.pi)
    apart = np.abs(ring[:, None] - ring) ** 2
    return np.asarray(sum(s**2 * np.exp(-apart / (2 * reach**2)) for reach, s in _BUMPS))
