import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from tiny import PROBLEMS

from mrfield.inference import Chain
from mrfield.model import Energy, Lattice, Potts


def draws(energy, move):
    chain = Chain(energy, seed=1)
    for _ in range(4):
        chain.run(120, move=move)
        yield chain.labels


@pytest.mark.parametrize("move", ["gibbs", "metropolis"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_state_frequencies_match_enumeration(name, move):
    problem = PROBLEMS[name]
    assert problem.agreement(draws(problem.copies(8000), move)) > 1e-3


@pytest.mark.parametrize("move", ["gibbs", "metropolis"])
def test_a_wrong_beta_fails_that_test(move):
    problem = PROBLEMS["square"]
    assert problem.agreement(draws(problem.copies(8000, Potts(0.77)), move)) < 1e-6


@pytest.mark.parametrize("name", PROBLEMS)
def test_marginals_match_enumeration(name):
    problem = PROBLEMS[name]
    chain = Chain(problem.energy())
    chain.run(40_000)
    exact = naive.marginals(*problem.states(), problem.classes)
    np.testing.assert_allclose(chain.marginals()[problem.inside], exact, atol=0.015)
    assert not chain.marginals()[problem.inside][exact == 0].any()
    assert not chain.marginals()[~problem.inside].any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 99))
def test_conditionals_match_a_plain_loop(shape, connectivity, seed):
    rng, shape, classes = np.random.default_rng(seed), tuple(shape), 2 + seed % 33
    mask = rng.random(shape) < 0.8
    mask.flat[seed % mask.size] = True
    options = {
        "mask": mask,
        "spacing": rng.integers(1, 3, len(shape)),
        "connectivity": min(connectivity, len(shape)),
    }
    cost = rng.random((*shape, classes))
    chain = Chain(Energy(Lattice(shape, **options), cost, Potts(1.3)))
    chain.run(300, move="greedy", record=False)  # to a fixed point, where order does not matter
    chain.run(1, move="greedy")
    expected = naive.conditionals(chain.labels, cost, Potts(1.3).matrix(classes), **options)
    np.testing.assert_allclose(chain.marginals()[mask], expected[mask], rtol=2e-5)
    assert (chain.labels[mask] == expected[mask].argmax(axis=-1)).all()


@pytest.mark.parametrize("beta", [0.6, 1.1])
def test_the_prior_has_onsagers_energy(beta):
    chain = Chain(Energy(Lattice((400, 400)), np.zeros((400, 400, 2)), Potts(beta)))
    agreements = []
    for _ in range(20):
        chain.run(50, record=False)
        core = chain.labels[40:-40, 40:-40]
        agreements.append((core[1:] == core[:-1]).mean())
    modulus = 2 * np.sinh(beta) / np.cosh(beta) ** 2
    elliptic = (2 * np.tanh(beta) ** 2 - 1) * special.ellipk(modulus**2)
    correlation = (1 + 2 / np.pi * elliptic) / np.tanh(beta) / 2
    assert 2 * np.mean(agreements[2:]) - 1 == pytest.approx(correlation, abs=0.003)


@pytest.mark.parametrize(
    ("shape", "connectivity"),
    [((700, 500), 1), ((700, 500), 2), ((90, 60, 70), 1), ((150, 50, 50), 3), ((400_000,), 1)],
)
def test_threads_and_blocking_change_nothing(shape, connectivity):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < 0.9
    mask[shape[0] // 3 : shape[0] // 2] = False
    lattice = Lattice(shape, mask=mask, connectivity=connectivity)
    energy = Energy(lattice, rng.random((*shape, 3), np.float32), Potts(0.4))
    plain = Chain(energy, threads=1)
    for _ in range(11):
        plain.run(1)
    for threads in (1, 2, 5):
        chain = Chain(energy, threads=threads)
        chain.run(11)
        np.testing.assert_array_equal(chain.labels, plain.labels)
        np.testing.assert_array_equal(chain.marginals(), plain.marginals())


@pytest.mark.parametrize("connectivity", [1, 3])
@pytest.mark.parametrize("shape", [(150, 140, 130), (40, 150, 420), (800, 790, 21)])
def test_cutting_slices_into_strips_changes_nothing(shape, connectivity, monkeypatch):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < 0.9
    mask[5:9, 30:70] = False
    lattice = Lattice(shape, mask=mask, connectivity=connectivity)
    energy = Energy(lattice, rng.random((*shape, 2), np.float32), Potts(0.4))
    plain, cut = Chain(energy, threads=1), Chain(energy, threads=3)
    monkeypatch.setattr("mrfield.inference.cpu._FAR_CACHE", 1 << 40)
    plain.run(5)
    monkeypatch.setattr("mrfield.inference.cpu._FAR_CACHE", 1 << 19)
    assert cut._device._plan(2, 10)[2] < cut.layout.strips.starts.shape[1] - 1
    cut.run(5)
    np.testing.assert_array_equal(cut.labels, plain.labels)
    np.testing.assert_array_equal(cut.marginals(), plain.marginals())


@pytest.mark.parametrize("beta", [1e3, 1e300])
def test_a_huge_beta_still_gives_probabilities(beta):
    cost = np.random.default_rng(0).random((30, 30, 3))
    chain = Chain(Energy(Lattice((30, 30), connectivity=2), cost, Potts(beta)))
    chain.run(5)
    assert chain.marginals().min() >= 0
    np.testing.assert_allclose(chain.marginals().sum(axis=-1), 1, atol=1e-6)
