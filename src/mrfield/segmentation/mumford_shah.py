"""The piecewise constant Mumford-Shah functional, minimised as a MAP estimate."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import Settings
from mrfield.learning.fit import NOISE_NAMES
from mrfield.model import Energy, Potts
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.length import boundary_length
from mrfield.model.noise import Gaussian, Mixture, Noise
from mrfield.model.observation import Observation
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.regions import find_regions
from mrfield.segmentation.result import Segmentation


@dataclass(frozen=True, eq=False)
class Partition(Segmentation):
    """A `Segmentation` by `mumford_shah`.

    Attributes
    ----------
    length
        The length of the boundaries, or their area in a volume, in the units of `spacing`.
    """

    length: float
    _energy: float = field(repr=False)

    @property
    def energy(self) -> float:
        """The functional's value for these labels and this model."""
        return self._energy

    @property
    def nu(self) -> float:
        """The price of a unit of boundary."""
        return float(self.model.nu)


def mumford_shah(
    image: ArrayLike,
    regions: int = 2,
    *,
    nu: float | None = None,
    noise: str | Noise = "gaussian",
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    progress: ProgressOption = None,
) -> Partition:
    """Split an image into regions of one mean and one sigma each, with short boundaries.

    It minimises, over the regions and their parameters and with no starting contour,

        E = sum over regions of the integral of (I - mean)**2 / (2 sigma**2) + log sigma
            + nu * boundary length.

    For the fewest wrong sites, and for probabilities, use `segment`.

    Parameters
    ----------
    image
        A signal, an image or a volume. NaN, infinity and masked entries add nothing to E.
    regions
        How many there are. A region need not be connected.
    nu
        The price of a unit of boundary, in the units of `spacing`, so that one value serves every
        resolution. It is chosen from the image unless given.
    noise
        "gaussian" for a sigma (with channels, a covariance) for each region, or "gaussian-shared"
        for one in all, which suits blurred edges. With any other noise model of `segment`, the
        integrand is minus its log density.
    mask, spacing, channel_axis, nodata, rng, threads, progress
        As in `segment`.

    Returns
    -------
    Partition
        Regions are numbered from 1 by rising mean, with 0 outside the mask. It has `energy`,
        `length` and `nu`, and no probabilities.
    """
    observed = Observation.of(
        image, mask=mask, spacing=spacing, channel_axis=channel_axis, nodata=nodata
    ).detached()
    regions = checks.whole_number("regions", regions, 1, MOST_CLASSES)
    nu = None if nu is None else checks.real_number("nu", nu, zero=True)
    _check_noise(noise, regions)
    with reporting(progress) as report:
        settings = Settings.of(rng=rng, threads=threads, report=report)
        model, estimate = find_regions(observed, regions, noise, nu, settings)
    energy = model.posterior(observed)
    length = boundary_length(estimate.labels, mask=observed.mask, spacing=observed.spacing)
    value = _data_term(observed, model.noise, estimate.labels) + model.nu * length
    numbers = np.arange(1, regions + 1, dtype=np.uint8)
    sizes = np.bincount(estimate.labels[energy.lattice.inside], minlength=regions)
    notes = tuple(
        f"Region {number} is empty; nu is too large for it, or the image holds fewer regions."
        for number in numbers[sizes == 0]
    )
    if isinstance(noise, str) and isinstance(model.noise, Mixture):
        notes += (
            "The noise is clipped, so the energy counts each extreme value as all beyond it.",
        )
    return Partition.of(
        estimate, energy, settings, numbers, model, notes=notes, _energy=value, length=length
    )


def _check_noise(noise: str | Noise, regions: int) -> None:
    if isinstance(noise, str):
        checks.choice("noise", noise, NOISE_NAMES)
    elif not all(hasattr(noise, name) for name in ("means", "deviations", "cost", "refit")):
        raise TypeError(f"noise must be a name or a noise model, not {noise!r}")
    elif len(noise.means) != regions:
        raise ValueError(f"regions is {regions} but the noise model has {len(noise.means)} classes")


def _data_term(image: Observation, noise: Noise, labels: NDArray[np.uint8]) -> float:
    total = Energy(image.lattice(), image.cost(noise), Potts(0))(labels)
    if isinstance(noise, Gaussian | Mixture):  # E has log sigma for log(sqrt(2 pi) sigma)
        total -= np.count_nonzero(image.values()[1]) * image.channels * math.log(2 * math.pi) / 2
    return total * math.prod(image.spacing)
