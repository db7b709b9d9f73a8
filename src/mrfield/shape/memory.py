"""What a tracked object and its surroundings have looked like."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from mrfield.kernels.blur import Singles
from mrfield.shape.appearance import Codes, Palette, evidence_table
from mrfield.shape.curves import Mask, Reals
from mrfield.shape.view import View, smoothed

_RECENT = 4  # frames remembered besides the first
_FADING = 0.6
_PALETTE_LIFE = 8  # frames
_BINS = 32  # a side of the map that lies around the object
_BIN = 0.16  # in radii
_MAP_BLUR = 1.0  # in bins
_SHIFT_STEP = 0.08  # in radii
_JUMP = 1.5  # radii of unforeseen motion that halve a match's worth
_GLOBAL_SHARE = 0.02  # of a bin's cells: what a colour's record elsewhere counts for


@dataclass(eq=False)
class _Glimpse:
    """The trusted cells of one frame. A slot is twice the bin, plus 1 on the object."""

    values: Reals
    slots: Codes
    codes: Codes
    share: float  # of a bin that one cell covers


class Memory:
    """How often each colour was object and background, overall and at each place around it.

    The first frame is never forgotten, which keeps errors from piling up.
    """

    def __init__(self, view: View, seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        self.palette = Palette.of(view.values[view.known], self._generator)
        self._first: list[_Glimpse] = []
        self._recent: deque[_Glimpse] = deque(maxlen=_RECENT)
        self._age = 0

    def learn(
        self, view: View, codes: Codes, inside: Mask, trusted: Mask, place: tuple[complex, float]
    ) -> None:
        """Take in a frame whose object has this centre and radius."""
        cells = np.flatnonzero(trusted & view.known)
        slots = 2 * _bins(view.shape, *place).ravel()[cells] + inside.ravel()[cells]
        values = view.values.reshape(codes.size, -1).take(cells, axis=0)
        glimpse = _Glimpse(values, slots, codes.ravel()[cells], (_BIN * place[1]) ** -2)
        (self._recent.appendleft if self._first else self._first.append)(glimpse)
        self._age += 1
        if self._age % _PALETTE_LIFE == 0:
            self._renew_palette()
        counts = self._counts()
        self._overall = evidence_table(counts.sum(axis=(0, 1), dtype=np.float64) / glimpse.share)
        behind, on = np.moveaxis(smoothed(counts, _MAP_BLUR), 2, 0)
        self._local = np.zeros((_BINS, _BINS, len(self._overall)), np.float32)
        usual = _GLOBAL_SHARE * self._overall[:-1].astype(np.float32)
        self._local[..., :-1] = (on - behind + usual) / (on + behind + _GLOBAL_SHARE)
        self._on = on

    def _renew_palette(self) -> None:
        glimpses = [*self._first, *self._recent]
        self.palette = Palette.of(np.concatenate([g.values for g in glimpses]), self._generator)
        for glimpse in glimpses:
            glimpse.codes = self.palette.nearest(glimpse.values)

    def _counts(self) -> Singles:
        """The share of each bin that is background or object and has each code."""
        weights = np.append(1.0, _FADING ** np.arange(len(self._recent)))
        counts = np.zeros((_BINS, _BINS, 2, len(self.palette)), np.float32)
        for each, weight in zip(
            [*self._first, *self._recent], weights / weights.sum(), strict=True
        ):
            entries = each.slots * len(self.palette) + each.codes
            np.add.at(counts.reshape(-1), entries, np.float32(weight * each.share))
        return counts

    def anywhere(self, codes: Codes) -> Reals:
        """The evidence of colour alone."""
        return self._overall.take(codes)

    def around(self, codes: Codes, place: tuple[complex, float]) -> Reals:
        """The evidence of colour and place together, for an object of this centre and radius."""
        entries = _bins(codes.shape, *place) * len(self._overall) + codes
        return self._local.take(entries).astype(np.float64)

    def shift(self, codes: Codes, place: tuple[complex, float], reach: float) -> complex:
        """The move, of up to `reach` radii, after which most colours are where they were.

        Cells that an occluder covers merely fail to count.
        """
        centre, radius = place
        bins = np.argwhere(self._on.sum(axis=2) > 0.4)
        if not len(bins):
            return 0j
        matches = np.pad(np.sqrt(self._on[bins[:, 0], bins[:, 1]]), ((0, 0), (0, 1)))
        cells = (bins + 0.5 - _BINS / 2) * _BIN * radius + [centre.real, centre.imag]
        moves = np.arange(-int(reach / _SHIFT_STEP), int(reach / _SHIFT_STEP) + 1) * _SHIFT_STEP
        rows, columns = (
            np.rint(along[:, None] + radius * moves).astype(np.intp).clip(-1, length) + 1
            for along, length in zip(cells.T, codes.shape, strict=True)
        )
        padded = np.pad(codes, 1, constant_values=len(self.palette))
        seen = padded.take(rows[:, :, None] * padded.shape[1] + columns[:, None])
        totals = np.take_along_axis(matches, seen.reshape(len(bins), -1), axis=1).sum(axis=0)
        shifts = (moves[:, None] + 1j * moves).ravel()
        return complex(
            radius * shifts[np.argmax((totals + 1e-6) / (1 + np.abs(shifts / _JUMP) ** 2))]
        )


def _bins(shape: tuple[int, ...], centre: complex, radius: float) -> Codes:
    def along(length: int, middle: float) -> Codes:
        places = (np.arange(length) - middle) / (_BIN * radius) + _BINS / 2
        return np.clip(places, 0, _BINS - 1).astype(np.intp)

    return np.add.outer(_BINS * along(shape[0], centre.real), along(shape[1], centre.imag))
