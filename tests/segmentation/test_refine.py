import numpy as np
import pytest
from scenes import blobs
from scipy import ndimage, special

import mrfield

IMAGE, LABELS = blobs((100, 100), 4, grain=6, noise=0.8)
TRUTH = LABELS - 1


def classifier(image, classes, assumed_noise=0.8, frequencies=1):
    distances = (image[..., None] - np.arange(1, classes + 1)) / assumed_noise
    return special.softmax(np.log(frequencies) - distances**2 / 2, axis=-1)


PROBABILITIES = classifier(IMAGE, 4)


def error(result, truth=TRUTH):
    return (result.labels != truth).mean()


@pytest.mark.parametrize("assumed_noise", [0.3, 0.8, 1.6])
def test_a_classifier_is_mended_however_sure_of_itself(assumed_noise):
    result = mrfield.refine(classifier(IMAGE, 4, assumed_noise))
    assert error(result) < 0.05
    assert result.uncertainty.mean() == pytest.approx(error(result), abs=0.025)
    assert result.classes.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("frequencies", [(0.96, 0.04), (0.5, 0.5)])
def test_a_rare_class_survives_whatever_the_classifier_was_trained_on(frequencies):
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.standard_normal((150, 150)), 4)
    truth = field > np.quantile(field, 0.96)
    image = 1 + truth + rng.normal(0, 0.6, truth.shape)
    assert error(mrfield.refine(classifier(image, 2, 0.6, frequencies)), truth) < 0.012


def test_a_class_that_the_classifier_never_favours_does_not_appear():
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(TRUTH.shape), 4)
    faint = np.minimum(1e-3 * np.exp(20 * smooth), 0.05)[..., None]
    assert (
        mrfield.refine(np.concatenate([PROBABILITIES * (1 - faint), faint], -1)).labels.max() == 3
    )


def test_thin_lines_of_a_confident_network_are_kept():
    rng = np.random.default_rng(0)
    field, slips = (ndimage.gaussian_filter(rng.standard_normal((150, 150)), s) for s in (4, 3))
    lines = np.abs(field) < 0.12 * field.std()
    chance = special.expit(
        12 * (ndimage.gaussian_filter(1.0 * lines, 0.6) - 0.5) + slips / slips.std()
    )
    result = mrfield.refine(np.stack([1 - chance, chance], axis=-1))
    assert error(result, lines) < 1.3 * ((chance > 0.5) != lines).mean()


def test_boundaries_follow_a_guide():
    guide = np.stack([TRUTH * 60, 255 - TRUTH * 40], axis=-1).astype(np.uint8)
    assert error(mrfield.refine(PROBABILITIES, guide=guide)) < 0.01


def test_beta_zero_gives_back_the_input():
    result = mrfield.refine(PROBABILITIES, beta=0)
    np.testing.assert_array_equal(result.labels, PROBABILITIES.argmax(axis=-1))
    np.testing.assert_allclose(result.probabilities, PROBABILITIES, atol=2e-5)


def test_masks_holes_and_bytes():
    stored = np.round(PROBABILITIES * 255).astype(np.uint8)
    stored[40:44, 40:44] = 0
    mask = np.ones(TRUTH.shape, bool)
    mask[:10] = False
    labels = mrfield.refine(stored, mask=mask).labels
    assert (labels[~mask] == -1).all()
    assert (labels == TRUTH)[mask].mean() > 0.94


def test_a_model_is_reused_on_a_volume(tmp_path):
    image, truth = blobs((20, 24, 24), 3, grain=3, noise=0.8)
    first = mrfield.refine(classifier(image, 3))
    first.model.save(tmp_path / "trust.json")
    again = mrfield.refine(classifier(image, 3), model=mrfield.Trust.load(tmp_path / "trust.json"))
    np.testing.assert_array_equal(again.probabilities, first.probabilities)
    assert error(first, truth - 1) < 0.08


@pytest.mark.parametrize(
    ("probabilities", "options", "words"),
    [
        (np.log(PROBABILITIES), {}, "negative.*softmax"),
        (PROBABILITIES * 3, {}, "sum to 3"),
        (PROBABILITIES[..., 0], {}, "np.stack"),
        (np.moveaxis(PROBABILITIES, -1, 0), {}, "last axis"),
        (PROBABILITIES * np.nan, {}, "no site"),
        (PROBABILITIES, {"guide": np.ones((5, 5))}, r"\(5, 5\).*\(100, 100\)"),
        (PROBABILITIES, {"estimator": "tpm"}, "order"),
    ],
)
def test_bad_input_is_named(probabilities, options, words):
    with pytest.raises(ValueError, match=words):
        mrfield.refine(probabilities, **options)


@pytest.mark.parametrize(("blur", "noise", "most"), [(0, 0.6, 0.42), (1, 0.15, 1.05)])
def test_errors_that_neighbours_share_are_mended_or_left_alone(blur, noise, most):
    """A pixel classifier on smooth features, and a network whose boundaries are a little off."""
    slips = ndimage.gaussian_filter(
        np.random.default_rng(0).standard_normal((*TRUTH.shape, 4)), (0.8 + blur, 0.8 + blur, 0)
    )
    scores = ndimage.gaussian_filter(np.eye(4)[TRUTH], (blur, blur, 0))
    chances = special.softmax((3 + 3 * blur) * (scores + noise * slips / slips.std()), axis=-1)
    assert error(mrfield.refine(chances)) < most * (chances.argmax(axis=-1) != TRUTH).mean()
