"""Marginal probabilities, and what follows from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.slots import row_modes
from mrfield.parallel import chunks, parallel_map


@dataclass(frozen=True)
class Diagnostics:
    """How far the answer can be trusted as a computation.

    Attributes
    ----------
    converged
        Whether `error` fell to the tolerance.
    sweeps
        Visits to each site, burn-in included.
    error
        The measured Monte Carlo error: the standard error of a probability near one half. Other
        probabilities p have about `2 * sqrt(p * (1 - p))` times this.
    """

    converged: bool
    sweeps: int
    error: float

    @property
    def sweeps_per_draw(self) -> int:
        """Roughly how many sweeps make the chain forget a labelling, judging by `error`."""
        return int(np.clip(np.nan_to_num(4 * self.sweeps * self.error**2), 10, 200))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Each site's marginal probabilities, shape (*shape, K), zero outside the mask."""

    marginals: NDArray[np.float32]
    diagnostics: Diagnostics

    def modes(self, threads: int = 1) -> NDArray[np.uint8]:
        """The MPM estimate: each site's most probable label, counted from 0."""
        return modes_of(self.marginals, threads)


def modes_of(marginals: NDArray[np.float32], threads: int = 1) -> NDArray[np.uint8]:
    """The place of the largest value along the last axis."""
    rows = marginals.reshape(-1, marginals.shape[-1])
    modes = np.empty(len(rows), np.uint8)
    parallel_map(lambda cells: row_modes(rows[cells], modes[cells]), chunks(len(rows)), threads)
    return modes.reshape(marginals.shape[:-1])
