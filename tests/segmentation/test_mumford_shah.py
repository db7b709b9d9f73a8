import numpy as np
import pytest
from scenes import blobs

import mrfield
from mrfield.inference import exact_map
from mrfield.model.length import boundary_length
from mrfield.model.observation import Observation


@pytest.fixture(scope="module")
def scene():
    return blobs((96, 96), 2, grain=7, noise=0.7)


@pytest.fixture(scope="module")
def plain(scene):
    return mrfield.mumford_shah(scene[0])


def doubled(image):
    return image.repeat(2, axis=0).repeat(2, axis=1)


def test_regions_and_parameters_are_found(scene, plain):
    assert np.mean(plain.labels != scene[1]) < 0.025
    assert plain.probabilities is None
    assert plain.diagnostics.converged
    for k in range(2):
        values = scene[0][plain.labels == k + 1]
        assert plain.model.noise.means[k, 0] == pytest.approx(values.mean(), abs=2e-3)
        assert plain.model.noise.deviations[k, 0] == pytest.approx(values.std(), abs=2e-3)


def test_the_energy_is_the_functional(scene):
    image, mask, spacing = scene[0].copy(), np.tri(96, 96, 30, dtype=bool), (0.5, 0.8)
    image[::7, ::5] = np.nan
    result = mrfield.mumford_shah(image, nu=1.3, mask=mask, spacing=spacing)
    noise, index = result.model.noise, result.labels[mask] - 1
    means, sigmas = noise.means[index, 0], noise.deviations[index, 0]
    integrand = (image[mask] - means) ** 2 / (2 * sigmas**2) + np.log(sigmas)
    length = boundary_length(result.labels, mask=mask, spacing=spacing)
    assert not result.labels[~mask].any()
    assert result.length == pytest.approx(length)
    assert result.energy == pytest.approx(0.4 * np.nansum(integrand) + 1.3 * length)


def test_two_regions_are_the_exact_minimiser_for_their_parameters(scene):
    strip = scene[0][:8]
    result = mrfield.mumford_shah(strip, nu=1.2)
    best = exact_map(result.model.posterior(Observation.of(strip)))
    np.testing.assert_array_equal(result.labels, best + 1)


def test_equal_means_are_ordered_by_sigma(scene):
    image = np.random.default_rng(3).standard_normal((96, 96)) * (2 * scene[1] - 1)
    assert np.mean(mrfield.mumford_shah(image).labels != scene[1]) < 0.03


@pytest.mark.parametrize("nu_given", [True, False])
def test_twice_the_resolution_gives_the_same_regions(scene, plain, nu_given):
    nu = plain.nu if nu_given else None
    finer = mrfield.mumford_shah(doubled(scene[0]), spacing=0.5, nu=nu)
    assert np.mean(finer.labels != doubled(plain.labels)) < 0.015
    assert finer.energy == pytest.approx(plain.energy, rel=0.02)
    assert finer.length == pytest.approx(plain.length, rel=0.06)


def test_a_finer_picture_with_noise_of_its_own(scene, plain):
    image = doubled(scene[1]) + 1.4 * np.random.default_rng(5).standard_normal((192, 192))
    finer = mrfield.mumford_shah(image, spacing=0.5)
    assert np.mean(finer.labels != doubled(plain.labels)) < 0.04


def test_colour_and_volumes_with_several_regions():
    _, truth = blobs((64, 64), 3)
    colours = np.array([[0, 1, 0], [1.5, 0, 0], [0.5, 0.5, 1]])
    photo = colours[truth - 1] + 0.5 * np.random.default_rng(1).standard_normal((64, 64, 3))
    assert np.mean(mrfield.mumford_shah(photo, 3, channel_axis=-1).labels != truth) < 0.02
    volume, truth = blobs((16, 20, 20), 3, grain=3, noise=0.4)
    assert np.mean(mrfield.mumford_shah(volume, 3).labels != truth) < 0.03


def test_another_noise_model(scene):
    counts = np.random.default_rng(2).poisson(2 * scene[1] - 1)
    result = mrfield.mumford_shah(counts, noise="poisson")
    assert np.mean(result.labels != scene[1]) < 0.03
    again = mrfield.mumford_shah(counts, noise=result.model.noise, nu=result.nu)
    assert again.energy == pytest.approx(result.energy, rel=2e-3)


def test_heavy_noise_neither_splits_nor_swallows_the_regions():
    image, truth = blobs((200, 200), 2, grain=8, noise=2)
    assert np.mean(mrfield.mumford_shah(image).labels != truth) < 0.09


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, -1000)])
def test_units_of_value_change_nothing(scene, plain, scale, shift):
    labels = mrfield.mumford_shah(scene[0] * scale + shift).labels
    np.testing.assert_array_equal(labels, plain.labels)


@pytest.mark.parametrize("limits", [(1.3, 9), (1, 2)])
def test_no_region_collapses_onto_a_clipped_value(scene, limits):
    result = mrfield.mumford_shah(np.clip(scene[0], *limits))
    assert np.mean(result.labels != scene[1]) < 0.035
    assert "clipped" in result.notes[0]


def test_a_noisy_block_in_exact_zeros():
    volume = np.zeros((24, 24, 24))
    volume[5:15, 5:15, 5:15] = np.random.default_rng(0).normal(5, 1, (10, 10, 10))
    result = mrfield.mumford_shah(volume)
    np.testing.assert_array_equal(result.labels == 2, volume != 0)
    assert np.isfinite(result.energy)
    assert not result.notes


def test_an_image_with_no_noise(scene):
    np.testing.assert_array_equal(mrfield.mumford_shah(scene[1] == 2).labels, scene[1])


@pytest.mark.parametrize("shape", [(60,), (1, 60), (60, 1), (1, 1, 60)])
def test_thin_shapes(shape):
    truth = np.repeat([1, 2, 1], 20).reshape(shape)
    image = truth + 0.1 * np.random.default_rng(0).standard_normal(shape)
    np.testing.assert_array_equal(mrfield.mumford_shah(image).labels, truth)


def test_the_limits_of_nu(scene):
    free = mrfield.mumford_shah(scene[0], nu=0)
    cheapest = free.model.noise.cost(scene[0].reshape(-1, 1)).argmin(axis=1)
    np.testing.assert_array_equal(free.labels.ravel(), cheapest + 1)
    stiff = mrfield.mumford_shah(scene[0], nu=1e12)
    assert stiff.length == 0
    assert "is empty" in stiff.notes[0]
    assert mrfield.mumford_shah([[4.0]], 1).labels.tolist() == [[1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": 3}, "2 distinct values"),
        ({"nu": -1}, "nu must be finite"),
        ({"noise": "pink"}, "noise must be one of"),
        ({"noise": "poisson", "image": -np.eye(8)}, "never negative"),
        ({"mask": np.ones((2, 2))}, "the mask has shape"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        mrfield.mumford_shah(**{"image": np.eye(8), **options})
