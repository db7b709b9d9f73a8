import numpy as np
import pytest
from drawn_shapes import claw, claws, dice, is_simple, mallet, noisy, spoilt

from mrfield import ShapePrior, fit_shape
from mrfield.model.noise import Gaussian

TRUTH = claw(20, centre=(50, 45), turn=0.2)
IMAGE = spoilt(TRUTH)


@pytest.fixture(scope="module")
def usual():
    return fit_shape(IMAGE, claws(), threads=1)


def test_the_prior_fills_in_and_ignores_clutter(usual):
    plain = fit_shape(IMAGE)
    assert dice(usual.mask, TRUTH) > 0.94
    assert dice(plain.mask, TRUTH) < 0.85
    assert usual.mask[33:40][TRUTH[33:40]].mean() > 0.85
    assert not usual.mask[72, 36]
    assert all(map(is_simple, [*usual.path, *plain.path]))
    np.testing.assert_array_equal(usual.path[-1], usual.contour)


def test_the_gaussian_prior_does_so_too():
    assert dice(fit_shape(IMAGE, claws("gaussian")).mask, TRUTH) > 0.94


@pytest.mark.parametrize("prior", [None, "claws"])
def test_a_clean_picture_is_traced_closely(prior):
    fit = fit_shape(TRUTH, prior and claws())
    assert dice(fit.mask, TRUTH) > 0.98
    assert fit.confidence > 0.9


def test_confidence_falls_with_what_is_hidden_or_absent(usual):
    assert 0.55 < usual.confidence < fit_shape(noisy(TRUTH), claws()).confidence
    assert fit_shape(noisy(0 * TRUTH), claws()).confidence < 0.3


@pytest.mark.parametrize(("size", "turn", "sign"), [(14, 2.0, 1), (38, 4.0, -1)])
def test_any_size_turn_and_contrast_is_found(size, turn, sign):
    truth = claw(21, (55, 70), size, turn, (110, 130))
    assert dice(fit_shape(sign * noisy(truth), claws()).mask, truth) > 0.92


@pytest.mark.parametrize("size", [20, 250])
def test_objects_in_a_large_image(size):
    truth = claw(21, (330, 400), size, 1.0, (640, 720))
    assert dice(fit_shape(noisy(truth), claws()).mask, truth) > 0.95


def test_the_right_class_is_completed():
    prior = ShapePrior.fit([draw(seed) for draw in (claw, mallet) for seed in range(4)])
    for number, truth in enumerate([TRUTH, mallet(20, turn=0.3)]):
        fit = fit_shape(spoilt(truth), prior)
        assert fit.example // 4 == number
        assert dice(fit.mask, truth) > 0.92


def test_a_mirror_image_is_found_if_allowed():
    assert dice(fit_shape(IMAGE[::-1], claws(mirror=True)).mask, TRUTH[::-1]) > 0.94


def test_a_rough_start_chooses_the_object():
    small, large = claw(20, (48, 35), 22, 1, (96, 160)), claw(21, (48, 115), 33, 0, (96, 160))
    image, box = noisy(small | large), [[22, 8], [22, 60], [70, 60], [70, 8]]
    assert dice(fit_shape(image, claws()).mask, large) > 0.95
    assert dice(fit_shape(image, claws(), start=box).mask, small) > 0.93
    assert dice(fit_shape(image, start=box).mask, small) > 0.9


def test_colour_grain_probabilities_and_a_known_noise_model():
    rng = np.random.default_rng(0)
    colour = np.where(TRUTH[..., None], [140, 100, 120], [100, 140, 120]) + rng.normal(
        0, 15, (96, 96, 3)
    )
    assert dice(fit_shape(colour.transpose(2, 0, 1), claws(), channel_axis=0).mask, TRUTH) > 0.95
    assert dice(fit_shape(rng.normal(0, 1 + 2 * TRUTH), claws()).mask, TRUTH) > 0.9
    chances = 1 / (1 + np.exp(5 - 10 * IMAGE))
    assert dice(fit_shape(chances, claws(), probability=True).mask, TRUTH) > 0.94
    noise = Gaussian(np.array([[0.0], [1.0]]), np.full((2, 1, 1), 0.09))
    assert dice(fit_shape(IMAGE, claws(), noise=noise).mask, TRUTH) > 0.94


def test_the_piecewise_smooth_form_copes_with_uneven_light():
    image = noisy(TRUTH, 0.15) + np.linspace(0, 8, 96)
    assert dice(fit_shape(image, claws(), smoothness="membrane").mask, TRUTH) > 0.96
    start = claw(21, (51, 46), turn=0.2)
    smooth = dice(fit_shape(image, start=start, smoothness="membrane").mask, TRUTH)
    assert smooth > max(0.95, dice(fit_shape(image, start=start).mask, TRUTH))


