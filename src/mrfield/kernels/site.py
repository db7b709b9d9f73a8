"""The update of a label field's sites, written once for CPU vectors and GPU threads.

The work is done in stages, each over a short run of blocks: one site's update is a long chain of
dependent steps, and a processor overlaps many short chains much better than a few long ones.

Energies are in bits here, so that a weight is a power of two.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined
from mrfield.kernels.random import uniform
from mrfield.kernels.simd import (
    LANES,
    Lanes,
    bits_of,
    f32,
    from_bits,
    load,
    multiply_add,
    own,
    prefetch,
    select,
    spread,
    store,
    u8,
    u32,
    width,
)

NO_SITE = 255  # the label of padding and of cells outside the mask; it matches no class
GIBBS, METROPOLIS, GREEDY = 0, 1, 2
LEAST_BITS = -60.0  # weights stop here, well clear of the slow subnormal numbers

Floats = NDArray[np.float32]


class Field(NamedTuple):
    """The arrays of a chain. A slot is one lane of one stored block of one colour."""

    labels: NDArray[np.uint8]  # one padded plane for each colour
    cost: Floats  # [colour, block, class, lane], in nats
    sums: Floats  # conditional probabilities summed over sweeps, laid out like `cost`
    edge_weights: Floats  # for each direction, planes laid out like `labels`
    pair_cost: Floats  # [class, class]


class Stencil(NamedTuple):
    """The neighbours of one colour, in fours of equal weight. A lone pair is listed twice."""

    offsets: Any  # from a site's place in `labels` to each neighbour's
    edge_offsets: Any  # from that place to each edge's in `edge_weights`
    weights: Any  # one for each four


class Recipe(NamedTuple):
    """What a sweep computes."""

    classes: int
    move: int
    weighted: bool  # edges have weights of their own
    general: bool  # `pair_cost` replaces the Potts prior
    records: bool  # add to `sums`


class Run(NamedTuple):
    """Consecutive stored blocks of one colour, and room to work on them."""

    places: Any  # every stored block's place in `labels`
    first: int
    length: int
    lane: Lanes
    scratch: Floats  # `scratch_rows(classes)` rows for each block


class Turn(NamedTuple):
    """What changes from sweep to sweep."""

    key: int
    second_key: int
    cost_scale: float  # bits per nat of cost
    prior_scale: float  # bits per unit of pair cost


# A block's scratch holds these rows, then a row of energy and a row of weight for each class.
_LEAST, _TOTAL, _DRAW, _CLASSES = range(4)


@inlined
def scratch_rows(classes: int) -> int:
    """The rows of scratch that one block needs."""
    return _CLASSES + 2 * classes


@inlined
def _recall(run: Run, row: int) -> Lanes:
    return load(run.scratch, row * width(run.lane), own(run.lane))


@inlined
def _keep(run: Run, row: int, value: Lanes) -> None:
    store(run.scratch, row * width(run.lane), own(run.lane), value)


@inlined
def _least(left: Lanes, right: Lanes) -> Lanes:
    return select(left < right, left, right)


@inlined
def exp2(power: Lanes) -> Lanes:
    """2**power to 3 parts in a million, for powers from `LEAST_BITS` to 127."""
    power = select(f32(LEAST_BITS) < power, power, f32(LEAST_BITS))
    shifted = power + f32(12582912.0)  # 1.5 * 2**23 leaves the nearest integer in the low bits
    rest = power - (shifted - f32(12582912.0))
    value = multiply_add(rest, 0.009582853, 0.055906425)
    value = multiply_add(value, rest, 0.240240986)
    value = multiply_add(value, rest, 0.693124193)
    value = multiply_add(value, rest, 1.0)
    return from_bits(u32(bits_of(value) + u32(bits_of(shifted) << u32(23))))


@inlined
def _count_neighbours(field: Field, stencil: Stencil, classes: int, run: Run, into: int) -> None:
    """Write the total weight of the neighbours that hold each label to the rows from `into`."""
    for four in range(len(stencil.weights)):
        offsets, weight = stencil.offsets[four], stencil.weights[four]
        for b in range(run.length):
            row, place = b * scratch_rows(classes) + into, load(run.places, run.first + b, 0)
            first = load(field.labels, place + offsets[0], run.lane)
            second = load(field.labels, place + offsets[1], run.lane)
            third = load(field.labels, place + offsets[2], run.lane)
            fourth = load(field.labels, place + offsets[3], run.lane)
            for k in range(classes):
                label = u8(k)  # counting in bytes handles four times as many lanes at once
                count = u8(first == label) + u8(second == label)
                count = count + u8(third == label) + u8(fourth == label)
                so_far = _recall(run, row + k) if four else spread(f32(0), run.lane)
                _keep(run, row + k, multiply_add(f32(u8(count)), weight, so_far))


@inlined
def _weigh_neighbours(field: Field, stencil: Stencil, classes: int, run: Run, into: int) -> None:
    """The same where each edge has a weight of its own."""
    for b in range(run.length):
        row, place = b * scratch_rows(classes) + into, load(run.places, run.first + b, 0)
        for k in range(classes):
            total = spread(f32(0), run.lane)
            for four in range(len(stencil.weights)):
                part = spread(f32(0), run.lane)
                for j in range(4):
                    label = load(field.labels, place + stencil.offsets[four][j], run.lane)
                    edge = load(field.edge_weights, place + stencil.edge_offsets[four][j], run.lane)
                    part += select(label == u8(k), edge, f32(0))
                total = multiply_add(part, stencil.weights[four], total)
            _keep(run, row + k, total)


@inlined
def _find_support(field: Field, stencil: Stencil, recipe: Recipe, run: Run) -> None:
    """Write minus each label's pair cost, up to a constant, to the first rows for classes."""
    classes = recipe.classes
    into = _CLASSES + classes if recipe.general else _CLASSES
    if recipe.weighted:
        _weigh_neighbours(field, stencil, classes, run, into)
    else:
        _count_neighbours(field, stencil, classes, run, into)
    if not recipe.general:
        return
    for b in range(run.length):
        row = b * scratch_rows(classes)
        for k in range(classes):
            support = spread(f32(0), run.lane)
            for other in range(classes):
                cost = load(field.pair_cost, k * classes, other)
                support = multiply_add(_recall(run, row + into + other), -cost, support)
            _keep(run, row + _CLASSES + k, support)


