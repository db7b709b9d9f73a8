import numpy as np
import pytest
from scenes import blobs
from scipy import ndimage

import mrfield

IMAGE, TRUTH = blobs((96, 96), 3, grain=6)
SEEDED = np.random.default_rng(0).random(TRUTH.shape) < 0.01


def stripes():
    """Two classes with the same values, whose grain runs in different directions."""
    truth = blobs((128, 128), 2, grain=16)[1]
    noise = np.random.default_rng(3).standard_normal(truth.shape)
    across, along = (ndimage.gaussian_filter1d(noise, 2, axis) for axis in (0, 1))
    return np.where(truth == 1, across, along), truth


def test_seeds_name_the_classes_and_stay_fixed():
    named = np.array([0, 300, 2, 40])[TRUTH]
    seeds = named * SEEDED
    seeds[0, 0] = 2 if named[0, 0] != 2 else 40
    result = mrfield.segment(IMAGE, seeds=seeds)
    assert result.classes.tolist() == [2, 40, 300]
    assert (result.labels != named).mean() < 0.025
    np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert not result.uncertainty[seeds > 0].any()
    assert (mrfield.segment(IMAGE, model=result.model).labels != named).mean() < 0.025


def test_every_site_a_seed_comes_back_unchanged():
    seeds = np.random.default_rng(0).integers(1, 4, (20, 20))
    np.testing.assert_array_equal(mrfield.segment(IMAGE[:20, :20], seeds=seeds).labels, seeds)


def test_one_seed_a_class_is_enough_in_a_large_image():
    image, truth = blobs((700, 700), 3, grain=12, noise=0.3)
    seeds = np.zeros_like(truth)
    for label in (1, 2, 3):
        seeds.flat[np.flatnonzero(ndimage.binary_erosion(truth == label))[-1]] = 4 - label
    assert (mrfield.segment(image, seeds=seeds).labels != 4 - truth).mean() < 0.005


def test_seeds_teach_textures_and_the_model_carries_over(tmp_path):
    image, truth = stripes()
    result = mrfield.segment(
        image, seeds=truth * (np.random.default_rng(0).random(truth.shape) < 0.01)
    )
    assert (result.labels != truth).mean() < 0.03
    result.model.save(tmp_path / "model.json")
    again = mrfield.segment(image[::-1], model=mrfield.Model.load(tmp_path / "model.json"))
    assert (again.labels != truth[::-1]).mean() < 0.05
    with pytest.raises(ValueError, match="order"):
        mrfield.segment(image, model=result.model, estimator="tpm")


def test_textures_without_seeds():
    image, truth = stripes()
    wrong = (mrfield.segment(image, 2, noise="texture").labels != truth).mean()
    assert min(wrong, 1 - wrong) < 0.1


def test_the_atlas_parts_classes_that_look_alike():
    image = (TRUTH == 1) + (IMAGE - TRUTH)
    atlas = ndimage.gaussian_filter(np.eye(3)[TRUTH - 1], (3, 3, 0)) + 0.05
    result = mrfield.segment(image, atlas=atlas)
    assert (result.labels != TRUTH).mean() < 0.04
    np.testing.assert_allclose(result.model.noise.means[:, 0], [1, 0, 0], atol=0.08)


def test_a_zero_in_the_atlas_forbids_and_a_row_of_zeros_says_nothing():
    atlas = np.eye(3)[TRUTH - 1] + 1
    atlas[:20, :, 0], atlas[60:] = 0, 0
    result = mrfield.segment(IMAGE, atlas=atlas)
    assert not result.probabilities[:20, :, 0].any()
    assert (result.labels != TRUTH)[60:].mean() < 0.04


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seeds": TRUTH / 2}, "0.5"),
        ({"seeds": -TRUTH}, "-3"),
        ({"seeds": np.where(SEEDED, np.nan, 1)}, "nan"),
        ({"seeds": 0 * TRUTH}, "0 values"),
        ({"seeds": TRUTH[1:]}, r"\(95, 96\)"),
        ({"seeds": TRUTH, "classes": 2}, r"classes is 2.*\[1, 2, 3\]"),
        ({"atlas": np.ones((96, 96, 3)), "classes": 2}, "atlas has 3"),
        ({"atlas": np.full((96, 96, 3), -1.5)}, "-1.5.*logits"),
        ({"atlas": np.ones((96, 96))}, "then classes"),
        ({"classes": "many"}, "auto"),
        ({"shading": "yes"}, "True, False or None"),
        ({"noise": "texture", "shading": True}, "no effect"),
    ],
)
def test_bad_guidance_is_named(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        mrfield.segment(IMAGE, **options)
