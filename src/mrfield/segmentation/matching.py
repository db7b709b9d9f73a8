"""Setting a deterministic estimator so that it agrees best with a sampled posterior."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.learning.trial import Trial


def best_step(
    trial: Trial[Any], estimate: Callable[[int], NDArray[np.uint8]], most: int, caution: float = 0.0
) -> int:
    """The step, up to `most` either way, whose labels `trial` expects to be right most often.

    With `caution`, the step below counts that much too, to keep clear of a cliff on that side.
    """
    trial.score(settle=8, sweeps=48)
    marginals = trial.chain.marginals()

    @functools.cache
    def right(step: int) -> float:
        chances = np.take_along_axis(marginals, estimate(step)[..., None], axis=-1)
        return float(chances.sum(dtype=np.float64))

    def merit(step: int) -> float:
        return right(step) + (caution and caution * right(step - 1))

    best = 0
    for direction in (1, -1):
        for step in range(direction, direction * (most + 1), direction):
            if merit(step) < merit(best):  # a tie goes on: too weak a prior changes nothing at all
                break
            best = step if merit(step) > merit(best) else best
        if best:
            break
    return best
