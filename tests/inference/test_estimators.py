"""Every estimator against enumeration."""

import naive
import numpy as np
import pytest
from scenes import blobs
from tiny import PROBLEMS

from mrfield.inference import (
    Estimator,
    Settings,
    exact,
    exact_map,
    exact_posterior,
    log_partition,
    mixed_error,
    segmentation_error,
    squared_error,
)
from mrfield.inference.estimators import METHODS
from mrfield.model import Energy, Lattice, LazyCost, PairCosts, Potts

EVERY = [(name, method) for name, methods in METHODS.items() for method in methods]
tiny_problems = pytest.mark.parametrize("tiny", PROBLEMS.values(), ids=PROBLEMS)


def estimate(energy, name, method=None, **settings):
    levels = np.arange(energy.classes, dtype=float)
    return Estimator.of(name, method)(energy, Settings.of(**settings), levels)


def noisy_energy(shape, classes, beta, **lattice):
    image, _ = blobs(shape, classes, grain=2, noise=0.8)
    cost = (image[..., None] - np.arange(1, classes + 1)) ** 2 / 1.28
    return Energy(Lattice(shape, **lattice), cost, Potts(beta))


@tiny_problems
def test_exact_inference_agrees_with_enumeration(tiny):
    states, energies = tiny.states()
    energy = tiny.energy()
    posterior = exact_posterior(energy)
    expected = naive.marginals(states, energies, tiny.classes)
    np.testing.assert_allclose(posterior.marginals[tiny.inside], expected, atol=1e-6)
    assert not posterior.marginals[~tiny.inside].any()
    assert posterior.log_partition == pytest.approx(np.log(np.exp(-energies).sum()), abs=1e-5)
    assert energy(exact_map(energy)) == pytest.approx(energies.min(), abs=1e-5)


def test_tables_that_are_computed_twice_give_the_same_answer(monkeypatch):
    energy = noisy_energy((4, 30), 3, 1.0, connectivity=2)
    kept, labels = exact_posterior(energy), exact_map(energy)
    monkeypatch.setattr(exact, "_FREE_CELLS", 1)
    monkeypatch.setattr(exact, "_WORK_A_CALL", 2000)
    np.testing.assert_allclose(exact_posterior(energy).marginals, kept.marginals, atol=1e-12)
    np.testing.assert_array_equal(exact_map(energy), labels)
    assert log_partition(energy) == pytest.approx(kept.log_partition)


def test_a_long_chain_has_the_known_partition_function():
    energy = Energy(Lattice((20_000,)), np.zeros((20_000, 3)), Potts(0.7))
    assert log_partition(energy) == pytest.approx(np.log(3) + 19_999 * np.log1p(2 * np.exp(-0.7)))


@pytest.mark.parametrize("mask", [None, ~np.eye(40, dtype=bool)])
def test_a_wide_lattice_is_refused(mask):
    with pytest.raises(ValueError, match="too large for exact inference"):
        estimate(noisy_energy((40, 40), 2, 1.0, mask=mask), "mpm", "exact")


@tiny_problems
def test_mpm_and_tpm_have_the_least_expected_errors(tiny):
    states, energies = tiny.states()
    chances = naive.probabilities(energies)
    wrong = sum((states[:, None, i] != states[:, i]) @ chances for i in range(states.shape[1]))
    squared = sum(
        (states[:, None, i] - states[:, i]) ** 2 @ chances for i in range(states.shape[1])
    )
    for name, expected in (("mpm", wrong), ("tpm", squared)):
        labels = estimate(tiny.energy(), name, "exact").labels[tiny.inside]
        found = np.ravel_multi_index(labels, (tiny.classes,) * len(labels))
        assert expected[found] == pytest.approx(expected[np.isfinite(energies)].min())


def test_tpm_takes_an_unlikely_level_but_not_a_forbidden_one():
    cost = np.array([[0, 500, 0.1], [0, np.inf, 0.1]])
    assert estimate(Energy(Lattice((2,)), cost, Potts(0.01)), "tpm").labels.tolist() == [1, 0]


@tiny_problems
def test_annealing_finds_the_least_energy(tiny):
    energy = tiny.energy()
    found = min(energy(estimate(energy, "map", "anneal", rng=rng).labels) for rng in range(3))
    assert found == pytest.approx(tiny.states()[1].min(), abs=1e-5)


