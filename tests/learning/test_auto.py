import numpy as np
import pytest
from scenes import blobs
from scipy import ndimage
from skimage import data

import mrfield


def count(image, **options):
    return len(mrfield.segment(image, **options).classes)


@pytest.mark.parametrize("classes", [1, 2, 4, 6])
def test_blobs_are_counted(classes):
    assert count(blobs((128, 128), classes, noise=0.6)[0]) == classes


def test_images_with_no_noise_are_counted():
    assert count(np.ones((9, 9))) == 1
    assert count(blobs((40, 40), 2)[1]) == 2


def test_other_causes_are_not_taken_for_classes():
    image, truth = blobs((160, 160), 3, grain=9)
    smooth = ndimage.gaussian_filter(image - truth, 1)
    assert count(truth + 0.6 * smooth / smooth.std()) == 3
    assert count(image + np.linspace(0, 1.5, 160)) == 3
    assert count(truth + np.random.default_rng(0).exponential(0.8, truth.shape)) == 3
    assert count(data.coins()) == 2
