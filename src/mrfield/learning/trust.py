"""How far a classifier's probabilities are trusted, and how much they are smoothed."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.learning.smoothing import Smoothing
from mrfield.model import Energy, Lattice, LazyCost, Potts
from mrfield.model.beliefs import Beliefs
from mrfield.model.guide import guided_weights
from mrfield.storage import Stored

Floats = NDArray[np.float32]

LEAST_FLOOR = 1e-9


@dataclass(frozen=True)
class Trust(Stored):
    """The model of `refine`: class k costs `offsets[k] - power * log(max(p_k, floor))`.

    Attributes
    ----------
    smoothing
        The Potts prior.
    offsets
        These take back some of the classifier's preference for common classes, which the
        neighbours would otherwise count a second time.
    power
        Below 1 for a classifier that is too sure of itself, above 1 for one that is too timid.
    floor
        The least probability that is believed.
    contrast, usual_step
        The share of an edge's weight that the guide can take away, and the guide's mean squared
        change between neighbours.
    """

    FORMAT = "mrfield-trust"

    smoothing: Smoothing
    offsets: tuple[float, ...]
    power: float = 1.0
    floor: float = LEAST_FLOOR
    contrast: float = 0.0
    usual_step: float = 1.0

    @property
    def beta(self) -> float:
        """The smoothing weight: the cost of two face neighbours having different labels."""
        return self.smoothing.beta

    def evidence(self, probabilities: Floats) -> Floats:
        """The costs without their offsets, for probabilities of shape (K, n)."""
        return np.log(np.maximum(probabilities, np.float32(self.floor))) * np.float32(-self.power)

    def lattice(self, beliefs: Beliefs) -> Lattice:
        """The sites of `beliefs`, with the edges of this prior."""
        grid, guide = beliefs.probabilities, beliefs.guide
        connectivity, weights = min(self.smoothing.connectivity, len(grid.shape)), None
        if (guide is None) != (self.contrast == 0):
            raise ValueError(f"this model was fitted with{'out' * (guide is not None)} a guide")
        if guide is not None:
            weights = guided_weights(guide, connectivity, self.usual_step, self.contrast)
        return Lattice(
            grid.shape,
            mask=grid.mask,
            spacing=grid.spacing,
            connectivity=connectivity,
            diagonal=self.smoothing.diagonal,
            edge_weights=weights,
        )

    def energy(self, beliefs: Beliefs) -> Energy:
        """The posterior energy of `beliefs` under this model."""
        return Energy(self.lattice(beliefs), self.cost(beliefs), Potts(self.beta))

    def cost(self, beliefs: Beliefs) -> LazyCost:
        """The cost of each class at each cell; zero where there is no evidence."""
        classes, offsets = (
            beliefs.probabilities.channels,
            np.array(self.offsets, np.float32)[:, None],
        )
        if classes != len(offsets):
            raise ValueError(f"the model has {len(offsets)} classes; the probabilities, {classes}")

        def cost(cells: slice) -> Floats:
            probabilities, known = beliefs.rows(cells)
            return ((self.evidence(probabilities) + offsets) * known).T

        return LazyCost(classes, cost)

    def _fields(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        smoothing = Smoothing(**fields.pop("smoothing"))
        offsets = tuple(checks.any_number("an offset", offset) for offset in fields.pop("offsets"))
        numbers = {name: checks.real_number(name, x, zero=True) for name, x in fields.items()}
        return cls(smoothing, offsets, **numbers)

    def __str__(self) -> str:
        connectivity = self.smoothing.connectivity
        guide = f", cut by up to {self.contrast:.0%} at the guide's edges" * (self.contrast > 0)
        return (
            f"Potts prior: beta {self.beta:.3g}, connectivity {connectivity}{guide}\n"
            f"Probabilities: at least {self.floor:.2g}, raised to the power {self.power:.2g}"
        )
