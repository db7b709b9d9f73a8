"""Closed polygons, as complex numbers row + i column: filling, matching and self-contact."""

import math

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Points = NDArray[np.complex128]

_RUN = 8  # edges that share a bounding box
_ADJACENT = 3  # corners this close along the outline do not repel


@kernel
def fill(polygon: Points, inside: NDArray[np.bool_]) -> None:
    """Mark the cells whose centres the polygon winds around in the positive sense."""
    rows, columns = inside.shape
    turns = np.zeros((rows, columns + 1), np.int8)
    for index in range(len(polygon)):
        a, b = polygon[index - 1], polygon[index]
        first, last = math.ceil(min(a.real, b.real)), math.ceil(max(a.real, b.real))
        for row in range(max(first, 0), min(last, rows)):
            column = a.imag + (row - a.real) * (b.imag - a.imag) / (b.real - a.real)
            turns[row, min(max(math.ceil(column), 0), columns)] += 1 if b.real > a.real else -1
    for row in range(rows):
        winding = 0
        for cell in range(columns):
            winding += turns[row, cell]
            inside[row, cell] = winding > 0


@inlined
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inlined
def _side(a: complex, b: complex, point: complex) -> float:
    return ((b - a).conjugate() * (point - a)).imag


@inlined
def _repel(
    polygon: Points, corner: int, edge: int, gap: float, strength: float, gradient: Points
) -> float:
    """The cost of a corner that is nearer than `gap` to the edge that ends at corner `edge`."""
    start, along = polygon[edge - 1], polygon[edge] - polygon[edge - 1]
    offset = polygon[corner] - start
    share = min(max((offset * along.conjugate()).real / (_square(along) + 1e-30), 0.0), 1.0)
    away = offset - share * along
    if _square(away) >= gap * gap:
        return 0.0
    distance = math.sqrt(_square(away)) + 1e-30
    depth = 1 - distance / gap
    push = away * (2 * strength * depth / (gap * distance))
    gradient[corner] -= push
    gradient[edge - 1] += (1 - share) * push
    gradient[edge] += share * push
    return strength * depth * depth


@kernel
def contact(polygon: Points, gap: float, strength: float, gradient: Points) -> tuple[float, int]:
    """The cost of parts that nearly touch, whose gradient is added, and the crossings."""
    count = len(polygon)
    runs = (count + _RUN - 1) // _RUN
    boxes, reach = np.empty((runs, 4)), np.empty(count)
    for run in range(runs):
        before = polygon[run * _RUN - 1]
        top, bottom, left, right = before.real, before.real, before.imag, before.imag
        for i in range(run * _RUN, min((run + 1) * _RUN, count)):
            top, bottom = min(top, polygon[i].real), max(bottom, polygon[i].real)
            left, right = min(left, polygon[i].imag), max(right, polygon[i].imag)
            reach[i] = math.sqrt(_square(polygon[i] - polygon[i - 1])) + gap / 2
        boxes[run, 0], boxes[run, 1] = top - gap, bottom
        boxes[run, 2], boxes[run, 3] = left - gap, right
    cost, crossings = 0.0, 0
    for one in range(runs):
        for other in range(one, runs):
            if boxes[one, 0] > boxes[other, 1] or boxes[other, 0] > boxes[one, 1]:
                continue
            if boxes[one, 2] > boxes[other, 3] or boxes[other, 2] > boxes[one, 3]:
                continue
            for i in range(one * _RUN, min((one + 1) * _RUN, count)):
                for j in range(max(other * _RUN, i + 2), min((other + 1) * _RUN, count)):
                    apart = min(j - i, count - j + i)
                    if apart < 2 or _square(polygon[i] - polygon[j]) > (reach[i] + reach[j]) ** 2:
                        continue
                    a, b, c, d = polygon[i - 1], polygon[i], polygon[j - 1], polygon[j]
                    if _side(a, b, c) * _side(a, b, d) < 0 and _side(c, d, a) * _side(c, d, b) < 0:
                        crossings += 1
                    if apart > _ADJACENT:
                        cost += _repel(polygon, i, j, gap, strength, gradient)
                        cost += _repel(polygon, j, i, gap, strength, gradient)
    return cost, crossings


@inlined
def _relax(
    totals: NDArray[np.float64],
    moves: NDArray[np.int64],
    before: NDArray[np.float64],
    toll: float,
    move: int,
) -> None:
    for k in range(len(totals)):
        total, best, kept = before[k] + toll, totals[k], moves[k]
        moves[k] = move if total < best else kept
        totals[k] = total if total < best else best


@kernel
def match(
    points: Points,
    tangents: Points,
    others: Points,
    other_tangents: Points,
    stiffness: float,
    places: NDArray[np.int64],
) -> float:
    """Pair each point with one of a denser outline, in order, by dynamic programming.

    `places` receives indices into `others`, not yet wrapped around. Pairs cost the squared
    differences of position and tangent, and uneven progress costs `stiffness`.
    """
    count, dense = len(points), len(others)
    pace, band = dense // count, dense // 6
    width, longest = 2 * band + 1, 4 * pace
    totals, before = np.zeros(width), np.empty(width)
    moves = np.zeros((count, width), np.int64)
    for i in range(count):
        for k in range(width):
            before[k] = totals[k]
            totals[k] = np.inf
        for step in range(longest + 1):
            slip = step - pace
            toll = stiffness * (slip / pace) ** 2
            first, last = max(slip, 0), min(width + slip, width)
            _relax(totals[first:last], moves[i, first:last], before[first - slip :], toll, slip)
        j = (i * pace - band) % dense
        for k in range(width):
            totals[k] += _square(points[i] - others[j]) + _square(tangents[i] - other_tangents[j])
            j = j + 1 if j + 1 < dense else 0
    best = 0
    for k in range(width):
        if totals[k] < totals[best]:
            best = k
    cost = totals[best]
    for i in range(count - 1, -1, -1):
        places[i] = i * pace + best - band
        best -= moves[i, best]
    return float(cost)
