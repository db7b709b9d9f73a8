"""The parameters of a surface's prior and of its samples' noise."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from mrfield import checks
from mrfield.storage import Stored

LINES = ("none", "steps", "creases")  # each has one kind of line more than the one before
ROLLING_BETA = 4.0
_LEAST_ROUGHNESS = 0.6  # of the bending; a stiffer tie of heights to slopes only slows mixing
_LEAST_STEP = 4.0  # times the roughness
_MOST_CORNER = 7.5  # nats; four must add up within a signed byte


@dataclass(frozen=True)
class SurfaceModel(Stored):
    """What `reconstruct` fitted. Lengths are in the data's units, and distances in cells.

    Attributes
    ----------
    noise
        The standard deviation of a sample of confidence 1.
    roughness
        That of the change in height between neighbours, beyond what their slopes explain.
    bending
        That of the change in slope between neighbours, or None for a membrane, which has no slopes.
    step
        That of the change in height across a step.
    beta
        The cost of a line in nats, counted from where lines would take over the whole surface.
    corners
        The extra cost of a corner where a contour ends, turns, meets another or crosses it.
    lines
        "none", "steps", or "creases" for creases as well as steps.
    outliers
        The share of samples that say nothing about the surface.
    guidance
        How far a guide is trusted: 1 as usual, and 0 not at all.
    fold
        The least standard deviation of the change in slope across a step or a crease.
    """

    FORMAT = "mrfield-surface"

    noise: float
    roughness: float
    bending: float | None
    step: float
    beta: float = 1.0
    corners: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    lines: str = "steps"
    outliers: float = 0.0
    guidance: float = 1.0
    fold: float = 0.0

    def __post_init__(self) -> None:
        for name in ("noise", "roughness", "step"):
            checks.real_number(name, getattr(self, name))
        if self.bending is not None:
            checks.real_number("bending", self.bending)
        checks.real_number("guidance", self.guidance, zero=True)
        checks.real_number("fold", self.fold, zero=True)
        checks.choice("lines", self.lines, LINES)
        if not math.isfinite(checks.any_number("beta", self.beta)):
            raise ValueError(f"beta must be finite, not {self.beta}")
        if checks.real_number("outliers", self.outliers, zero=True) > 0.5:
            raise ValueError(f"outliers must be a share from 0 to 0.5, not {self.outliers}")
        sizes = [abs(checks.any_number("corners", cost)) for cost in self.corners]
        if len(sizes) != 4 or not all(size <= _MOST_CORNER for size in sizes):
            raise ValueError(f"corners must be 4 costs within ±{_MOST_CORNER}, not {self.corners}")

    @property
    def smoothness(self) -> str:
        """Either "membrane" or "plate"."""
        return "membrane" if self.bending is None else "plate"

    @property
    def least_break(self) -> float:
        """The jump that a step line must carry to be reported as a break."""
        looseness = 1 + 2 * math.exp(-2 * max(self.beta, 0))  # cheap lines let the surface flutter
        return _LEAST_STEP * looseness * math.hypot(self.roughness, self.bending or 0)

    @property
    def rolls(self) -> bool:
        """Whether lines are so dear that only the samples on both sides of a cliff can pay."""
        return self.lines == "none" or self.beta >= ROLLING_BETA

    def scaled(self, factor: float, confidence: float = 1.0) -> Self:
        """The model of data multiplied by `factor`, with confidences multiplied by `confidence`."""
        return replace(
            self,
            noise=self.noise * factor * math.sqrt(confidence),
            roughness=self.roughness * factor,
            bending=self.bending and self.bending * factor,
            step=self.step * factor,
            fold=self.fold * factor,
        )

    def softened(self, roughness: float, bending: float) -> Self:
        """The model with these two multiplied, and its lengths kept in working order."""
        bent = self.bending and self.bending * bending
        rough = max(self.roughness * roughness, _LEAST_ROUGHNESS * (bent or 0))
        return replace(
            self, roughness=rough, bending=bent, step=max(self.step, _LEAST_STEP * rough)
        )

    def coarser(self) -> Self:
        """The same surface on cells twice as wide. A membrane looks alike at every scale."""
        lines = "none" if self.rolls else self.lines
        return replace(self.softened(1, 2), fold=2 * self.fold, lines=lines, outliers=0.0)

    def __str__(self) -> str:
        lengths = {"noise": self.noise, "roughness": self.roughness, "bending": self.bending}
        if self.lines != "none":
            lengths |= {"step": self.step, "beta": self.beta}
        shown = ", ".join(f"{name} {x:.3g}" for name, x in lengths.items() if x is not None)
        lines = {"none": "no lines", "steps": "steps", "creases": "steps and creases"}[self.lines]
        return f"{self.smoothness} with {lines}: {shown}, {self.outliers:.2%} outliers"

    def _fields(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        fields["corners"] = tuple(fields["corners"])
        return cls(**fields)
