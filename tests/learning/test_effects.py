"""Each departure from the textbook model is found, mends the labels, and can be forced."""

import numpy as np
import pytest
from scenes import blobs
from scipy import ndimage
from skimage import data

import mrfield
from mrfield.learning.sketch import Profile

SHAPE = (128, 128)
TRUTH = blobs(SHAPE, 3, grain=7)[1]
NOISE = np.random.default_rng(1).standard_normal(SHAPE)
LUCK = np.random.default_rng(2).random(SHAPE)
ROWS, COLUMNS = np.indices(SHAPE) / SHAPE[0]
LIGHT = np.sin(3 * COLUMNS + 1) * np.cos(2 * ROWS)
DISC = np.hypot(ROWS - 0.5, COLUMNS - 0.45) < 0.33
SMOOTH_NOISE = ndimage.gaussian_filter(NOISE, 1) / ndimage.gaussian_filter(NOISE, 1).std()
EFFECTS = ("shading", "partial_volume", "mixture", "clipped", "outliers", "correlated")


def error(result, truth=TRUTH):
    return (result.labels != truth).mean()


@pytest.mark.parametrize(("radius", "pitch", "ramp"), [(10, 50, 0), (20, 75, 5)])
def test_dim_objects_are_found_among_far_brighter_ones(radius, pitch, ramp):
    rng, centres = np.random.default_rng(0), np.zeros((600, 600))
    brightness = np.exp(rng.uniform(np.log(12), np.log(100), (600 // pitch,) * 2))
    centres[pitch // 2 :: pitch, pitch // 2 :: pitch] = brightness
    distance, nearest = ndimage.distance_transform_edt(centres == 0, return_indices=True)
    glow = ndimage.gaussian_filter(centres[tuple(nearest)] * (distance < radius), radius / 8)
    image = glow + np.linspace(0, ramp, 600) + rng.normal(0, 1.5, glow.shape)
    labels = mrfield.segment(image, 2).labels
    assert np.mean(labels[centres > 0] == 2) > 0.95
    assert np.mean(labels[distance > 1.3 * radius] == 2) < 0.01


def test_a_textbook_image_gets_the_textbook_model():
    result = mrfield.segment(TRUTH + 0.5 * NOISE, 3)
    assert not any(result.model.effects.values())
    assert result.fractions is None
    assert result.shading is None


@pytest.mark.parametrize(
    ("effect", "image", "most"),
    [
        ("shading", TRUTH + LIGHT + 0.4 * NOISE, 0.012),
        ("shading", (TRUTH + 1) * (1 + 0.3 * LIGHT) + 0.3 * NOISE, 0.008),
        ("mixture", TRUTH + 0.2 * NOISE + 1.5 * (LUCK < 0.3), 0.01),
        ("clipped", np.clip(TRUTH + 0.5 * NOISE, 0.9, 3.1), 0.015),
        ("outliers", np.where(LUCK < 0.002, 1e6, TRUTH + 0.5 * NOISE), 0.015),
        (
            "outliers",
            np.where(LUCK < 0.06, 4 * (LUCK < 0.03), TRUTH + 0.3 * NOISE).clip(0, 4),
            0.01,
        ),
        ("correlated", TRUTH + 0.6 * SMOOTH_NOISE, 0.11),
    ],
)
def test_an_effect_is_found_and_can_be_refused(effect, image, most):
    result = mrfield.segment(image, 3)
    assert result.model.effects[effect]
    assert error(result) < most
    assert result.uncertainty.mean() == pytest.approx(error(result), abs=0.03)
    assert not mrfield.segment(image, 3, **{effect: False}).model.effects[effect]


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("effect", EFFECTS)
def test_a_forced_effect_does_little_harm(effect, channels):
    image = np.stack([TRUTH + 0.3 * NOISE, (TRUTH == 2) / 2 + 0.3 * NOISE.T][:channels], axis=-1)
    if effect == "clipped" and channels > 1:
        with pytest.raises(ValueError, match="one channel"):
            mrfield.segment(image, 3, channel_axis=-1, clipped=True)
        return
    result = mrfield.segment(image, 3, channel_axis=-1, **{effect: True})
    assert result.model.effects[effect]
    assert error(result) < 0.012


def test_clipping_does_not_pull_the_means_in():
    result = mrfield.segment(np.clip(TRUTH + 0.5 * NOISE, 0.9, 3.1), 3)
    np.testing.assert_allclose(result.model.noise.means[:, 0], [1, 2, 3], atol=0.05)


def test_the_shading_is_the_field_that_was_added():
    difference = mrfield.segment(TRUTH + LIGHT + 0.4 * NOISE, 3).shading - LIGHT
    assert difference.std() < 0.15 * LIGHT.std()


def test_shading_does_not_swallow_a_large_region():
    assert error(mrfield.segment(DISC + 1.5 * COLUMNS + 0.3 * NOISE, 2), DISC + 1) < 0.005


@pytest.mark.parametrize("colour", [[1.0], [0.9, 0.5, -0.2]])
def test_fractions_recover_the_blur(colour):
    share = ndimage.gaussian_filter(DISC * 1.0, 2)
    noise = np.random.default_rng(0).normal(0, 0.05, (*SHAPE, len(colour)))
    result = mrfield.segment(share[..., None] * colour + noise, 2, channel_axis=-1)
    assert error(result, DISC + 1) < 0.005
    assert np.abs(result.fractions[..., 1] - share).mean() < 0.02
    np.testing.assert_allclose(result.fractions.sum(axis=-1), 1, atol=1e-4)


def test_hot_pixels_do_not_disturb_a_real_image():
    coins = data.coins().astype(np.uint16)
    expected = mrfield.segment(coins, 2).labels
    coins[5::23, 7::31] = 65535
    result = mrfield.segment(coins, 2)
    assert result.model.effects["outliers"]
    assert error(result, expected) < 0.005
    assert (result.labels != expected)[5::23, 7::31].mean() < 0.05


def test_isolated_spots_are_a_class_if_there_is_no_other():
    spots = LUCK < 0.01
    assert error(mrfield.segment(spots + 0.05 * NOISE, 2), spots + 1) == 0


def test_a_page_under_uneven_light():
    ink = mrfield.segment(data.page(), 2).labels == 1
    assert 0.08 < ink[40:140, :120].mean() < 0.25  # a global threshold blacks this corner out
    assert not ink[142:160, 5:60].any()


@pytest.mark.parametrize("change", [lambda x: x * 1e-8, lambda x: x * 1e8, lambda x: x - 3e4])
def test_units_do_not_matter_on_a_real_image(change):
    coins = data.coins()[:160, :200].astype(float)
    assert error(mrfield.segment(change(coins), 2), mrfield.segment(coins, 2).labels) < 1e-3


def test_threads_do_not_matter_on_a_real_image():
    one, three = (mrfield.segment(data.coins(), 2, threads=n).probabilities for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("shape", [(1, 2), (7,), (300,), (1, 60), (5, 1, 9), (9, 10, 11)])
@pytest.mark.parametrize("options", [dict.fromkeys(EFFECTS, True), {"noise": "texture"}])
def test_everything_at_once_on_small_grids_with_holes(shape, options):
    truth = 1 + (np.arange(np.prod(shape)).reshape(shape) >= np.prod(shape) / 2)
    image = truth + np.random.default_rng(0).normal(0, 0.05, shape)
    image.flat[3::11] = np.nan
    result = mrfield.segment(image, 2, **options)
    np.testing.assert_allclose(result.probabilities.sum(axis=-1), 1, atol=1e-4)
    if "noise" not in options:
        assert np.isfinite(result.fractions).all()
        assert np.isfinite(result.shading).all()
        assert error(result, truth) < 0.15


def test_a_split_leans_away_from_a_varied_outer_class_but_not_from_a_middle_one():
    def splits(spreads):
        sides, levels = np.array(spreads, float), np.array([[0.0], [100], [200]])
        plain = np.ones(3), np.full(3, 1e4), np.zeros((3, 3))
        return Profile(levels, sides[:, None], sides, sides, *plain).splits()

    assert splits([3, 3, 20])[1] < 130
    np.testing.assert_allclose(splits([3, 20, 3]), [50, 150])
