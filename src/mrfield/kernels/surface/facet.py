"""The Gaussian law of one site's height and slopes, given its lines and its neighbours.

Across a line of spacing h, the height misses `f + h * (g + g') / 2` by a Gaussian amount, and
each slope g changes by one. The line's kind sets both precisions.
"""

from typing import NamedTuple

from mrfield.kernels.compile import inlined
from mrfield.kernels.simd import Lanes, f32, load, multiply_add, select, spread, u8
from mrfield.kernels.surface.lines import grip, rule
from mrfield.kernels.surface.sheet import (
    BEND,
    CREASE,
    GRIPS,
    HALF_STEP,
    HEIGHT,
    NOISE,
    NONE,
    OUTLIER,
    SLOPE,
    STEP,
    STEP_GRIPS,
    Plan,
    Ring,
    Sheet,
    Visit,
)


class Tilt(NamedTuple):
    """One slope, given the height."""

    variance: Lanes
    lean: Lanes  # how far its mean falls for each unit of height


class Springs(NamedTuple):
    """The precisions that act on a site. They are the same in every channel."""

    height: Ring
    bend: Ring
    vertical: Tilt
    horizontal: Tilt
    variance: Lanes  # of the height, with the slopes integrated out


class Facet(NamedTuple):
    """The mean of a site's height and slopes in one channel, and twice the energy there."""

    height: Lanes
    vertical: Lanes
    horizontal: Lanes
    strain: Lanes


@inlined
def _precision(sheet: Sheet, at: Visit, column: int, axis: int, place: int, kind: Lanes) -> Lanes:
    """The precision of the height or of the slopes across a line, or zero if it is absent."""
    first = column + 3 * axis
    plain = select(kind == u8(CREASE), rule(sheet, at, first + CREASE), f32(0))
    plain = select(kind == u8(NONE), rule(sheet, at, first + NONE), plain)
    step_grip = grip(sheet, at, (STEP_GRIPS if column == HEIGHT else GRIPS) + axis, place)
    plain *= grip(sheet, at, GRIPS + axis, place)
    return select(kind == u8(STEP), step_grip * rule(sheet, at, first + STEP), plain)


@inlined
def _precisions(sheet: Sheet, at: Visit, column: int, ring: Ring, own: Lanes) -> Ring:
    return Ring(
        _precision(sheet, at, column, 0, at.up, ring.up),
        _precision(sheet, at, column, 0, at.cell, ring.down),
        _precision(sheet, at, column, 1, at.left, ring.left),
        _precision(sheet, at, column, 1, at.cell, ring.right),
        own,
    )


@inlined
def _total(ring: Ring) -> Lanes:
    return (ring.up + ring.down) + (ring.left + ring.right) + ring.own


@inlined
def _dot(weights: Ring, values: Ring) -> Lanes:
    vertical = multiply_add(weights.up, values.up, weights.down * values.down)
    horizontal = multiply_add(weights.left, values.left, weights.right * values.right)
    return multiply_add(weights.own, values.own, vertical) + horizontal


@inlined
def _strain(weights: Ring, values: Ring, centre: Lanes) -> Lanes:
    up, down, own = values.up - centre, values.down - centre, values.own - centre
    left, right = values.left - centre, values.right - centre
    return _dot(weights, Ring(up * up, down * down, left * left, right * right, own * own))


@inlined
def _tilt(before: Lanes, after: Lanes, half: Lanes, bend: Lanes) -> tuple[Tilt, Lanes]:
    """A slope's law, and the precision that its freedom takes from the height."""
    variance = f32(1) / multiply_add(before + after, half * half, bend)
    coupling = (after - before) * half
    lean = coupling * variance
    return Tilt(variance, lean), coupling * lean


