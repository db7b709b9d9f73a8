import numpy as np
import pytest

import mrfield


def plane(x, y):
    return 100 + 0.8 * (x - 5e5) - 0.3 * (y - 4e6)


def centres(surface):
    rows, columns = np.indices(surface.values.shape)
    (south, west), (tall, wide) = surface.origin, surface.spacing
    return west + wide * columns, south + tall * rows


@pytest.mark.parametrize(("count", "spacing"), [(150, 2.0), (150, None), (5000, (4, 2))])
def test_points_between_cell_centres_keep_their_plane(count, spacing):
    x, y = np.random.default_rng(0).random((2, count)) * [[100], [60]] + [[5e5], [4e6]]
    surface = mrfield.reconstruct_points(np.column_stack([x, y, plane(x, y)]), spacing)
    assert surface.origin == (y.min(), x.min())
    np.testing.assert_allclose(surface.values, plane(*centres(surface)), atol=0.1)


def test_points_on_a_grid_get_that_grid():
    y, x = np.indices((12, 30)).reshape(2, -1) * [[1 / 3], [2.5]]
    surface = mrfield.reconstruct_points(np.column_stack([x, y.round(3), x + y]))
    assert surface.values.shape == (12, 30)
    assert surface.spacing == pytest.approx((1 / 3, 2.5), rel=1e-3)


def test_a_step_and_outliers_survive_crowded_cells():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 8000)) * 40
    z = 10.0 * (x > 20.3) + rng.normal(0, 0.2, 8000) + 500 * (rng.random(8000) < 0.03)
    surface = mrfield.reconstruct_points(np.column_stack([x, y, z]), 1.0)
    error = np.abs(surface.values - 10 * (centres(surface)[0] > 20.3))
    assert np.delete(error, 20, axis=1).max() < 1
    assert np.median(error) < 0.05


def test_missing_points_are_left_out():
    points = [[0, 0, 1], [4, 0, 1], [0, 3, 1], [9, 9, np.nan], [9, 9, -1], [9, 9, 50]]
    surface = mrfield.reconstruct_points(points, 1, nodata=-1, confidence=[1, 1, 1, 1, 1, 0])
    np.testing.assert_allclose(surface.values, np.ones((4, 5)))


@pytest.mark.parametrize(
    ("points", "spacing", "error", "message"),
    [
        (np.zeros((5, 2)), 1, ValueError, r"\(n, 3\)"),
        (np.zeros((0, 3)), 1, ValueError, "at least one"),
        (np.full((5, 3), np.nan), 1, ValueError, "no data"),
        (np.eye(3), 0, ValueError, "spacing"),
        (np.eye(3), 1e-7, MemoryError, "spacing"),
    ],
)
def test_bad_points_are_refused(points, spacing, error, message):
    with pytest.raises(error, match=message):
        mrfield.reconstruct_points(points, spacing)
