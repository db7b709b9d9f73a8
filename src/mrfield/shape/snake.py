"""A contour that descends on region term plus prior, refitting the region term as it goes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from mrfield.kernels import snake as kernels
from mrfield.shape import alignment, curves
from mrfield.shape.curves import CONTROLS, Mask, Points, Reals
from mrfield.shape.density import MODES, Component
from mrfield.shape.regions import Region
from mrfield.shape.view import Box, View, box_around, corner_of, filtered, smoothed

# Lengths are in radii of the disc with the object's area, so that size does not matter.
_MARGIN = 0.7
_GAP = 0.015
_TENSION = 0.02
_SURROUND = 0.11  # over which the local mean of the evidence is taken
_THICK = 0.13  # half the width of a patch that is no error of the contour
_LEAST_BLUR = 0.6  # in cells
_FULL_STEP = 0.8  # of the blurred evidence across the contour, for full confidence
_PATH_STRIDE = 4


class Stage(NamedTuple):
    """One round of descent.

    Attributes
    ----------
    blur
        Of the evidence, in radii. It lets the contour feel edges from afar.
    weight
        What a square of one radius, full of evidence, is worth in nats of the prior.
    modes, steps
        How many of the prior's directions move, and for how many steps at most.
    flatten
        How much of the evidence's local mean is taken away. At 1 only edges pull, so a contour
        can cross an occluder, or clutter that touches the object, at no cost.
    hide
        Whether thick patches that contradict the contour are taken for occluders or clutter.
    """

    blur: float
    weight: float
    modes: int
    steps: int
    flatten: float
    hide: bool = False


class Field(NamedTuple):
    """The evidence in a box around a contour, and which cells are inside, trusted and known."""

    box: Box
    inside: Mask
    evidence: Reals
    trusted: Mask
    known: Mask

    def pull(self, radius: float, blur: float, flatten: float) -> Reals:
        """The gain from enclosing each cell, for an object of this radius. `blur` is in cells."""
        evidence, blur = self.evidence * self.trusted, max(blur, _LEAST_BLUR)
        wide = float(np.hypot(blur, _SURROUND * radius))
        if not flatten:
            gain = smoothed(evidence * self.known, blur)
        elif self.known.all():
            gain = smoothed(evidence, blur) - flatten * smoothed(evidence, wide)
        else:  # the rim of missing data is no edge
            around = smoothed(evidence * self.known, wide) / (smoothed(self.known, wide) + 1e-3)
            gain = smoothed((evidence - flatten * around) * self.known, blur)
        return gain.astype(np.float64)


@dataclass(frozen=True, eq=False)
class Snake:
    """A contour in a view's coordinates, with the Gaussian that holds it, if there is a prior."""

    controls: Points
    component: Component | None = None
    example: int = -1
    energy: float = 0.0
    shown: float = 1.0  # its `support`, once that has been measured
    path: tuple[Points, ...] = ()

    @cached_property
    def polygon(self) -> Points:
        """The contour."""
        return curves.traced(self.controls)

    @cached_property
    def radius(self) -> float:
        """That of the disc of the same area, and no less than a cell."""
        return max(curves.radius(self.controls), 1.0)

    def mapped(self, change: Callable[[Points], Points]) -> Self:
        """The same contour and path in other coordinates."""
        return replace(self, controls=change(self.controls), path=tuple(map(change, self.path)))

    def field(self, region: Region, view: View, hide: bool) -> Field:
        """Refit the region term to this contour."""
        box = box_around(self.controls, _MARGIN * self.radius + 2, view.shape)
        size = (box[0].stop - box[0].start, box[1].stop - box[1].start)
        inside, trusted = curves.filled(self.polygon - corner_of(box), size), np.ones(size, bool)
        evidence = region.evidence(box, inside, trusted)
        if hide:
            trusted = ~_contradicted(evidence, inside, self.radius)
            evidence = region.evidence(box, inside, trusted)
        return Field(box, inside, evidence, trusted, view.known[box])

    def descended(self, field: Field, stage: Stage, prior_weight: float) -> Self:
        """The contour after one round of descent on fixed evidence."""
        radius, corner = self.radius, corner_of(field.box)
        blur, weight = (
            max(stage.blur * radius, _LEAST_BLUR),
            stage.weight / radius**2 / prior_weight,
        )
        costs = -weight * field.pull(radius, blur, stage.flatten)
        start = self.controls if self.component else curves.spline_through(self.polygon)
        part = self.component or Component(alignment.normalised(start), *_waves())
        state = part.state(start - corner)
        tension = 0.0 if self.component else _tension(start, stage.weight / radius)
        problem = problem_of(costs, part, stage.modes, tension, radius, weight)
        path = np.zeros((stage.steps + 1, kernels.POSE + stage.modes))
        path[0] = state[: path.shape[1]]
        # How far, as a root mean square, a unit of each number of the state moves the contour.
        size = np.hypot(state[2], state[3])
        reach = np.concatenate([[1.0] * kernels.POSE, [size / np.sqrt(CONTROLS)] * stage.modes])
        curvature = 0.2 * weight * np.abs(curves.edges(start)).sum() / blur * reach**2
        curvature[kernels.POSE :] += problem.precisions
        steps, energy = kernels.descend(
            problem, 1 / curvature, blur / reach, 1e-4 * stage.weight / prior_weight, path
        )
        kept = path[[*range(0, steps, _PATH_STRIDE), steps]]
        visited = part.controls(kept) + corner
        return replace(
            self, controls=visited[-1], energy=energy * prior_weight, path=(*self.path, visited)
        )

    def support(self, field: Field) -> float:
        """How much of the contour has the object on its inner side only, from 0 to 1."""
        polygon = self.polygon - corner_of(field.box)
        edges = curves.edges(polygon)
        lengths = np.abs(edges) + 1e-12
        depth = max(0.07 * self.radius, 1.0)
        inward = 1j * depth * edges / lengths
        smooth = smoothed(field.evidence, 0.7 * depth)
        probes = curves.as_rows(np.stack([polygon + inward, polygon - inward]))
        inner, outer = ndimage.map_coordinates(
            smooth, np.moveaxis(probes, 2, 0), order=1, cval=np.nan
        )
        steps = np.where(np.isnan(inner - outer), 0, (inner - outer) / _FULL_STEP).clip(-1, 1)
        return max(float(steps @ lengths / lengths.sum()), 0.0)


