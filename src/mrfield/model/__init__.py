"""Lattices, noise models, priors and the energy that joins them."""

from mrfield.model.energy import Energy, LazyCost
from mrfield.model.lattice import Lattice
from mrfield.model.priors import PairCosts, Potts

__all__ = ["Energy", "Lattice", "LazyCost", "PairCosts", "Potts"]
