import numpy as np
import pytest
from scenes import blobs
from scipy import special

import mrfield


@pytest.mark.parametrize("classes", [3, 5])
def test_a_bare_array_has_its_classes_last(mrfield_command, classes):
    image, truth = blobs((60, 50), classes)
    distances = image[..., None] - np.arange(1, classes + 1)
    np.save("net.npy", special.softmax(-2 * distances**2, axis=-1))
    np.save("photo.npy", truth)
    done = mrfield_command("refine net.npy --guide photo.npy -o labels.png --figure figure.png")
    assert done.status == 0, done.errors
    assert (mrfield.io.read("labels.png").data == truth - 1).mean() > 0.99


def test_a_grey_picture_is_not_taken_for_a_signal(mrfield_command):
    np.save("net.npy", np.full((9, 10), 0.1))
    done = mrfield_command("refine net.npy -o labels.npy")
    assert done.status == 1
    assert "each class needs its own" in done.errors[0]
