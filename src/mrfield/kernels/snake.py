"""The energy of a spline contour over a field of costs, and descent on it.

A state is (shift, turn and scale, coefficients): the control points are
``shift + factor * (mean + coefficients @ basis)``, with two real numbers for each complex one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.blur import add_scaled
from mrfield.kernels.compile import inlined, kernel
from mrfield.kernels.outline import contact

Points = NDArray[np.complex128]
Reals = NDArray[np.float64]

POSE = 4  # numbers of a state that come before the coefficients
_MEMORY = 8  # steps that the quasi-Newton descent remembers
_HALVINGS = 7
# A quadratic B-spline at a quarter and three quarters of a span, from three control points.
_NEAR, _MIDDLE, _FAR = 9 / 32, 22 / 32, 1 / 32


class Problem(NamedTuple):
    """Everything that the energy depends on but the state."""

    sums: Reals  # the cost of being inside, summed along each row from 0
    mean: Reals
    basis: Reals
    transposed: Reals
    precisions: Reals
    tension: float  # the weight of the squared distances between control points
    gap: float
    repulsion: float


@kernel
def trace(controls: Points, polygon: Points) -> None:
    """Two points on each span of the closed spline."""
    count = len(controls)
    for i in range(count):
        before, here, after = controls[i - 1], controls[i], controls[(i + 1) % count]
        polygon[2 * i] = _NEAR * before + _MIDDLE * here + _FAR * after
        polygon[2 * i + 1] = _FAR * before + _MIDDLE * here + _NEAR * after


@inlined
def _next_line(position: float, change: float) -> tuple[float, float]:
    """When an edge first meets a border between cells, and the time between such meetings."""
    if change == 0:
        return np.inf, np.inf
    border = math.floor(position + 0.5) + (0.5 if change > 0 else -0.5)
    return (border - position) / change, 1 / abs(change)


@kernel
def enclosed(sums: Reals, polygon: Points, gradient: Points) -> float:
    """The exact integral of the cells' costs inside a polygon, by Green's theorem."""
    rows, columns = sums.shape[0], sums.shape[1] - 1
    total = 0.0
    for i in range(len(polygon)):
        start, edge = polygon[i - 1], polygon[i] - polygon[i - 1]
        next_row, row_period = _next_line(start.real, edge.real)
        next_column, column_period = _next_line(start.imag, edge.imag)
        time = swept = whole = late = 0.0
        while time < 1:
            end = min(next_row, next_column, 1.0)
            middle, span = (time + end) / 2, end - time
            row = math.floor(start.real + middle * edge.real + 0.5)
            across = start.imag + middle * edge.imag + 0.5
            if 0 <= row < rows and across >= columns:
                swept += span * sums[row, columns]
            elif 0 <= row < rows and across > 0:
                column = int(across)
                cost = sums[row, column + 1] - sums[row, column]
                swept += span * (sums[row, column] + (across - column) * cost)
                whole += span * cost
                late += span * cost * middle
            if next_row <= next_column:
                next_row += row_period
            else:
                next_column += column_period
            time = end
        total -= swept * edge.real
        gradient[i - 1] -= 1j * edge * (whole - late)
        gradient[i] -= 1j * edge * late
    return total


@inlined
def _dot(one: Reals, other: Reals) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@kernel
def energy(problem: Problem, state: Reals, gradient: Reals) -> tuple[float, int]:
    """The energy of a state and how often its contour crosses itself. Fills in `gradient`."""
    count, shape = len(problem.mean) // 2, problem.mean.copy()
    total = 0.0
    for k in range(len(problem.precisions)):
        add_scaled(shape, state[POSE + k], problem.basis[k])
        gradient[POSE + k] = problem.precisions[k] * state[POSE + k]
        total += gradient[POSE + k] * state[POSE + k] / 2
    shift, factor = complex(state[0], state[1]), complex(state[2], state[3])
    controls, polygon = np.empty(count, np.complex128), np.empty(2 * count, np.complex128)
    for i in range(count):
        controls[i] = shift + factor * complex(shape[2 * i], shape[2 * i + 1])
    trace(controls, polygon)
    slopes = np.zeros(2 * count, np.complex128)
    cost, crossings = contact(polygon, problem.gap, problem.repulsion, slopes)
    total += cost + enclosed(problem.sums, polygon, slopes)
    by_shift = by_factor = 0j
    for i in range(count):
        after = (i + 1) % count
        behind, ahead = controls[i] - controls[i - 1], controls[after] - controls[i]
        total += problem.tension * (ahead * ahead.conjugate()).real
        slope = 2 * problem.tension * (behind - ahead)
        slope += _MIDDLE * (slopes[2 * i] + slopes[2 * i + 1])
        slope += _NEAR * (slopes[2 * i - 1] + slopes[2 * after])
        slope += _FAR * (slopes[2 * i - 2] + slopes[2 * after + 1])
        by_shift += slope
        by_factor += slope * complex(shape[2 * i], -shape[2 * i + 1])
        by_shape = slope * factor.conjugate()
        add_scaled(gradient[POSE:], by_shape.real, problem.transposed[2 * i])
        add_scaled(gradient[POSE:], by_shape.imag, problem.transposed[2 * i + 1])
    gradient[0], gradient[1] = by_shift.real, by_shift.imag
    gradient[2], gradient[3] = by_factor.real, by_factor.imag
    return total, crossings


@kernel
def _direction(
    gradient: Reals, compliance: Reals, moves: Reals, changes: Reals, stored: int
) -> Reals:
    """The limited-memory BFGS step, to be subtracted."""
    step, shares = gradient.copy(), np.empty(_MEMORY)
    oldest, size = max(stored - _MEMORY, 0), 1.0
    for age in range(stored - 1, oldest - 1, -1):
        k = age % _MEMORY
        shares[k] = _dot(moves[k], step) / _dot(moves[k], changes[k])
        add_scaled(step, -shares[k], changes[k])
    if stored:
        k, weighted = (stored - 1) % _MEMORY, 0.0
        for i in range(len(step)):
            weighted += changes[k, i] ** 2 * compliance[i]
        size = _dot(moves[k], changes[k]) / weighted
    for i in range(len(step)):
        step[i] *= size * compliance[i]
    for age in range(oldest, stored):
        k = age % _MEMORY
        add_scaled(step, shares[k] - _dot(changes[k], step) / _dot(moves[k], changes[k]), moves[k])
    return step


@kernel
def descend(
    problem: Problem, compliance: Reals, strides: Reals, tolerance: float, path: Reals
) -> tuple[int, float]:
    """Descend from `path[0]`, writing each state into `path`. Returns the steps and the energy.

    `compliance` guesses the inverse curvature along each number of the state, and `strides`
    holds the longest step along it. No step adds a crossing.
    """
    size = path.shape[1]
    gradient, trial_gradient = np.empty(size), np.empty(size)
    moves, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    value, crossings = energy(problem, path[0], gradient)
    steps = stored = stalls = 0
    while steps + 1 < len(path) and stalls < 3:
        step = _direction(gradient, compliance, moves, changes, stored)
        length = 0.0
        for i in range(size):
            length += (step[i] / strides[i]) ** 2
        share, promised = 1 / max(math.sqrt(length), 1.0), _dot(step, gradient)
        accepted, trial_value, trial_crossings = False, value, crossings
        for _ in range(_HALVINGS):
            for i in range(size):
                path[steps + 1, i] = path[steps, i] - share * step[i]
            trial_value, trial_crossings = energy(problem, path[steps + 1], trial_gradient)
            accepted = trial_value < value - 1e-4 * share * promised
            accepted = accepted and trial_crossings <= crossings
            if accepted:
                break
            share *= 0.4
        if not accepted:
            stalls, stored = stalls + (1 if stored else 3), 0
            continue
        if promised > _dot(step, trial_gradient):  # the energy curves upwards along this step
            for i in range(size):
                moves[stored % _MEMORY, i] = -share * step[i]
                changes[stored % _MEMORY, i] = trial_gradient[i] - gradient[i]
            stored += 1
        stalls = stalls + 1 if value - trial_value < tolerance else 0
        gradient, trial_gradient = trial_gradient, gradient
        value, crossings, steps = trial_value, trial_crossings, steps + 1
    return steps, value
