"""What it costs for two neighbours to hold a pair of labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks


@dataclass(frozen=True)
class Potts:
    """Neighbours with different labels cost `beta` times the weight of their edge."""

    beta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", checks.real_number("beta", self.beta, zero=True))

    def matrix(self, classes: int) -> NDArray[np.float64]:
        """The cost of each pair of labels on an edge of weight 1, shape (K, K)."""
        return self.beta * (1 - np.eye(classes))


class PairCosts:
    """Neighbours labelled j and k cost `beta * costs[j, k]` times the weight of their edge."""

    def __init__(self, costs: ArrayLike, beta: float = 1.0) -> None:
        self.costs = checks.real_array("pair costs", costs).astype(np.float64)
        self.beta = checks.real_number("beta", beta, zero=True)
        if self.costs.ndim != 2 or self.costs.shape[0] != self.costs.shape[1]:
            raise ValueError(f"pair costs must be a square matrix, not of shape {self.costs.shape}")
        if not np.isfinite(self.costs).all():
            raise ValueError("pair costs must be finite; use a large cost to keep two labels apart")
        if not np.allclose(self.costs, self.costs.T):
            raise ValueError("pair costs must be symmetric, since edges have no direction")

    def matrix(self, classes: int) -> NDArray[np.float64]:
        """The cost of each pair of labels on an edge of weight 1, shape (K, K)."""
        if classes != len(self.costs):
            raise ValueError(f"the pair costs are for {len(self.costs)} classes, not {classes}")
        return self.beta * self.costs


Prior = Potts | PairCosts
