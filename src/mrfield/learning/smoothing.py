"""The weight and the neighbourhood of a Potts prior, chosen by leave-one-out prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mrfield import checks
from mrfield.model.lattice import Lattice

_STEP = 1.25  # between the strengths that are tried
_WEAKEST, _STRONGEST = 0.1, 14.0
_USUAL_STRENGTH = 5.5
_WORTHWHILE = 2e-4  # nats a site; a smaller gain is lost in the score's own noise
_TOLL = 7e-4  # nats a site for each factor of e in strength; it finds the knee of a flat score
_FREE_STRENGTH = {2: 4.0, 3: 4.7}  # by the number of axes
_EASING, _FIRM_EASING = 2.2, 5.0


@dataclass(frozen=True)
class Smoothing:
    """A Potts prior's `beta`, and the `connectivity` and `diagonal` of its lattice."""

    beta: float
    connectivity: int = 1
    diagonal: float = 1.0

    def __post_init__(self) -> None:
        checks.real_number("beta", self.beta, zero=True)
        checks.whole_number("connectivity", self.connectivity, 1, 3)
        checks.real_number("diagonal", self.diagonal, zero=True)


Score = Callable[[Smoothing], float]


@dataclass(frozen=True)
class SmoothingSearch:
    """The priors that are open on a grid, given what the user has fixed."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    beta: float | None = None
    connectivity: int | None = None

    def __post_init__(self) -> None:
        if self.beta is not None:
            checks.real_number("beta", self.beta, zero=True)
        if self.connectivity is not None:
            checks.whole_number("connectivity", self.connectivity, 1, len(self.shape))

    def first(self) -> Smoothing:
        """A prior that is fair for most images."""
        if self.beta is not None:
            return Smoothing(float(self.beta), self.connectivity or 1)
        return self.with_strength(Smoothing(1.0, self.connectivity or 1), _USUAL_STRENGTH)

    def best(self, score: Score, start: Smoothing) -> Smoothing:
        """The weight that predicts best, among priors with the neighbourhood of `start`."""
        return start if self.beta is not None else self._climb(score, start)

    def for_labelling(self, score: Score, best: Smoothing, *, firm: bool = False) -> Smoothing:
        """The prior to label with: an eased copy of `best`, with the diagonals that suit it.

        The score is ruled by the insides of regions, which gain from any strength. Wrong labels
        lie at boundaries, which a very strong prior pulls straight and freezes. It does so less
        where they are `firm`: held by clear data, or with no third class to get caught between.
        """
        free = _FREE_STRENGTH.get(sum(length > 1 for length in self.shape))
        if self.beta is not None or free is None:
            return best
        strength = self.strength(best)
        if strength > free:
            easing = _FIRM_EASING if firm else _EASING
            strength = free + easing * math.log1p((strength - free) / easing)
        best = self.with_strength(best, strength)
        if self.connectivity == 1:
            return best
        top = score(best)
        for diagonal in (0.4, 1.0) if best.connectivity == 1 else (0.4,):
            wider = Smoothing(1.0, self.connectivity or len(self.shape), diagonal)
            rival = self.with_strength(wider, strength)
            rival_top = score(rival)
            if rival_top <= top + _WORTHWHILE:
                break
            best, top = rival, rival_top
        return best

    def strength(self, smoothing: Smoothing) -> float:
        """What a site pays for differing from all its neighbours."""
        lattice = Lattice(
            self.shape,
            spacing=self.spacing,
            connectivity=smoothing.connectivity,
            diagonal=smoothing.diagonal,
        )
        return smoothing.beta * (lattice.total_weight() or 1.0)

    def with_strength(self, smoothing: Smoothing, strength: float) -> Smoothing:
        """`smoothing` with the `beta` that gives it this strength."""
        return replace(smoothing, beta=strength / self.strength(replace(smoothing, beta=1.0)))

    def _climb(self, score: Score, start: Smoothing) -> Smoothing:
        """Step `beta` up or down until the score turns, then take the top of a parabola."""
        strength = self.strength(start)
        lowest = math.ceil(math.log(_WEAKEST / strength, _STEP))
        highest = math.floor(math.log(_STRONGEST / strength, _STEP))

        def at(step: float) -> Smoothing:
            return replace(start, beta=start.beta * _STEP**step)

        def net(step: int) -> float:
            return score(at(step)) - _TOLL * math.log(strength * _STEP**step)

        scores, step = {step: net(step) for step in (-1, 0, 1)}, 0
        while True:
            below, here, above = scores[step - 1], scores[step], scores[step + 1]
            if here >= max(below, above):
                bend = max(2 * here - below - above, 1e-12)
                return at(step + (above - below) / (2 * bend))
            direction = 1 if above > below else -1
            step += direction
            if not lowest < step < highest:
                return at(step)
            scores[step + direction] = net(step + direction)
