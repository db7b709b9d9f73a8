import numpy as np
import pytest
from scenes import blobs

import mrfield


def error(result, truth):
    return (result.labels != truth).mean()


@pytest.mark.parametrize(
    ("shape", "classes", "grain", "most"),
    [((4000,), 3, 20, 0.03), ((128, 128), 4, 6, 0.04), ((32, 32, 32), 3, 3, 0.05)],
)
def test_the_default_call_is_accurate_and_calibrated(shape, classes, grain, most):
    image, truth = blobs(shape, classes, grain, noise=0.7)
    result = mrfield.segment(image, classes)
    assert error(result, truth) < most
    assert result.uncertainty.mean() == pytest.approx(error(result, truth), abs=0.015)
    assert result.probabilities.shape == (*shape, classes)
    assert result.probabilities.dtype == np.float32
    assert result.classes.tolist() == list(range(1, classes + 1))
    assert result.diagnostics.converged


def test_beta_is_recovered_from_a_simulated_image():
    image, _ = mrfield.simulate((200, 200), 3, beta=0.9, noise=0.4)
    assert mrfield.segment(image, 3).model.beta == pytest.approx(0.9, rel=0.12)


def test_classes_that_differ_only_in_variance():
    image, truth = blobs((160, 160), 2, grain=10, noise=1)
    assert error(mrfield.segment((image - truth) * truth, 2), truth) < 0.04


def test_a_rare_class_in_a_large_image():
    truth = np.ones((600, 600), int)
    truth[100:125, 50:75] = 2
    image = truth + 0.7 * np.random.default_rng(0).standard_normal(truth.shape)
    assert (mrfield.segment(image, 2).labels != truth).sum() < 200


def test_channels_with_correlated_noise():
    _, truth = blobs((96, 96), 3)
    rng = np.random.default_rng(1)
    means = np.array([[0, 0, 0], [1, -0.5, 0], [0, 0.5, 1]])
    image = means[truth - 1] + rng.normal(0, 0.4, (96, 96, 3)) + rng.normal(0, 0.6, (96, 96, 1))
    result = mrfield.segment(image, 3, channel_axis=-1)
    assert error(result, truth) < 0.02
    first = mrfield.segment(np.moveaxis(image, -1, 0), 3, channel_axis=0)
    np.testing.assert_array_equal(first.labels, result.labels)


def test_many_bands_are_reduced_and_keep_their_order():
    _, truth = blobs((64, 64), 3)
    rng = np.random.default_rng(1)
    spectra = rng.normal(0, 0.25, (3, 60))
    spectra = spectra - spectra.mean(axis=1, keepdims=True) + [[0], [0.1], [0.2]]
    result = mrfield.segment(spectra[truth - 1] + rng.normal(size=(64, 64, 60)), 3, channel_axis=-1)
    assert result.model.projection.shape == (60, 8)
    assert error(result, truth) < 0.02


def test_thirty_two_classes():
    truth = np.arange(1, 33).reshape(4, 8).repeat(24, axis=0).repeat(24, axis=1)
    image = truth + 0.25 * np.random.default_rng(0).standard_normal(truth.shape)
    assert error(mrfield.segment(image, 32), truth) < 0.01


def test_thick_slices_smooth_less_across_than_within():
    slices = [blobs((48, 48), 2, grain=4, noise=0.8, seed=seed) for seed in range(8)]
    image, truth = (np.stack(part) for part in zip(*slices, strict=True))
    thick = mrfield.segment(image, 2, spacing=(10, 1, 1))
    assert error(thick, truth) < 0.8 * error(mrfield.segment(image, 2), truth)


def test_a_saved_model_gives_the_same_result(tmp_path):
    image, _ = blobs((64, 64), 3)
    result = mrfield.segment(image, 3)
    result.model.save(tmp_path / "model.json")
    again = mrfield.segment(image, model=mrfield.Model.load(tmp_path / "model.json"))
    np.testing.assert_array_equal(again.probabilities, result.probabilities)
    assert f"{result.model.beta:.3g}" in str(result.model)


def test_beta_zero_is_the_best_label_of_each_site():
    image, _ = blobs((64, 64), 3, noise=0.3)
    result = mrfield.segment(image, 3, beta=0, noise="gaussian-shared")
    nearest = np.abs(image[..., None] - result.model.noise.means[:, 0]).argmin(axis=-1)
    np.testing.assert_array_equal(result.labels, nearest + 1)


def test_an_unsupported_class_is_named():
    image, _ = blobs((96, 96), 2, noise=0.3)
    result = mrfield.segment(image, 3)
    assert result.classes.tolist() == [1, 2, 3]
    assert any("fewer classes" in note for note in result.notes)


def test_the_papers_whiteness_search_can_choose_beta():
    image, truth = blobs((128, 128), 2, grain=10, noise=0.8)
    result = mrfield.segment(image, 2, fit="whiteness")
    assert error(result, truth) < 0.05
    assert result.model.beta != mrfield.segment(image, 2).model.beta
    with pytest.raises(ValueError, match="beta would have no effect"):
        mrfield.segment(image, 2, fit="whiteness", beta=1)
