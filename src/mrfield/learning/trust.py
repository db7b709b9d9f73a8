"""How far to trust a classifier's probabilities, and how much to smooth them."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference import Settings
from mrfield.inference.sampling import warm_up
from mrfield.learning.patches import mosaic
from mrfield.learning.smoothing import Score, Smoothing, SmoothingSearch
from mrfield.model import Energy, Lattice, LazyCost, Potts
from mrfield.model.beliefs import Beliefs
from mrfield.model.guide import guided_weights, usual_step
from mrfield.model.lattice import end_windows, forward_offsets
from mrfield.progress import Progress
from mrfield.storage import Stored

Floats = NDArray[np.float32]

_FITTING_SITES = 1 << 15
_LEAST_FLOOR, _MOST_FLOOR = 1e-9, 0.2
_WHITE = 0.15  # neighbours' errors that correlate less than this count as independent
_CRITICAL_STRENGTH = 4.0
_USUAL_HARM, _SLIGHT_HARM = 0.3, 0.02  # of the errors that a classifier expects of itself
_HARM_FOR_A_SPECK = 4
_BALANCING_ROUNDS = 12
_CONTRASTS = (0.9, 0.99, 0.5)


@dataclass(frozen=True)
class Trust(Stored):
    """The model of `refine`: class k costs `offsets[k] - power * log(max(p_k, floor))`.

    Attributes
    ----------
    smoothing
        The Potts prior.
    offsets
        These take back some of the classifier's preference for common classes, which the
        neighbours would otherwise count a second time.
    power
        Below 1 for a classifier that is too sure of itself, above 1 for one that is too timid.
    floor
        The least probability that is believed.
    contrast, usual_step
        The share of an edge's weight that the guide can take away, and the guide's mean squared
        change between neighbours.
    """

    FORMAT = "mrfield-trust"

    smoothing: Smoothing
    offsets: tuple[float, ...]
    power: float = 1.0
    floor: float = _LEAST_FLOOR
    contrast: float = 0.0
    usual_step: float = 1.0

    @property
    def beta(self) -> float:
        """The smoothing weight: the cost of two face neighbours having different labels."""
        return self.smoothing.beta

    def evidence(self, probabilities: Floats) -> Floats:
        """The costs without their offsets, for probabilities of shape (K, n)."""
        return np.log(np.maximum(probabilities, np.float32(self.floor))) * np.float32(-self.power)

    def lattice(self, beliefs: Beliefs) -> Lattice:
        """The sites of `beliefs`, with the edges of this prior."""
        grid, guide = beliefs.probabilities, beliefs.guide
        connectivity, weights = min(self.smoothing.connectivity, len(grid.shape)), None
        if (guide is None) != (self.contrast == 0):
            raise ValueError(f"this model was fitted with{'out' * (guide is not None)} a guide")
        if guide is not None:
            weights = guided_weights(guide, connectivity, self.usual_step, self.contrast)
        return Lattice(
            grid.shape,
            mask=grid.mask,
            spacing=grid.spacing,
            connectivity=connectivity,
            diagonal=self.smoothing.diagonal,
            edge_weights=weights,
        )

    def energy(self, beliefs: Beliefs) -> Energy:
        """The posterior energy of `beliefs` under this model."""
        return Energy(self.lattice(beliefs), self.cost(beliefs), Potts(self.beta))

    def cost(self, beliefs: Beliefs) -> LazyCost:
        """The cost of each class at each cell; zero where there is no evidence."""
        classes, offsets = (
            beliefs.probabilities.channels,
            np.array(self.offsets, np.float32)[:, None],
        )
        if classes != len(offsets):
            raise ValueError(f"the model has {len(offsets)} classes; the probabilities, {classes}")

        def cost(cells: slice) -> Floats:
            probabilities, known = beliefs.rows(cells)
            return ((self.evidence(probabilities) + offsets) * known).T

        return LazyCost(classes, cost)

    def _fields(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        smoothing = Smoothing(**fields.pop("smoothing"))
        offsets = tuple(checks.any_number("an offset", offset) for offset in fields.pop("offsets"))
        numbers = {name: checks.real_number(name, x, zero=True) for name, x in fields.items()}
        return cls(smoothing, offsets, **numbers)

    def __str__(self) -> str:
        connectivity = self.smoothing.connectivity
        guide = f", cut by up to {self.contrast:.0%} at the guide's edges" * (self.contrast > 0)
        return (
            f"Potts prior: beta {self.beta:.3g}, connectivity {connectivity}{guide}\n"
            f"Probabilities: at least {self.floor:.2g}, raised to the power {self.power:.2g}"
        )


@dataclass(frozen=True, eq=False)
class _Verdict:
    """A model's predictive score, a labelling under it, and the offsets that would suit that."""

    score: float
    labels: NDArray[np.uint8]
    offsets: tuple[float, ...]


class _Judge:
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

    def __call__(self, trust: Trust) -> _Verdict:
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
        return _Verdict(-surprise / self._count, chain.labels, _offsets(scale))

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


# These avoid BLAS, whose threads would spin on the cores that the chain needs.
def _by_class(weights: Floats, factors: NDArray[Any]) -> Floats:
    return np.asarray(np.einsum("kn,n->k", weights, factors.astype(np.float32, copy=False)))