@inlined
def _find_energies(field: Field, classes: int, turn: Turn, run: Run) -> None:
    """Replace each label's support with its energy."""
    for b in range(run.length):
        row, start = b * scratch_rows(classes), (run.first + b) * classes * LANES
        least = spread(f32(np.inf), run.lane)
        for k in range(classes):
            prior = _recall(run, row + _CLASSES + k) * -turn.prior_scale
            cost = load(field.cost, start + k * LANES, run.lane)
            energy = multiply_add(cost, turn.cost_scale, prior)
            _keep(run, row + _CLASSES + k, energy)
            least = _least(energy, least)
        _keep(run, row + _LEAST, least)


@inlined
def _find_weights(field: Field, recipe: Recipe, run: Run) -> None:
    classes = recipe.classes
    for b in range(run.length):
        row, start = b * scratch_rows(classes), (run.first + b) * classes * LANES
        for k in range(classes):
            # This stage is all arithmetic, so memory has time to serve the stages to come.
            prefetch(field.cost, start + (run.length * classes + k) * LANES, run.lane)
            if recipe.records:
                prefetch(field.sums, start + k * LANES, run.lane)
            weight = exp2(_recall(run, row + _LEAST) - _recall(run, row + _CLASSES + k))
            _keep(run, row + _CLASSES + classes + k, weight)
    # Summing apart leaves registers enough for the exponential on processors that have only 16.
    for b in range(run.length):
        row = b * scratch_rows(classes)
        total = _recall(run, row + _CLASSES + classes)
        for k in range(1, classes):
            total += _recall(run, row + _CLASSES + classes + k)
        _keep(run, row + _TOTAL, total)


