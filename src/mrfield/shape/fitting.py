"""Finding one object in an image."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from mrfield import checks
from mrfield.model.noise import Noise
from mrfield.model.observation import Observation
from mrfield.progress import Progress, ProgressOption, reporting
from mrfield.shape import regions
from mrfield.shape.curves import Points
from mrfield.shape.finding import Finder
from mrfield.shape.prior import ShapePrior, checked_prior
from mrfield.shape.regions import RegionModel
from mrfield.shape.result import ShapeFit
from mrfield.shape.silhouettes import start_of
from mrfield.shape.snake import Snake
from mrfield.shape.view import View, observed

__all__ = ["ShapeFit", "fit_shape"]

_OVERVIEW_CELLS = 30_000
_CLOSER_CELLS = 16 * _OVERVIEW_CELLS  # a second search, for small objects in large images
_SMALL_OBJECTS = (1.0, 6.0)  # in the templates' cells
_DETAIL_CELLS = 120_000
_MARGIN = 1.2  # radii around a known contour
_WORTH_A_CLOSER_LOOK = 1.15


def fit_shape(
    image: ArrayLike,
    prior: ShapePrior | None = None,
    *,
    start: ArrayLike | None = None,
    probability: bool = False,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    noise: Noise | None = None,
    smoothness: str | None = None,
    weight: float = 1.0,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    progress: ProgressOption = None,
) -> ShapeFit:
    """Outline one object, ignoring clutter and filling in what is hidden.

    Parameters
    ----------
    image : array_like
        A 2-D image, grey or with channels. NaN and masked pixels are missing data.
    prior : ShapePrior, optional
        Without one, the contour is only kept short and smooth.
    start : array_like, optional
        A rough mask, or an (n, 2) outline of (row, column) points. Give it to choose among
        several objects. Without it every position, size and rotation is searched.
    probability : bool
        Choose True if the image holds each pixel's probability of being the object.
    mask : array_like, optional
        Non-zero where the image is to be used. The result's mask lies within it.
    spacing : float or pair of floats, optional
        The distance between rows and between columns, if pixels are not square.
    channel_axis : int, optional
        The axis that holds channels: -1 for an ordinary colour image.
    nodata : float, optional
        A value that marks missing data.
    noise : Noise, optional
        A noise model of two classes, background and then object, if their look is known.
        Otherwise each is a mixture of Gaussians that is fitted along with the contour.
    smoothness : {"membrane"}, optional
        Let each region vary smoothly, as in the full diffusion snake. It is slower; choose it
        where uneven light makes the object at one end look like the background at the other.
    weight : float
        A multiple of the prior's usual weight. Raise it for a result closer to the examples.
    rng : int or numpy.random.Generator, optional
        Draws the pixels that the mixtures are fitted to. It is fixed by default.
    threads : int, optional
        How many cores to use; all by default. The result does not depend on it.
    progress : bool or callable, optional
        True for a bar, or a function that takes a `Progress`.

    Returns
    -------
    ShapeFit
        The best outline, even if the object is absent: see its `confidence`.
    """
    seen = observed("the image", image, mask, spacing, channel_axis, nodata)
    model = regions.chosen(seen, probability, noise, smoothness, checks.seed_from(rng))
    outline = None if start is None else start_of(start, seen.shape)
    weight = checks.real_number("weight", weight)
    job = _Job(seen, model, checked_prior(prior), weight, checks.thread_count(threads))
    with reporting(progress) as report:
        finder, snake = job.run(outline, lambda done: report(Progress("fitting", done)))
    confidence = snake.support(snake.field(finder.region, finder.view, hide=True))
    return ShapeFit.of(
        snake.mapped(finder.view.to_pixels), prior, confidence, seen.shape, seen.mask
    )


@dataclass(frozen=True)
class _Job:
    image: Observation
    model: RegionModel
    prior: ShapePrior | None
    weight: float
    threads: int

    def run(self, start: Points | None, advance: Callable[[float], None]) -> tuple[Finder, Snake]:
        advance(0.0)
        finder, snake = self._anywhere() if start is None else self._from(start)
        advance(0.8)
        closer = View.around(
            self.image, finder.view.to_pixels(snake.polygon), _MARGIN, _DETAIL_CELLS
        )
        if finder.view.cell > _WORTH_A_CLOSER_LOOK * closer.cell:
            snake = snake.mapped(finder.view.to_pixels).mapped(closer.from_pixels)
            finder = self._finder(closer)
            snake = finder.polished(snake)
        advance(1.0)
        return finder, snake

    def _finder(self, view: View) -> Finder:
        return Finder(self.prior, self.model.region(view), view, self.weight, self.threads)

    def _anywhere(self) -> tuple[Finder, Snake]:
        overview = View.of(self.image, _OVERVIEW_CELLS)
        looks = [self._search(overview, None)]
        if overview.cell > 1.5 * min(self.image.spacing):
            looks.append(self._search(View.of(self.image, _CLOSER_CELLS), _SMALL_OBJECTS))
        return max(looks, key=lambda look: look[0].merit(look[1]))

    def _search(self, view: View, cells: tuple[float, float] | None) -> tuple[Finder, Snake]:
        finder = self._finder(view)
        return finder, finder.best(finder.guesses(cells))

    def _from(self, start: Points) -> tuple[Finder, Snake]:
        view = View.around(self.image, start, _MARGIN, _OVERVIEW_CELLS)
        regions.require_contrast(view, "the image around the start")
        finder = self._finder(view)
        return finder, finder.best_from(view.from_pixels(start))
