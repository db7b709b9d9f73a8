import numpy as np
import pytest
from scenes import blobs

import mrfield
from mrfield.inference import Settings
from mrfield.learning.whiteness import fit_by_whiteness, whiteness
from mrfield.model.observation import Observation


def corrupted(truth, rate, seed=1):
    rng, classes = np.random.default_rng(seed), truth.max() + 1
    others = (truth + rng.integers(1, classes, truth.shape)) % classes
    return np.where(rng.random(truth.shape) < rate, others, truth)


def pattern(shape=(96, 96), classes=2, grain=6):
    return blobs(shape, classes, grain)[1] - 1


def error(noisy, truth, **options):
    return np.mean(mrfield.restore(noisy, **options).labels != truth)


@pytest.mark.parametrize(
    ("shape", "classes", "grain", "rate"),
    [
        ((128, 128), 2, 1.5, 0.05),
        ((128, 128), 2, 4, 0.35),
        ((96, 96), 4, 3, 0.2),
        ((24, 24, 24), 3, 2, 0.2),
    ],
)
def test_the_default_is_near_the_best_beta(shape, classes, grain, rate):
    truth = pattern(shape, classes, grain)
    noisy = corrupted(truth, rate)
    result = mrfield.restore(noisy)
    betas = np.geomspace(1.2, 4, 7) / len(shape)
    best = min(error(noisy, truth, beta=beta, error_rate=rate, max_sweeps=500) for beta in betas)
    assert np.mean(result.labels != truth) < min(1.15 * best, 0.6 * rate)
    assert result.model.error_rate == pytest.approx(rate, rel=0.25)


@pytest.mark.parametrize(("grain", "rate", "most"), [(1.5, 0.05, 0.035), (8, 0.3, 0.045)])
def test_the_fast_method_needs_no_parameter(grain, rate, most):
    truth = pattern((128, 128), grain=grain)
    assert error(corrupted(truth, rate), truth, method="fast") < most


def test_thin_lines_lose_their_specks():
    truth = np.zeros((128, 128), int)
    truth[::9], truth[:, ::14] = 1, 1
    assert error(corrupted(truth, 0.02), truth) < 0.013


def test_a_field_keeps_the_specks_that_it_grew():
    truth = mrfield.simulate((128, 128), 2, beta=0.85, sweeps=100)[1] - 1
    noisy = corrupted(truth, 0.02)
    assert error(noisy, truth) <= np.mean(noisy != truth)


@pytest.mark.parametrize(
    "clean",
    [
        pattern(),
        pattern(grain=1.5),
        np.random.default_rng(0).integers(0, 2, (64, 64)),
        np.indices((32, 32)).sum(axis=0) % 2,
        np.full((9, 9), 7),
        np.array([[3]]),
        np.array([0, 1]),
    ],
    ids=["coarse", "fine", "white", "chequers", "constant", "one site", "two sites"],
)
def test_a_pattern_with_no_noise_is_left_alone(clean):
    np.testing.assert_array_equal(mrfield.restore(clean).labels, clean)


@pytest.mark.parametrize(
    "values",
    [[False, True], np.uint8([0, 255]), [-1000, 40], np.float32([1e-8, 3e-8]), [2**60, 2**60 + 1]],
)
def test_the_values_and_their_type_are_kept(values):
    values, noisy = np.array(values), corrupted(pattern((40, 41)), 0.1)
    given = values[noisy].T.copy().T[::-1]
    given.flags.writeable = False
    result = mrfield.restore(given)
    assert result.labels.dtype == values.dtype
    np.testing.assert_array_equal(result.classes, values)
    np.testing.assert_array_equal(result.labels, values[mrfield.restore(noisy[::-1]).labels])


def test_masked_sites_stay_and_missing_ones_are_filled():
    truth = pattern()
    noisy, mask = corrupted(truth, 0.1).astype(float), np.ones(truth.shape, bool)
    mask[:20], noisy[:20] = False, np.arange(96) * 7.5
    noisy[40::5, ::4], noisy[42::5, ::4] = np.nan, -1
    result = mrfield.restore(noisy, mask=mask, nodata=-1)
    assert result.classes.tolist() == [0, 1]
    np.testing.assert_array_equal(result.labels[:20], noisy[:20])
    assert np.mean(result.labels[20:] != truth[20:]) < 0.02


@pytest.mark.parametrize("options", [{"beta": 0}, {"error_rate": 0}])
@pytest.mark.parametrize("estimator", ["mpm", "tpm", "map", "ml"])
def test_no_prior_or_no_noise_returns_the_input(options, estimator):
    noisy = corrupted(pattern((30, 30), 3), 0.2)
    assert error(noisy, noisy, estimator=estimator, **options) == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_the_whiteness_search_restores_coarse_patterns(classes):
    truth = pattern(classes=classes, grain=8)
    result = mrfield.restore(corrupted(truth, 0.2), fit="whiteness")
    assert np.mean(result.labels != truth) < 0.05
    assert result.model.error_rate == pytest.approx(0.2, abs=0.015)
    assert (result.probabilities is None) == (classes == 2)


def test_the_whiteness_search_in_gaussian_noise():
    image, truth = blobs((96, 96), 3, grain=8, noise=0.8)
    model = fit_by_whiteness(Observation.of(image), 3, Settings.of())
    np.testing.assert_allclose(model.noise.deviations, 0.8, rtol=0.05)
    assert np.mean(mrfield.segment(image, model=model).labels != truth) < 0.05


def test_whiteness_is_the_papers_score():
    residuals = np.random.default_rng(0).random((16, 24)) < 0.3
    blocks = residuals.reshape(2, 8, 3, 8).mean(axis=(1, 3))
    expected = -np.square(blocks / residuals.mean() - 1).sum()
    assert whiteness(residuals, np.ones((16, 24), bool)) == pytest.approx(expected)


def test_threads_change_nothing():
    noisy = corrupted(pattern((300, 300)), 0.2)
    one, two = (mrfield.restore(noisy, threads=threads) for threads in (1, 2))
    np.testing.assert_array_equal(one.probabilities, two.probabilities)


@pytest.mark.parametrize(
    ("noisy", "options", "message"),
    [
        (np.arange(300), {}, "more than 255 distinct values"),
        (np.full(5, np.nan), {}, "has no data"),
        (np.zeros((8, 8, 3)), {}, "Number the colours"),
        (np.eye(5), {"error_rate": 0.5}, "must be below 0.5"),
        (np.eye(5), {"error_rate": -0.1}, "error_rate must be finite and zero or more"),
        (np.eye(5), {"fit": "whiteness", "beta": 1}, "beta would have no effect"),
        (np.eye(5), {"fit": "predictive", "beta": 1, "error_rate": 0.1}, "nothing to fit"),
        (np.arange(9) % 3, {"method": "fast"}, "two labels, not 3"),
    ],
)
def test_refusals(noisy, options, message):
    with pytest.raises(ValueError, match=message):
        mrfield.restore(noisy, **options)
