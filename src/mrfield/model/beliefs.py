"""A classifier's probabilities, checked and seen as evidence on sites."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.lattice import Window
from mrfield.model.observation import Observation
from mrfield.parallel import chunks

_SLACK = 0.02  # in a sum of probabilities, which files often round


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Probabilities with their classes last, and a guide image on the same grid or None."""

    probabilities: Observation
    guide: Any

    @classmethod
    def of(
        cls,
        probabilities: ArrayLike,
        *,
        guide: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Self:
        """Check a user's arguments."""
        shape = checks.real_array("probabilities", probabilities).shape
        if not 2 <= len(shape) <= 4 or not 2 <= shape[-1] <= MOST_CLASSES:
            raise ValueError(
                f"probabilities need 1 to 3 spatial axes and then one of 2 to {MOST_CLASSES} "
                f"classes, but their shape is {shape}; {_ONE_CLASS_HINT}"
            )
        observed = Observation.of(probabilities, mask=mask, spacing=spacing, channel_axis=-1)
        for cells in chunks(observed.data.size // shape[-1]):
            _check_rows(observed, cells)
        return cls(observed, None if guide is None else checks.guide_image(guide, observed.shape))

    def rows(self, cells: slice = slice(None)) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Some cells' probabilities, shape (K, n), and which cells are sites that have any."""
        values, known = self.probabilities.values(cells)
        by_class = np.ascontiguousarray(values.T, np.float32)
        known &= by_class.any(axis=0)
        by_class[:, ~known] = 1
        return by_class / by_class.sum(axis=0), known

    def joined(self) -> Observation:
        """The probabilities and the guide as channels of one image, to be cut up together."""
        if self.guide is None:
            return self.probabilities
        both: Any = _SideBySide(self.probabilities.data, self.guide)
        return replace(self.probabilities, data=both)

    def like(self, joined: Observation) -> Self:
        """The inverse of `joined`, for a part cut from it."""
        classes = self.probabilities.channels
        probabilities = replace(joined, data=np.ascontiguousarray(joined.data[..., :classes]))
        return type(self)(probabilities, None if self.guide is None else joined.data[..., classes:])


@dataclass(frozen=True, eq=False)
class _SideBySide:
    """Two arrays' channels, joined only where they are sliced."""

    first: Any
    second: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.first.shape[:-1], self.first.shape[-1] + self.second.shape[-1])

    def __getitem__(self, window: Window) -> NDArray[Any]:
        return np.concatenate([self.first[window], np.nan_to_num(self.second[window])], axis=-1)


_ONE_CLASS_HINT = "for the probability p of one class, pass np.stack([1 - p, p], axis=-1)"


def _check_rows(observed: Observation, cells: slice) -> None:
    values, known = observed.values(cells)
    totals = values @ np.ones(values.shape[1])
    wrong = known & (np.abs(totals - 1) > _SLACK) & (totals != 0)
    if observed.data.dtype.kind == "u":  # such files spread 0 to 1 over their whole range
        wrong &= np.abs(totals / np.iinfo(observed.data.dtype).max - 1) > 2 * _SLACK
    if np.nanmin(values, initial=0) < 0:
        wrong |= known & (values < 0).any(axis=1)
    if not wrong.any():
        return
    first = int(wrong.argmax())
    site = tuple(int(i) for i in np.unravel_index(cells.start + first, observed.shape))
    if values[first].min() < 0:
        raise ValueError(
            f"site {site} has the negative probability {values[first].min():.4g}; "
            "if these are logits, apply scipy.special.softmax along the last axis"
        )
    raise ValueError(
        f"the probabilities of site {site} sum to {totals[first]:.4g}, not 1; the classes must be "
        f"on the last axis, logits need a softmax, and {_ONE_CLASS_HINT}"
    )
