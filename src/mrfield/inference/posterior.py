"""Marginal probabilities, and what follows from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.slots import row_modes
from mrfield.model import Energy
from mrfield.parallel import chunks, parallel_map

_UNMEASURED_SPACING = 50


@dataclass(frozen=True)
class Diagnostics:
    """How far the answer can be trusted as a computation.

    Attributes
    ----------
    converged
        Whether `error` fell to the tolerance, or a search came to rest.
    sweeps
        Visits to each site, burn-in included. A graph cut counts as one.
    error
        The measured Monte Carlo error: the standard error of a probability near one half. Other
        probabilities p have about `2 * sqrt(p * (1 - p))` times this. It is 0 for a method that
        does not average draws.
    """

    converged: bool
    sweeps: int
    error: float

    @property
    def sweeps_per_draw(self) -> int:
        """Roughly how many sweeps make the chain forget a labelling, judging by `error`."""
        if not self.error:
            return _UNMEASURED_SPACING
        return int(np.clip(np.nan_to_num(4 * self.sweeps * self.error**2), 10, 200))


EXACT = Diagnostics(converged=True, sweeps=0, error=0.0)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Labels counted from 0, arbitrary outside the mask, and their marginals if any were found."""

    labels: NDArray[np.uint8]
    marginals: NDArray[np.float32] | None
    diagnostics: Diagnostics


@dataclass(frozen=True, eq=False)
class Posterior:
    """Each site's marginal probabilities, shape (*shape, K), zero outside the mask."""

    marginals: NDArray[np.float32]
    diagnostics: Diagnostics

    def modes(self, threads: int = 1) -> NDArray[np.uint8]:
        """The MPM estimate: each site's most probable label, counted from 0."""
        return modes_of(self.marginals, threads)

    def nearest_to_mean(
        self, levels: NDArray[np.float64], energy: Energy, threads: int = 1
    ) -> NDArray[np.uint8]:
        """The TPM estimate: of the labels that `energy` allows, that nearest the mean level."""
        rows = self.marginals.reshape(-1, len(levels))
        offsets = levels - levels.mean()  # a shared offset would magnify the marginals' rounding
        labels = np.empty(len(rows), np.uint8)

        def round_means(cells: slice) -> None:
            gaps = np.abs(rows[cells] @ offsets - offsets[:, None])
            if not rows[cells].all():
                gaps[np.isinf(energy.cost_rows(cells).T)] = np.inf
            labels[cells] = gaps.argmin(axis=0)

        parallel_map(round_means, chunks(len(rows)), threads)
        return labels.reshape(self.marginals.shape[:-1])


def modes_of(marginals: NDArray[np.float32], threads: int = 1) -> NDArray[np.uint8]:
    """The place of the largest value along the last axis."""
    rows = marginals.reshape(-1, marginals.shape[-1])
    modes = np.empty(len(rows), np.uint8)
    parallel_map(lambda cells: row_modes(rows[cells], modes[cells]), chunks(len(rows)), threads)
    return modes.reshape(marginals.shape[:-1])
