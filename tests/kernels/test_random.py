import numba
import numpy as np
import pytest
from scipy import stats

from mrfield.kernels.random import sweep_keys, uniform
from mrfield.kernels.site import exp2


@numba.njit
def table(keys, sites):
    return np.array([[uniform(key[0], key[1], site) for site in range(sites)] for key in keys])


@pytest.fixture(scope="module")
def numbers():
    return table(sweep_keys(5, 0, 64), 1 << 15)


def independence(first, second):
    counts = np.bincount((first * 32).astype(int).ravel() * 32 + (second * 32).astype(int).ravel())
    return stats.chisquare(counts).pvalue


def test_numbers_are_uniform_in_high_and_low_bits(numbers):
    assert 0 < numbers.min() < numbers.max() < 1
    assert independence(numbers, numbers * 2.0**18 % 1) > 1e-3


@pytest.mark.parametrize("lag", [1, 2, 3, 64, 513, 4096])
def test_sites_are_independent(numbers, lag):
    assert independence(numbers[:, lag:], numbers[:, :-lag]) > 1e-3


def test_sweeps_seeds_and_second_numbers_are_independent(numbers):
    assert independence(numbers[1:], numbers[:-1]) > 1e-3
    assert independence(numbers, table(sweep_keys(6, 0, 64), 1 << 15)) > 1e-3
    assert independence(numbers, table(sweep_keys(5, 0, 64)[:, ::-1].copy(), 1 << 15)) > 1e-3


def test_exp2_is_accurate():
    powers = np.linspace(-60, 20, 5001, dtype=np.float32)
    np.testing.assert_allclose([exp2(p) for p in powers], 2.0 ** powers.astype(float), rtol=4e-6)
