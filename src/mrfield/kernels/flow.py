"""Maximum flow on the planes of a padded grid.

An edge carries one signed flow, bounded by its capacity either way, and a cell holds the excess
that it has not passed on. Any such state has the same minimum cuts. So `level` first lets excess
and deficit cancel in vectorised passes, which settles the inside of every region, and the search
trees of Boykov and Kolmogorov then finish the job exactly, on the few cells left in dispute.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined, kernel

Floats = NDArray[np.float32]

ROOT, ORPHAN = 254, 255  # in place of the arc to a parent
_FAR = 1 << 30
_MOST_GATHERED = 64
_HEAD, _COUNT, _CLOCK, _FIRST_ORPHAN, _ORPHANS, _WORK = range(6)
COUNTERS = 6

_at = np.uint64  # an unsigned index needs no test for wrapping round


class Network(NamedTuple):
    """Planes of `size` cells. Those of edges lie one direction after another."""

    excess: Floats
    capacity: Floats
    flow: Floats
    jumps: NDArray[np.int64]


class Forest(NamedTuple):
    """The search trees. Arc 2d leads forward in direction d, and arc 2d + 1 leads back."""

    side: NDArray[np.int8]  # 1 in a tree that grows from an excess, -1 from a deficit, else 0
    parent: NDArray[np.uint8]
    depth: NDArray[np.int32]
    stamp: NDArray[np.int32]  # when `depth` was last known to be right
    queued: NDArray[np.bool_]
    queue: NDArray[np.int32]  # a ring of the cells that may still grow
    orphans: NDArray[np.int32]  # a ring too
    counters: NDArray[np.int64]
    steps: NDArray[np.int64]  # from a cell to each arc's far end
    edges: NDArray[np.int64]  # from a cell to each arc's edge


@inlined
def _exchanged(gap: np.float32, capacity: np.float32, flow: np.float32) -> np.float32:
    wanted = flow + gap
    wanted = wanted if wanted < capacity else capacity
    return wanted if wanted > -capacity else -capacity


@inlined
def _level_apart(here: Floats, there: Floats, capacity: Floats, flow: Floats, rate: float) -> None:
    for i in range(len(here)):
        mine, theirs, old = here[i], there[i], flow[i]
        new = _exchanged((mine - theirs) * np.float32(rate), capacity[i], old)
        flow[i], here[i], there[i] = new, mine - (new - old), theirs + (new - old)


@inlined
def _level_along(cells: Floats, capacity: Floats, flow: Floats, moved: Floats, rate: float) -> None:
    """Next cells share memory, so the even edges move together, and then the odd."""
    count = len(flow)
    following, leaving = cells[1:], moved[1:]
    for parity in range(2):
        moved[0] = moved[count + 1] = 0
        for i in range(count):
            old = flow[i]
            share = np.float32(rate) if np.int32(i) & 1 == parity else np.float32(0)
            new = _exchanged((cells[i] - following[i]) * share, capacity[i], old)
            flow[i], leaving[i] = new, new - old
        for i in range(count + 1):
            cells[i] += moved[i] - leaving[i]


@kernel
def level(network: Network, start: int, stop: int, rounds: int, rate: float) -> None:
    """Move `rate` times the difference in excess along each edge that leaves some cells."""
    excess, size = network.excess, len(network.excess)
    run = 2048
    moved = np.empty(run + 2, np.float32)
    for _ in range(rounds):
        for block in range(start, stop, run):
            for direction, jump in enumerate(network.jumps):
                end, piece = min(block + run, stop, size - jump), run if jump == 1 else jump
                for first in range(block, end, piece):
                    last, edge = min(first + piece, end), direction * size
                    capacity = network.capacity[edge + first : edge + last]
                    flow = network.flow[edge + first : edge + last]
                    if jump == 1:
                        _level_along(excess[first : last + 1], capacity, flow, moved, rate)
                    else:
                        there = excess[first + jump : last + jump]
                        _level_apart(excess[first:last], there, capacity, flow, rate)


@kernel
def mark_disputes(network: Network, start: int, stop: int, marks: NDArray[np.bool_]) -> int:
    """Mark both ends of each edge, from some cells, that could carry flow to a poorer side."""
    size, count = len(network.excess), 0
    for direction, jump in enumerate(network.jumps):
        last, edge = max(min(stop, size - jump), start), direction * size
        here, there = network.excess[start:last], network.excess[start + jump :]
        capacity, flow = network.capacity[edge + start :], network.flow[edge + start :]
        for ends in (marks[start:], marks[start + jump :]):
            for i in range(len(here)):
                mine, theirs = here[i], there[i]
                mixed = ((mine > 0) != (theirs > 0)) | ((mine < 0) != (theirs < 0))
                disputed = mixed & ((flow[i] if mine > theirs else -flow[i]) < capacity[i])
                ends[i] |= disputed
                count += disputed
    return count // 2


@inlined
def _parent(forest: Forest, cell: int) -> Any:
    return np.intp(forest.parent[_at(cell)])


@inlined
def _side(forest: Forest, cell: int) -> Any:
    return np.intp(forest.side[_at(cell)])


@inlined
def _room(network: Network, forest: Forest, cell: int, arc: int, side: int) -> np.float32:
    """What more can flow along an arc (`side` 1) or against it (-1)."""
    edge = _at(cell + forest.edges[_at(arc)])
    flow = network.flow[edge]
    return np.float32(network.capacity[edge] - (flow if (arc & 1) == (side < 0) else -flow))


@inlined
def _push(
    network: Network, forest: Forest, cell: int, arc: int, side: int, amount: np.float32
) -> bool:
    """Send flow as `_room` measures it, and say whether that filled the edge."""
    edge = _at(cell + forest.edges[_at(arc)])
    sign = np.float32(1) if (arc & 1) == (side < 0) else np.float32(-1)
    capacity, flow = network.capacity[edge], sign * network.flow[edge]
    full = amount >= capacity - flow or flow + amount >= capacity
    network.flow[edge] = sign * (capacity if full else flow + amount)
    return bool(full)


@inlined
def _append(ring: NDArray[np.int32], counters: NDArray[np.int64], head: int, cell: int) -> None:
    place = counters[head] + counters[head + 1]
    ring[_at(place if place < len(ring) else place - len(ring))] = cell
    counters[head + 1] += 1


@inlined
def _pop(ring: NDArray[np.int32], counters: NDArray[np.int64], head: int) -> int:
    place = counters[head]
    counters[head] = place + 1 if place + 1 < len(ring) else 0
    counters[head + 1] -= 1
    return int(np.intp(ring[_at(place)]))


@inlined
def _activate(forest: Forest, cell: int) -> None:
    if not forest.queued[_at(cell)]:
        forest.queued[_at(cell)] = True
        _append(forest.queue, forest.counters, _HEAD, cell)


@inlined
def _orphan(forest: Forest, cell: int) -> None:
    forest.parent[_at(cell)] = ORPHAN
    _append(forest.orphans, forest.counters, _FIRST_ORPHAN, cell)


@inlined
def _way_up(network: Network, forest: Forest, cell: int, side: int) -> tuple[int, np.float32]:
    """A cell's root, and what more can flow towards it (`side` 1) or from it (-1)."""
    least = np.float32(np.inf)
    while forest.parent[_at(cell)] != ROOT:
        arc = _parent(forest, cell)
        least = min(least, _room(network, forest, cell, arc, side))
        cell += forest.steps[_at(arc)]
    return cell, least


