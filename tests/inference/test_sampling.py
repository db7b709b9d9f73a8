import numpy as np
import pytest
from scenes import blobs
from tiny import PROBLEMS

from mrfield.inference import Settings, exact_posterior, sample_posterior
from mrfield.inference.clusters import ClusterMoves
from mrfield.model import Energy, Lattice, Potts


def energy_of(image, classes, noise, beta):
    cost = (image[..., None] - np.arange(1, classes + 1)) ** 2 / (2 * noise**2)
    return Energy(Lattice(image.shape), cost, Potts(beta))


@pytest.fixture(scope="module")
def energy():
    return energy_of(blobs((128, 128), 3, noise=0.8)[0], 3, 0.8, 1.2)


@pytest.mark.parametrize("method", ["gibbs", "metropolis"])
def test_the_reported_error_is_the_true_one(energy, method):
    exact = sample_posterior(energy, Settings.of(tolerance=0.01, max_sweeps=20_000)).marginals
    ratios = []
    for rng in range(1, 7):
        rough = sample_posterior(energy, Settings.of(tolerance=0.06, rng=rng), method)
        squares = ((rough.marginals - exact) ** 2).sum() / (exact * (1 - exact)).sum()
        assert rough.diagnostics.converged
        ratios.append(rough.diagnostics.error / (0.5 * np.sqrt(squares)))
    assert np.mean(ratios) == pytest.approx(1, rel=0.25)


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


@pytest.mark.parametrize("name", sorted(PROBLEMS.keys() - {"signed", "pair costs"}))
def test_cluster_moves_alone_draw_from_the_posterior(name):
    tiny = PROBLEMS[name]
    chain = Settings.of().chain(tiny.copies(1500))
    clusters, draws = ClusterMoves(chain), []
    for move in range(60):
        chain.labels = clusters.propose()
        if move % 10 == 9 and move > 10:
            draws.append(chain.labels)
    assert tiny.agreement(draws) > 1e-3


@pytest.mark.parametrize("name", ["signed", "pair costs"])
def test_clusters_are_refused_where_bonds_would_be_wrong(name):
    energy = PROBLEMS[name].energy()
    with pytest.raises(ValueError, match="method='cluster' needs"):
        sample_posterior(energy, method="cluster")
    gap = sample_posterior(energy).marginals - exact_posterior(energy).marginals
    assert np.abs(gap).max() < 0.1


@pytest.mark.parametrize(
    ("shape", "classes", "beta"), [((12, 12), 2, 2), ((2, 2), 2, 10), ((6, 30), 3, 3)]
)
def test_the_default_does_not_stick_at_strong_coupling(shape, classes, beta):
    cost = 0.05 * np.random.default_rng(0).standard_normal((*shape, classes))
    energy = Energy(Lattice(shape), cost, Potts(beta))
    exact = exact_posterior(energy).marginals
    assert np.abs(sample_posterior(energy, method="gibbs").marginals - exact).max() > 0.1
    for rng in range(3):
        posterior = sample_posterior(energy, Settings.of(rng=rng))
        assert posterior.diagnostics.converged
        assert np.abs(posterior.marginals - exact).max() < 0.1


def test_a_large_field_with_no_data_is_even_handed():
    energy = Energy(Lattice((260, 260)), np.zeros((260, 260, 2)), Potts(1.5))
    assert sample_posterior(energy).marginals[..., 0].mean() == pytest.approx(0.5, abs=0.2)


def test_clusters_stay_out_where_the_data_pin_the_regions(energy):
    chosen, plain = (sample_posterior(energy, method=method) for method in ("auto", "gibbs"))
    np.testing.assert_array_equal(chosen.marginals, plain.marginals)
