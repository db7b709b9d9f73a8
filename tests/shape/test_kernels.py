import numpy as np
import pytest
from drawn_shapes import claw, claws, is_simple
from scipy import ndimage
from skimage.measure import grid_points_in_poly

from mrfield.kernels import outline, snake
from mrfield.shape import alignment, curves
from mrfield.shape.appearance import Palette, standardised
from mrfield.shape.regions import membrane
from mrfield.shape.snake import problem_of
from mrfield.shape.view import filtered

ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)
STAR = 20.2 + 17.3j + (14 + 6 * np.cos(5 * ANGLES)) * np.exp(1j * ANGLES)  # overhangs 36 x 34
EIGHT = 20 + 20j + (10 * np.cos(ANGLES + 0.01) + 4) * (1 + 1j * np.sin(ANGLES + 0.01))


def finite_differences(function, point, step=1e-6):
    return [
        (function(point + h) - function(point - h)) / (2 * step) for h in step * np.eye(len(point))
    ]


def test_filling_matches_scikit_image():
    expected = grid_points_in_poly((36, 34), curves.as_rows(STAR))
    np.testing.assert_array_equal(curves.filled(STAR, (36, 34)), expected)


def test_the_region_integral_matches_a_fine_raster():
    costs = np.random.default_rng(0).uniform(0, 1, (36, 34))
    cover = curves.filled(30 * STAR + 14.5 + 14.5j, (1080, 1020)).reshape(36, 30, 34, 30)
    sums = np.pad(costs.cumsum(axis=1), ((0, 0), (1, 0)))
    found = snake.enclosed(sums, STAR, np.zeros_like(STAR))
    assert found == pytest.approx((cover.mean(axis=(1, 3)) * costs).sum(), abs=0.1)


@pytest.mark.parametrize("kind", ["kernel", "gaussian"])
def test_the_gradient_of_the_whole_energy_matches_finite_differences(kind):
    rng, part = np.random.default_rng(1), claws(kind).component(2)
    problem = problem_of(rng.standard_normal((50, 60)), part, 40, tension=0.3, radius=200, weight=1)
    state = np.concatenate(
        [[24.3, 30.1, 16, 9], np.sqrt(part.variances[:40]) * rng.normal(size=40)]
    )
    polygon = curves.traced(part.controls(state))
    assert outline.contact(polygon, problem.gap, 1.0, np.zeros_like(polygon))[0] > 0
    gradient = np.empty_like(state)
    snake.energy(problem, state, gradient)
    expected = finite_differences(lambda x: snake.energy(problem, x, state.copy())[0], state)
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-3)


def test_the_descent_uses_the_invariant_shape_energy():
    part = claws().component(1)
    along = np.sqrt(part.variances) * np.random.default_rng(2).normal(size=len(part.variances))
    problem = problem_of(np.zeros((8, 8)), part, len(along), tension=0.0, radius=1e-9, weight=1)
    for pose in ([0, 0, 1, 0], [30, -7, -4, 11]):
        state = np.concatenate([pose, along])
        value, _ = snake.energy(problem, state, state.copy())
        assert value == pytest.approx(part.energy(part.controls(state)))


def test_a_crossing_is_counted_and_undone():
    assert not is_simple(curves.as_rows(EIGHT))
    assert (curves.crossings(EIGHT), curves.crossings(STAR)) == (1, 0)
    loop = curves.untangled(EIGHT)
    assert is_simple(curves.as_rows(loop))
    assert (loop.real.min(), loop.real.max()) == pytest.approx((20, 34), abs=0.5)


def test_correspondence_follows_features_and_not_arc_length():
    def spiked(first, second):
        spikes = first * np.exp(-((ANGLES - 1) ** 2) / 0.03) + second * np.exp(
            -((ANGLES - 3) ** 2) / 0.03
        )
        return curves.spline_through((1 + spikes) * np.exp(1j * ANGLES))

    reference, other = spiked(1.0, 0.8), np.roll(spiked(1.6, 0.6), 31)
    matched = alignment.corresponding(other, alignment.normalised(reference), starts=2)
    for angle in (1, 3):
        tip = (reference * np.exp(-1j * angle)).real.argmax()
        assert abs(tip - (matched * np.exp(-1j * angle)).real.argmax()) <= 1


def test_a_spline_gives_back_its_mask():
    mask = claw(0)
    drawn = curves.filled(curves.traced(curves.spline_through(curves.outline_of(mask))), mask.shape)
    assert (drawn != mask).sum() < 0.01 * mask.sum()


@pytest.mark.parametrize("shape", [(9, 14), (3, 2, 5)])
def test_filtering_matches_scipy(shape):
    picture, taps = np.random.default_rng(3).random(shape), np.array([1.0, 2, 3, 4, 3, 2, 1])
    expected = picture
    for axis in (0, 1):
        expected = ndimage.correlate1d(expected, taps / 16, axis, mode="nearest")
    np.testing.assert_allclose(filtered(picture, taps), expected, rtol=1e-5)


def test_codes_are_the_noise_models_cheapest_classes():
    values = np.random.default_rng(4).normal(size=(700, 3)) @ [[1, 1, 1], [0, 2, 1], [0, 0, 3]]
    palette = Palette.of(values, np.random.default_rng(0))
    costs = palette.noise.cost(standardised(values, palette.centre, palette.scale))
    np.testing.assert_allclose(costs[range(700), palette.nearest(values)], costs.min(1), atol=1e-3)


def test_a_membrane_solves_its_equation_and_stays_on_its_side():
    values = np.array([[[0.0], [3.0], [100.0], [6.0]]] * 2)
    smooth, _ = membrane(values, np.array([[True, True, False, True]] * 2), reach=1.0)
    np.testing.assert_allclose(smooth[0, [0, 1, 3], 0], [1, 2, 6], atol=0.05)
