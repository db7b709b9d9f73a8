"""Images with a known truth."""

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference import Chain
from mrfield.model import Energy, Lattice, LazyCost, Potts
from mrfield.model.energy import MOST_CLASSES


def simulate(
    shape: tuple[int, ...],
    classes: int = 3,
    *,
    beta: float = 1.2,
    noise: float = 0.5,
    connectivity: int | None = None,
    sweeps: int = 200,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """Draw labels from a Potts prior, and observe them through Gaussian noise.

    Parameters
    ----------
    shape
        1 to 3 lengths.
    classes
        Class k has mean k.
    beta, connectivity
        The prior, as in `segment`.
    noise
        The standard deviation of the noise.
    sweeps
        Gibbs sweeps from a random start. A strong prior ends up all one class, so the draw is
        stopped on the way there: more sweeps give larger regions.
    rng, threads
        As in `segment`.

    Returns
    -------
    image, truth
        The noisy image and its labels, from 1 to `classes`.
    """
    lengths = tuple(np.atleast_1d(shape).tolist())
    lattice = Lattice(lengths, connectivity=1 if connectivity is None else connectivity)
    classes = checks.whole_number("classes", classes, 1, MOST_CLASSES)
    deviation = checks.real_number("noise", noise, zero=True)
    sweeps = checks.whole_number("sweeps", sweeps, 0)
    flat = LazyCost(classes, lambda cells: np.zeros((classes, cells.stop - cells.start)).T)
    seed = checks.seed_from(rng)
    chain = Chain(Energy(lattice, flat, Potts(beta)), seed=seed, threads=threads)
    chain.run(1, record=False, coupling=0.0)
    chain.run(sweeps, record=False)
    truth = chain.labels + np.uint8(1)
    scatter = np.random.default_rng(seed).standard_normal(lengths, np.float32)
    return truth + np.float32(deviation) * scatter, truth
