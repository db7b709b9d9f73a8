"""Summing out the sites of a lattice one at a time.

A state holds the labels of the last W sites, as a number in base K with the latest lowest.
`digits[j, state]` is the label j + 1 sites back. A site's earlier neighbours are given by their
`lags`, which index `digits`, and by `weights` that are zero where it has no such neighbour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Doubles = NDArray[np.float64]

_NEGLIGIBLE = 40.0  # nats; a term this much smaller changes no float64 sum
_UNLIKELY = 1e-30


class Strip(NamedTuple):
    """An energy with its sites in a row."""

    costs: Doubles  # [site, label]
    lags: NDArray[np.int32]  # [site, direction]
    weights: Doubles  # [site, direction]
    pair_costs: Doubles
    digits: NDArray[np.uint8]


@inlined
def _options(strip: Strip, site: int, state: int, first: int, future: Doubles, out: Doubles) -> int:
    """Write the energy from here on for each label of `site`, and return the least one's place."""
    best = 0
    for k in range(len(out)):
        energy = strip.costs[site, k] + future[np.uint64(first + k)]
        for n in range(strip.lags.shape[1]):
            label = strip.digits[np.uint64(strip.lags[site, n]), np.uint64(state)]
            energy += strip.weights[site, n] * strip.pair_costs[label, k]
        out[k] = energy
        best = k if energy < out[best] else best
    return best


@inlined
def _odds(energies: Doubles, best: int) -> float:
    """Replace energies with their odds against the least, and return the sum."""
    least, total = energies[best], 0.0
    for k in range(len(energies)):
        gap = energies[k] - least
        energies[k] = 1.0 if k == best else np.exp(-gap) if gap < _NEGLIGIBLE else 0.0
        total += energies[k]
    return total


@kernel
def look_back(strip: Strip, start: int, futures: Doubles, summing: bool) -> float:
    """From the last row of `futures`, fill each row t with the energy of sites `start + t` on.

    That is the free energy if `summing`, or else the least. Rows are lowered to a least of zero,
    and the sum of what was taken off is returned.
    """
    classes, states = strip.costs.shape[1], futures.shape[1]
    energies, removed = np.empty(classes), 0.0
    for t in range(len(futures) - 2, -1, -1):
        row, future, first, floor = futures[t], futures[t + 1], 0, np.inf
        for state in range(states):
            best = _options(strip, start + t, state, first, future, energies)
            energy = energies[best]
            if summing:
                total = _odds(energies, best)
                energy -= np.log(total) if total > 1 else 0.0
            row[state], floor = energy, min(floor, energy)
            first = first + classes if first + classes < states else 0
        for state in range(states):
            row[state] -= floor
        removed += floor
    return removed


@kernel
def spread(
    strip: Strip, start: int, futures: Doubles, chances: Doubles, marginals: Doubles
) -> None:
    """Carry the distribution of the state over the sites of `futures`, adding to `marginals`."""
    classes, states = strip.costs.shape[1], len(chances)
    odds, following = np.empty(classes), np.zeros(states)
    for t in range(len(futures) - 1):
        site, future = start + t, futures[t + 1]
        for state in range(states):
            if chances[state] > _UNLIKELY:
                first = state * classes % states
                total = _odds(odds, _options(strip, site, state, first, future, odds))
                for k in range(classes):
                    share = chances[state] * odds[k] / total
                    following[first + k] += share
                    marginals[site, k] += share
        for state in range(states):
            chances[state], following[state] = following[state], 0.0


@kernel
def follow(
    strip: Strip, start: int, futures: Doubles, state: int, labels: NDArray[np.uint8]
) -> int:
    """Write the best labels for the sites of `futures`, and return the state after them."""
    classes, states = strip.costs.shape[1], futures.shape[1]
    energies = np.empty(classes)
    for t in range(len(futures) - 1):
        first = state * classes % states
        best = _options(strip, start + t, state, first, futures[t + 1], energies)
        labels[start + t], state = best, first + best
    return state
