"""One entry to every estimator of a label field."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.posterior import Diagnostics
from mrfield.inference.sampling import SAMPLERS, sample_posterior
from mrfield.inference.settings import Settings
from mrfield.model.energy import Energy

METHODS = {"mpm": tuple(SAMPLERS)}  # each estimator's algorithms, the default first


@dataclass(frozen=True, eq=False)
class Estimate:
    """Labels counted from 0, arbitrary outside the mask, and their marginals if any were found."""

    labels: NDArray[np.uint8]
    marginals: NDArray[np.float32] | None
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Estimator:
    """A checked choice of estimator and algorithm."""

    name: str
    method: str

    @classmethod
    def of(
        cls,
        estimator: str = "mpm",
        method: str | None = None,
        *,
        tolerance: float | None = None,
        max_sweeps: int | None = None,
        device: str = "cpu",
    ) -> "Estimator":
        """Check the user's options against each other, before any work is done."""
        methods = METHODS[checks.choice("estimator", estimator, METHODS)]
        return cls(
            estimator, methods[0] if method is None else checks.choice("method", method, methods)
        )

    def __call__(
        self, energy: Energy, settings: Settings, levels: NDArray[np.float64] | None = None
    ) -> Estimate:
        """Estimate the labels. `levels` holds each label's value where labels have an order."""
        posterior = sample_posterior(energy, settings, self.method)
        return Estimate(
            posterior.modes(settings.threads), posterior.marginals, posterior.diagnostics
        )
