"""What the labelling tasks return."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield import checks
from mrfield.inference import Diagnostics, Estimate, Settings
from mrfield.inference.sampling import draw_labellings
from mrfield.model import Energy
from mrfield.parallel import chunks, map_chunks
from mrfield.progress import ignore
from mrfield.segmentation.measurement import Measurement, with_rival_prior

Deferred = Callable[[], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels with their probabilities.

    Attributes
    ----------
    labels
        The estimate, in the image's shape.
    probabilities
        Float32 of shape (*shape, K), zero outside the mask, or None if the estimator has none.
    classes
        The label of each channel of `probabilities`.
    model
        The fitted noise and prior.
    diagnostics
        Whether the computation converged, and how precisely.
    notes
        Anything about this result that its user should know.
    """

    labels: NDArray[Any] = field(repr=False)
    probabilities: NDArray[np.float32] | None = field(repr=False)
    classes: NDArray[Any]
    model: Any = field(repr=False)
    diagnostics: Diagnostics
    notes: tuple[str, ...]
    _indices: NDArray[np.uint8] = field(repr=False)
    _posterior: Energy = field(repr=False)
    _settings: Settings = field(repr=False)
    _fractions: Deferred | None = field(repr=False)
    _shading: Deferred | None = field(repr=False)

    @classmethod
    def of(
        cls,
        estimate: Estimate,
        energy: Energy,
        settings: Settings,
        classes: NDArray[Any],
        model: Any,
        *,
        outside: Any = 0,
        notes: tuple[str, ...] = (),
        fractions: Deferred | None = None,
        shading: Deferred | None = None,
        **extra: Any,
    ) -> Self:
        """Name an estimate's labels by `classes`, with `outside` (a value or image) off the mask.

        `energy` is kept for joint draws, so it must not refer to an array of the user's.
        """
        diagnostics = estimate.diagnostics
        if not diagnostics.converged:
            notes += (f"The run had not converged after {diagnostics.sweeps} sweeps.",)
        return cls(
            _named(estimate.labels, classes, energy.lattice.mask, outside, settings.threads),
            estimate.marginals,
            classes,
            model,
            diagnostics,
            notes,
            estimate.labels,
            energy,
            replace(settings, report=ignore),
            fractions,
            shading,
            **extra,
        )

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The number of sites that are labelled with each class."""
        mask = self._posterior.lattice.mask
        indices = self._indices if mask is None else self._indices[mask]
        return tuple(int(np.count_nonzero(indices == k)) for k in range(len(self.classes)))

    @cached_property
    def fractions(self) -> NDArray[np.float32] | None:
        """Each class's share of each site, shape (*shape, K), if the model has partial volume."""
        return None if self._fractions is None else self._fractions()

    @cached_property
    def shading(self) -> NDArray[np.float32] | None:
        """The smooth field that the model removed from the image, if it has one."""
        return None if self._shading is None else self._shading()

    def sample(self, n: int = 1, *, rng: checks.RandomOption = 0) -> NDArray[Any]:
        """`n` labellings drawn from the joint posterior, shape (n, *shape).

        A statistic of your own, computed on each, has the spread that the noise leaves in it.
        """
        n = checks.whole_number("n", n, 1)
        checks.fits_in_memory(n * self.labels.nbytes, f"{n} draws of shape {self.labels.shape}")
        drawn = np.empty((n, *self.labels.shape), self.labels.dtype)
        for target, draw in zip(drawn, self._draws(self._posterior, rng), strict=False):
            target[...] = _named(draw, self.classes, self._posterior.lattice.mask, self.labels)
        return drawn

    def measure(self, level: float = 0.9, *, draws: int = 100) -> Measurement:
        """The length, area or volume of each class, with a credible interval from joint draws.

        The interval also allows for how much the sizes depend on the strength of the prior.
        """
        if not 0 < checks.any_number("level", level) < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}")
        count, stronger = checks.whole_number("draws", draws, 2), with_rival_prior(self._posterior)
        sizes = self._sizes(self._posterior, count)
        rival = sizes if stronger is None else self._sizes(stronger, count // 5 + 1)
        return Measurement.of(self.classes, sizes, rival, level)

    def _sizes(self, energy: Energy, draws: int) -> NDArray[np.float64]:
        counts = [
            [np.count_nonzero(draw == k) for k in range(len(self.classes))]
            for draw in islice(self._draws(energy, 0), draws)
        ]
        return math.prod(energy.lattice.spacing) * np.array(counts, np.float64)

    def _draws(self, energy: Energy, rng: checks.RandomOption) -> Iterator[NDArray[np.uint8]]:
        settings = replace(self._settings, seed=checks.seed_from(rng))
        return draw_labellings(energy, settings, self.diagnostics.sweeps_per_draw)

    @cached_property
    def uncertainty(self) -> NDArray[np.float32] | None:
        """Each site's chance of being wrong, zero outside the mask; None without probabilities."""
        if self.probabilities is None:
            return None
        rows = self.probabilities.reshape(-1, len(self.classes))
        indices = self._indices.reshape(-1)
        doubt = np.empty(len(rows), np.float32)
        for cells in chunks(len(rows)):
            chosen = np.arange(cells.stop - cells.start) * rows.shape[1] + indices[cells]
            doubt[cells] = 1 - rows[cells].take(chosen, mode="clip")
        image = doubt.reshape(self.labels.shape)
        image *= self._posterior.lattice.inside
        return image


def _named(
    indices: NDArray[np.uint8],
    classes: NDArray[Any],
    mask: NDArray[np.bool_] | None,
    outside: Any,
    threads: int = 1,
) -> NDArray[Any]:
    labels = np.empty(indices.shape, classes.dtype)
    source, target = indices.reshape(-1), labels.reshape(-1)

    def name(cells: slice) -> None:
        classes.take(source[cells], mode="clip", out=target[cells])

    map_chunks(name, indices.size, threads)
    if mask is not None:
        np.copyto(labels, outside, where=~mask, casting="unsafe")
    return labels