@inlined
def _site_numbers(run: Run, b: int) -> Lanes:
    return u32(run.lane + u32(load(run.places, run.first + b, 0)))


@inlined
def _energy_of(label: Lanes, classes: int, run: Run, row: int) -> Lanes:
    energy = spread(f32(0), run.lane)
    for k in range(classes):
        energy = select(label == u8(k), _recall(run, row + _CLASSES + k), energy)
    return energy


@inlined
def _gibbs(classes: int, run: Run, row: int) -> Lanes:
    target = _recall(run, row + _DRAW) * _recall(run, row + _TOTAL)
    drawn, cumulative = spread(u8(0), run.lane), spread(f32(0), run.lane)
    for k in range(classes - 1):
        cumulative += _recall(run, row + _CLASSES + classes + k)
        drawn = u8(drawn + u8(cumulative < target))
    return drawn


@inlined
def _metropolis(current: Lanes, classes: int, choice: Lanes, run: Run, row: int) -> Lanes:
    # The current label is proposed too: flips that always succeed would cycle in lockstep.
    proposed = spread(u8(0), run.lane)
    for k in range(1, classes):
        proposed = u8(proposed + u8(f32(k) < choice * f32(classes)))
    gain = _energy_of(current, classes, run, row) - _energy_of(proposed, classes, run, row)
    return select(_recall(run, row + _DRAW) < exp2(_least(f32(0), gain)), proposed, current)


@inlined
def _greedy(current: Lanes, classes: int, run: Run, row: int) -> Lanes:
    best, least = current, _energy_of(current, classes, run, row)
    for k in range(classes):
        energy = _recall(run, row + _CLASSES + k)
        best = select(energy < least, u8(k), best)
        least = _least(energy, least)
    return best


@inlined
def _move(field: Field, recipe: Recipe, turn: Turn, run: Run) -> None:
    classes = recipe.classes
    for b in range(run.length):
        draw = uniform(turn.key, turn.second_key, _site_numbers(run, b))
        _keep(run, b * scratch_rows(classes) + _DRAW, draw)
    for b in range(run.length):
        row, place = b * scratch_rows(classes), load(run.places, run.first + b, 0)
        current = load(field.labels, place, run.lane)
        if recipe.move == GIBBS:
            moved = _gibbs(classes, run, row)
        elif recipe.move == METROPOLIS:
            choice = uniform(turn.second_key, turn.key, _site_numbers(run, b))
            moved = _metropolis(current, classes, choice, run, row)
        else:
            moved = _greedy(current, classes, run, row)
        store(field.labels, place, run.lane, select(current == u8(NO_SITE), current, moved))


@inlined
def _record(field: Field, classes: int, run: Run) -> None:
    for b in range(run.length):
        row, start = b * scratch_rows(classes), (run.first + b) * classes * LANES
        share = f32(1) / _recall(run, row + _TOTAL)
        for k in range(classes):
            so_far = load(field.sums, start + k * LANES, run.lane)
            weight = _recall(run, row + _CLASSES + classes + k)
            store(field.sums, start + k * LANES, run.lane, multiply_add(weight, share, so_far))


@inlined
def update_sites(field: Field, stencil: Stencil, recipe: Recipe, turn: Turn, run: Run) -> None:
    """Move every site of `run`, and add to the sums if `recipe` records."""
    _find_support(field, stencil, recipe, run)
    _find_energies(field, recipe.classes, turn, run)
    _find_weights(field, recipe, run)
    if recipe.records:
        _record(field, recipe.classes, run)
    _move(field, recipe, turn, run)
