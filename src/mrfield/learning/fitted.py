"""A fitted model of an image, and its stored form."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mrfield import checks
from mrfield.learning.smoothing import Smoothing
from mrfield.model import Energy, Potts
from mrfield.model.noise import Gaussian
from mrfield.model.observation import Observation
from mrfield.storage import replacing

_FORMAT, _VERSION = "mrfield-model", 1


@dataclass(frozen=True, eq=False)
class Model:
    """The noise and the prior that explain an image. Pass it as `model=` to reuse it."""

    noise: Gaussian
    smoothing: Smoothing

    @property
    def beta(self) -> float:
        """The smoothing weight: the cost of two face neighbours having different labels."""
        return self.smoothing.beta

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.noise.means)

    def energy(self, image: Observation) -> Energy:
        """The posterior energy of `image` under this model."""
        channels = self.noise.means.shape[1]
        if channels != image.channels:
            raise ValueError(
                f"the model has {channels} channels but the image has {image.channels}"
            )
        connectivity = min(self.smoothing.connectivity, len(image.shape))
        lattice = image.lattice(connectivity, self.smoothing.diagonal)
        return Energy(lattice, image.cost(self.noise), Potts(self.beta))

    def to_dict(self) -> dict[str, Any]:
        """The model as plain data."""
        noise = {name: np.asarray(value).tolist() for name, value in asdict(self.noise).items()}
        return {
            "format": _FORMAT,
            "version": _VERSION,
            "noise": noise,
            "smoothing": asdict(self.smoothing),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        if not isinstance(data, dict) or data.get("format") != _FORMAT:
            raise ValueError("this is not an mrfield model")
        if data.get("version") != _VERSION:
            raise ValueError(
                f"the model has format version {data.get('version')}; this mrfield reads {_VERSION}"
            )
        try:
            noise = data["noise"]
            arrays = {
                name: checks.real_array(name, noise[name])
                for name in ("means", "covariances", "resolution")
            }
            return cls(Gaussian(shared=noise["shared"], **arrays), Smoothing(**data["smoothing"]))
        except (KeyError, TypeError) as error:
            raise ValueError(f"the model is damaged: {error!r}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON."""
        with replacing(path) as draft:
            draft.write_text(json.dumps(self.to_dict(), indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except ValueError as error:
            raise ValueError(f"cannot read a model from {path}: {error}") from error

    def __str__(self) -> str:
        smoothing, noise = self.smoothing, self.noise
        neighbours = (
            "face neighbours"
            if smoothing.connectivity == 1
            else f"diagonals weighted by {smoothing.diagonal:.2g}"
        )
        variances = "one variance for all classes" if noise.shared else "a variance for each class"
        lines = [
            f"Potts prior: beta {self.beta:.3g}, {neighbours}",
            f"Gaussian noise, {variances}",
        ]
        for label, (mean, deviation) in enumerate(
            zip(noise.means, noise.deviations, strict=True), 1
        ):
            lines.append(f"  class {label}: mean {_listed(mean)}, sd {_listed(deviation)}")
        return "\n".join(lines)


def _listed(numbers: Any) -> str:
    return " ".join(f"{number:.5g}" for number in numbers)
