"""The update of a surface's sites, written once for CPU vectors and GPU threads.

A site first tries to change its lines with its height and slopes integrated out, which lets it
cross to the other side of a break in one move. It then draws its height and slopes.
"""

from mrfield.kernels.compile import inlined, kernel
from mrfield.kernels.random import uniform
from mrfield.kernels.simd import (
    LANES,
    Lanes,
    all_lanes,
    f32,
    load,
    multiply_add,
    select,
    spread,
    store,
    u8,
    u32,
)
from mrfield.kernels.surface.facet import Springs, Tilt, facet_of, springs_of
from mrfield.kernels.surface.lines import (
    either,
    grip,
    load_ring,
    moved,
    ring_cost,
    rule,
    same,
    store_ring,
)
from mrfield.kernels.surface.maths import log, normal_pair, sqrt
from mrfield.kernels.surface.sheet import (
    CREASE,
    CREASES_SEEN,
    GRIPS,
    HALF_STEP,
    HEAT,
    KEY,
    LAW_SIZE,
    LEAST_JUMP,
    MEMORY,
    MOVES,
    OUTLIER,
    OUTLIERS_SEEN,
    SECOND_KEY,
    SHAKE,
    SHARE,
    STEP,
    STEPS_SEEN,
    TURN_SIZE,
    Plan,
    Ring,
    Sheet,
    Visit,
)


@inlined
def _keys(sheet: Sheet, at: Visit, stream: int) -> tuple[int, int]:
    """The keys of one of the sweep's independent streams."""
    key, second = load(sheet.turns, at.turn + KEY, 0), load(sheet.turns, at.turn + SECOND_KEY, 0)
    return u32(key + u32(stream) * u32(0x632BE5AB)), u32(second + u32(stream) * u32(0x85157AF5))


@inlined
def _counter(at: Visit) -> Lanes:
    return u32(u32(at.lane) + u32(at.cell))


@inlined
def _free_energy(sheet: Sheet, plan: Plan, at: Visit, ring: Ring) -> Lanes:
    """The energy of a ring of lines, with the site's height and slopes integrated out."""
    springs = springs_of(sheet, plan, at, ring)
    volume = log(springs.variance * springs.vertical.variance * springs.horizontal.variance)
    doubled = volume * (rule(sheet, at, HEAT) * f32(-plan.channels))
    for channel in range(plan.channels):
        doubled += facet_of(sheet, plan, at, springs, channel).strain
    return multiply_add(doubled, 0.5, ring_cost(sheet, plan, at, ring))


@inlined
def _change_lines(sheet: Sheet, plan: Plan, at: Visit, colour: int) -> tuple[Ring, Lanes]:
    """The ring after a Metropolis move, and 1 where it is as it was, or else 0."""
    ring, gain = load_ring(sheet, at), spread(f32(0), at.lane)
    move = load(sheet.turns, at.turn + MOVES + colour, 0)
    if plan.kinds == 1 or move == 0:
        return ring, gain + f32(1)
    for tried in (move, u32(0)):  # a loop compiles once
        gain = _free_energy(sheet, plan, at, moved(ring, tried)) - gain
    key, second_key = _keys(sheet, at, 0)
    accepted = log(uniform(key, second_key, _counter(at))) * rule(sheet, at, HEAT) < gain
    chosen = either(accepted, moved(ring, move), ring)
    return chosen, f32(same(chosen, ring))


@inlined
def _average(sheet: Sheet, at: Visit, plane: int, value: Lanes) -> None:
    place = plane * at.cells + at.cell
    mean = load(sheet.sums, place, at.lane)
    store(sheet.sums, place, at.lane, multiply_add(value - mean, rule(sheet, at, SHARE), mean))


@inlined
def _is_break(sheet: Sheet, plan: Plan, at: Visit, axis: int, other: int, kind: Lanes) -> Lanes:
    """1 where the line to the cell `other` is a step across which the surface does jump."""
    total = spread(f32(0), at.lane)
    for channel in range(plan.channels):
        heights, slopes = 3 * channel * at.cells, (3 * channel + 1 + axis) * at.cells
        jump = load(sheet.state, heights + other, at.lane)
        jump -= load(sheet.state, heights + at.cell, at.lane)
        there = load(sheet.state, slopes + other, at.lane) * rule(sheet, at, HALF_STEP + axis)
        here = load(sheet.state, slopes + at.cell, at.lane) * rule(sheet, at, HALF_STEP + axis)
        jump, fold = jump - (there + here), there - here
        total += jump * jump - f32(2) * fold * fold  # planes that meet between the sites only fold
    total *= grip(sheet, at, GRIPS + axis, at.cell)
    return select(kind == u8(STEP), f32(rule(sheet, at, LEAST_JUMP) < total), f32(0))