@inlined
def springs_of(sheet: Sheet, plan: Plan, at: Visit, ring: Ring) -> Springs:
    """The precisions that a ring of lines gives."""
    trust = load(sheet.weight, at.cell, at.lane) * rule(sheet, at, NOISE)
    height = _precisions(sheet, at, HEIGHT, ring, select(ring.own == u8(OUTLIER), f32(0), trust))
    if not plan.plate:
        level = Tilt(spread(f32(1), at.lane), spread(f32(0), at.lane))
        return Springs(height, height, level, level, f32(1) / _total(height))
    bend = _precisions(sheet, at, BEND, ring, spread(rule(sheet, at, SLOPE), at.lane))
    stiffness = _total(bend)
    vertical, first = _tilt(height.up, height.down, rule(sheet, at, HALF_STEP), stiffness)
    horizontal, second = _tilt(height.left, height.right, rule(sheet, at, HALF_STEP + 1), stiffness)
    return Springs(height, bend, vertical, horizontal, f32(1) / (_total(height) - first - second))


@inlined
def _around(sheet: Sheet, at: Visit, start: int, origin: Lanes, own: Lanes) -> Ring:
    return Ring(
        load(sheet.state, start + at.up, at.lane) - origin,
        load(sheet.state, start + at.down, at.lane) - origin,
        load(sheet.state, start + at.left, at.lane) - origin,
        load(sheet.state, start + at.right, at.lane) - origin,
        own - origin,
    )


@inlined
def _carried(
    sheet: Sheet, at: Visit, heights: Ring, up: Lanes, down: Lanes, left: Lanes, right: Lanes
) -> Ring:
    """The neighbours' heights, carried half a spacing towards the site along these slopes."""
    tall, wide = rule(sheet, at, HALF_STEP), rule(sheet, at, HALF_STEP + 1)
    return Ring(
        multiply_add(up, tall, heights.up),
        multiply_add(down, -tall, heights.down),
        multiply_add(left, wide, heights.left),
        multiply_add(right, -wide, heights.right),
        heights.own,
    )


@inlined
def facet_of(sheet: Sheet, plan: Plan, at: Visit, springs: Springs, channel: int) -> Facet:
    """The mean in one channel.

    Heights count from the site's present one, and the strain is summed from its residuals:
    in float32, a difference of large sums would lose a stiff surface's small energies.
    """
    start, pull, zero = 3 * channel * at.cells, springs.height, spread(f32(0), at.lane)
    origin = load(sheet.state, start + at.cell, at.lane)
    sample = load(sheet.data, channel * at.cells + at.cell, at.lane)
    heights = _around(sheet, at, start, origin, sample)
    if not plan.plate:
        rise = _dot(pull, heights) * springs.variance
        return Facet(origin + rise, zero, zero, _strain(pull, heights, rise))
    verticals = _around(sheet, at, start + at.cells, zero, zero)
    horizontals = _around(sheet, at, start + 2 * at.cells, zero, zero)
    near = _carried(
        sheet, at, heights, verticals.up, verticals.down, horizontals.left, horizontals.right
    )
    tip = (pull.down * near.down - pull.up * near.up) * rule(sheet, at, HALF_STEP)
    roll = (pull.right * near.right - pull.left * near.left) * rule(sheet, at, HALF_STEP + 1)
    tip, roll = tip + _dot(springs.bend, verticals), roll + _dot(springs.bend, horizontals)
    taken = multiply_add(springs.vertical.lean, tip, springs.horizontal.lean * roll)
    rise = (_dot(pull, near) - taken) * springs.variance
    vertical = tip * springs.vertical.variance - springs.vertical.lean * rise
    horizontal = roll * springs.horizontal.variance - springs.horizontal.lean * rise
    arrived = _carried(sheet, at, near, vertical, vertical, horizontal, horizontal)
    strain = _strain(pull, arrived, rise) + _strain(springs.bend, verticals, vertical)
    strain += _strain(springs.bend, horizontals, horizontal)
    return Facet(origin + rise, vertical, horizontal, strain)
