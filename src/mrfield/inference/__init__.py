"""From an energy to marginals and estimates."""

from mrfield.inference.chain import Chain
from mrfield.inference.estimators import Estimate, Estimator
from mrfield.inference.posterior import Diagnostics, Posterior
from mrfield.inference.sampling import sample_posterior
from mrfield.inference.settings import Settings

__all__ = [
    "Chain",
    "Diagnostics",
    "Estimate",
    "Estimator",
    "Posterior",
    "Settings",
    "sample_posterior",
]