@inlined
def _record_lines(sheet: Sheet, plan: Plan, at: Visit, ring: Ring) -> None:
    _average(sheet, at, STEPS_SEEN, _is_break(sheet, plan, at, 0, at.down, ring.down))
    _average(sheet, at, STEPS_SEEN + 1, _is_break(sheet, plan, at, 1, at.right, ring.right))
    _average(sheet, at, OUTLIERS_SEEN, f32(ring.own == u8(OUTLIER)))
    if plan.kinds == 3:
        _average(sheet, at, CREASES_SEEN, f32(ring.down == u8(CREASE)))
        _average(sheet, at, CREASES_SEEN + 1, f32(ring.right == u8(CREASE)))


@inlined
def _record_height(sheet: Sheet, at: Visit, plane: int, mean: Lanes, variance: Lanes) -> None:
    """Welford's update, by the conditional mean and variance, which vary less than a draw."""
    gap = mean - load(sheet.sums, plane * at.cells + at.cell, at.lane)
    _average(sheet, at, plane, mean)
    _average(sheet, at, plane + 1, gap * gap * (f32(1) - rule(sheet, at, SHARE)) + variance)


@inlined
def _draw_slope(
    sheet: Sheet,
    at: Visit,
    place: int,
    tilt: Tilt,
    mean: Lanes,
    offset: Lanes,
    memory: Lanes,
    noise: Lanes,
) -> None:
    """`offset` is the part of the height's new distance from its mean that is fresh noise."""
    kept = multiply_add(load(sheet.state, place, at.lane) - mean, memory, mean)
    store(sheet.state, place, at.lane, kept + noise * sqrt(tilt.variance) - tilt.lean * offset)


@inlined
def _draw(
    sheet: Sheet, plan: Plan, at: Visit, springs: Springs, unmoved: Lanes, channel: int
) -> None:
    """Draw a height and slopes, by Adler's over-relaxation where the lines stayed as they were."""
    facet = facet_of(sheet, plan, at, springs, channel)
    memory = unmoved * rule(sheet, at, MEMORY)
    fresh = sqrt(f32(1) - memory * memory) * rule(sheet, at, SHAKE)
    key, second_key = _keys(sheet, at, 2 * channel + 1)
    offset = normal_pair(key, second_key, _counter(at))[0] * fresh * sqrt(springs.variance)
    place = 3 * channel * at.cells + at.cell
    kept = multiply_add(load(sheet.state, place, at.lane) - facet.height, memory, facet.height)
    store(sheet.state, place, at.lane, kept + offset)
    if plan.plate:
        key, second_key = _keys(sheet, at, 2 * channel + 2)
        first, second = normal_pair(key, second_key, _counter(at))
        tip, roll = place + at.cells, place + 2 * at.cells
        _draw_slope(sheet, at, tip, springs.vertical, facet.vertical, offset, memory, first * fresh)
        _draw_slope(
            sheet, at, roll, springs.horizontal, facet.horizontal, offset, memory, second * fresh
        )
    if f32(0) < rule(sheet, at, SHARE):
        _record_height(sheet, at, plan.moments + 2 * channel, facet.height, springs.variance)


@inlined
def update_sites(
    sheet: Sheet, plan: Plan, sweep: int, colour: int, first: int, lane: Lanes
) -> None:
    """Update the sites `first + lane` of one colour's plane."""
    cell, row, column = colour * plan.plane + first, colour >> 1, colour & 1
    down = cell + (plan.pitch - 2 * plan.plane if row else 2 * plan.plane)
    right = cell + (1 - plan.plane if column else plan.plane)
    places = (cell, down - plan.pitch, down, right - 1, right)
    at = Visit(*places, lane, 4 * plan.plane, sweep * LAW_SIZE, sweep * TURN_SIZE)
    ring, unmoved = _change_lines(sheet, plan, at, colour)
    store_ring(sheet, at, ring)
    springs = springs_of(sheet, plan, at, ring)
    for channel in range(plan.channels):
        _draw(sheet, plan, at, springs, unmoved, channel)
    if f32(0) < rule(sheet, at, SHARE):
        _record_lines(sheet, plan, at, ring)


@kernel
def sweep_strip(
    sheet: Sheet,
    plan: Plan,
    steps: tuple[int, int],
    strip: tuple[int, int],
    slopes: tuple[int, int],
    reach: int,
) -> None:
    """Run a range of steps, each one colour of one sweep, on a strip of whole blocks of cells.

    Each step moves the strip's ends by `slopes`, and trails the step before by `reach`. So the
    cells stay in cache, and the outcome is exactly that of whole passes in turn.
    """
    depth, tile = steps[1] - steps[0], 2 * reach
    for front in range(strip[0], strip[1] + 2 * depth * reach, tile):
        for lag in range(depth):
            step, behind = steps[0] + lag, front - lag * reach
            start = max(behind, strip[0] + lag * slopes[0])
            for first in range(start, min(behind + tile, strip[1] + lag * slopes[1]), LANES):
                update_sites(sheet, plan, step >> 2, step & 3, first, all_lanes())
