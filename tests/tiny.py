"""Problems small enough to enumerate, and the test that a sampler draws from them."""

from dataclasses import dataclass, field

import naive
import numpy as np
from scipy import stats

from mrfield.model import Energy, Lattice, PairCosts, Potts


@dataclass
class Tiny:
    shape: tuple
    classes: int
    prior: object
    lattice: dict = field(default_factory=dict)
    forbid: bool = False

    @property
    def cost(self):
        cost = 1.5 * np.random.default_rng(7).random((*self.shape, self.classes))
        if self.forbid:
            cost.reshape(-1, self.classes)[[0, 2], [0, self.classes - 1]] = np.inf
        return cost

    @property
    def inside(self):
        return self.lattice.get("mask", np.ones(self.shape, bool))

    def energy(self):
        return Energy(Lattice(self.shape, **self.lattice), self.cost, self.prior)

    def states(self):
        return naive.enumerate_states(self.cost, self.prior.matrix(self.classes), **self.lattice)

    def copies(self, count, prior=None):
        """Many copies along the first axis, with a row of no sites between them."""

        def repeat(array):
            padded = np.concatenate([array, np.zeros_like(array[:1])])
            return np.concatenate([padded] * count)

        options = {**self.lattice, "mask": repeat(self.inside)}
        if "edge_weights" in options:
            options["edge_weights"] = {d: repeat(w) for d, w in options["edge_weights"].items()}
        lattice = Lattice(options["mask"].shape, **options)
        return Energy(lattice, repeat(self.cost), prior or self.prior)

    def agreement(self, draws):
        """The p-value of the state frequencies among `draws`, labellings of `copies`."""
        states, energies = self.states()
        labels = np.concatenate([draw[draw != 255] for draw in draws]).reshape(-1, states.shape[1])
        numbers = np.ravel_multi_index(labels.T, (self.classes,) * states.shape[1])
        seen = np.bincount(numbers, minlength=len(states))
        expected = naive.probabilities(energies) * len(labels)
        assert not seen[expected == 0].any()
        bins = np.where(expected < 5, np.argsort(expected)[-1], np.arange(len(states)))
        seen, expected = np.bincount(bins, seen), np.bincount(bins, expected)
        return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


def _weights(shape, directions, low):
    rng = np.random.default_rng(3)
    return {direction: rng.uniform(low, 2, shape) for direction in directions}


_HOLED = np.array([[1, 1, 0], [1, 0, 1], [1, 1, 1]], bool)
_ORDERED = PairCosts([[0, 0.4, 1.5], [0.4, 0.1, 0.6], [1.5, 0.6, 0]])

PROBLEMS = {
    "line": Tiny((6,), 3, Potts(0.9)),
    "square": Tiny((3, 3), 2, Potts(0.7)),
    "three labels": Tiny((2, 3), 3, Potts(0.8)),
    "diagonals": Tiny((3, 3), 2, Potts(0.5), {"connectivity": 2, "diagonal": 0.7}),
    "masked": Tiny((3, 3), 2, Potts(0.6), {"mask": _HOLED, "connectivity": 2}),
    "cube": Tiny((2, 2, 2), 2, Potts(0.7)),
    "cube, edges": Tiny((2, 2, 2), 2, Potts(0.4), {"connectivity": 2}),
    "cube, corners": Tiny((2, 2, 2), 2, Potts(0.5), {"connectivity": 3, "spacing": (2, 1, 1.3)}),
    "weighted": Tiny(
        (2, 3), 3, Potts(0.8), {"edge_weights": _weights((2, 3), [(1, 0), (0, 1)], 0)}
    ),
    "signed": Tiny(
        (3, 3),
        2,
        Potts(0.6),
        {"connectivity": 2, "edge_weights": _weights((3, 3), [(0, 1), (1, -1)], -1)},
    ),
    "pair costs": Tiny((2, 3), 3, _ORDERED, {"connectivity": 2}),
    "forbidden": Tiny((2, 3), 3, Potts(0.8), forbid=True),
}
