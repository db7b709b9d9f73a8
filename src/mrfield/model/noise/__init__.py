"""How each class gives rise to observed values."""

from mrfield.model.noise.base import Noise
from mrfield.model.noise.gaussian import Gaussian

__all__ = ["Gaussian", "Noise"]
