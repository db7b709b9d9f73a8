import numpy as np
import pytest
from scenes import blobs
from scipy import stats

import mrfield
from mrfield.model.noise import Gamma, Gaussian, Mixture, Poisson, Rician

TRUTH = blobs((96, 96), 3, grain=8)[1]
LEVELS = np.array([0.5, 2.5, 7.0])
LAWS = {
    "poisson": (Poisson, 1.0, stats.poisson),
    "gamma": (Gamma, 3.0, lambda level: stats.gamma(3, scale=level / 3)),
    "rician": (Rician, 0.8, lambda level: stats.rice(level / 0.8, scale=0.8)),
}


@pytest.mark.parametrize("name", LAWS)
def test_costs_match_scipy(name):
    kind, spread, law = LAWS[name]
    values = np.arange(1.0, 12)[:, None]
    expected = law(LEVELS).logpmf(values) if name == "poisson" else law(LEVELS).logpdf(values)
    np.testing.assert_allclose(kind(LEVELS[:, None], np.array([spread])).cost(values), -expected)


@pytest.mark.parametrize("name", LAWS)
def test_parameters_are_recovered_and_stored(name):
    _, spread, law = LAWS[name]
    image = law(LEVELS[TRUTH - 1]).rvs(random_state=0)
    result = mrfield.segment(image, 3, noise=name)
    assert (result.labels != TRUTH).mean() < 0.025
    np.testing.assert_allclose(result.model.noise.means[:, 0], LEVELS, rtol=0.05, atol=0.12)
    assert result.model.noise.spread[0] == pytest.approx(spread, rel=0.08)
    again = mrfield.segment(image, model=mrfield.Model.from_dict(result.model.to_dict()))
    np.testing.assert_array_equal(again.labels, result.labels)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (TRUTH - 2, {"noise": "gamma"}, "negative.*-1"),
        (TRUTH / 2, {"noise": "poisson"}, "whole counts"),
        (TRUTH, {"noise": "rician", "outliers": True}, "outliers would have no effect"),
        (TRUTH, {"noise": object()}, "lacks"),
    ],
)
def test_data_that_a_model_cannot_have_made_are_refused(image, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        mrfield.segment(image, 3, **options)


def test_a_clipped_mixture_with_outliers_is_a_distribution():
    parts = Gaussian(np.array([[0.0], [1.0], [3.0]]), np.array([0.3, 1.0, 0.5]).reshape(3, 1, 1))
    weights = np.array([[0.7, 0], [0.3, 0.4], [0, 0.6]])
    noise = Mixture(parts, weights, limits=(-0.5, 3.5), outliers=0.1, span=4.0)
    inside = np.linspace(-0.5, 3.5, 201)[:-1, None] + 0.01
    piles = np.exp(-noise.cost(np.array([[-0.5], [3.5]]))).sum(axis=0)
    np.testing.assert_allclose(0.02 * np.exp(-noise.cost(inside)).sum(axis=0) + piles, 1, rtol=1e-4)


def test_a_noise_model_of_ones_own():
    class Laplace:
        parameters = 3
        deviations = np.full((3, 1), 0.7)

        def __init__(self, means):
            self.means = means

        def cost(self, values):
            return 2 * np.abs(values - self.means.T)

        def refit(self, values, weights):
            return Laplace(weights.T @ values / (weights.sum(axis=0)[:, None] + 1e-9))

    image = TRUTH + np.random.default_rng(0).laplace(0, 0.5, TRUTH.shape)
    result = mrfield.segment(image, noise=Laplace(np.zeros((3, 1))))
    assert (result.labels != TRUTH).mean() < 0.025
    with pytest.raises(TypeError, match="Laplace noise cannot be stored"):
        result.model.to_dict()
