import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mrfield.plots import segmentation_figure


def labelling(shape, classes=3):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, classes + 1, shape)
    return SimpleNamespace(
        labels=labels, classes=np.arange(1, classes + 1), uncertainty=rng.random(shape) / 2
    )


def drawn(axes):
    return axes.images[0].get_array()


def test_panels_show_the_result_and_nothing_outside_the_mask():
    result = labelling((10, 20))
    figure = segmentation_figure(result.labels * 2.0, result, spacing=(3, 1))
    image, labels, doubt = figure.axes
    assert [axes.get_title() for axes in figure.axes] == ["Input", "Labels", "Uncertainty"]
    assert_allclose(drawn(image), result.labels / 3)
    assert_array_equal(drawn(labels).filled(-1), result.labels - 1)
    assert_allclose(drawn(doubt).filled(-1), np.where(result.labels, result.uncertainty, -1))
    assert labels.get_box_aspect() == 30 / 20


def test_slices_pass_through_the_labelled_region():
    result = labelling((8, 10, 12))
    result.labels[:] = 0
    result.labels[6, 1, 9] = 2
    figure = segmentation_figure(result.labels, result, spacing=(4, 2, 1))
    assert [axes.get_box_aspect() for axes in figure.axes[::3]] == [20 / 12, 32 / 12, 32 / 20]
    spots = [np.argwhere(drawn(axes).filled(0) == 1).tolist() for axes in figure.axes[1::3]]
    assert spots == [[[1, 9]], [[6, 9]], [[6, 1]]]


def test_a_signal_is_drawn_along_its_spacing():
    result = labelling((30,))
    figure = segmentation_figure(np.arange(30), result, spacing=0.5)
    assert_array_equal(figure.axes[0].lines[0].get_xydata()[-1], (14.5, 29))


@pytest.mark.parametrize(("channels", "dtype"), [(2, "f4"), (3, "u1"), (3, "u2"), (9, "f8")])
def test_channels_become_colour_and_missing_pixels_clear(channels, dtype, tmp_path):
    image = np.ma.array(np.random.default_rng(0).integers(0, 255, (channels, 6, 7)), dtype=dtype)
    image[:, 2, 3] = np.ma.masked
    result = labelling((6, 7), classes=32)
    result.uncertainty = None
    figure = segmentation_figure(image, result, channel_axis=0, title=r"$\not maths$")
    figure.savefig(tmp_path / "figure.png")
    colours = drawn(figure.axes[0])
    assert len(figure.axes) == 2
    assert np.argwhere(colours[..., 3] == 0).tolist() == [[2, 3]]
    assert np.ptp(colours[..., :3]) > 0.9


def test_an_image_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(6, 7\).*\(6, 7, 3\).*channel_axis"):
        segmentation_figure(np.zeros((6, 7, 3)), labelling((6, 7)))


def test_matplotlib_loads_late_and_pyplot_never():
    program = """
import sys, mrfield.plots
print("matplotlib" in sys.modules)
mrfield.plots.segmentation_figure
print("matplotlib" in sys.modules, "matplotlib.pyplot" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "False\nTrue False\n"
    )
