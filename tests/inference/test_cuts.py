"""Graph cuts against PyMaxflow and against exact inference."""

import itertools

import maxflow
import numpy as np
import pytest
from scenes import blobs

from mrfield.inference import Estimator, Settings, exact_map, mincut
from mrfield.inference.cuts import Cuts
from mrfield.model import Energy, Lattice, PairCosts, Potts


def cut(energy, threads=1):
    return Estimator.of("map")(energy, Settings.of(threads=threads)).labels


def oracle(energy, cost):
    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(energy.lattice.shape)
    for here, there, weights in energy.lattice.edges():
        capacity = energy.prior.beta * weights.astype(float).ravel()
        graph.add_edges(nodes[here].ravel(), nodes[there].ravel(), capacity, capacity)
    bounded = np.minimum(cost, 1e6)
    graph.add_grid_tedges(nodes, bounded[..., 1], bounded[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes).astype(int)


def random_problem(rng, shape, classes):
    """Any neighbourhood, with holes, ties, missing data, seeds and weights of single edges."""
    connectivity = int(rng.integers(1, len(shape) + 1))
    directions = Lattice(shape, connectivity=connectivity).directions
    weights = {d: rng.integers(0, 3, shape) for d in directions if rng.random() < 0.4}
    mask = rng.random(shape) < rng.choice([0.7, 1])
    mask.flat[0] = True
    cost = rng.standard_normal((*shape, classes))
    cost = np.round(cost) if rng.random() < 0.3 else cost
    cost[rng.random(shape) < 0.1] = 0
    cost[rng.random(shape) < 0.02, rng.integers(classes)] = np.inf
    return Lattice(shape, mask=mask, connectivity=connectivity, edge_weights=weights), cost


@pytest.mark.parametrize("shape", [(200,), (2, 90), (41, 37), (1, 20, 21), (9, 11, 13)])
@pytest.mark.parametrize("most_rounds", [8, 256], ids=["mostly trees", "mostly levelling"])
def test_two_labels_reach_the_oracles_energy(shape, most_rounds, monkeypatch):
    monkeypatch.setattr(mincut, "_MOST_ROUNDS", most_rounds)
    monkeypatch.setattr(mincut, "_STEPS_A_CALL", 500)
    monkeypatch.setattr(mincut, "_BAND", 64)
    rng = np.random.default_rng(0)
    for beta in [0.1, 0.3, 0.6, 1, 2, 5, 50]:
        lattice, cost = random_problem(rng, shape, 2)
        energy = Energy(lattice, cost, Potts(beta))
        assert energy(cut(energy)) == pytest.approx(energy(oracle(energy, cost)), abs=1e-3)


def test_two_labels_with_uneven_pair_costs():
    rng = np.random.default_rng(1)
    for _ in range(5):
        energy = Energy(*random_problem(rng, (6, 20), 2), PairCosts([[0.3, 0.5], [0.5, -0.1]]))
        assert energy(cut(energy)) == pytest.approx(energy(exact_map(energy)), abs=1e-4)


@pytest.mark.parametrize(
    "prior", [Potts(0.7), PairCosts(np.abs(np.subtract.outer(range(4), range(4))), 0.3)]
)
def test_no_expansion_lowers_the_energy(prior):
    rng = np.random.default_rng(2)
    for _ in range(4):
        lattice, cost = random_problem(rng, (2, 4), 4)
        energy = Energy(lattice, cost, prior)
        labels = cut(energy)
        for target, takers in itertools.product(range(4), np.ndindex((2,) * 8)):
            moved = np.where(np.reshape(takers, (2, 4)), target, labels)
            assert energy(moved) >= energy(labels) - 1e-4


def test_expansion_matches_the_oracles_on_any_thread_count():
    image, _ = blobs((200, 330), 3, noise=1)
    cost = (image[..., None] - np.arange(1, 4)) ** 2 / 2
    energy = Energy(Lattice(image.shape), cost, Potts(1.2))
    labels = cut(energy)
    theirs = maxflow.fastmin.aexpansion_grid(cost, energy.pair_costs)
    assert energy(labels) < 1.001 * energy(theirs)
    np.testing.assert_array_equal(cut(energy, threads=3), labels)


def test_a_cut_from_an_earlier_flow_is_still_exact():
    rng = np.random.default_rng(3)
    lattice, cost = random_problem(rng, (30, 30), 2)
    cuts = Cuts(Energy(lattice, cost, Potts(0.6)), Settings.of())
    for _ in range(3):
        cost = cost + 0.5 * rng.standard_normal(cost.shape)
        energy = Energy(lattice, cost, Potts(0.6))
        least = energy(oracle(energy, cost))
        assert energy(cuts.minimise(energy).labels) == pytest.approx(least, abs=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_huge_beta_gives_the_best_single_label(classes):
    for seed, beta in enumerate([500, 1e5, 1e12, 1e200] * 2):
        cost = np.random.default_rng(seed).random((20, 20, classes))
        labels = cut(Energy(Lattice((20, 20)), cost, Potts(beta)))
        assert (labels == cost.sum(axis=(0, 1)).argmin()).all()
