"""From an energy to marginals and estimates."""

from mrfield.inference.chain import Chain
from mrfield.inference.errors import mixed_error, segmentation_error, squared_error
from mrfield.inference.estimators import Estimator
from mrfield.inference.exact import ExactPosterior, exact_map, exact_posterior, log_partition
from mrfield.inference.posterior import Diagnostics, Estimate, Posterior
from mrfield.inference.sampling import sample_posterior
from mrfield.inference.settings import Settings

__all__ = [
    "Chain",
    "Diagnostics",
    "Estimate",
    "Estimator",
    "ExactPosterior",
    "Posterior",
    "Settings",
    "exact_map",
    "exact_posterior",
    "log_partition",
    "mixed_error",
    "sample_posterior",
    "segmentation_error",
    "squared_error",
]
