"""The posterior energy of a labelling: all that inference needs to know."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.lattice import Lattice
from mrfield.model.priors import Prior
from mrfield.parallel import chunks

MOST_CLASSES = 255


@dataclass(frozen=True)
class LazyCost:
    """Costs that are computed a run of cells at a time, so that no whole table is ever held.

    `rows(cells)` takes a slice of the flattened image and returns its costs, shape (n, classes).
    Each row needs one finite cost, and none may be NaN.
    """

    classes: int
    rows: Callable[[slice], NDArray[np.floating[Any]]]


class Energy:
    """U(x) = sum of cost[i, x_i] + sum over edges of weight * pair cost(x_i, x_j).

    Labels count from 0 in this layer.

    Parameters
    ----------
    lattice
        The sites and edges.
    cost
        Minus the log likelihood of each label at each cell, shape (*lattice.shape, K). An infinite
        cost forbids the label, and a row of zeros is missing data.
    prior
        The pair costs.
    allowed
        False where a site may not take a label; it broadcasts to the shape of `cost`.
    """

    def __init__(
        self,
        lattice: Lattice,
        cost: ArrayLike | LazyCost,
        prior: Prior,
        *,
        allowed: ArrayLike | None = None,
    ) -> None:
        if isinstance(cost, LazyCost):
            checks.unused("on a LazyCost: return infinite costs from it instead", allowed=allowed)
        else:
            table = _checked_table(lattice, cost, allowed)
            cost = LazyCost(table.shape[1], table.__getitem__)
        self.lattice, self.prior, self.cost_rows = lattice, prior, cost.rows
        self.classes = checks.whole_number("the number of classes", cost.classes, 1, MOST_CLASSES)
        self.pair_costs = prior.matrix(self.classes)

    def cost_table(self) -> NDArray[np.float32]:
        """Every cell's costs, shape (*lattice.shape, K). Rows outside the mask mean nothing."""
        table = np.empty((self.lattice.size, self.classes), np.float32)
        for cells in chunks(self.lattice.size):
            table[cells] = self.cost_rows(cells)
        return table.reshape(*self.lattice.shape, self.classes)

    def __call__(self, labels: ArrayLike) -> float:
        """The energy of a labelling. What it holds outside the mask is ignored."""
        labels, inside = np.asarray(labels), self.lattice.inside
        if labels.shape != inside.shape:
            raise ValueError(
                f"the labels have shape {labels.shape}; the lattice has {inside.shape}"
            )
        labels = np.where(inside, labels, 0)
        if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= self.classes:
            raise ValueError(f"labels must be whole numbers from 0 to {self.classes - 1}")
        total, flat, counted = 0.0, labels.reshape(-1, 1), inside.reshape(-1, 1)
        for cells in chunks(self.lattice.size):
            chosen = np.take_along_axis(self.cost_rows(cells), flat[cells], axis=1)
            total += chosen.sum(where=counted[cells], dtype=np.float64)
        for here, there, weights in self.lattice.edges():
            total += (weights * self.pair_costs[labels[here], labels[there]]).sum()
        return float(total)


def _checked_table(lattice: Lattice, cost: ArrayLike, allowed: ArrayLike | None) -> NDArray[Any]:
    table = checks.real_array("cost", cost)
    if table.shape[:-1] != lattice.shape:
        raise ValueError(f"cost has shape {table.shape}; it needs {lattice.shape} and then classes")
    if table.dtype.kind != "f":
        table = table.astype(np.float64)
    if allowed is not None:
        table = np.where(np.broadcast_to(np.asarray(allowed, bool), table.shape), table, np.inf)
    if not np.isfinite(table).all():
        broken = ~np.isfinite(table.min(axis=-1)) & lattice.inside
        if broken.any():
            site = tuple(np.argwhere(broken)[0].tolist())
            raise ValueError(
                f"site {site} has the costs {table[site]}; it needs an allowed label of finite "
                "cost, and no NaN or minus infinity"
            )
    return table.reshape(lattice.size, -1)
