"""A Markov chain over the labellings of an energy."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import cuda
from mrfield.inference.cpu import Cpu, aligned_zeros
from mrfield.inference.layout import Layout, evenly_spread
from mrfield.kernels import slots
from mrfield.kernels.random import sweep_keys
from mrfield.kernels.simd import LANES
from mrfield.kernels.site import GIBBS, GREEDY, METROPOLIS, NO_SITE, Field, Floats, Recipe, Stencil
from mrfield.model.energy import Energy
from mrfield.model.lattice import Lattice
from mrfield.model.priors import PairCosts, Prior
from mrfield.parallel import CHUNK, chunks, map_chunks, parallel_map

MOVES = {"gibbs": GIBBS, "metropolis": METROPOLIS, "greedy": GREEDY}
DEVICES = ("cpu", "cuda")

_WATCHED_BLOCKS = (1 << 15) // LANES
_LARGEST_SCALE = 1e30  # leaves float32 room for a sum over neighbours


class Device(Protocol):
    """Where a chain's arrays live and its sweeps run."""

    def zeros(self, size: int) -> Any:
        """A new flat float32 array on the device."""

    def clear(self, array: Any) -> None:
        """Set a device array to zero."""

    def upload(self, array: NDArray[Any]) -> Any:
        """A NumPy array as a device array, perhaps with no copy."""

    def download(self, array: Any) -> NDArray[Any]:
        """A device array as a NumPy array, perhaps with no copy."""

    def recycle(self, array: Floats) -> None:
        """Take a NumPy array that is no longer needed, if a download can use its memory."""

    def pick(self, array: Any, rows: NDArray[np.int64], width: int) -> Floats:
        """Some rows of a flat device array whose rows are `width` long."""

    def sweep(
        self,
        field: Field,
        stencils: Stencil,
        recipe: Recipe,
        keys: NDArray[np.uint32],
        scales: Floats,
    ) -> None:
        """Run one sweep for each row of `keys` and `scales`."""


