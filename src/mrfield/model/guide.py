"""Edge weights that fall where a guide image changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.model.lattice import Offset, end_windows, forward_offsets


def squared_steps(guide: NDArray[Any], offset: Offset) -> NDArray[np.float32]:
    """The squared change of `guide` (*shape, channels) along each edge, and 0 where unknown."""
    here, there = end_windows(offset)
    steps = np.zeros(guide.shape[:-1], np.float32)
    for channel in np.moveaxis(guide, -1, 0):
        steps[here] += np.nan_to_num(
            np.square(np.subtract(channel[here], channel[there], dtype=np.float32)), posinf=0
        )
    return steps


def usual_step(guide: NDArray[Any], inside: NDArray[np.bool_]) -> float:
    """The mean squared change between face neighbours that are both inside."""
    total, count = 0.0, 0
    for offset in forward_offsets(inside.ndim, 1):
        here, there = end_windows(offset)
        joined = inside[here] & inside[there]
        total += float(squared_steps(guide, offset)[here].sum(where=joined, dtype=np.float64))
        count += int(np.count_nonzero(joined))
    return total / count if total else 1.0


def guided_weights(
    guide: NDArray[Any], connectivity: int, usual: float, contrast: float
) -> dict[Offset, NDArray[np.float32]]:
    """Factors that are 1 where the guide is flat and fall by `contrast` across its edges."""
    weights = {}
    for offset in forward_offsets(guide.ndim - 1, connectivity):
        likeness = np.exp(squared_steps(guide, offset) * np.float32(-0.5 / usual))
        weights[offset] = np.float32(1 - contrast) + np.float32(contrast) * likeness
    return weights