def problem_of(
    costs: Reals, part: Component, modes: int, tension: float, radius: float, weight: float
) -> kernels.Problem:
    """The energy of a contour over these costs of being inside, for the kernels."""
    sums = np.zeros((costs.shape[0], costs.shape[1] + 1))
    np.cumsum(costs, axis=1, out=sums[:, 1:])
    basis, gap = part.basis[:modes], _GAP * radius
    repulsion = 0.2 * weight * radius * gap
    mean, precisions = part.mean.view(np.float64), 1 / part.variances[:modes]
    return kernels.Problem(sums, mean, basis, basis.T.copy(), precisions, tension, gap, repulsion)


def _tension(controls: Points, scale: float) -> float:
    """The weight on squared steps that pulls as a length penalty would."""
    return float(_TENSION * scale / (2 * np.abs(curves.edges(controls)).mean()))


@cache
def _waves() -> tuple[Reals, Reals]:
    """Waves along the contour, by rising frequency, as directions with no prior on them."""
    frequencies = np.array([sign * k for k in range(1, CONTROLS) for sign in (-1, 1)])
    waves = np.exp(2j * np.pi * np.outer(frequencies, np.arange(CONTROLS)) / CONTROLS)
    both = np.stack([waves, 1j * waves], axis=1).reshape(-1, CONTROLS)[:MODES]
    return both.view(np.float64) / np.sqrt(CONTROLS), np.full(MODES, np.inf)


def _contradicted(evidence: Reals, inside: Mask, radius: float) -> Mask:
    """Patches on the wrong side of the contour that are too thick to be its own error."""
    smooth = smoothed(evidence, max(0.04 * radius, 1.0))
    levels = [np.median(smooth[side][::7]) if side.any() else 0.0 for side in (inside, ~inside)]
    wrong = (smooth > (levels[0] + levels[1]) / 2) != inside
    width = 2 * max(round(_THICK * radius), 1) + 1
    cores = filtered(wrong, np.ones(width)) > 0.999
    return np.asarray((filtered(cores, np.ones(width + 4)) > 0) & wrong)
