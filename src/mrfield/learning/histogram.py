"""Values gathered into bins, so that a noise model is refitted on thousands, not millions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrfield.model.noise import Noise
from mrfield.model.noise.base import Table

_BINS = 1024
_WIDEST_GAP = 25.0  # the predictive score divides by likelihoods, so they must stay in range
_GLANCE = 4096  # values that are enough for a median


@dataclass(frozen=True, eq=False)
class Histogram:
    """The data of a flattened grid. With several channels, each site has a bin of its own.

    Attributes
    ----------
    values
        The mean of each bin that is not empty, shape (bins, channels).
    counts
        The sites in each bin.
    rows
        Each cell's bin. Cells with no data point one past the last.
    """

    values: Table
    counts: Table
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, values: Table, known: NDArray[np.bool_], bins: int = _BINS) -> Self:
        """Bin the `known` rows of `values`."""
        values = values.compress(known, axis=0)
        if values.shape[1] > 1:
            codes, counts = np.arange(len(values)), np.ones(len(values))
        else:
            codes = _bin_numbers(values[:, 0], bins)
            counts, sums = np.bincount(codes).astype(float), np.bincount(codes, values[:, 0])
            used = counts > 0
            values, counts = (sums[used] / counts[used])[:, None], counts[used]
            codes = (np.cumsum(used) - 1)[codes]
        rows = np.full(len(known), len(values), np.int32)
        rows[known] = codes
        return cls(values, counts, rows)

    def cost(self, noise: Noise) -> Table:
        """A cost table that `rows` indexes, with no cost more than 25 above its row's least."""
        cost = np.ascontiguousarray(noise.cost(self.values).T)
        np.minimum(cost, cost.min(axis=0) + _WIDEST_GAP, out=cost)
        return np.concatenate([cost, np.zeros((len(cost), 1))], axis=1).T

    def tally(self, labels: NDArray[np.uint8], classes: int) -> Table:
        """How many sites of each bin hold each label, shape (bins, classes)."""
        pairs = self.rows.astype(np.intp) * classes + np.minimum(labels.reshape(-1), classes - 1)
        counts = np.bincount(pairs, minlength=(len(self.values) + 1) * classes)
        return counts.reshape(-1, classes)[:-1].astype(np.float64)

    def resolution(self, classes: int) -> Table:
        """For each channel, the deviation that rounding the values has added."""
        return resolution(self.values, classes)


def resolution(values: Table, classes: int) -> Table:
    """For each channel of `values`, the deviation that rounding has added."""
    floors = []
    for channel in values.T:
        gaps = np.diff(np.unique(channel[:: len(channel) // _GLANCE + 1]))
        if len(gaps) < classes:
            gaps = np.diff(np.unique(channel))
        if len(gaps) >= classes:
            floors.append(np.median(gaps) / np.sqrt(12))
        else:  # a value for each class: the image is free of noise
            floors.append(gaps.min() / 100 if len(gaps) else abs(channel[0]) or 1.0)
    return np.array(floors)


def _bin_numbers(values: Table, bins: int) -> NDArray[np.intp]:
    """Bins are even near the bulk of the values and widen beyond, so outliers waste few."""
    glance = values[:: len(values) // _GLANCE + 1]
    low, centre, high = np.quantile(glance, [0.02, 0.5, 0.98])
    scale = (high - low) or np.ptp(values) or 1.0
    warped = np.arcsinh(np.clip((values - centre) / scale, -1e30, 1e30).astype(np.float32))
    warped -= warped.min()
    places = warped * np.float32((bins - 1) / (warped.max() or 1)) + np.float32(0.5)
    return np.asarray(places, np.intp)