@inlined
def _annex(network: Network, forest: Forest, cell: int, arc: int, side: int) -> bool:
    """Make the root at an arc's end a child of `cell`, if its excess can easily go up the tree."""
    other = cell + forest.steps[arc]
    excess = network.excess[_at(other)]
    root, room = _way_up(network, forest, cell, side)
    room = min(room, _room(network, forest, cell, arc, -side))
    if not (2 * abs(excess) < room and _room(network, forest, cell, arc, side) > 0):
        return False
    forest.parent[_at(other)], network.excess[_at(other)] = arc ^ 1, 0
    while other != root:
        _push(network, forest, other, _parent(forest, other), side, abs(excess))
        other += forest.steps[_parent(forest, other)]
    network.excess[_at(root)] += excess
    return True


@inlined
def _gather(network: Network, forest: Forest, root: int, side: int, wanted: np.float32) -> None:
    """Draw the excess of nearby roots into `root`, up to about `wanted`, as they join its tree.

    Levelling spreads excess thinly, and a long path for each cell's share would be wasteful.
    """
    counters = forest.counters
    counters[_CLOCK] += 1
    forest.stamp[_at(root)], forest.depth[_at(root)] = counters[_CLOCK], 0
    cells, count, done = forest.orphans, 1, 0  # the ring is idle between adoptions
    cells[0] = root
    while done < count < _MOST_GATHERED and abs(network.excess[_at(root)]) < wanted:
        cell, done = int(np.intp(cells[done])), done + 1
        for arc in range(len(forest.steps)):
            other = cell + forest.steps[arc]
            fellow = forest.parent[_at(other)] == ROOT and _side(forest, other) == side
            if fellow and other != root and _annex(network, forest, cell, arc, side):
                forest.stamp[_at(other)] = counters[_CLOCK]
                forest.depth[_at(other)] = forest.depth[_at(cell)] + 1
                cells[count], count = other, count + 1


@inlined
def _drain(network: Network, forest: Forest, cell: int, side: int, amount: np.float32) -> None:
    while forest.parent[_at(cell)] != ROOT:
        arc = _parent(forest, cell)
        if _push(network, forest, cell, arc, -side, amount):
            _orphan(forest, cell)
        cell += forest.steps[_at(arc)]
        forest.counters[_WORK] += 1
    network.excess[_at(cell)] -= np.float32(side) * amount
    if network.excess[_at(cell)] == 0:
        _orphan(forest, cell)


