"""What `reconstruct` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from mrfield import checks
from mrfield.inference.posterior import Diagnostics
from mrfield.surface.model import SurfaceModel


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A complete surface, with its error bars and its breaks.

    Attributes
    ----------
    values
        The estimate, in the shape and units of the input. NaN outside the mask.
    std
        The posterior standard deviation of each value, or None for the MAP estimate.
    breaks
        Shape (axes, *shape). `breaks[axis]` is the probability of a step, higher than
        `model.least_break`, between each site and the next along that axis.
    creases
        The same for a sudden change of slope, or None unless `lines="creases"`.
    outliers
        Each sample's probability of being an outlier, and 0 where there is no sample.
    model
        The fitted parameters. Pass them as `model=` to skip fitting.
    diagnostics
        `error` is the Monte Carlo error of `values` as a share of `std`. For the MAP estimate it
        is the share of lines that were still changing.
    spacing, origin
        Site `index` lies at `origin + index * spacing`, in array order. From scattered points,
        that order is (y, x).
    channel_axis
        The axis of `values` that holds channels, if any.
    notes
        Things that the user should know about this result.
    """

    values: NDArray[np.floating[Any]]
    std: NDArray[np.floating[Any]] | None
    breaks: NDArray[np.float32]
    creases: NDArray[np.float32] | None
    outliers: NDArray[np.float32]
    model: SurfaceModel
    diagnostics: Diagnostics
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    channel_axis: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def lines(self) -> NDArray[np.uint8]:
        """The most probable kind of each line (MPM): 0 for none, 1 for a step, 2 for a crease."""
        creases = np.zeros_like(self.breaks) if self.creases is None else self.creases
        kinds = np.argmax([1 - self.breaks - creases, self.breaks, creases], axis=0)
        return np.asarray(kinds, np.uint8)

    def interval(self, probability: float = 0.9) -> tuple[NDArray[Any], NDArray[Any]]:
        """The lower and upper ends of each value's credible interval, taken as Gaussian."""
        if checks.real_number("probability", probability) >= 1:
            raise ValueError(f"probability must be below 1, not {probability}")
        if self.std is None:
            raise ValueError('estimator="map" gives no error bars')
        reach = float(ndtri((1 + probability) / 2)) * self.std
        return self.values - reach, self.values + reach

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.outliers.shape))
        breaks, outliers = (
            np.count_nonzero(self.breaks > 0.5),
            np.count_nonzero(self.outliers > 0.5),
        )
        state = "converged" if self.diagnostics.converged else "not converged"
        return (
            f"Surface of {shape} sites with {breaks} breaks and {outliers} outliers\n"
            f"{self.model}\n{state} after {self.diagnostics.sweeps} sweeps"
        )
