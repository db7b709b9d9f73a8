"""Each site on its own: the maximum likelihood labels, and the marginals with no prior."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.grid import checked_costs
from mrfield.model import Energy
from mrfield.parallel import chunks, parallel_map


def cheapest_labels(energy: Energy, threads: int = 1) -> NDArray[np.uint8]:
    """The first label of least cost at each site."""
    labels = np.zeros(energy.lattice.shape, np.uint8)
    _fill(labels.reshape(-1), lambda costs: costs.argmin(axis=0), energy, threads)
    return labels


def independent_marginals(energy: Energy, threads: int = 1) -> NDArray[np.float32]:
    """Each site's normalised likelihoods, zero outside the mask."""

    def normalised(costs: NDArray[Any]) -> NDArray[Any]:
        weights = np.exp(-costs)
        return np.transpose(weights / weights.sum(axis=0))

    shape = (*energy.lattice.shape, energy.classes)
    checks.fits_in_memory(4 * energy.lattice.size * energy.classes, f"marginals of shape {shape}")
    marginals = np.zeros(shape, np.float32)
    _fill(marginals.reshape(-1, energy.classes), normalised, energy, threads)
    return marginals


def _fill(
    rows: NDArray[Any], rule: Callable[[NDArray[Any]], NDArray[Any]], energy: Energy, threads: int
) -> None:
    """Set each site's row by `rule`, which takes costs above the least, shape (K, sites)."""
    mask = energy.lattice.mask

    def fill(cells: slice) -> None:
        sites = slice(None) if mask is None else mask.reshape(-1)[cells]
        costs = np.ascontiguousarray(energy.cost_rows(cells)[sites].T)
        with np.errstate(invalid="ignore"):
            rows[cells][sites] = rule(checked_costs(costs - costs.min(axis=0)))

    parallel_map(fill, chunks(len(rows)), threads)
