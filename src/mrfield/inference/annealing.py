"""Local searches for the MAP estimate. They take any energy, and run on either device."""

import numpy as np

from mrfield.inference.chain import Chain
from mrfield.inference.posterior import Diagnostics, Estimate
from mrfield.inference.settings import Settings
from mrfield.inference.start import portions, start_from_boxes
from mrfield.model import Energy
from mrfield.progress import Progress

# The schedule, as what a site pays for differing from all its neighbours, over the temperature.
_FIRST_STRENGTH, _LAST_STRENGTH = 4.0, 30.0
_TEMPERATURES = (1e-20, 1e20)  # within which float32 keeps a cost apart from zero and infinity
_GREEDY_SHARE = 0.1
_SWEEPS_A_CHECK = 4


def icm(energy: Energy, settings: Settings) -> Estimate:
    """Iterated conditional modes: from the cheapest labels, improve one site at a time."""
    return _descend(settings.chain(energy), settings)


def anneal(energy: Energy, settings: Settings) -> Estimate:
    """Sample while cooling through nine tenths of `max_sweeps`, then descend as `icm` does."""
    sweeps = int(settings.max_sweeps * (1 - _GREEDY_SHARE))
    return _descend(cool(energy, settings, sweeps), settings)


def cool(energy: Energy, settings: Settings, sweeps: int, depth: float = 1.0) -> Chain:
    """A chain after `sweeps` of cooling. A `depth` below 1 leaves it that much warmer."""
    chain = settings.chain(energy)
    start_from_boxes(chain)
    steps = energy.pair_costs - energy.pair_costs.min()
    weight = energy.lattice.total_weight()
    hot = float(steps.max()) * weight / _FIRST_STRENGTH
    cold = float(steps[steps > 0].min(initial=steps.max())) * weight / (_LAST_STRENGTH * depth)
    schedule = np.geomspace(np.clip(hot, *_TEMPERATURES), np.clip(cold, *_TEMPERATURES), sweeps)
    for part in portions(chain, sweeps):
        chain.run(len(schedule[part]), record=False, temperature=schedule[part])
        settings.report(Progress("Annealing", part.stop / sweeps))
    return chain


def _descend(chain: Chain, settings: Settings) -> Estimate:
    labels, settled = chain.labels, False
    while not settled and chain.sweeps < settings.max_sweeps:
        sweeps = min(_SWEEPS_A_CHECK, settings.max_sweeps - chain.sweeps)
        chain.run(sweeps, move="greedy", record=False)
        before, labels = labels, chain.labels
        settled = np.array_equal(before, labels)
        settings.report(Progress("Descending", chain.sweeps / settings.max_sweeps))
    return Estimate(labels, None, Diagnostics(settled, chain.sweeps, 0.0))
