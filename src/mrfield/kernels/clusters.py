"""The Swendsen-Wang move on the planes of a padded grid."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel
from mrfield.kernels.random import uniform
from mrfield.kernels.site import NO_SITE, Floats

Labels = NDArray[np.uint8]
Indices = NDArray[np.uint32]


@inlined
def _root(parents: Indices, cell: np.uint32) -> np.uint32:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@kernel
def find_clusters(
    labels: Labels, chances: Floats, jumps: NDArray[np.int64], keys: Indices, clusters: Indices
) -> int:
    """Bond equal neighbours by their edges' `chances`; number the clusters, and count them."""
    for cell in range(len(labels)):
        clusters[cell] = cell
    bonds = np.empty(len(labels), np.bool_)
    for direction, jump in enumerate(jumps):
        others, chance = labels[jump:], chances[direction]
        key, second_key = keys[direction, 0], keys[direction, 1]
        for i in range(len(others)):
            bonds[i] = (labels[i] == others[i]) & (uniform(key, second_key, i) < chance[i])
        for i in range(len(others)):
            if bonds[i]:
                one, other = _root(clusters, np.uint32(i)), _root(clusters, np.uint32(i + jump))
                clusters[max(one, other)] = min(one, other)
    count = 0
    for cell in range(len(labels)):  # a parent comes before its child, so it has its number by now
        if clusters[cell] != cell:
            clusters[cell] = clusters[clusters[cell]]
        elif labels[cell] != NO_SITE:
            clusters[cell], count = count, count + 1
    return count


@kernel
def relabel_clusters(
    labels: Labels, costs: Floats, clusters: Indices, count: int, keys: Indices, stuck: float
) -> float:
    """Draw each cluster's label from its summed costs.

    Returns how many sites could be expected to change, of which a cluster's count in full only if
    it has over `stuck`.
    """
    classes = costs.shape[1]
    totals, sizes = np.zeros((count, classes)), np.zeros(count, np.int32)
    drawn, moving = np.empty(count, np.uint8), 0.0
    for cell, label in enumerate(labels):
        if label != NO_SITE:
            cluster = clusters[cell]
            sizes[cluster] += 1
            drawn[cluster] = label
            for k in range(classes):
                totals[cluster, k] += costs[cell, k]
    for cluster in range(count):
        least, total = np.inf, 0.0
        for k in range(classes):
            least = min(least, totals[cluster, k])
        for k in range(classes):
            totals[cluster, k] = np.exp(least - totals[cluster, k])
            total += totals[cluster, k]
        counted = sizes[cluster] * min((sizes[cluster] - 1) / stuck, 1.0)
        moving += counted * (1 - totals[cluster, drawn[cluster]] / total)
        target, label = total * uniform(keys[0], keys[1], cluster), 0
        while label < classes - 1 and target >= totals[cluster, label]:
            target, label = target - totals[cluster, label], label + 1
        drawn[cluster] = label
    for cell, label in enumerate(labels):
        if label != NO_SITE:
            labels[cell] = drawn[clusters[cell]]
    return moving
