"""The minimum cut of a lattice."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.grid import Grid
from mrfield.kernels.flow import COUNTERS, Floats, Forest, Network, augment, level, mark_disputes
from mrfield.kernels.flow import plant as plant_trees
from mrfield.parallel import chunks, parallel_map

_BAND = 1 << 15  # cells whose planes stay in a core's cache
_FIRST_ROUNDS, _ROUNDS_A_VISIT, _MOST_ROUNDS = 8, 32, 1024
_EDGES_A_DISPUTE = 1500  # with fewer disputes than this, trees are quicker than more levelling
_STEPS_A_CALL = 1 << 21  # between chances for Ctrl-C


class MinCut:
    """Solves binary problems on one grid, reusing its working memory."""

    def __init__(self, grid: Grid, threads: int = 1) -> None:
        self._jumps, self._threads, size = grid.jumps, threads, grid.size
        self._bands = chunks(size, max(_BAND, 2 * int(grid.jumps.max(initial=0))))
        steps = np.stack([grid.jumps, -grid.jumps], axis=1).reshape(-1)
        self._forest = Forest(
            side=np.empty(size, np.int8),
            parent=np.empty(size, np.uint8),
            depth=np.empty(size, np.int32),
            stamp=np.empty(size, np.int32),
            queued=np.empty(size, bool),
            queue=np.empty(size, np.int32),
            orphans=np.empty(size, np.int32),
            counters=np.empty(COUNTERS, np.int64),
            steps=steps,
            edges=np.arange(len(steps)) // 2 * size + np.minimum(steps, 0),
        )

    def sides(self, gains: Floats, capacity: Floats, flow: Floats) -> NDArray[np.int8]:
        """Positive on the set of cells whose `gains`, less the capacity round it, are greatest.

        `capacity` and `flow` have a plane for each direction. Any flow will do as a start, and
        that of a similar problem saves work. It is left at the maximum, and `gains` at what the
        flow has not carried off. The answer is valid until the next call.
        """
        for jump, most, carried in zip(self._jumps, capacity, flow, strict=True):
            if carried.any():
                np.maximum(np.minimum(carried, most, out=carried), -most, out=carried)
                gains -= carried
                gains[jump:] += carried[:-jump]
        network = Network(gains, capacity.reshape(-1), flow.reshape(-1), self._jumps)
        self._settle(network)
        plant_trees(network, self._forest)
        while not augment(network, self._forest, _STEPS_A_CALL):
            pass
        return self._forest.side

    def _settle(self, network: Network) -> None:
        """Level in ever longer spells while that pays, and leave the disputed cells marked."""
        rounds, busy = _FIRST_ROUNDS, np.ones(len(self._bands), bool)
        while True:
            rate = min(1 - 2 / rounds, 0.98)  # over-relaxed, to carry excess further
            for visit in chunks(rounds, _ROUNDS_A_VISIT):
                self._level(network, busy, visit.stop - visit.start, rate)
            self._level(network, busy, 1, 0.5)
            disputes = self._mark(network)
            if rounds >= _MOST_ROUNDS or _few(disputes, network.flow.size):
                return
            rounds *= 2
            busy = np.convolve(disputes, np.ones(3))[1:-1] > 0

    def _level(self, network: Network, busy: NDArray[np.bool_], rounds: int, rate: float) -> None:
        self._on_bands(lambda band: level(network, band.start, band.stop, rounds, rate), busy)

    def _mark(self, network: Network) -> NDArray[np.int64]:
        marks = self._forest.queued
        marks.fill(False)
        return self._on_bands(
            lambda band: mark_disputes(network, band.start, band.stop, marks),
            np.ones(len(self._bands), bool),
        )

    def _on_bands(
        self, work: Callable[[slice], int | None], chosen: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        """Every other band at once, since edges reach into the next."""
        counts = np.zeros(len(self._bands), np.int64)
        for parity in range(2):
            indices = [i for i in np.flatnonzero(chosen) if i % 2 == parity]
            outcomes = parallel_map(work, [self._bands[i] for i in indices], self._threads)
            counts[indices] = [outcome or 0 for outcome in outcomes]
        return counts


def _few(disputes: NDArray[np.int64], edges: int) -> bool:
    return bool(disputes.sum() <= max(edges * np.mean(disputes > 0) / _EDGES_A_DISPUTE, 16))
