"""Evenly spaced cells of a whole image, on which its shading is found."""

import math
import zlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mrfield.learning.fields import Smoother
from mrfield.learning.symptoms import hot_sites, without
from mrfield.model.lattice import Window
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation
from mrfield.model.shading import Shading

_SITES = 90_000
_MOST_SPARSE = 32  # cells for each site
_KNOT_CELLS = {1: 32, 2: 8, 3: 8}  # between knots along the finest axis, at the least
_LOCAL_SCALE = 4.0  # knots


class Overview:
    """A thinned copy of `whole`, with no two cells nearer than `reach`.

    Attributes
    ----------
    values, known
        As from `Observation.values`, but finite everywhere.
    free
        True where the value is known and was not clipped at `limits`.
    """

    def __init__(self, whole: Observation, limits: tuple[float, float], reach: int = 1) -> None:
        lattice = whole.lattice()
        self.whole, self._limits = replace(whole, shading=None), limits
        self._starts = np.array([side.start for side in lattice.box])
        wanted = _strides(lattice.box, lattice.sites * min(whole.channels, 3), whole.spacing, reach)
        for strides in (wanted, np.ones_like(wanted)):  # the data may lie between the kept cells
            sides = zip(lattice.box, strides.tolist(), strict=True)
            self.image = self.whole.crop(tuple(slice(s.start, s.stop, n) for s, n in sides))
            self.image = without(self.image, hot_sites(self.image))
            (self.values, self.known), self._strides = self.image.values(), strides
            if np.count_nonzero(self.known) >= min(lattice.sites, 64):
                break
        self.values[~self.known] = self.values[self.known.argmax()]
        self.free = self.known & (self.values[:, 0] > limits[0]) & (self.values[:, 0] < limits[1])
        spacing, axes = np.array(self.image.spacing), max(sum(n > 3 for n in whole.shape), 1)
        distance = max(_KNOT_CELLS[axes] * min(whole.spacing), 2.5 * spacing.min())
        box = np.maximum(np.round(distance / spacing), 1).astype(int)
        self.smoother = Smoother(self.image.shape, tuple(box.tolist()), box * spacing)

    def in_image(self, shading: Shading) -> Shading:
        """A field of the overview, on the cells of the whole image."""
        first = tuple((self._starts + np.multiply(shading.first, self._strides)).tolist())
        step = tuple(np.multiply(shading.step, self._strides).tolist())
        return replace(shading, first=first, step=step, fingerprint=fingerprint(self.whole))

    def first_fields(self) -> list[Shading]:
        """Three guesses: no shading, the trend between edges, and the local mean."""
        smoother, free = self.smoother, self.free if self.free.any() else self.known
        values = np.clip(self.values, *np.quantile(self.values[free][::7], [0.01, 0.99], axis=0))
        anchor, weights = values[free].mean(axis=0), smoother.pool(free)
        sums = [smoother.pool(channel * free) for channel in (values - anchor).T]
        near = smoother.blurred(weights, _LOCAL_SCALE) + 1e-9
        zeros = [0 * weights for _ in sums]
        trends = [smoother.trend_between_edges(each, weights) for each in sums]
        means = [smoother.blurred(each, _LOCAL_SCALE) / near for each in sums]
        first = tuple((side - 1) / 2 for side in smoother.box)
        return [
            Shading(knots, first, tuple(map(float, smoother.box)), anchor, 0 * anchor, self._limits)
            for knots in (np.stack([*f, *zeros], axis=-1) for f in (zeros, trends, means))
        ]

    def field(self, shading: Shading) -> Table:
        """A field of the overview, at each of its cells."""
        return shading.field(self.image.shape)


def fingerprint(image: Observation) -> int:
    """A checksum of a few thousand cells, which tells an image from others."""
    lattice, side = image.lattice(), 16384 ** (1 / len(image.shape))
    window = (slice(s.start, s.stop, math.ceil((s.stop - s.start) / side)) for s in lattice.box)
    values = np.nan_to_num(image.crop(tuple(window)).data.astype("<f8"))
    return zlib.crc32(repr((image.shape, lattice.sites)).encode() + values.tobytes())


def _strides(box: Window, sites: int, spacing: tuple[float, ...], reach: int) -> NDArray[np.intp]:
    """Strides that keep the overview small, and as near to even in space as they can."""
    extent = np.array([side.stop - side.start for side in box])
    strides = np.where(extent >= 8 * reach, reach, 1)
    while max(sites, extent.prod() / _MOST_SPARSE) > _SITES * strides.prod():
        steps = np.where(extent > 8 * strides, strides * np.array(spacing), np.inf)
        strides[steps <= 1.01 * steps.min()] += 1
    return strides
