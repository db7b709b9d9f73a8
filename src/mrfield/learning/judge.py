"""Scoring the models of a classifier's probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference import Settings
from mrfield.inference.sampling import warm_up
from mrfield.learning.trust import Floats, Trust
from mrfield.model import Energy, LazyCost, Potts
from mrfield.model.beliefs import Beliefs
from mrfield.model.lattice import end_windows, forward_offsets

_BALANCING_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Verdict:
    """A model's predictive score, a labelling under it, and the offsets that would suit that."""

    score: float
    labels: NDArray[np.uint8]
    offsets: tuple[float, ...]


class Judge:
    """Scores models of one sample by how well each site's neighbours predict its evidence."""

    def __init__(self, beliefs: Beliefs, settings: Settings) -> None:
        self.beliefs, self._settings = beliefs, replace(settings, device="cpu")
        self.probabilities, self.known = beliefs.rows()
        self._count = int(np.count_nonzero(self.known))
        if not self._count:
            raise ValueError("no site has probabilities: all are NaN, zero or masked")

    def _weights(self, trust: Trust) -> Floats:
        weights = np.exp(-trust.evidence(self.probabilities)) + np.float32(1e-10)
        return np.asarray(weights / weights.sum(axis=0))

    def with_offsets(self, trust: Trust, share: float) -> Trust:
        """`trust` with this share of the classifier's own class frequencies taken back."""
        frequencies = _by_class(self._weights(trust), self.known)
        return replace(trust, offsets=_offsets(frequencies**share))

    def __call__(self, trust: Trust) -> Verdict:
        """Run a short chain under `trust`."""
        weights = self._weights(trust)
        cost = ((np.array(trust.offsets, np.float32)[:, None] - np.log(weights)) * self.known).T
        rows = LazyCost(len(weights), cost.__getitem__)
        chain = self._settings.chain(Energy(trust.lattice(self.beliefs), rows, Potts(trust.beta)))
        warm_up(chain, 16)
        chain.run(24)
        # Relative to the density of all evidence, a class's density is its weight times a factor
        # for the class and one for the site. They must agree with the classes' frequencies.
        counts = np.float32(1) + chain.tally((~self.known).astype(np.int32), 2)[0].astype(
            np.float32
        )
        by_class = counts / _by_class(weights, self.known)
        for _ in range(_BALANCING_ROUNDS):
            by_class = counts / _by_class(weights, self.known / _by_site(weights, by_class))
        scale = counts / (by_class * np.float32(self._count))
        inverse = np.where(self.known, np.outer(scale, _by_site(weights, by_class)) / weights, 1)
        surprise = chain.log_expectation(inverse.T, np.arange(len(self.known), dtype=np.int32))
        return Verdict(-surprise / self._count, chain.labels, _offsets(scale))

    def correlation(self, trust: Trust) -> float:
        """How alike the evidence of two neighbours is, beyond what their common label explains."""
        labels = self(trust).labels
        evidence, known = trust.evidence(self.probabilities), self.known.reshape(labels.shape)
        for label in np.unique(labels[known]):
            members = np.flatnonzero((labels == label) & known)
            evidence[:, members] -= evidence[:, members].mean(axis=1, keepdims=True)
        residuals, together, alone = evidence.T.reshape(*labels.shape, -1), 0.0, 1e-12
        for here, there in map(end_windows, forward_offsets(labels.ndim, 1)):
            pairs = (labels[here] == labels[there]) & known[here] & known[there]
            first, second = residuals[here][pairs], residuals[there][pairs]
            together += 2 * float((first * second).sum())
            alone += float((first**2 + second**2).sum())
        return max(together / alone, 0.0)


def _by_class(weights: Floats, factors: NDArray[Any]) -> Floats:
    return np.asarray(np.einsum("kn,n->k", weights, factors.astype(np.float32, copy=False)))


def _by_site(weights: Floats, factors: Floats) -> Floats:
    return np.asarray(np.einsum("kn,k->n", weights, factors))


def _offsets(factors: Floats) -> tuple[float, ...]:
    return tuple(np.log(factors / factors.max()).tolist())
