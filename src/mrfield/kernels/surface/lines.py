"""What the lines round a site cost, and the moves that change them."""

from mrfield.kernels.compile import inlined
from mrfield.kernels.simd import Lanes, f32, load, multiply_add, select, spread, store, u8
from mrfield.kernels.surface.sheet import (
    ABSENT,
    CORNERS,
    COST,
    CREASE,
    NONE,
    OUTLIER,
    OUTLIER_COST,
    STEP,
    TOLLS,
    TOLLS_PER_NAT,
    UNITS_PER_NAT,
    USUAL_GRIP,
    USUAL_TOLL,
    Plan,
    Ring,
    Sheet,
    Visit,
)


@inlined
def rule(sheet: Sheet, at: Visit, column: int) -> Lanes:
    """One number of this sweep's law."""
    return load(sheet.laws, at.law + column, 0)


@inlined
def grip(sheet: Sheet, at: Visit, plane: int, place: int) -> Lanes:
    """The factor on a precision that one of the planes of grips holds."""
    root = f32(load(sheet.edges, plane * at.cells + place, at.lane)) * f32(1 / USUAL_GRIP)
    return (root * root) * (root * root)


@inlined
def load_ring(sheet: Sheet, at: Visit) -> Ring:
    """The kinds of a site's lines, and the state of its sample."""
    return Ring(
        load(sheet.lines, at.up, at.lane),
        load(sheet.lines, at.cell, at.lane),
        load(sheet.lines, at.cells + at.left, at.lane),
        load(sheet.lines, at.cells + at.cell, at.lane),
        load(sheet.lines, 2 * at.cells + at.cell, at.lane),
    )


@inlined
def store_ring(sheet: Sheet, at: Visit, ring: Ring) -> None:
    """Write what `load_ring` reads."""
    store(sheet.lines, at.up, at.lane, ring.up)
    store(sheet.lines, at.cell, at.lane, ring.down)
    store(sheet.lines, at.cells + at.left, at.lane, ring.left)
    store(sheet.lines, at.cells + at.cell, at.lane, ring.right)
    store(sheet.lines, 2 * at.cells + at.cell, at.lane, ring.own)


@inlined
def _swapped(kind: Lanes, kept: int, chosen: int) -> Lanes:
    """Exchange the two kinds other than `kept`, whose numbers add up to 3 - `kept`."""
    flip = u8((3 - kept) * (chosen & 1))
    return select(kind == u8(kept), kind, select(kind == u8(ABSENT), kind, u8(kind ^ flip)))


@inlined
def moved(ring: Ring, move: int) -> Ring:
    """The ring after a move. Each move undoes itself, so it is a symmetric proposal."""
    kept = move >> 5
    return Ring(
        _swapped(ring.up, kept, move),
        _swapped(ring.down, kept, move >> 1),
        _swapped(ring.left, kept, move >> 2),
        _swapped(ring.right, kept, move >> 3),
        _swapped(ring.own, STEP, move >> 4),
    )


@inlined
def either(condition: Lanes, chosen: Ring, other: Ring) -> Ring:
    """`chosen` where the condition holds, and `other` elsewhere."""
    return Ring(
        select(condition, chosen.up, other.up),
        select(condition, chosen.down, other.down),
        select(condition, chosen.left, other.left),
        select(condition, chosen.right, other.right),
        select(condition, chosen.own, other.own),
    )


@inlined
def same(first: Ring, second: Ring) -> Lanes:
    """Whether two rings are equal."""
    vertical = u8(first.up ^ second.up) + u8(first.down ^ second.down)
    horizontal = u8(first.left ^ second.left) + u8(first.right ^ second.right)
    return u8(vertical + horizontal + u8(first.own ^ second.own)) == u8(0)


@inlined
def _drawn(kind: Lanes, level: int) -> Lanes:
    """1 for a kind above `level`. An absent line counts 8, which no potential matches."""
    return select(kind == u8(ABSENT), u8(8), u8(u8(level) < kind))


@inlined
def _corner(
    sheet: Sheet, at: Visit, level: int, flat: Lanes, upright: Lanes, beside: int, beyond: int
) -> Lanes:
    """The potential where two of a site's lines meet those that continue them."""
    first, second = _drawn(flat, level), _drawn(load(sheet.lines, beside, at.lane), level)
    third = _drawn(load(sheet.lines, at.cells + beyond, at.lane), level)
    count = u8(first + second + third + _drawn(upright, level))
    table = at.turn + CORNERS + 4 * level
    cost = select(count == u8(1), u8(load(sheet.turns, table, 0)), u8(0))
    bent = select(first == second, u8(0), u8(load(sheet.turns, table + 1, 0)))
    cost = select(count == u8(2), bent, cost)
    cost = select(count == u8(3), u8(load(sheet.turns, table + 2, 0)), cost)
    return select(count == u8(4), u8(load(sheet.turns, table + 3, 0)), cost)


@inlined
def _corners(sheet: Sheet, at: Visit, level: int, ring: Ring) -> Lanes:
    """The potentials of a site's four corners in `UNITS_PER_NAT`, plus 128."""
    up_left, up_right = at.up + at.left - at.cell, at.up + at.right - at.cell
    down_left = at.down + at.left - at.cell
    total = spread(u8(128), at.lane)
    total = u8(total + _corner(sheet, at, level, ring.up, ring.left, up_left, up_left))
    total = u8(total + _corner(sheet, at, level, ring.up, ring.right, up_right, at.up))
    total = u8(total + _corner(sheet, at, level, ring.down, ring.left, at.left, down_left))
    return f32(u8(total + _corner(sheet, at, level, ring.down, ring.right, at.right, at.down)))


@inlined
def _line_cost(sheet: Sheet, at: Visit, place: int, kind: Lanes) -> Lanes:
    toll = f32(load(sheet.edges, TOLLS * at.cells + place, at.lane)) - f32(USUAL_TOLL)
    cost = select(kind == u8(STEP), rule(sheet, at, COST + STEP), rule(sheet, at, COST + CREASE))
    return select(kind == u8(NONE), f32(0), multiply_add(toll, 1 / TOLLS_PER_NAT, cost))


@inlined
def ring_cost(sheet: Sheet, plan: Plan, at: Visit, ring: Ring) -> Lanes:
    """The terms of the energy that hold a site's lines and no heights, up to a constant."""
    cost = select(ring.own == u8(OUTLIER), rule(sheet, at, OUTLIER_COST), f32(0))
    cost += _line_cost(sheet, at, at.up, ring.up) + _line_cost(sheet, at, at.cell, ring.down)
    cost += _line_cost(sheet, at, at.cells + at.left, ring.left)
    cost += _line_cost(sheet, at, at.cells + at.cell, ring.right)
    for level in range(3 - plan.kinds, STEP):
        cost = multiply_add(_corners(sheet, at, level, ring), 1 / UNITS_PER_NAT, cost)
    return cost
