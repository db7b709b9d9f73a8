"""The one loop that runs any sampler until its measured error is small enough."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference.chain import Chain
from mrfield.inference.clusters import ClusterMoves, data_are_faint, has_clusters
from mrfield.inference.cuts import cut
from mrfield.inference.posterior import Diagnostics, Posterior
from mrfield.inference.settings import Settings
from mrfield.inference.start import portions, start_from_boxes
from mrfield.model.energy import Energy
from mrfield.progress import Progress, Reporter, ignore

# A sampler moves a chain on by some sweeps, leaves its distribution unchanged, and records.
Sampler = Callable[[Chain, int], None]
SAMPLERS: dict[str, Sampler] = {
    "gibbs": partial(Chain.run, move="gibbs"),
    "metropolis": partial(Chain.run, move="metropolis"),
}
SAMPLING_METHODS = ("auto", *SAMPLERS, "cluster")  # the first and last are `ClusterSampler`

WARM_UP = 48
MOBILE_STRENGTH = 5.0  # beta times the total weight; boundaries stick above this
_FINE_ERROR, _CHEAP_UPDATES = 0.03, 1 << 25
_FIRST_CHECK = 23
_TELLING_UPDATES = 1 << 13  # with fewer, the halves of a record can agree by chance
_CHECKS_PER_DOUBLING = 2
_LEAST_DOUBT = 1e-3  # a site's share; keeps a few odd sites in a clear image from ruling the error
_QUICK_PROBE_SITES, _LONG_RUN = 1 << 16, 256  # a probe costs as much as 20 or 30 sweeps
_MOST_PROBED_CELLS = 1 << 20  # clusters take several times a chain's memory
_WORTH_CLUSTERS = 0.05  # of the doubt that sweeps see
_PROBED_SITES = 1 << 12  # a smaller lattice is probed several times, up to the next number
_MOST_PROBES = 4


class ClusterSampler:
    """The sampler of one chain: Gibbs sweeps, and cluster moves too if `forced` or if they help.

    They help where a probe shows that they would move what single sites cannot.
    """

    def __init__(
        self, chain: Chain, energy: Energy, settings: Settings, *, forced: bool = False
    ) -> None:
        possible = chain.device == "cpu" and has_clusters(energy)
        if forced and not possible:
            raise ValueError(
                "method='cluster' needs the CPU, a Potts prior and edge weights of zero or more; "
                "use 'gibbs'"
            )
        self._chain, self._energy, self._settings = chain, energy, settings
        self._clusters = ClusterMoves(chain) if forced else None
        self._probe_at = math.inf
        affordable = energy.lattice.size <= _MOST_PROBED_CELLS
        if not forced and possible and affordable and np.ptp(energy.pair_costs):
            # Where the data speak, a stuck chain shows itself by failing to converge.
            at_once = energy.lattice.sites <= _QUICK_PROBE_SITES or data_are_faint(energy)
            self._probe_at = 0 if at_once else _LONG_RUN

    def __call__(self, chain: Chain, sweeps: int, *, record: bool = True) -> None:
        (self._clusters or chain).run(sweeps, record=record)

    def least_error(self) -> float:
        """What `Diagnostics.error` must be at least, however steady the record looks."""
        return 0.5 * math.sqrt(self._clusters.variance / self._doubt()) if self._clusters else 0.0

    def adapt(self) -> bool:
        """After some recording, start again with cluster moves if they help; say if it did."""
        chain, sites = self._chain, self._chain.lattice.sites
        spare = self._settings.sweep_limit(sites) - chain.sweeps
        if chain.recorded < self._probe_at or spare < 2 * WARM_UP:
            return False
        self._probe_at, clusters = math.inf, ClusterMoves(chain)
        for _ in range(min(_PROBED_SITES // sites + 1, _MOST_PROBES)):
            clusters.propose()
        if clusters.moving <= _WORTH_CLUSTERS * self._doubt():
            return False
        # Even faint data pin a needless wall between two large regions. The mode has none.
        self._clusters, chain.labels = clusters, cut(self._energy, self._settings).labels
        self(chain, WARM_UP, record=False)
        chain.forget()
        return True

    def _doubt(self) -> float:
        return _doubt(self._chain.watched_sums() / np.float32(self._chain.recorded))


def warm_up(chain: Chain, sweeps: int = WARM_UP, report: Reporter = ignore) -> None:
    """Start `chain` near equilibrium and burn it in."""
    report(Progress("Warming up", 0.0))
    start_from_boxes(chain)
    strength = max(chain.prior.beta * chain.lattice.total_weight(), MOBILE_STRENGTH)
    coupling = np.minimum(np.geomspace(1, MOBILE_STRENGTH / strength, sweeps)[::-1] * 1.05, 1)
    for part in portions(chain, sweeps):
        chain.run(len(coupling[part]), record=False, coupling=coupling[part])
        report(Progress("Warming up", part.stop / sweeps))


def sample_posterior(
    energy: Energy, settings: Settings | None = None, method: str = "auto"
) -> Posterior:
    """The marginals of `energy`, averaged over a chain that stops on its own Monte Carlo error."""
    settings = settings or Settings.of()
    checks.choice("method", method, SAMPLING_METHODS)
    chain = settings.chain(energy)
    sampler = SAMPLERS.get(method) or ClusterSampler(
        chain, energy, settings, forced=method == "cluster"
    )
    warm_up(chain, min(WARM_UP, (settings.max_sweeps + 2) // 4), settings.report)
    diagnostics = converge(chain, sampler, settings)
    del sampler
    chain.release_costs()
    return Posterior(chain.marginals(), diagnostics)


def converge(chain: Chain, sampler: Sampler, settings: Settings) -> Diagnostics:
    """Record sweeps until the two halves of the record agree to within the tolerance."""
    sites, adaptive = chain.lattice.sites, sampler if isinstance(sampler, ClusterSampler) else None
    budget = settings.sweep_limit(sites) - chain.sweeps
    polished = min(_CHEAP_UPDATES / sites, settings.max_sweeps / 2**0.5) if settings.polish else 0
    history: list[tuple[int, NDArray[np.float32]]] = []
    error = math.inf
    for goal in _checkpoints(budget):
        for part in portions(chain, goal - chain.recorded):
            sampler(chain, part.stop - part.start)
            # The error falls with the square root of the sweeps.
            reached = (settings.tolerance / max(error, settings.tolerance)) ** 2
            done = max(chain.recorded / budget, reached)
            settings.report(Progress("Sampling", done, chain.marginals))
        history.append((goal, chain.watched_sums()))
        if len(history) > _CHECKS_PER_DOUBLING:
            floor = adaptive.least_error() if adaptive else 0.0
            error = max(split_error(*history.pop(0), *history[-1]), floor)
            wanted = _FINE_ERROR if goal < polished else settings.tolerance
            if error <= wanted and goal >= min(_TELLING_UPDATES / sites, budget / 2):
                break
        if adaptive and adaptive.adapt():
            return converge(chain, sampler, settings)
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
    return 0.5 * math.sqrt(variance / max(sums.shape[1], 1) / _doubt(means))


def _doubt(means: NDArray[np.float32]) -> float:
    """The chance that two draws of a site differ, from marginals of shape (K, sites)."""
    return max(float((means * (1 - means)).sum()) / max(means.shape[1], 1), _LEAST_DOUBT)


def draw_labellings(
    energy: Energy, settings: Settings, spacing: int
) -> Iterator[NDArray[np.uint8]]:
    """Endless joint draws from `energy`, `spacing` sweeps apart."""
    chain = settings.chain(energy)
    sampler = ClusterSampler(chain, energy, settings)
    warm_up(chain)
    sampler(chain, 8)
    sampler.adapt()
    while True:
        sampler(chain, spacing, record=False)
        yield chain.labels


def _checkpoints(budget: int) -> list[int]:
    """Sweep counts that grow by a fixed factor and end at `budget`."""
    first = min(_FIRST_CHECK, budget / 2)
    count = math.ceil(_CHECKS_PER_DOUBLING * math.log2(budget / first))
    growing = (round(first * 2 ** (step / _CHECKS_PER_DOUBLING)) for step in range(count))
    return sorted({*growing, budget} - {0})
