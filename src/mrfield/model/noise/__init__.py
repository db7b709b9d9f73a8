"""How each class gives rise to observed values."""

from mrfield.model.noise.base import Noise
from mrfield.model.noise.families import Gamma, Poisson, Rician
from mrfield.model.noise.gaussian import Gaussian
from mrfield.model.noise.mixture import Mixture

__all__ = ["Gamma", "Gaussian", "Mixture", "Noise", "Poisson", "Rician"]
