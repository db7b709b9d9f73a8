from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.stats import kstest
from surface_twin import PROBLEMS, agreement, precision

import mrfield
from mrfield.kernels.surface.maths import log, normal_pair
from mrfield.surface.model import SurfaceModel


@pytest.mark.parametrize("name", PROBLEMS)
def test_lines_and_heights_match_enumeration(name):
    chances, mean, variance = PROBLEMS[name].exact()
    states, found_mean, found_variance = PROBLEMS[name].sampled(50, 600)
    assert max(chances.values()) < 0.8
    assert agreement(states, chances) > 1e-3
    np.testing.assert_allclose(found_mean, mean, atol=0.02)
    np.testing.assert_allclose(found_variance, variance, rtol=0.06)


@pytest.mark.parametrize("change", [{"beta": 0.2}, {"corners": (0.75, 0.75, -0.5, 1)}])
def test_a_slightly_wrong_model_fails_that_test(change):
    right = PROBLEMS["membrane"]
    wrong = replace(right, model=replace(right.model, **change))
    assert agreement(wrong.sampled(50, 200)[0], right.exact()[0]) < 1e-4


def solved(depth, model, aspect=(1, 1)):
    trust = np.isfinite(depth).ravel() / model.noise**2
    prior = precision(depth.shape, model, aspect)
    factors = splu(
        (prior + sparse.diags_array(np.pad(trust, (0, prior.shape[0] - depth.size)))).tocsc()
    )
    covariance = factors.solve(np.eye(prior.shape[0], depth.size))[: depth.size]
    mean = covariance @ (trust * np.nan_to_num(depth.ravel()))
    return mean.reshape(depth.shape), np.sqrt(np.diag(covariance)).reshape(depth.shape)


@pytest.mark.parametrize("bending", [None, 0.2])
def test_without_lines_it_matches_the_sparse_solve(bending):
    rng = np.random.default_rng(0)
    depth = np.where(rng.random((13, 18)) < 0.5, rng.normal(0, 1, (13, 18)), np.nan)
    model = SurfaceModel(0.7, 0.5, bending, 5, lines="none")
    options = {"tolerance": 0.004, "max_sweeps": 20_000, "threads": 1}
    surface = mrfield.reconstruct(depth, model=model, spacing=(4, 1), **options)
    mean, std = solved(depth, model, (2, 0.5))
    np.testing.assert_allclose(surface.values, mean, atol=1e-3)
    np.testing.assert_allclose(surface.std, std, rtol=0.08)
    assert np.mean(surface.std / std) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("bending", [None, 0.1])
def test_a_large_hole_is_near_the_sparse_solve_at_default_effort(bending):
    rows, columns = np.indices((40, 40))
    depth = np.sin(rows / 9) + columns / 20 + np.random.default_rng(0).normal(0, 0.2, (40, 40))
    depth[5:35, 5:35] = np.nan
    model = SurfaceModel(0.2, 0.15, bending, 5, lines="none")
    surface = mrfield.reconstruct(depth, model=model)
    mean, std = solved(depth, model)
    assert np.abs((surface.values - mean) / std).max() < 0.3
    assert np.mean((surface.std / std)[12:28, 12:28]) == pytest.approx(1, abs=0.25)


def test_normal_draws_are_normal_and_independent():
    draws = np.array([normal_pair(*np.uint32([12345, 999, site])) for site in range(20_000)])
    assert kstest(draws.ravel(), "norm").pvalue > 1e-3
    assert abs(np.corrcoef(draws.T**2)[0, 1]) < 0.03
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.03


def test_logarithms_are_accurate():
    values = np.geomspace(1e-30, 1e30, 999, dtype=np.float32)
    np.testing.assert_allclose([log(x) for x in values], np.log(values), rtol=1e-6, atol=1e-5)
