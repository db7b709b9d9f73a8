"""A chain on which models are tried: the feedback loop between sampling and fitting."""

from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.chain import Chain
from mrfield.inference.layout import Layout
from mrfield.inference.sampling import warm_up
from mrfield.learning.histogram import Histogram
from mrfield.learning.smoothing import Score, Smoothing
from mrfield.learning.starts import Starts
from mrfield.learning.symptoms import Findings, gridded
from mrfield.model import Energy, Lattice, LazyCost, Potts
from mrfield.model.noise import Noise
from mrfield.model.noise.base import has_settled
from mrfield.model.observation import Observation

AnyNoise = TypeVar("AnyNoise", bound=Noise)

_ENOUGH_SITES = 1 << 16  # smaller samples get more sweeps, to measure as precisely
_MOST_PATIENCE = 4


class Sample:
    """An observation small enough to fit on, with all that its trials share."""

    def __init__(self, image: Observation) -> None:
        self.image = image
        self.histogram = Histogram.of(*image.values())
        self.size = float(self.histogram.counts.sum())
        self.patience = int(np.clip(np.sqrt(_ENOUGH_SITES / self.size), 1, _MOST_PATIENCE))
        self._layouts: dict[int, Layout] = {}

    @cached_property
    def starts(self) -> Starts:
        """First labellings to fit from."""
        return Starts(self.image)

    @cached_property
    def grid(self) -> NDArray[np.float32]:
        """The values in the form that the tests of `symptoms` take."""
        return gridded(self.image)

    def lattice(self, smoothing: Smoothing) -> tuple[Lattice, Layout]:
        """The lattice of a prior, and its layout."""
        lattice = self.image.lattice(smoothing.connectivity, smoothing.diagonal)
        if smoothing.connectivity not in self._layouts:
            self._layouts[smoothing.connectivity] = Layout(lattice)
        return lattice, self._layouts[smoothing.connectivity]


class Trial(Generic[AnyNoise]):
    """A model of a sample, and a labelling drawn under it."""

    def __init__(
        self,
        sample: Sample,
        noise: AnyNoise,
        smoothing: Smoothing,
        labels: NDArray[np.uint8] | None = None,
        *,
        seed: int = 0,
        threads: int = 1,
    ) -> None:
        self.sample, self.noise, self.smoothing = sample, noise, smoothing
        self._seed, self._threads = seed, threads
        self._prior_cost = None
        if sample.image.guided:
            self._prior_cost = sample.image.prior_cost(len(noise.means)).T.astype(np.float32)
        self.chain = self._new_chain(smoothing)
        if labels is None:
            warm_up(self.chain, 8 * sample.patience)
        else:
            self.chain.labels = labels

    def _new_chain(self, smoothing: Smoothing) -> Chain:
        lattice, layout = self.sample.lattice(smoothing)
        table, rows = self._costs()
        cost = LazyCost(len(table), lambda cells: table.take(rows[cells], axis=1).T)
        energy = Energy(lattice, cost, Potts(smoothing.beta))
        return Chain(energy, seed=self._seed, threads=self._threads, layout=layout)

    def _costs(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """A table of shape (K, columns), and the column of each cell."""
        histogram = self.sample.histogram
        table = histogram.cost(self.noise).T.astype(np.float32)
        if self._prior_cost is None:
            return table, histogram.rows
        by_cell = table.take(histogram.rows, axis=1) + self._prior_cost
        return by_cell, np.arange(len(histogram.rows), dtype=np.int32)

    def set_smoothing(self, smoothing: Smoothing) -> None:
        """Change the prior, keeping the labels."""
        if smoothing.connectivity != self.smoothing.connectivity:
            labels, self.chain = self.chain.labels, self._new_chain(smoothing)
            self.chain.labels = labels
        self.chain.set_prior(Potts(smoothing.beta), self.sample.lattice(smoothing)[0])
        self.smoothing = smoothing

    def set_noise(self, noise: AnyNoise) -> None:
        """Change the noise model, keeping the labels."""
        self.noise = noise
        table, rows = self._costs()
        self.chain.set_costs(table.T, rows)

    def with_noise(self, noise: Noise) -> "Trial[Any]":
        """Another trial, which starts from this one's labels."""
        labels = self.chain.labels
        return Trial(
            self.sample, noise, self.smoothing, labels, seed=self._seed, threads=self._threads
        )

    def tally(self) -> NDArray[np.float64]:
        """How many sites of each bin belonged to each class in the last sweeps."""
        histogram = self.sample.histogram
        return self.chain.tally(histogram.rows, len(histogram.values) + 1)[:-1]

    def findings(self) -> Findings:
        """What the current labels leave unexplained."""
        return Findings.of(self.sample.grid, self.chain.labels, len(self.noise.means))

    def _record(self, sweeps: int) -> None:
        self.chain.forget()
        self.chain.run(sweeps * self.sample.patience)

    def refit(self, rounds: int, precision: float = 0.0, steps: int = 1) -> None:
        """Stochastic EM on the noise model, until it moves by under `precision` deviations.

        A noise model whose `refit` is itself one step of EM takes several `steps` a round.
        """
        for _ in range(rounds):
            old = self.noise
            self._record(4)
            new, tally = old, self.tally()
            for _ in range(steps):
                new = new.refit(self.sample.histogram.values, tally)
            self.set_noise(new)
            if has_settled(old, new, precision):
                break

    def score(self, settle: int = 0, sweeps: int = 16) -> float:
        """The mean log density of each datum given all the others."""
        self.chain.run(settle * self.sample.patience, record=False)
        self._record(sweeps)
        # 1 / p(datum | others) is the posterior mean of 1 / p(datum | label).
        histogram = self.sample.histogram
        cost = histogram.cost(self.noise)
        least = cost.min(axis=1, keepdims=True)
        surprise = self.chain.log_expectation(np.exp(cost - least), histogram.rows)
        return -(surprise + float(histogram.counts @ least[:-1, 0])) / self.sample.size

    def scorer(self) -> Score:
        """A function that moves the trial to a prior and scores it, each time from one state."""
        labels, sweeps = self.chain.labels, self.chain.sweeps

        def score(smoothing: Smoothing) -> float:
            self.set_smoothing(smoothing)
            # The same start and random numbers leave the prior as the only difference.
            self.chain.labels, self.chain.sweeps = labels, sweeps
            return self.score(settle=12, sweeps=20)

        return score
