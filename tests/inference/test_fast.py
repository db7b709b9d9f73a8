"""The paper's two-stage algorithm against its equations."""

import naive
import numpy as np
import pytest
from scenes import blobs

from mrfield.inference import Estimator, Settings
from mrfield.inference.fast import TwoStages
from mrfield.model import Energy, Lattice, Potts

SHAPE, ALPHA, TEMPERATURE = (18, 21), np.log(0.7 / 0.3), 1.2
GAMMA = ALPHA * TEMPERATURE


def energy_of(seen):
    return Energy(Lattice(SHAPE), ALPHA * (1 - np.eye(2))[seen], Potts(2 / TEMPERATURE))


@pytest.fixture(scope="module")
def seen():
    return (blobs(SHAPE, 2, grain=3)[1] - 1) ^ (np.random.default_rng(1).random(SHAPE) < 0.3)


@pytest.fixture(scope="module")
def laplacian():
    matrix = np.zeros((*SHAPE, *SHAPE))
    for first, second, _ in naive.edges(SHAPE):
        matrix[*first, *second] = matrix[*second, *first] = -1
    matrix = matrix.reshape(np.prod(SHAPE), -1)
    return matrix - np.diag(matrix.sum(axis=1))


def smoothed(pattern, laplacian):
    """The fixed point of the paper's equation 14."""
    return np.linalg.solve(laplacian + GAMMA * np.eye(len(laplacian)), GAMMA * pattern.ravel())


def test_the_stages_reach_their_fixed_points(seen, laplacian):
    solver = TwoStages(energy_of(seen), Settings.of())
    field = solver.smooth()
    first = (solver.grid.image(field).ravel() + 1) / 2
    np.testing.assert_allclose(first, smoothed(seen, laplacian), atol=2e-4)
    second = (solver.grid.image(solver.make_consistent(field)).ravel() + 1) / 2
    np.testing.assert_allclose(second, smoothed(second > 0.5, laplacian), atol=1e-3)
    assert np.count_nonzero((first > 0.5) != (second > 0.5)) > 5


def test_the_second_stage_descends_the_lyapunov_function(seen, laplacian):
    solver = TwoStages(energy_of(seen), Settings.of())
    field, values = solver.smooth(), []
    for _ in range(25):
        h = (solver.grid.image(field).ravel().astype(float) + 1) / 2
        values.append(h @ laplacian @ h + GAMMA * np.square(h - (h > 0.5)).sum())
        solver.make_consistent(field, sweeps=1)
    assert np.diff(values).max() < 1e-6
    assert values[-1] < 0.7 * values[0]


def test_estimating_from_the_answer_returns_it(seen):
    fast = Estimator.of("mpm", "fast")
    answer = fast(energy_of(seen)).labels
    np.testing.assert_array_equal(fast(energy_of(answer)).labels, answer)
