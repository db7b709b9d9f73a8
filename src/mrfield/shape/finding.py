"""From many guesses to one contour: the best go on to finer and finer rounds of descent."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mrfield.parallel import parallel_map
from mrfield.shape import alignment, appearance, curves
from mrfield.shape.curves import CONTROLS, Points, Reals
from mrfield.shape.density import MODES
from mrfield.shape.prior import ShapePrior
from mrfield.shape.regions import Given, Membranes, Region
from mrfield.shape.search import Templates
from mrfield.shape.snake import Snake, Stage
from mrfield.shape.view import View, corner_of, smoothed

ROUGH = Stage(blur=0.1, weight=150, modes=16, steps=12, flatten=0.95)
_MIDDLING = Stage(blur=0.06, weight=300, modes=48, steps=25, flatten=0.95)
_FINE = Stage(blur=0.025, weight=300, modes=MODES, steps=30, flatten=0.95, hide=True)
_AGREEING = Stage(blur=0.025, weight=3000, modes=MODES, steps=40, flatten=0.0)
FREE = Stage(blur=0.03, weight=300, modes=MODES, steps=40, flatten=0.0)
_ENTRANTS, _LATECOMERS, _FREE_ENTRANTS = 44, 12, 8
_HOPELESS = 0.45  # of the leader's merit
_VOTE_POWER = 8  # of the merit
_SIZE_POWER = 0.85  # at 1, merit would grow as the length of the edges explained
_SLOPPINESS = 0.15  # of an outline that an example is bent towards, in root mean square radii
_MAJORITY = 0.45  # under a half, since occluders make contours fall short more than overshoot
_SAME_OBJECT = 0.3  # of a contour's area, inside the winner's
_FREE_ROUNDS = 12
_SETTLED = 0.01  # the change of radius, as a share, at which a free contour stops


@dataclass(frozen=True, eq=False)
class Finder:
    """A prior, or the length prior if that is None, and a region term on a view."""

    prior: ShapePrior | None
    region: Region
    view: View
    weight: float
    threads: int

    @property
    def templates(self) -> Templates:
        """What a search looks for."""
        return self.prior.templates if self.prior else _ovals()

    def guesses(self, cells: tuple[float, float] | None, count: int = _ENTRANTS) -> list[Snake]:
        """The best places in the whole view, within a range of sizes."""
        if isinstance(self.region, Given):
            return self._found(self.region.values[..., None], True, cells, count)
        return self._found(
            appearance.features(self.view, isinstance(self.region, Membranes)), False, cells, count
        )

    def near(
        self, snake: Snake, count: int, sizes: tuple[float, float] = (0.85, 1.4)
    ) -> list[Snake]:
        """Fresh guesses around a contour, with the look of what it encloses."""
        field = snake.field(self.region, self.view, hide=False)
        cell = self.templates.cell_for(snake.polygon)
        found = self._found(
            field.evidence[..., None], True, (sizes[0] * cell, sizes[1] * cell), count
        )
        return [each.mapped(lambda points: points + corner_of(field.box)) for each in found]

    def _found(
        self, features: Reals, signed: bool, cells: tuple[float, float] | None, count: int
    ) -> list[Snake]:
        guesses = self.templates.search(features, signed=signed, cells=cells)[:count]
        if self.prior is None:
            return [Snake(guess.controls) for guess in guesses]
        return [Snake(g.controls, self.prior.component(g.example), g.example) for g in guesses]

    def like(self, polygon: Points, count: int) -> list[Snake]:
        """The examples that are most like an outline, bent towards it as far as they allow."""
        controls = curves.spline_through(polygon)
        if self.prior is None:
            return [Snake(controls)]
        snakes = []
        for example in np.argsort(self.prior.distances(controls), kind="stable")[:count].tolist():
            part = self.prior.component(example)
            matched = alignment.corresponding(controls, self.prior.examples[example])
            snakes.append(Snake(part.controls(part.state(matched, _SLOPPINESS)), part, example))
        return snakes

    def moved(self, snake: Snake, *stages: Stage) -> Snake:
        """A contour after these rounds."""
        for stage in stages:
            field = snake.field(self.region, self.view, stage.hide)
            snake = snake.descended(field, stage, self.weight)
            if stage.hide:
                snake = replace(snake, shown=snake.support(field))
        return snake

    def merit(self, snake: Snake) -> float:
        """What contours of different sizes are compared by.

        A small object fits clutter by chance more easily than a large one, and one that is mostly
        out of the frame or hidden more easily than one in view.
        """
        rows, columns = snake.controls.real + 0.5, snake.controls.imag + 0.5
        seen = (
            (rows > 0)
            & (rows < self.view.shape[0])
            & (columns > 0)
            & (columns < self.view.shape[1])
        )
        size = (snake.radius * self.view.cell) ** _SIZE_POWER
        return float(
            max(-snake.energy, 1e-9) * size * (seen.mean() + 0.01) * np.sqrt(snake.shown + 0.01)
        )

    def ranked(self, snakes: list[Snake], *stages: Stage) -> list[Snake]:
        """The contours after these rounds, best first."""
        moved = parallel_map(lambda snake: self.moved(snake, *stages), snakes, self.threads)
        return sorted(moved, key=self.merit, reverse=True)

    def best(self, entrants: list[Snake]) -> Snake:
        """The contour that wins, among these and the examples that suit the leader's place."""
        if self.prior is None:
            return self._free(entrants)
        leaders = self.ranked(entrants, ROUGH, _MIDDLING)
        leaders += self.ranked(self.near(leaders[0], _LATECOMERS), ROUGH, _MIDDLING)
        bar = _HOPELESS * max(map(self.merit, leaders))
        return self._consensus(self.ranked([s for s in leaders if self.merit(s) >= bar], _FINE))

    def _consensus(self, finalists: list[Snake]) -> Snake:
        """The contour around the cells that most of the near winners enclose.

        Where the image leaves several completions open, this errs less than the best of them.
        """
        merits = np.array([self.merit(snake) for snake in finalists])
        masks = np.array([curves.filled(snake.polygon, self.view.shape) for snake in finalists])
        sizes = masks.sum(axis=(1, 2)) + 1
        # A contour on another object has no vote.
        shared = (masks & masks[0]).sum(axis=(1, 2)) + 1
        votes = (merits / merits[0]) ** _VOTE_POWER * (shared > _SAME_OBJECT * sizes)
        share = np.einsum("k,kij->ij", votes / votes.sum(), masks)
        overlaps = np.array([share[mask].sum() for mask in masks]) / (sizes + share.sum())
        central = finalists[int(overlaps.argmax())]
        field = central.field(self.region, self.view, hide=False)
        # The image's edges keep what is visible sharp, where the vote is blurred.
        verdict = 2 * (share[field.box] - _MAJORITY) + field.pull(
            central.radius, 0.0, _FINE.flatten
        )
        everywhere = np.ones_like(field.known)
        agreed = central.descended(
            field._replace(evidence=verdict, known=everywhere), _AGREEING, self.weight
        )
        return self.moved(agreed, _FINE._replace(steps=0))  # for its energy on the image

    def best_from(self, start: Points) -> Snake:
        """The best contour for the object that a rough outline picks out."""
        if self.prior is None:
            return self.polished(self.like(start, 1)[0])
        rough, shape = Snake(curves.spline_through(start)), self.view.shape
        picked = curves.filled(start, shape)

        def on_start(snake: Snake) -> bool:
            inside = curves.filled(snake.polygon, shape)
            return bool(2 * (inside & picked).sum() > min(inside.sum(), picked.sum()))

        found = self.near(rough, 2 * _ENTRANTS, sizes=(0.45, 2.0))
        return self.best([*self.like(start, 4), *[*filter(on_start, found)][:_ENTRANTS]])

    def polished(self, snake: Snake) -> Snake:
        """A contour that is nearly right, after the last rounds."""
        if self.prior is not None:
            return self.moved(snake, _FINE)
        for _ in range(_FREE_ROUNDS):
            before, snake = snake, self.moved(snake, FREE)
            if abs(snake.radius - before.radius) < _SETTLED * snake.radius:
                break
        return snake

    def _free(self, entrants: list[Snake]) -> Snake:
        """A free contour cannot feel its way into narrow limbs, so it starts from a threshold."""
        leader = self.ranked(entrants[:_FREE_ENTRANTS], FREE)[0]
        whole = (slice(0, self.view.shape[0]), slice(0, self.view.shape[1]))
        inside = curves.filled(leader.polygon, self.view.shape)
        evidence = self.region.evidence(whole, inside, np.ones_like(inside))
        part = curves.part_on(smoothed(evidence, max(0.04 * leader.radius, 1.0)) > 0, inside)
        return self.polished(self.like(curves.outline_of(part), 1)[0] if part.any() else leader)


@cache
def _ovals() -> Templates:
    circle = np.exp(2j * np.pi * np.arange(CONTROLS) / CONTROLS)
    return Templates.of(np.array([circle, 2 * circle.real + 1j * circle.imag]), [0, 1])
