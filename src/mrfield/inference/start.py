"""A first labelling whose regions already lie where the data put them.

Single-site moves take thousands of sweeps to remove a region of the wrong class. Boxes of sites
have several times less noise, so a short chain on them finds the right regions at once.
"""

import numpy as np

from mrfield.inference.chain import Chain
from mrfield.inference.posterior import modes_of
from mrfield.model import Energy, Lattice, PairCosts, Potts
from mrfield.parallel import chunks

_BOX = 3  # cells along each axis
_MOST_COST = 12.0  # so that one wild value cannot decide its box
_WEAKENING = 0.7
_UPDATES_PER_REPORT = 1 << 29


def start_from_boxes(chain: Chain) -> None:
    """Set the labels of `chain` to the marginal modes of a coarser copy of its problem."""
    lattice = chain.lattice
    factors = tuple(max(round(_BOX * min(lattice.spacing) / step), 1) for step in lattice.spacing)
    pooled = chain.pooled_costs(factors, _MOST_COST)
    beta = _WEAKENING * chain.prior.beta * lattice.total_weight() / (2 * lattice.ndim)
    prior = (
        PairCosts(chain.prior.costs, beta) if isinstance(chain.prior, PairCosts) else Potts(beta)
    )
    energy = Energy(Lattice(pooled.shape[:-1]), pooled, prior)
    coarse = Chain(energy, seed=chain.seed ^ 1, threads=chain.threads, device=chain.device)
    coarse.run(16, record=False, coupling=np.linspace(0.3, 1, 16))
    coarse.run(4)
    labels = modes_of(coarse.marginals(), chain.threads)
    for axis in reversed(range(lattice.ndim)):
        labels = labels.take(np.arange(lattice.shape[axis]) // factors[axis], axis=axis)
    chain.labels = labels


def portions(chain: Chain, sweeps: int) -> list[slice]:
    """Runs of sweeps that are short enough to report between."""
    return chunks(sweeps, max(_UPDATES_PER_REPORT // chain.lattice.sites, 8))