@inlined
def _rooted_depth(forest: Forest, cell: int) -> int:
    """A cell's depth, or `_FAR` if an orphan lies above it. The way up is stamped."""
    clock, depth, above = forest.counters[_CLOCK], 0, cell
    while forest.stamp[_at(above)] != clock:
        arc = forest.parent[_at(above)]
        if arc == ORPHAN:
            return _FAR
        if arc == ROOT:
            forest.stamp[_at(above)], forest.depth[_at(above)] = clock, 0
            break
        above += forest.steps[arc]
        depth += 1
    depth += forest.depth[_at(above)]
    remaining = depth
    while cell != above:
        forest.stamp[_at(cell)], forest.depth[_at(cell)] = clock, remaining
        cell += forest.steps[forest.parent[_at(cell)]]
        remaining -= 1
    return int(depth)


@inlined
def _adopt(network: Network, forest: Forest, cell: int) -> None:
    """Give an orphan its shallowest possible parent, or free it and orphan its children."""
    side, best, least = _side(forest, cell), ORPHAN, _FAR
    for arc in range(len(forest.steps)):
        other = cell + forest.steps[arc]
        if forest.side[_at(other)] == side and _room(network, forest, cell, arc, -side) > 0:
            depth = _rooted_depth(forest, other)
            if depth < least:
                best, least = arc, depth
    if best != ORPHAN:
        forest.parent[_at(cell)], forest.depth[_at(cell)] = best, least + 1
        forest.stamp[_at(cell)] = forest.counters[_CLOCK]
        return
    forest.side[_at(cell)] = 0
    for arc in range(len(forest.steps)):
        other = cell + forest.steps[arc]
        theirs = _side(forest, other)
        if theirs and _room(network, forest, cell, arc, -theirs) > 0:
            _activate(forest, other)
        if theirs == side and forest.parent[_at(other)] == arc ^ 1:
            _orphan(forest, other)


@inlined
def _grow(network: Network, forest: Forest, cell: int, side: int) -> int:
    """Take in free neighbours, and return an arc that reaches the other side, or -1."""
    stamp, depth = forest.stamp[_at(cell)], forest.depth[_at(cell)] + 1
    for arc in range(len(forest.steps)):
        if _room(network, forest, cell, arc, side) > 0:
            other = _at(cell + forest.steps[arc])
            theirs = forest.side[other]
            if theirs == -side:
                return arc
            if theirs == 0 or (forest.stamp[other] <= stamp and forest.depth[other] > depth):
                forest.side[other], forest.parent[other] = side, arc ^ 1
                forest.stamp[other], forest.depth[other] = stamp, depth
                if theirs == 0:
                    _activate(forest, cell + forest.steps[arc])
    return -1


@kernel
def plant(network: Network, forest: Forest) -> None:
    """Make a root of each cell with an excess or a deficit, and queue those that are marked."""
    for counter in range(COUNTERS):
        forest.counters[counter] = 0
    for cell, excess in enumerate(network.excess):
        forest.side[cell] = np.int8(excess > 0) - np.int8(excess < 0)
        forest.parent[cell], forest.depth[cell], forest.stamp[cell] = ROOT, 0, 0
    for cell, marked in enumerate(forest.queued):
        if marked:
            _append(forest.queue, forest.counters, _HEAD, cell)


@kernel
def augment(network: Network, forest: Forest, budget: int) -> bool:
    """Send flow from excesses to deficits for about `budget` steps; say whether none can go."""
    counters = forest.counters
    counters[_WORK] = 0
    while counters[_COUNT] and counters[_WORK] < budget:
        cell = int(np.intp(forest.queue[counters[_HEAD]]))
        side = _side(forest, cell)
        arc = _grow(network, forest, cell, side) if side else -1
        counters[_WORK] += 1
        if arc < 0:
            forest.queued[_at(_pop(forest.queue, counters, _HEAD))] = False
            continue
        other = cell + forest.steps[_at(arc)]
        root, mine = _way_up(network, forest, cell, -side)
        other_root, theirs = _way_up(network, forest, other, side)
        amount = min(_room(network, forest, cell, arc, side), mine, theirs)
        for end, sign in ((root, side), (other_root, -side)):
            if abs(network.excess[_at(end)]) < amount:
                _gather(network, forest, end, sign, amount)
        amount = min(amount, abs(network.excess[_at(root)]), abs(network.excess[_at(other_root)]))
        _push(network, forest, cell, arc, side, amount)
        _drain(network, forest, cell, side, amount)
        _drain(network, forest, other, -side, amount)
        counters[_CLOCK] += 1
        while counters[_ORPHANS]:
            _adopt(network, forest, _pop(forest.orphans, counters, _FIRST_ORPHAN))
            counters[_WORK] += 1
    return bool(counters[_COUNT] == 0)
