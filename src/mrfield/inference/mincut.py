"""The minimum cut of a lattice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.grid import Grid
from mrfield.kernels.flow import COUNTERS, Floats, Forest, Network, augment, level, mark_disputes
from mrfield.kernels.flow import plant as plant_trees
from mrfield.parallel import chunks, parallel_map

_BAND = 1 << 15  # cells whose planes stay in a core's cache
_FIRST_ROUNDS, _ROUNDS_A_VISIT, _MOST_ROUNDS = 8, 32, 256
_EDGES_A_DISPUTE = 1500  # with fewer disputes than this, trees are quicker than more levelling
_FEW = 32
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
        marks, every = self._forest.queued, range(len(self._bands))
        rounds, busy = _FIRST_ROUNDS, list(every)
        while True:
            rate = min(1 - 2 / rounds, 0.98)  # over-relaxed, to carry excess further
            for visit in chunks(rounds, _ROUNDS_A_VISIT):
                self._on_bands(busy, level, network, visit.stop - visit.start, rate)
            self._on_bands(busy, level, network, 1, 0.5)
            marks.fill(False)
            disputes = self._on_bands(every, mark_disputes, network, marks)
            open_bands = {band for band, count in disputes.items() if count}
            edges = network.flow.size * len(open_bands) / len(every)
            if rounds >= _MOST_ROUNDS or sum(disputes.values()) <= edges / _EDGES_A_DISPUTE + _FEW:
                return
            rounds *= 2
            busy = [band for band in every if open_bands & {band - 1, band, band + 1}]

    def _on_bands(
        self, bands: Sequence[int], work: Callable[..., Any], network: Network, *rest: Any
    ) -> dict[int, Any]:
        """Run a kernel on every other band at once, since edges reach into the next."""

        def run(band: int) -> tuple[int, Any]:
            return band, work(network, self._bands[band].start, self._bands[band].stop, *rest)

        turns = ([band for band in bands if band % 2 == parity] for parity in range(2))
        return dict(outcome for turn in turns for outcome in parallel_map(run, turn, self._threads))
