"""What a fit returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from mrfield.shape import curves
from mrfield.shape.curves import Mask, Points, Reals
from mrfield.shape.prior import ShapePrior
from mrfield.shape.snake import Snake


@dataclass(frozen=True, eq=False)
class ShapeFit:
    """An object's outline in an image, hidden parts included.

    Attributes
    ----------
    contour
        Shape (points, 2): a closed curve in (row, column) pixels that does not cross itself.
    energy
        Region term plus prior, in nats. It compares fits of one image and prior; lower is better.
    confidence
        From 0 to 1: how much of the outline the image shows. It is a score, not a probability.
    example
        The place, among the training shapes, of the one that the fit set out from, or None.
    found
        False in a frame where `track` has lost the object. The mask is then empty, and the
        contour is the last one seen.
    shape
        The image's rows and columns.
    """

    contour: Reals = field(repr=False)
    energy: float
    confidence: float
    example: int | None
    found: bool
    shape: tuple[int, ...]
    _visited: Points = field(repr=False)
    _sites: Mask | None = field(repr=False)

    @classmethod
    def of(
        cls,
        snake: Snake,
        prior: ShapePrior | None,
        confidence: float,
        shape: tuple[int, ...],
        sites: Mask | None,
        found: bool = True,
    ) -> Self:
        """The result for a contour in pixel coordinates."""
        contour = curves.as_rows(curves.untangled(snake.polygon))
        example = None if prior is None or snake.example < 0 else prior.source(snake.example)
        visited = np.concatenate(snake.path or [snake.controls[None]])
        return cls(contour, snake.energy, confidence, example, found, shape, visited, sites)

    @cached_property
    def mask(self) -> Mask:
        """True at the pixels inside the contour."""
        inside = curves.filled(curves.from_rows(self.contour), self.shape) & self.found
        return inside if self._sites is None else inside & self._sites

    @cached_property
    def path(self) -> Reals:
        """Shape (steps, points, 2): the contours that the descent went through, first to last."""
        earlier = [curves.as_rows(curves.untangled(curves.traced(c))) for c in self._visited[:-1]]
        return np.array([*earlier, self.contour])
