import numpy as np
import pytest
from scenes import blobs

from mrfield.inference import Settings, sample_posterior
from mrfield.model import Energy, Lattice, Potts


def energy_of(image, classes, noise, beta):
    cost = (image[..., None] - np.arange(1, classes + 1)) ** 2 / (2 * noise**2)
    return Energy(Lattice(image.shape), cost, Potts(beta))


@pytest.fixture(scope="module")
def energy():
    return energy_of(blobs((128, 128), 3, noise=0.8)[0], 3, 0.8, 1.2)


@pytest.mark.parametrize("method", ["gibbs", "metropolis"])
def test_the_reported_error_is_the_true_one(energy, method):
    rough = sample_posterior(energy, Settings.of(tolerance=0.06), method)
    exact = sample_posterior(
        energy, Settings.of(tolerance=0.01, max_sweeps=20_000, rng=1)
    ).marginals
    true_error = 0.5 * np.sqrt(((rough.marginals - exact) ** 2).sum() / (exact * (1 - exact)).sum())
    assert rough.diagnostics.converged
    assert rough.diagnostics.error == pytest.approx(true_error, rel=0.3)


@pytest.mark.parametrize("sweeps", [1, 2, 7, 100])
def test_a_run_that_is_cut_short_says_so(energy, sweeps):
    posterior = sample_posterior(energy, Settings.of(tolerance=0.01, max_sweeps=sweeps))
    assert not posterior.diagnostics.converged
    assert posterior.diagnostics.sweeps == sweeps
    np.testing.assert_allclose(posterior.marginals.sum(axis=-1), 1, atol=1e-5)


def test_early_marginals_sharpen(energy):
    previews = []

    def keep(progress):
        if progress.preview:
            previews.append(progress.preview())

    final = sample_posterior(energy, Settings.of(tolerance=0.02, report=keep)).marginals
    gaps = [np.abs(preview - final).mean() for preview in previews]
    assert 0.05 > gaps[0] > 2 * gaps[len(gaps) // 2] > 0


def test_the_start_finds_regions_in_heavy_noise():
    image, truth = blobs((192, 192), 6, grain=12, noise=2)
    posterior = sample_posterior(energy_of(image, 6, 2, 1.4), Settings.of(max_sweeps=200))
    assert (posterior.modes() + 1 != truth).mean() < 0.1