def test_a_heavier_prior_keeps_closer_to_the_examples():
    image = noisy(claw(20) | claw(20, turn=0.25))
    light, heavy = (fit_shape(image, claws(), weight=w).contour for w in (0.2, 5))
    assert claws().energy(heavy) < 0.7 * claws().energy(light)


def test_units_layout_and_threads_change_nothing(usual):
    frozen = np.asfortranarray(IMAGE)
    frozen.flags.writeable = False
    np.testing.assert_array_equal(fit_shape(frozen, claws(), threads=2).contour, usual.contour)
    for image in (IMAGE * 1e-8, IMAGE * 1e8, IMAGE - 1000):
        np.testing.assert_array_equal(fit_shape(image, claws()).mask, usual.mask)
    counts = (30_000 + 1000 * IMAGE).astype(np.uint16)
    assert dice(fit_shape(counts, claws()).mask, usual.mask) > 0.98


def test_missing_data_are_filled_in_and_a_mask_is_respected():
    gap = np.zeros(TRUTH.shape, bool)
    gap[28:44] = True
    image = np.where(gap, 9.0, noisy(TRUTH))
    fit = fit_shape(np.where(gap, np.nan, image), claws())
    assert dice(fit.mask, TRUTH) > 0.94
    np.testing.assert_array_equal(fit_shape(image, claws(), nodata=9).mask, fit.mask)
    np.testing.assert_array_equal(fit_shape(np.ma.array(image, mask=gap), claws()).mask, fit.mask)
    np.testing.assert_array_equal(fit_shape(image, claws(), mask=~gap).mask, fit.mask & ~gap)


def test_a_mask_in_a_large_blank_image_gives_the_result_of_the_crop(usual):
    pad = ((300, 500), (700, 100))
    fit = fit_shape(np.pad(IMAGE, pad), claws(), mask=np.pad(np.ones(IMAGE.shape), pad))
    np.testing.assert_array_equal(fit.mask, np.pad(usual.mask, pad))


def test_wild_values_and_many_channels_do_no_harm():
    image = noisy(TRUTH)
    image[3, 3], image[5, :40] = 1e30, -3e38
    assert dice(fit_shape(image, claws()).mask, TRUTH) > 0.96
    large = np.ones((3, 3), bool)
    assert dice(fit_shape(np.kron(image, large), claws()).mask, np.kron(TRUTH, large)) > 0.95
    rng = np.random.default_rng(0)
    bands = TRUTH[..., None] * rng.random(60) + rng.normal(size=(96, 96, 60))
    fit = fit_shape(bands, claws(), channel_axis=-1)
    assert dice(fit.mask, TRUTH) > 0.96
    assert fit.confidence > 0.8


def test_one_of_several_equal_objects_is_outlined_whole():
    mask = fit_shape(noisy(np.tile(claw(20, (32, 32), 20, shape=(64, 64)), (2, 2))), claws()).mask
    tiles = mask.reshape(2, 64, 2, 64).swapaxes(1, 2).reshape(4, 64, 64)
    assert max(dice(tile, claw(20, (32, 32), 20, shape=(64, 64))) for tile in tiles) > 0.95


def test_a_faint_object_is_found_beside_bold_clutter():
    truth = claw(20, (48, 48), shape=(96, 200))
    image = noisy(truth, 0.15)
    image[:, 110:] += 8 * np.kron(np.random.default_rng(0).random((8, 6)), np.ones((12, 15)))
    assert dice(fit_shape(image, claws()).mask, truth) > 0.95


def test_spacing_undoes_oblong_pixels():
    truth = claw(20, (90, 90), 60, 0.7, (180, 180))[::3]
    assert dice(fit_shape(noisy(truth), claws(), spacing=(3, 1)).mask, truth) > 0.96


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((20, 20)), {}, "1 distinct value"),
        (np.full((20, 20), np.nan), {}, "with data"),
        (np.zeros((20, 20, 3)), {}, "channel_axis=-1"),
        (np.zeros(50), {}, "2-D"),
        (np.zeros((1, 50)), {}, "at least 8"),
        (IMAGE, {"start": TRUTH[1:]}, r"\(95, 96\).*\(96, 96\)"),
        (IMAGE, {"start": 0 * TRUTH}, "start is empty"),
        (IMAGE, {"start": [[200, 0], [300, 0], [200, 90]]}, "covers fewer"),
        (IMAGE, {"mask": 0 * TRUTH}, "empty"),
        (IMAGE, {"probability": True}, "from 0 to 1"),
        (TRUTH, {"probability": True, "smoothness": "membrane"}, "no effect"),
        (IMAGE, {"smoothness": "plate"}, "membrane"),
        (IMAGE, {"weight": 0}, "weight"),
        (IMAGE, {"noise": Gaussian(np.zeros((3, 1)), np.ones((3, 1, 1)))}, "2 classes"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises(ValueError, match=message):
        fit_shape(image, claws(), **options)


def test_a_path_is_no_prior():
    with pytest.raises(TypeError, match=r"ShapePrior\.load"):
        fit_shape(IMAGE, "prior.npz")
