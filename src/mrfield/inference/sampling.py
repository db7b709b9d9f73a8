"""The one loop that runs any sampler until its measured error is small enough."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.chain import Chain
from mrfield.inference.posterior import Diagnostics, Posterior
from mrfield.inference.settings import Settings
from mrfield.inference.start import start_from_boxes
from mrfield.model.energy import Energy
from mrfield.parallel import chunks
from mrfield.progress import Progress, Reporter, ignore

# A sampler moves a chain on by some sweeps, leaves its distribution unchanged, and records.
Sampler = Callable[[Chain, int], None]
SAMPLERS: dict[str, Sampler] = {
    "gibbs": partial(Chain.run, move="gibbs"),
    "metropolis": partial(Chain.run, move="metropolis"),
}

WARM_UP = 48
_MOBILE_STRENGTH = 5.0  # beta times the total weight; boundaries stick above this
_FINE_ERROR, _CHEAP_UPDATES = 0.03, 1 << 25
_FIRST_CHECK = 23
_CHECKS_PER_DOUBLING = 2
_UPDATES_PER_REPORT = 1 << 29
_LEAST_DOUBT = 1e-3  # a site's share; keeps a few odd sites in a clear image from ruling the error


def warm_up(chain: Chain, sweeps: int = WARM_UP, report: Reporter = ignore) -> None:
    """Start `chain` near equilibrium and burn it in."""
    report(Progress("Warming up", 0.0))
    start_from_boxes(chain)
    strength = max(chain.prior.beta * chain.lattice.total_weight(), _MOBILE_STRENGTH)
    coupling = np.minimum(np.geomspace(1, _MOBILE_STRENGTH / strength, sweeps)[::-1] * 1.05, 1)
    for part in portions(chain, sweeps):
        chain.run(len(coupling[part]), record=False, coupling=coupling[part])
        report(Progress("Warming up", part.stop / sweeps))


def sample_posterior(
    energy: Energy, settings: Settings | None = None, method: str = "gibbs"
) -> Posterior:
    """The marginals of `energy`, averaged over a chain that stops on its own Monte Carlo error."""
    settings = settings or Settings.of()
    sampler = SAMPLERS[checks.choice("method", method, SAMPLERS)]
    chain = settings.chain(energy)
    warm_up(chain, min(WARM_UP, (settings.max_sweeps + 2) // 4), settings.report)
    diagnostics = converge(chain, sampler, settings)
    chain.release_costs()
    return Posterior(chain.marginals(), diagnostics)


def converge(chain: Chain, sampler: Sampler, settings: Settings) -> Diagnostics:
    """Record sweeps until the two halves of the record agree to within the tolerance."""
    budget = settings.max_sweeps - chain.sweeps
    history: list[tuple[int, NDArray[np.float32]]] = []
    error = math.inf
    for goal in _checkpoints(budget):
        for part in portions(chain, goal - chain.recorded):
            sampler(chain, part.stop - part.start)
            # The error falls with the square root of the sweeps.
            done = max(chain.recorded / budget, min((settings.tolerance / error) ** 2, 1))
            settings.report(Progress("Sampling", done, chain.marginals))
        history.append((goal, chain.watched_sums()))
        if len(history) > _CHECKS_PER_DOUBLING:
            error = split_error(*history.pop(0), *history[-1])
            polishing = settings.polish and goal * chain.lattice.sites < _CHEAP_UPDATES
            if error <= (_FINE_ERROR if polishing else settings.tolerance):
                break
    return Diagnostics(error <= settings.tolerance, chain.sweeps, error)


def split_error(
    early: int, early_sums: NDArray[np.float32], total: int, sums: NDArray[np.float32]
) -> float:
    """`Diagnostics.error`, from how the first `early` of `total` sweeps differ from the others.

    Unlike short batches, this sees drift and slow modes as well as noise.
    """
    means = sums / np.float32(total)
    gap = early_sums / np.float32(early) - means
    variance = float(np.square(gap).sum()) * early / (total - early)
    doubt = float((means * (1 - means)).sum())
    return 0.5 * math.sqrt(variance / max(doubt, _LEAST_DOUBT * sums.shape[1], 1e-30))


def draw_labellings(
    energy: Energy, settings: Settings, spacing: int
) -> Iterator[NDArray[np.uint8]]:
    """Endless joint draws from `energy`, `spacing` sweeps apart."""
    chain = settings.chain(energy)
    warm_up(chain)
    while True:
        chain.run(spacing, record=False)
        yield chain.labels


def _checkpoints(budget: int) -> list[int]:
    """Sweep counts that grow by a fixed factor and end at `budget`."""
    first = min(_FIRST_CHECK, budget / 2)
    count = math.ceil(_CHECKS_PER_DOUBLING * math.log2(budget / first))
    growing = (round(first * 2 ** (step / _CHECKS_PER_DOUBLING)) for step in range(count))
    return sorted({*growing, budget} - {0})


def portions(chain: Chain, sweeps: int) -> list[slice]:
    """Runs of sweeps that are short enough to report between."""
    return chunks(sweeps, max(_UPDATES_PER_REPORT // chain.lattice.sites, 8))
