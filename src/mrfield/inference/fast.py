"""Marroquin's deterministic approximation to the MPM estimate of a binary field.

Labels are -1 and 1 here. Stage 1 smooths the observed labels g, by solving

    h_i = (sum of w_ij h_j + gamma_i g_i) / (sum of w_ij + gamma_i),

and stage 2 iterates the same equation with the sign of h_i in place of g_i. The weight gamma_i is
twice the gap between a site's costs over beta: for a symmetric channel, the paper's alpha * T0.
"""

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.grid import Grid
from mrfield.inference.posterior import Diagnostics, Estimate
from mrfield.inference.settings import Settings
from mrfield.kernels.relaxation import Floats, relax
from mrfield.model import Energy
from mrfield.progress import Progress

_GAMMAS = (1e-7, 1e12)  # beyond these, float32 sees only the prior or only the data
_LINEAR_TOLERANCE, _STEP_TOLERANCE = 1e-4, 1e-4
_WELL_POSED = 0.01  # the data's mean share in a site's value, from which float32 is enough


def fast_mpm(energy: Energy, settings: Settings) -> Estimate:
    """The sign of the second stage's fixed point."""
    solver = TwoStages(energy, settings)
    field = solver.make_consistent(solver.smooth())
    labels = solver.grid.image((field > 0).view(np.uint8))
    return Estimate(labels, None, Diagnostics(solver.converged, solver.sweeps, 0.0))


class TwoStages:
    """Both stages, on the planes of `grid`. Each may take half of `max_sweeps`."""

    def __init__(self, energy: Energy, settings: Settings) -> None:
        lattice, beta = energy.lattice, _binary_beta(energy)
        needed = lattice.size * (20 * len(lattice.directions) + 72)
        checks.fits_in_memory(needed, f"method='fast' on shape {lattice.shape}")
        self.grid, self._settings = Grid(lattice), settings
        self.sweeps, self.converged = 0, True
        self._weights = self.grid.weights()
        if self._weights.min(initial=0) < 0:
            raise ValueError("method='fast' needs edge weights of zero or more; use 'gibbs'")
        preference = self.grid.preference(energy, 1e30, settings.threads).astype(np.float64)
        typical = float(np.abs(preference).max()) or 1.0
        scale = np.clip(2 / beta, _GAMMAS[0] / typical, 1e200)
        self._data = np.clip(preference * scale, -_GAMMAS[1], _GAMMAS[1])
        self._totals = np.abs(self._data)
        for jump, weights in zip(self.grid.jumps, self._weights, strict=True):
            self._totals += weights
            self._totals[jump:] += weights[:-jump]
        self._totals[self._totals == 0] = 1

    def smooth(self) -> Floats:
        """Stage 1, by conjugate gradients."""
        from scipy import sparse  # slow to import, and only this method needs it
        from scipy.sparse.linalg import cg

        def count(_: NDArray[np.float64]) -> None:
            self.sweeps += 1

        # Scaled to a unit diagonal, so that a few certain sites do not set the tolerance.
        shares = np.abs(self._data) / self._totals
        precision = np.float32 if shares.mean() > _WELL_POSED else np.float64
        jumps, roots = self.grid.jumps, (self._totals**-0.5).astype(precision)
        data = (self._data * roots).astype(precision)
        bands = [
            -weights[:-jump] * roots[:-jump] * roots[jump:]
            for jump, weights in zip(jumps, self._weights, strict=True)
        ]
        system = sparse.diags_array(
            [np.ones_like(roots), *bands, *bands], offsets=[0, *jumps, *-jumps]
        )
        certain = data * (shares > 0.99)
        rest = data - system @ certain
        self._settings.report(Progress("Smoothing", 0.0))
        most = (self._settings.max_sweeps + 1) // 2
        solution, failed = cg(system, rest, rtol=_LINEAR_TOLERANCE, maxiter=most, callback=count)
        self.converged = not failed
        return np.asarray((solution + certain) * roots, np.float32)

    def make_consistent(self, field: Floats, sweeps: int | None = None) -> Floats:
        """Stage 2, in place: to its fixed point, or for a number of `sweeps`."""
        pulls, shares = np.abs(self._data).astype(np.float32), (1 / self._totals).astype(np.float32)
        jumps, limit = self.grid.jumps, self._settings.max_sweeps
        reach = int(jumps.max(initial=0))
        for _ in range(limit - self.sweeps if sweeps is None else sweeps):
            self.sweeps += 1
            if not relax(field, self._weights, jumps, pulls, shares, reach, _STEP_TOLERANCE):
                return field
            self._settings.report(Progress("Smoothing", self.sweeps / limit))
        self.converged = False
        return field


def _binary_beta(energy: Energy) -> float:
    if energy.classes != 2:
        raise ValueError(f"method='fast' is for two labels, not {energy.classes}")
    (same, different), (_, also_same) = energy.pair_costs
    if same != also_same or different <= same:
        raise ValueError("method='fast' needs a Potts prior with beta above zero; use 'gibbs'")
    return float(different - same)
