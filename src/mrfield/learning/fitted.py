"""A fitted model of an image."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.learning import stored
from mrfield.learning.flatten import Flattener
from mrfield.learning.overview import Overview, fingerprint
from mrfield.learning.smoothing import Smoothing
from mrfield.model import Energy, LazyCost, Potts
from mrfield.model.lattice import Window
from mrfield.model.noise import Gaussian, Mixture
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation
from mrfield.model.shading import Shading
from mrfield.model.texture import Texture
from mrfield.storage import Stored


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """The noise and the prior that explain an image. Pass it as `model=` to reuse it.

    Attributes
    ----------
    noise
        A `Noise`: each class's density of the values that are left by the three steps below.
    smoothing
        The Potts prior.
    projection, texture, shading
        A matrix that combines the channels, filters that describe each site's surroundings, and
        a field to remove. Each is None unless the image called for it.
    evidence
        What one datum counts for. It is below 1 where neighbours share their noise.
    abundance
        A cost for each class that stands for its rarity, or None.
    labels
        The classes' numbers if seeds named them; otherwise None, for 1 to K.
    """

    FORMAT = "mrfield-model"

    noise: Any
    smoothing: Smoothing
    projection: Table | None = None
    texture: Texture | None = None
    shading: Shading | None = None
    evidence: float = 1.0
    abundance: Table | None = None
    labels: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        classes, channels = self.noise.means.shape
        if not 0 < self.evidence <= 1:
            raise ValueError(f"evidence must be above 0 and at most 1, not {self.evidence}")
        for name, part in (("abundance", self.abundance), ("labels", self.labels)):
            if part is not None and part.shape != (classes,):
                raise ValueError(f"{name} must have an entry for each of the {classes} classes")
        if self.labels is not None and np.any(np.diff(self.labels, prepend=0) <= 0):
            raise ValueError(f"labels must be positive and rising, not {self.labels}")
        if self.projection is not None and self.projection.ndim != 2:
            raise ValueError("the projection must be a matrix")
        if self.shading and np.shape(self.shading.levels) != (classes, channels):  # type: ignore[arg-type]
            raise ValueError("the shading must hold the level of each class")
        given = [
            self.texture.outputs if self.texture else None,
            None if self.projection is None or self.texture else self.projection.shape[1],
        ]
        if any(count not in (None, channels) for count in given):
            raise ValueError(f"the model's parts do not all have the noise's {channels} channels")

    @property
    def beta(self) -> float:
        """The smoothing weight: the cost of two face neighbours having different labels."""
        return self.smoothing.beta

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.noise.means)

    @property
    def numbers(self) -> NDArray[Any]:
        """The label of each class."""
        numbers = np.arange(1, self.classes + 1) if self.labels is None else self.labels
        return numbers.astype(np.min_scalar_type(int(numbers[-1])))

    @property
    def channels(self) -> int:
        """The number of channels of the images that the model applies to."""
        if self.projection is not None:
            return len(self.projection)
        return self.texture.channels if self.texture else int(self.noise.means.shape[1])

    @property
    def levels(self) -> Table | None:
        """Each class's value, or None if the classes have no order."""
        means, deviations = self.noise.means[:, 0], self.noise.deviations[:, 0]
        order = np.argsort(means)
        alike = np.diff(means[order]) < 0.2 * np.abs(np.diff(deviations[order]))
        return None if self.channels > 1 or self.texture or alike.any() else means

    @property
    def effects(self) -> dict[str, bool]:
        """Which of the options that `segment` can force are in the model."""
        mixture = self.noise if isinstance(self.noise, Mixture) else None
        return {
            "shading": self.shading is not None,
            "partial_volume": mixture is not None and mixture.fractions is not None,
            "mixture": mixture is not None and mixture.free,
            "clipped": mixture is not None and mixture.clipped,
            "outliers": mixture is not None and mixture.outliers > 0,
            "correlated": self.evidence < 1,
        }

    def adapted(self, image: Observation, seed: int = 0, threads: int = 1) -> Self:
        """The model for another image: the same classes, with that image's own shading."""
        self._check(image)
        if self.shading is None or self.shading.fingerprint is None:
            return self
        if self.shading.fingerprint == fingerprint(image):
            return self
        overview = Overview(replace(image, projection=self.projection), self.shading.limits)
        if not overview.known.any():
            return replace(self, shading=None)
        flattener = Flattener(overview, self.classes, seed)
        return replace(self, shading=flattener.refit(self.shading, threads))

    def within(self, window: Window) -> Self:
        """The model for the block at `window` in its image, which keeps that image's shading."""
        if self.shading is None:
            return self
        return replace(self, shading=replace(self.shading.within(window), fingerprint=None))

    def observe(self, image: Observation, threads: int = 1) -> Observation:
        """`image` as the noise model sees it."""
        self._check(image)
        if self.projection is not None or self.shading is not None:
            image = replace(image, projection=self.projection, shading=self.shading)
        return self.texture.apply(image, threads) if self.texture else image

    def energy(self, image: Observation) -> Energy:
        """The posterior energy of `image` under this model."""
        return self.energy_of_observed(self.observe(image))

    def energy_of_observed(self, seen: Observation) -> Energy:
        """The posterior energy of what `observe` returned."""
        connectivity = min(self.smoothing.connectivity, len(seen.shape))
        lattice = seen.lattice(connectivity, self.smoothing.diagonal)
        cost, abundance = seen.cost(self.noise, self.evidence), self.abundance
        if abundance is not None:
            rows = cost.rows
            cost = LazyCost(self.classes, lambda cells: rows(cells) + abundance)
        return Energy(lattice, cost, Potts(self.beta))

    def _check(self, image: Observation) -> None:
        if self.channels != image.channels:
            raise ValueError(
                f"the model has {self.channels} channels but the image has {image.channels}"
            )

    def _fields(self) -> dict[str, Any]:
        return stored.encode(self) | {"effects": self.effects}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        model = stored.decode(cls, fields)
        model.noise.cost(model.noise.means)  # which fails unless covariances are positive definite
        return model

    def __str__(self) -> str:
        smoothing, noise = self.smoothing, self.noise
        neighbours = (
            "face neighbours"
            if smoothing.connectivity == 1
            else f"diagonals weighted by {smoothing.diagonal:.2g}"
        )
        lines = [f"Potts prior: beta {self.beta:.3g}, {neighbours}", *self._remarks()]
        if not self.texture:
            for label, mean, deviation in zip(
                self.numbers, noise.means, noise.deviations, strict=True
            ):
                lines.append(f"  class {label}: mean {_listed(mean)}, sd {_listed(deviation)}")
        return "\n".join(lines)

    def _remarks(self) -> list[str]:
        noise, effects, remarks = self.noise, self.effects, []
        if self.projection is not None:
            remarks.append("{} channels combined into {}".format(*self.projection.shape))
        if self.shading:
            low, high = np.quantile(self.shading.knots[..., 0], [0.01, 0.99])
            remarks.append(f"Shading from {low:+.3g} to {high:+.3g}")
        if effects["correlated"]:
            remarks.append(f"Correlated noise: a site counts for {self.evidence:.2g} of a datum")
        if self.texture:
            return [*remarks, f"{self.classes} classes told apart by {self.texture}"]
        if isinstance(noise, Mixture):
            if noise.clipped:
                remarks.append(f"Values clipped at {_listed(filter(np.isfinite, noise.limits))}")
            if noise.outliers:
                remarks.append(f"Outliers: {100 * noise.outliers:.2g}% of the sites")
            if effects["partial_volume"]:
                remarks.append("Partial volume at boundaries")
            if effects["mixture"]:
                return [*remarks, "Classes of free shape, as mixtures of Gaussians"]
            noise = noise.components
        if isinstance(noise, Gaussian):
            variances = (
                "one variance for all classes" if noise.shared else "a variance for each class"
            )
            return [*remarks, f"Gaussian noise, {variances}"]
        return [*remarks, f"{type(noise).__name__} noise"]


def _listed(numbers: Any) -> str:
    return " ".join(f"{number:.5g}" for number in numbers)