class Chain:
    """The state of a sampler: current labels, and the marginals gathered so far.

    It starts from each site's cheapest label. The same `seed` gives the same chain on any number
    of threads and on either device.

    Parameters
    ----------
    energy
        The distribution to sample, proportional to exp(-energy).
    seed
        From 0 to 2**64 - 1.
    threads
        Every core unless given.
    device
        "cpu" or "cuda".
    layout
        The layout of another chain on the same sites and directions, to save making it again.
    """

    def __init__(
        self,
        energy: Energy,
        *,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        layout: Layout | None = None,
    ) -> None:
        lattice, self.classes = energy.lattice, energy.classes
        self.seed = checks.whole_number("seed", seed, 0, 2**64 - 1)
        self.threads = checks.thread_count(threads)
        self.device = check_device(device)
        self.sweeps = self.recorded = 0
        checks.fits_in_memory(
            lattice.sites * 8 * self.classes + lattice.size * 8,
            f"sampling {self.classes} classes on shape {lattice.shape}",
        )
        self.layout = layout or Layout(lattice, self.threads)
        self._device: Device = (
            Cpu(self.layout, self.threads) if device == "cpu" else cuda.Cuda(self.layout)
        )
        self._slots = self.layout.colours * self.layout.count * LANES
        self._sums = self._device.zeros(self._slots * self.classes)
        self._host_cost = aligned_zeros((self._slots * self.classes,))
        self.set_prior(energy.prior, lattice)
        self._load_costs(energy)
        blank = np.broadcast_to(np.uint8(0), lattice.shape)
        planes = self.layout.to_planes(blank, NO_SITE, self.threads)
        blocks = self.layout.places.size
        self._watched = evenly_spread(blocks, min(blocks, _WATCHED_BLOCKS))
        lanes = self.layout.places.reshape(-1, 1)[self._watched] + np.arange(LANES)
        self._watched_sites = planes[lanes.reshape(-1)] != NO_SITE
        self._labels = self._device.upload(planes)
        self.run(1, move="greedy", record=False, coupling=0.0)
        self.sweeps = 0

    def _load_costs(self, energy: Energy) -> None:
        def load(cells: slice) -> float:
            where = self.layout.slots[cells]
            if where.max() < 0:
                return 0.0
            columns = np.arange(len(where), dtype=np.int32)
            return slots.scatter_costs(
                _by_class(energy.cost_rows(cells)), columns, where, self._host_cost
            )

        size = min(CHUNK, 4 * CHUNK // self.classes)
        least = sum(map_chunks(load, energy.lattice.size, self.threads, size))
        if not math.isfinite(least):
            raise ValueError("the costs of some site are NaN, or none of them is finite")
        self._cost = self._device.upload(self._host_cost)

    def set_costs(self, table: NDArray[Any], rows: NDArray[np.int32]) -> None:
        """Give cell i of the flattened image the costs `table[rows[i]]`, keeping the labels."""
        slots.scatter_costs(_by_class(table), rows, self.layout.slots, self._host_cost)
        self._cost = self._device.upload(self._host_cost)

    def pooled_costs(self, factors: tuple[int, ...], cap: float) -> Floats:
        """The costs above each site's least, up to `cap`, summed over boxes of `factors` cells."""
        shape = self.lattice.shape
        coarse = tuple(-(-length // factor) for length, factor in zip(shape, factors, strict=True))
        targets = np.zeros(1, np.int64)
        for length, factor, boxes in zip(shape[:-1], factors, coarse, strict=False):
            targets = np.add.outer(targets * boxes, np.arange(length) // factor).reshape(-1)
        targets *= coarse[-1]
        where = self.layout.slots.reshape(-1, shape[-1])
        pooled = np.zeros((math.prod(coarse), self.classes), np.float32)

        def pool(rows: slice) -> None:
            slots.pool_costs(self._host_cost, where[rows], targets[rows], factors[-1], cap, pooled)

        slab = math.prod(shape[1:-1]) * factors[0]  # rows that share no box with any others
        parallel_map(
            pool, chunks(len(where), slab * (CHUNK // (slab * shape[-1]) + 1)), self.threads
        )
        return pooled.reshape(*coarse, self.classes)

    def set_prior(self, prior: Prior, lattice: Lattice | None = None) -> None:
        """Change the pair costs, and the edge weights to those of `lattice`, keeping the labels."""
        self.prior = prior
        general = prior.costs if isinstance(prior, PairCosts) else np.zeros(1)
        self._pair_cost = self._device.upload(general.astype(np.float32).reshape(-1))
        if lattice is not None:
            self.lattice, self._stencils = lattice, self.layout.stencils(lattice)
            self._edge_weights = self._device.upload(self.layout.edge_planes(lattice))

    @property
    def labels(self) -> NDArray[np.uint8]:
        """A copy of the current labelling, counted from 0, with 255 outside the mask."""
        return self.layout.labels_from(self._device.download(self._labels), self.threads)

    @labels.setter
    def labels(self, labels: ArrayLike) -> None:
        image = np.broadcast_to(np.asarray(labels, np.uint8), self.lattice.shape)
        self._labels = self._device.upload(self.layout.to_planes(image, NO_SITE, self.threads))

    def run(
        self,
        sweeps: int,
        *,
        move: str = "gibbs",
        record: bool = True,
        temperature: ArrayLike = 1.0,
        coupling: ArrayLike = 1.0,
    ) -> None:
        """Visit every site `sweeps` times.

        Parameters
        ----------
        move
            "gibbs", "metropolis", or "greedy" for the label of least energy.
        record
            Add each site's conditional probabilities to the marginals.
        temperature, coupling
            A divisor of the whole energy and a factor on the prior: a number, or one per sweep.
        """
        code = MOVES[checks.choice("move", move, MOVES)]
        scales = np.empty((checks.whole_number("sweeps", sweeps, 0), 2))
        scales[:, 0] = math.log2(math.e) / np.asarray(temperature)
        scales[:, 1] = scales[:, 0] * np.asarray(coupling) * self.prior.beta
        field = Field(self._labels, self._cost, self._sums, self._edge_weights, self._pair_cost)
        general = isinstance(self.prior, PairCosts)
        recipe = Recipe(self.classes, code, self._edge_weights.size > 0, general, record)
        keys = sweep_keys(self.seed, self.sweeps, sweeps)
        bounded = np.minimum(scales, _LARGEST_SCALE).astype(np.float32)
        self._device.sweep(field, self._stencils, recipe, keys, bounded)
        self.sweeps += sweeps
        self.recorded += sweeps * record

    def forget(self) -> None:
        """Discard the marginals gathered so far."""
        if self.recorded:
            self._device.clear(self._sums)
        self.recorded = 0

    def release_costs(self) -> None:
        """Free the costs to make room for the marginals. The chain cannot run after this."""
        self._device.recycle(self._host_cost)
        del self._cost, self._host_cost

    def marginals(self) -> Floats:
        """The mean conditional probabilities, shape (*shape, K), zero outside the mask."""
        if not self.recorded:
            raise ValueError("the chain has recorded no sweep yet")
        sums, where = self._device.download(self._sums), self.layout.slots
        marginals = np.empty((len(where), self.classes), np.float32)
        map_chunks(
            lambda cells: slots.gather_marginals(sums, where[cells], marginals[cells]),
            len(where),
            self.threads,
        )
        return marginals.reshape(*self.lattice.shape, self.classes)

    def tally(self, rows: NDArray[np.int32], count: int) -> NDArray[np.float64]:
        """The marginals summed over the cells that share each of `count` rows, shape (count, K)."""
        totals = np.zeros((count, self.classes))
        slots.tally(self._device.download(self._sums), rows, self.layout.slots, totals)
        return totals / self.recorded

    def watched_sums(self) -> Floats:
        """The summed probabilities of a fixed, even sample of the sites, shape (K, sites)."""
        picked = self._device.pick(self._sums, self._watched, self.classes * LANES)
        by_class = picked.reshape(-1, self.classes, LANES).transpose(1, 0, 2)
        return by_class.reshape(self.classes, -1).compress(self._watched_sites, axis=1)

    def log_expectation(self, table: NDArray[Any], rows: NDArray[np.int32]) -> float:
        """The sum over sites i of the log of the marginal mean of `table[rows[i], label]`."""
        factors = np.ascontiguousarray(table / self.recorded, np.float32)
        sums = self._device.download(self._sums)
        return slots.sum_log_products(sums, rows, self.layout.slots, factors)


def check_device(name: str) -> str:
    """The name of a device that is present. Nothing touches CUDA unless it is asked for."""
    if checks.choice("device", name, DEVICES) == "cuda":
        cuda.require()
    return name


def _by_class(table: NDArray[Any]) -> Floats:
    return np.require(table.T, np.float32, ["C", "W"])
