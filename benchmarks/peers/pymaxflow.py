"""PyMaxflow's minimum cut and alpha-expansion, called as its tutorial calls them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.model import Lattice


def binary_cut(cost: NDArray[Any], beta: float, connectivity: int = 1) -> NDArray[np.uint8]:
    """Return labels 0 and 1 for a (*shape, 2) cost table, building the graph too."""
    import maxflow

    lattice = Lattice(cost.shape[:-1], connectivity=connectivity)
    structure = np.zeros((3,) * lattice.ndim)
    for offset in lattice.directions:
        structure[tuple(np.add(offset, 1))] = lattice.weight(offset)
    graph = maxflow.Graph[float](lattice.size, lattice.size * len(lattice.directions))
    nodes = graph.add_grid_nodes(lattice.shape)
    graph.add_grid_edges(nodes, beta, structure, symmetric=True)
    graph.add_grid_tedges(nodes, cost[..., 1], cost[..., 0])
    graph.maxflow()
    return np.asarray(graph.get_grid_segments(nodes), np.uint8)


def grid_expansion(cost: NDArray[Any], beta: float) -> NDArray[Any]:
    """Return labels from 0 for face neighbours, expanding until nothing changes."""
    from maxflow.fastmin import aexpansion_grid

    return np.asarray(aexpansion_grid(cost, beta * (1 - np.eye(cost.shape[-1]))))