def _by_site(weights: Floats, factors: Floats) -> Floats:
    return np.asarray(np.einsum("kn,k->n", weights, factors))


def _offsets(factors: Floats) -> tuple[float, ...]:
    return tuple(np.log(factors / factors.max()).tolist())


def fit_trust(beliefs: Beliefs, search: SmoothingSearch, settings: Settings) -> Trust:
    """Fit on a bounded sample. A given `beta` leaves the probabilities as they are."""
    settings.report(Progress("Fitting", 0.0))
    classes = beliefs.probabilities.channels
    sample = beliefs.like(mosaic(beliefs.joined(), _FITTING_SITES, settings.threads))
    judge, trust = _Judge(sample, settings), Trust(search.first(), (0.0,) * classes)
    if sample.guide is not None:
        step = usual_step(sample.guide, sample.probabilities.lattice().inside)
        trust = replace(trust, contrast=_CONTRASTS[0], usual_step=step)
    if search.beta is not None:
        return trust
    # An exact zero only says that the probability is below what the classifier can express.
    resolution = judge.probabilities.min(initial=1, where=(judge.probabilities > 0) & judge.known)
    trust = replace(trust, floor=float(np.clip(resolution / 2, _LEAST_FLOOR, _MOST_FLOOR)))
    trust = _tempered(judge, judge.with_offsets(trust, 1.0), 0.6)
    settings.report(Progress("Fitting", 0.4))
    correlation = judge.correlation(trust)
    # A timid classifier is smoothed too much at first, and wrong labels look like shared errors.
    bolder = replace(trust, power=3 * trust.power)
    if min(correlation, judge.correlation(judge.with_offsets(bolder, 1.0))) < _WHITE:
        trust = _fit_to_independent_errors(judge, trust, search)
    else:  # errors that neighbours share look like signal to the score, so it chooses less
        trust = judge.with_offsets(trust, 1 - correlation)
        trust = replace(trust, smoothing=search.best(_scorer(judge, trust), trust.smoothing))
        trust = _sparing_fine_detail(judge, trust)
    # A weak prior knows little of the class frequencies, so the classifier's must stand.
    weight = min(search.strength(trust.smoothing) / _CRITICAL_STRENGTH, 1.0) ** 2
    # Nor may a class that the classifier never comes near to choosing be lifted into the lead.
    nearest = (judge.probabilities / judge.probabilities.max(axis=0)).max(
        axis=1, where=judge.known, initial=0
    )
    return replace(trust, offsets=tuple((weight * nearest * trust.offsets).tolist()))


def _sparing_fine_detail(judge: _Judge, trust: Trust) -> Trust:
    """Weaken a prior that would overturn a classifier which is both confident and free of specks.

    Such a classifier has seen the context itself, and what the prior would erase is thin structure.
    """
    chances, known = judge.probabilities, judge.known
    top, shape = chances.max(axis=0), judge.beliefs.probabilities.shape
    doubt = float((1 - top)[known].sum())
    favourite, accompanied = chances.argmax(axis=0).reshape(shape), np.zeros(shape, bool)
    for here, there in map(end_windows, forward_offsets(len(shape), len(shape))):
        for ends in (here, there):
            accompanied[ends] |= favourite[here] == favourite[there]
    specks = np.count_nonzero(known & ~accompanied.reshape(-1))

    def harm(rival: Trust) -> float:
        """The errors that the classifier itself would expect `rival` to add."""
        labels = judge(rival).labels.reshape(-1)[known]
        return float((top[known] - chances[labels, np.flatnonzero(known)]).sum())

    if harm(trust) <= _USUAL_HARM * doubt + _HARM_FOR_A_SPECK * specks:
        return trust
    trust = replace(trust, power=1.0)
    for _ in range(8):
        if harm(trust) <= _SLIGHT_HARM * doubt:
            break
        trust = replace(trust, smoothing=replace(trust.smoothing, beta=0.7 * trust.beta))
    return trust


def _scorer(judge: _Judge, trust: Trust) -> Score:
    return lambda smoothing: judge(replace(trust, smoothing=smoothing)).score


def _tempered(judge: _Judge, trust: Trust, factor: float) -> Trust:
    """Multiply the power by `factor` while the score rises."""
    top = judge(trust).score
    for _ in range(5):
        rival = judge.with_offsets(replace(trust, power=trust.power * factor), 1.0)
        if (score := judge(rival).score) <= top + 1e-3:
            break
        trust, top = rival, score
    return trust


def _fit_to_independent_errors(judge: _Judge, trust: Trust, search: SmoothingSearch) -> Trust:
    if trust.power == 1:
        trust = _tempered(judge, trust, 1.6)
    for _ in range(3):
        trust = replace(trust, offsets=judge(trust).offsets)
    score = _scorer(judge, trust)
    best = search.best(score, trust.smoothing)
    if not trust.contrast:
        return replace(trust, smoothing=search.for_labelling(score, best))
    rivals = [replace(trust, smoothing=best, contrast=contrast) for contrast in _CONTRASTS]
    return max(rivals, key=lambda rival: judge(rival).score)
