"""One step of tracking, and what is carried from frame to frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mrfield.model.observation import Observation
from mrfield.shape import curves, regions
from mrfield.shape.appearance import Codes
from mrfield.shape.curves import Mask, Points, Reals
from mrfield.shape.density import MODES
from mrfield.shape.finding import FREE, ROUGH, Finder
from mrfield.shape.memory import Memory
from mrfield.shape.prior import ShapePrior
from mrfield.shape.regions import Given
from mrfield.shape.result import ShapeFit
from mrfield.shape.snake import Snake, Stage
from mrfield.shape.view import View, box_around, filtered, smoothed

_CELLS = 14_000
_MOST_SEARCH_CELLS = 500_000
_SEARCH_RADIUS = 20  # cells
_MARGIN = 0.9  # radii
# An unforeseen change of log size, or a move in radii, that halves a contour's worth.
_GROWTH, _SWERVE = 0.25, 0.6
_RIVALS, _FINALISTS = 3, 2
_MIDDLING = Stage(blur=0.06, weight=150, modes=48, steps=20, flatten=0.8)
_FINE = Stage(blur=0.025, weight=300, modes=MODES, steps=30, flatten=0.7)
# Shares of the usual confidence.
_LOST, _LEARNING, _FOUND = 0.4, 0.6, 0.7
_CLEARLY = 0.13  # a difference of confidence that is more than its noise
_PATROL = 5  # frames between searches of the whole frame while confidence stays low
_SLIVER = 0.06  # radii: half the width of the thinnest occluder
_BACKGROUND = -0.3  # evidence
_ADAPTING = 0.1  # how quickly the usual confidence and size follow a sure frame


class _Sighting(NamedTuple):
    """A contour in a view of a frame."""

    view: View
    codes: Codes
    snake: Snake
    confidence: float

    @property
    def in_pixels(self) -> Snake:
        return self.snake.mapped(self.view.to_pixels)


class Tracker:
    """The object as it was last seen. Its contour, size and velocity are in pixels."""

    def __init__(self, prior: ShapePrior | None, weight: float, seed: int, threads: int) -> None:
        self._prior, self._weight, self._seed, self._threads = prior, weight, seed, threads
        self._velocity, self._lost = 0j, False

    def begin(self, image: Observation, outline: Points) -> ShapeFit:
        """Learn the object's look from its outline in the first frame."""
        view = View.around(image, outline, _MARGIN, _CELLS)
        regions.require_contrast(view, "the first frame around the start")
        self._layout, self._memory = image.data.shape, Memory(view, self._seed)
        polygon, codes = view.from_pixels(outline), self._memory.palette.codes(view)
        place = _place(Snake(curves.spline_through(polygon)))
        self._memory.learn(view, codes, curves.filled(polygon, view.shape), view.known, place)
        finder = self._finder(view, self._memory.around(codes, place))
        snake = self._settled(finder, polygon, place[1])
        seen = self._sighting(view, codes, snake)
        self._snake, self._usual = seen.in_pixels, max(seen.confidence, 0.1)
        self._size, self._best = self._snake.radius, self._usual
        return self._result(image, seen.confidence)

    def follow(self, image: Observation, index: int) -> ShapeFit:
        """The fit in the next frame."""
        if image.data.shape != self._layout:
            raise ValueError(
                f"frame {index} has rows, columns and channels {image.data.shape}, "
                f"but the first has {self._layout}"
            )
        self._snake = replace(self._snake, path=())
        seen = self._near(image, self._snake.mapped(lambda points: points + self._velocity))
        if self._lost or seen.confidence < self._usual - _CLEARLY:
            seen = self._second_opinion(
                image, seen, self._lost or seen.confidence < _LOST * self._usual
            )
        if index % _PATROL == 0 and not self._lost and seen.confidence < _FOUND * self._best:
            seen = self._second_opinion(image, seen, anywhere=True)  # it may have slid onto clutter
        if seen.confidence < (_FOUND if self._lost else _LOST) * self._usual:
            self._lost, self._velocity = True, 0j
        else:
            self._accept(seen)
        return self._result(image, seen.confidence)

    def _accept(self, seen: _Sighting) -> None:
        snake, sureness = seen.in_pixels, min(seen.confidence / self._usual, 1.0)
        if sureness >= _LEARNING:
            self._learn(seen)
        rate = _ADAPTING * sureness**4
        self._usual += rate * (seen.confidence - self._usual)
        self._best = max(self._best, self._usual)
        self._size += 2 * rate * (snake.radius - self._size)
        moved = _place(snake)[0] - _place(self._snake)[0]
        jumped = self._lost or abs(moved - self._velocity) > _MARGIN * self._size
        self._velocity = 0j if jumped else (self._velocity + moved) / 2
        self._snake, self._lost = snake, False

    def _result(self, image: Observation, confidence: float) -> ShapeFit:
        return ShapeFit.of(
            self._snake, self._prior, confidence, image.shape, image.mask, not self._lost
        )

    def _finder(self, view: View, evidence: Reals) -> Finder:
        return Finder(self._prior, Given(evidence), view, self._weight, self._threads)

    def _near(self, image: Observation, expected: Snake) -> _Sighting:
        """The best contour near where one is expected."""
        view = View.around(image, expected.polygon, _MARGIN, _CELLS)
        codes, before = self._memory.palette.codes(view), expected.mapped(view.from_pixels)
        shift = self._memory.shift(codes, _place(before), _MARGIN)
        snake = before.mapped(lambda points: points + shift)
        evidence = self._memory.around(codes, _place(snake))
        finder = self._finder(
            replace(view, known=view.known & ~_occluder(evidence, view, snake)), evidence
        )
        snake = finder.moved(snake, _MIDDLING if self._prior else FREE)
        size = self._size / np.sqrt(np.prod(view.steps))
        snake = self._settled(finder, snake.polygon, size, snake)
        return self._sighting(view, codes, snake)

    def _settled(self, finder: Finder, outline: Points, size: float, *known: Snake) -> Snake:
        """The best of the examples that are like an outline, and of some contours on it."""
        rivals = finder.like(outline, _RIVALS)
        if self._prior is None:
            return finder.polished([*known, *rivals][0])

        def worth(snake: Snake) -> float:
            return -snake.energy * snake.radius * _likeness(snake.radius, size)

        leaders = sorted([*known, *finder.ranked(rivals, _MIDDLING)], key=worth)[-_FINALISTS:]
        return max(finder.ranked(leaders, _FINE), key=worth)

    def _second_opinion(self, image: Observation, seen: _Sighting, anywhere: bool) -> _Sighting:
        """Search afresh, nearby or in the whole frame. A rival from afar must be far better."""
        polygon = self._snake.polygon
        box = None if anywhere else box_around(polygon, _MARGIN * self._size, image.shape)
        pixels = np.prod(image.shape) if box is None else image.data[box][..., 0].size
        cells = min(pixels * (_SEARCH_RADIUS / self._size) ** 2, _MOST_SEARCH_CELLS)
        view = View.of(image, cells, box)
        finder = self._finder(view, self._memory.anywhere(self._memory.palette.codes(view)))
        cell = (
            finder.templates.cell_for(view.from_pixels(polygon)) * self._size / self._snake.radius
        )
        spread = 1.5 if anywhere else 1.2
        guesses = finder.ranked(finder.guesses((cell / spread, cell * spread), 6), ROUGH)
        if not guesses:
            return seen
        other = self._near(image, guesses[0].mapped(view.to_pixels))
        if anywhere:
            bar = seen.confidence + (0 if self._lost else 2 * _CLEARLY)
            return other if other.confidence >= max(_FOUND * self._usual, bar) else seen
        mine, theirs = (s.confidence * self._continuity(s.in_pixels) for s in (seen, other))
        return other if theirs > mine + _CLEARLY / 2 else seen

    def _continuity(self, snake: Snake) -> float:
        """From 0 to 1: how well a contour's place and size agree with what was expected."""
        off = abs(_place(snake)[0] - _place(self._snake)[0] - self._velocity) / self._size
        return _likeness(snake.radius, self._size) / (1 + (off / _SWERVE) ** 2)

    def _sighting(self, view: View, codes: Codes, snake: Snake) -> _Sighting:
        # Confidence is by colour alone: the memory of place vouches for whatever stays put.
        field = snake.field(Given(self._memory.anywhere(codes)), view, hide=False)
        return _Sighting(view, codes, snake, snake.support(field))

    def _learn(self, seen: _Sighting) -> None:
        view, codes, snake, _ = seen
        place = _place(snake)
        field = snake.field(Given(self._memory.around(codes, place)), view, hide=True)
        inside, trusted = np.zeros(view.shape, bool), np.ones(view.shape, bool)
        inside[field.box], trusted[field.box] = field.inside, field.trusted | ~field.inside
        self._memory.learn(view, codes, inside, trusted, place)


def _occluder(evidence: Reals, view: View, expected: Snake) -> Mask:
    """Thick patches of background where the object should be, and a little more around them.

    They count as missing data, or their edges would push the contour along.
    """
    field = expected.field(Given(evidence), view, hide=False)
    covered = np.zeros(view.shape, bool)
    behind = smoothed(field.evidence, 1.0) < _BACKGROUND
    width = 2 * max(round(_SLIVER * expected.radius), 1) + 1
    cores = filtered(behind & field.inside, np.ones(width)) > 0.999
    if cores.any():
        covered[field.box] = behind & (filtered(cores, np.ones(4 * width)) > 0)
    return covered


def _likeness(size: float, usual: float) -> float:
    return float(1 / (1 + (np.log(size / usual) / _GROWTH) ** 2))


def _place(snake: Snake) -> tuple[complex, float]:
    return curves.moments(snake.polygon)[0], snake.radius
