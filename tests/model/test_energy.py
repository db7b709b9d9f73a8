import numpy as np
import pytest
from scipy import stats
from tiny import PROBLEMS

from mrfield.model import Energy, Lattice, PairCosts, Potts
from mrfield.model.noise import Gaussian


@pytest.mark.parametrize("name", PROBLEMS)
def test_energy_matches_a_plain_sum(name):
    problem = PROBLEMS[name]
    states, energies = problem.states()
    labels = np.full(problem.shape, 99)
    for state, expected in zip(states[::37], energies[::37], strict=True):
        labels[problem.inside] = state
        assert problem.energy()(labels) == pytest.approx(expected, rel=1e-6)


def test_allowed_labels_make_the_others_impossible():
    allowed = np.array([[True, False], [True, True]])
    energy = Energy(Lattice((2,)), np.zeros((2, 2)), Potts(1), allowed=allowed)
    assert [energy(labels) for labels in ([0, 1], [1, 1])] == [1, np.inf]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Lattice((2, 2, 2, 2)), "1 to 3 axes"),
        (lambda: Lattice((2, 2), edge_weights={(1, 1): 1}), r"offset \(1, 1\)"),
        (lambda: PairCosts([[0, 1], [2, 0]]), "symmetric"),
        (lambda: Energy(Lattice((2,)), np.zeros((3, 2)), Potts(1)), r"\(3, 2\)"),
        (lambda: Energy(Lattice((2,)), [[0, 1], [np.inf, np.inf]], Potts(1)), r"site \(1,\)"),
        (lambda: Energy(Lattice((2,)), [[np.nan, 1], [0, 0]], Potts(1)), r"site \(0,\)"),
        (lambda: Energy(Lattice((2,)), np.zeros((2, 3)), PairCosts(np.eye(2))), "2 classes, not 3"),
    ],
)
def test_bad_models_are_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_gaussian_noise_recovers_a_covariance_and_gives_its_density():
    covariance = np.array([[2.0, 0.8], [0.8, 1.0]])
    values = np.random.default_rng(0).multivariate_normal([3, -1], covariance, 20_000)
    noise = Gaussian(np.zeros((1, 2)), np.eye(2)[None]).refit(values, np.ones((20_000, 1)))
    np.testing.assert_allclose(noise.covariances[0], covariance, atol=0.05)
    density = stats.multivariate_normal(noise.means[0], noise.covariances[0])
    np.testing.assert_allclose(noise.cost(values)[:, 0], -density.logpdf(values))
