import numpy as np
import pytest

from mrfield.model.length import boundary_length


def places(shape, spacing):
    """The centres of the cells, measured from the middle of the grid."""
    axes = ((np.arange(n) - (n - 1) / 2) * step for n, step in zip(shape, spacing, strict=True))
    return np.meshgrid(*axes, indexing="ij")


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 30, 45])
@pytest.mark.parametrize("step", [1, 0.25])
def test_a_straight_edge(degrees, step):
    y, x = places((128, 128), (step, step))
    angle = np.radians(degrees)
    labels = y * np.cos(angle) > x * np.sin(angle) + 0.1 * step
    truth = 128 * step / np.cos(angle)
    assert boundary_length(labels, spacing=step) == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.5), (1, 2), (3, 1)])
def test_a_disc(spacing):
    labels = np.hypot(*places((200, 200), spacing)) < 40
    assert boundary_length(labels, spacing=spacing) == pytest.approx(80 * np.pi, rel=0.03)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1)])
def test_a_ball(spacing):
    labels = np.linalg.norm(places((48, 48, 48), spacing), axis=0) < 20
    assert boundary_length(labels, spacing=spacing) == pytest.approx(1600 * np.pi, rel=0.04)


def test_flat_axes_and_masks():
    assert boundary_length([0, 0, 1, 2, 2], spacing=7) == pytest.approx(2)
    assert boundary_length([0, 0, 1, 2, 2], mask=[1, 1, 1, 0, 1]) == pytest.approx(1)
    assert boundary_length([[5]]) == 0
    disc = np.hypot(*places((40, 40), (1, 1))) < 15
    slab = boundary_length(disc[None], spacing=(3, 1, 1))
    assert slab == pytest.approx(3 * boundary_length(disc), rel=1e-5)
