"""What plain counts say about a noisy pattern, with no model of the pattern itself.

A pattern here holds labels from 0, and -1 where there are no data.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.model import Lattice
from mrfield.model.channel import Channel

Pattern = NDArray[np.int16]

_WINDOWS = (3, 5, 9, 17)
_SIGNIFICANT = 3.0  # standard deviations
_DOUBT = 3.0  # nats by which attraction must be the likelier
_MARGIN = 1.2  # within which two rates are the same


def has_structure(pattern: Pattern, classes: int) -> bool:
    """Whether nearby sites agree more often, at any scale, than pure noise would make them."""

    def pairs(chosen: NDArray[np.bool_], width: int) -> float:
        near = ndimage.uniform_filter(chosen.astype(np.float64), width, mode="constant")
        return float(near[chosen].sum() * width**pattern.ndim - chosen.sum()) / 2

    for width in _WINDOWS:
        chance = round(pairs(pattern >= 0, width)) / classes
        matches = sum(pairs(pattern == label, width) for label in range(classes))
        if matches > chance + _SIGNIFICANT * math.sqrt(chance * (1 - 1 / classes)) + 0.5:
            return True
    return False


def most_errors(pattern: Pattern, noise: Channel) -> float:
    """The error rate at which noise alone would make neighbours differ as often as they do."""
    differing = pairs = 0
    for here, there, _ in Lattice(pattern.shape).edges():
        both = (pattern[here] >= 0) & (pattern[there] >= 0)
        differing += int(np.count_nonzero(both & (pattern[here] != pattern[there])))
        pairs += int(np.count_nonzero(both))
    likeness = 1 - differing / max(pairs, 1) / noise.blind_rate
    return noise.blind_rate * (1 - math.sqrt(max(likeness, 0.01)))


@dataclass(frozen=True)
class Specks:
    """Counts of the pairs of neighbours round which all is one label.

    Attributes
    ----------
    clean, single, twin
        The pairs in which neither differs from that label, one does, and both do alike.
    neighbours
        Of each site.
    """

    clean: int
    single: int
    twin: int
    neighbours: int

    @classmethod
    def of(cls, pattern: Pattern) -> Self:
        pattern, counts = np.atleast_1d(pattern.squeeze()), np.zeros(3, int)
        for axis in range(pattern.ndim):
            along = np.moveaxis(pattern, axis, 0)
            box, centre = (4, *[3] * (pattern.ndim - 1)), (1,) * (pattern.ndim - 1)
            if np.any(np.less(along.shape, box)):
                continue
            windows = np.lib.stride_tricks.sliding_window_view(along, box)
            cells = {place: windows[..., *place] for place in np.ndindex(box)}
            first, second, around = (
                cells.pop((1, *centre)),
                cells.pop((2, *centre)),
                cells.popitem()[1],
            )
            plain = (around >= 0) & (first >= 0) & (second >= 0)
            for cell in cells.values():
                plain &= cell == around
            odd, other_odd = first != around, second != around
            kinds = (~odd & ~other_odd, odd != other_odd, odd & (first == second))
            counts += [np.count_nonzero(plain & kind) for kind in kinds]
        return cls(*counts.tolist(), neighbours=2 * pattern.ndim)  # type: ignore[misc]

    @property
    def rate(self) -> float:
        """The share of sites that stand out from plain surroundings."""
        return self.single / max(2 * self.clean + self.single, 1)

    def exceed(self, noise: Channel) -> bool:
        """Whether there are clearly more specks than `noise` makes."""
        return self.rate > _MARGIN * noise.error_rate

    def are_noise(self, noise: Channel) -> bool:
        """Whether all specks are likelier to be noise than only as many as `noise` makes.

        Specks of noise meet only by chance. Those that a Potts field grows attract each other.
        """
        if not self.exceed(noise):
            return True
        others = noise.classes - 1
        seen, made = (rate / (1 - rate) / others for rate in (self.rate, noise.error_rate))
        grown = seen - made
        by_chance = seen**2
        attracted = by_chance - grown**2 + grown ** (2 - 2 / self.neighbours)
        excess = self.clean * others * (attracted - by_chance)
        return bool(self.twin * math.log(attracted / by_chance) < excess + _DOUBT)