def test_icm_stops_at_a_local_minimum_that_better_searches_beat():
    energy = noisy_energy((12, 12), 3, 1.2)
    stuck = estimate(energy, "map", "icm")
    chances = naive.conditionals(stuck.labels, energy.cost_table(), energy.pair_costs)
    assert stuck.diagnostics.converged
    np.testing.assert_array_equal(chances.argmax(axis=-1), stuck.labels)
    for method in ("cut", "anneal"):
        assert energy(estimate(energy, "map", method).labels) < energy(stuck.labels) - 0.5


@pytest.mark.parametrize(("name", "method"), EVERY)
def test_no_prior_gives_exactly_the_cheapest_labels(name, method):
    cost = 1 + 1e-9 * np.random.default_rng(0).standard_normal((30, 31, 2))
    labels = estimate(Energy(Lattice((30, 31)), cost, Potts(0)), name, method).labels
    np.testing.assert_array_equal(labels, cost.argmin(axis=-1))


@pytest.mark.parametrize(("name", "method"), EVERY)
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9,), (7, 5), (3, 2, 5), (4, 1, 3)])
@pytest.mark.parametrize("beta", [0.8, 1e300])
def test_masks_seeds_and_any_beta(name, method, shape, beta):
    rng = np.random.default_rng(1)
    cost, mask = rng.random((*shape, 2)), rng.random(shape) < 0.85
    mask.flat[0], cost[~mask] = True, np.nan
    cost.reshape(-1, 2)[0] = np.inf, 0
    lattice = Lattice(shape, mask=mask, connectivity=len(shape))
    found = estimate(Energy(lattice, cost, Potts(beta)), name, method, max_sweeps=100)
    assert found.labels.flat[0] == 1
    assert found.labels[mask].max() == 1
    assert (found.marginals is not None) == Estimator.of(name, method).has_marginals
    if found.marginals is not None:
        np.testing.assert_allclose(found.marginals.sum(axis=-1), mask, atol=1e-5)


@pytest.mark.parametrize(("name", "method"), EVERY)
def test_lazy_costs_that_are_undefined_are_refused(name, method):
    cost = LazyCost(2, lambda cells: np.full((cells.stop - cells.start, 2), np.inf))
    with pytest.raises(ValueError, match="none of them is finite"):
        estimate(Energy(Lattice((3, 4)), cost, Potts(1)), name, method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "mode"}, "estimator must be one of"),
        ({"estimator": "map", "method": "gibbs"}, "with estimator='map', method must be one of"),
        ({"estimator": "map", "tolerance": 0.1}, "tolerance would have no effect"),
        ({"estimator": "ml", "max_sweeps": 9}, "max_sweeps would have no effect"),
        ({"method": "exact", "max_sweeps": 9}, "max_sweeps would have no effect"),
        ({"estimator": "map", "device": "cuda"}, "on the GPU use method='anneal' or 'icm'"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Estimator.of(**options)


def test_tpm_needs_levels():
    with pytest.raises(ValueError, match="have an order"):
        Estimator.of("tpm")(PROBLEMS["square"].energy(), Settings.of(), None)


@pytest.mark.parametrize(
    ("name", "method", "energy", "message"),
    [
        ("map", "cut", PROBLEMS["signed"].energy(), "weights of zero or more"),
        ("mpm", "fast", PROBLEMS["signed"].energy(), "weights of zero or more"),
        ("map", "cut", PROBLEMS["pair costs"].energy(), "triangle inequality"),
        ("mpm", "fast", PROBLEMS["line"].energy(), "two labels, not 3"),
        ("mpm", "fast", Energy(Lattice((3,)), np.eye(3, 2), PairCosts(np.eye(2))), "Potts"),
    ],
)
def test_energies_that_a_method_cannot_take_are_refused(name, method, energy, message):
    with pytest.raises(ValueError, match=message):
        estimate(energy, name, method)


def test_the_three_errors():
    found, truth = np.array([0, 5, 200], np.uint8), np.array([0, 7, 100], np.uint8)
    assert segmentation_error(found, truth) == 2
    assert squared_error(found, truth) == 10_004
    assert squared_error(found, [0, 7, np.nan], mask=[1, 1, 0]) == 4
    assert mixed_error(found, truth, [0, 2], [0, 1], weight=0.5) == 10_004.5
    with pytest.raises(ValueError, match=r"shape \(3,\) but the truth has \(1,\)"):
        segmentation_error(found, [0])
    with pytest.raises(ValueError, match="truth holds NaN"):
        segmentation_error(found, [0, 7, np.nan])
