"""Slow, plain twins of what the library computes."""

import itertools

import numpy as np


def edges(shape, mask=None, spacing=None, connectivity=1, diagonal=1.0, edge_weights=None):
    """Every pair of neighbouring sites once, as (cell, cell, weight)."""
    spacing = np.ones(len(shape)) if spacing is None else np.array(spacing, float)
    sites = [cell for cell in np.ndindex(shape) if mask is None or mask[cell]]
    for first, second in itertools.combinations(sites, 2):
        step = np.subtract(second, first)
        if np.abs(step).max() == 1 and np.count_nonzero(step) <= connectivity:
            weight = spacing.min() / np.linalg.norm(step * spacing)
            weight *= diagonal if np.count_nonzero(step) > 1 else 1
            factors = (edge_weights or {}).get(tuple(step), 1)
            yield first, second, weight * np.broadcast_to(factors, shape)[first]


def enumerate_states(cost, pair_costs, **lattice):
    """All labellings of the sites in C order, shape (states, sites), and their energies."""
    shape, classes = cost.shape[:-1], cost.shape[-1]
    mask = lattice.get("mask")
    sites = [cell for cell in np.ndindex(shape) if mask is None or mask[cell]]
    states = np.array(list(itertools.product(range(classes), repeat=len(sites))))
    column = {cell: states[:, index] for index, cell in enumerate(sites)}
    energies = sum(cost[cell][column[cell]] for cell in sites)
    for first, second, weight in edges(shape, **lattice):
        energies = energies + weight * pair_costs[column[first], column[second]]
    return states, energies


def probabilities(energies):
    weights = np.exp(energies.min() - energies)
    return weights / weights.sum()


def marginals(states, energies, classes):
    """Shape (sites, classes)."""
    return np.einsum("s,sik->ik", probabilities(energies), np.eye(classes)[states])


def conditionals(labels, cost, pair_costs, **lattice):
    """Each site's label probabilities given its neighbours' labels."""
    energies = cost.astype(float)
    for first, second, weight in edges(labels.shape, **lattice):
        energies[first] += weight * pair_costs[:, labels[second]]
        energies[second] += weight * pair_costs[:, labels[first]]
    weights = np.exp(energies.min(axis=-1, keepdims=True) - energies)
    return weights / weights.sum(axis=-1, keepdims=True)
