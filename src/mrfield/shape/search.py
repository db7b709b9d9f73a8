"""Where a shape might be: correlation with turned silhouettes, at every size."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from mrfield.shape import curves
from mrfield.shape.curves import Points, Reals
from mrfield.shape.view import resized, smoothed

_GYRATION = 4.0  # every template's radius of gyration, in cells
_HALF = 11
_SIDE = 2 * _HALF + 1
_FINER = 3  # templates are drawn this much finer, for soft edges
_TURNS = 24
_SURROUND = 2.5  # in cells
_SIZE_STEP = 1.17
_PLACES = 250  # tried at each size
_KEPT = 6  # at each size
_CROWDING = 0.9  # the worth left to a guess beside a better one
_FAINTEST = 0.25  # of the mean contrast, squared: what is fainter is not amplified
_POOLING = np.eye(_SIDE).repeat(_FINER, axis=1) / _FINER
_DISC = np.hypot(*np.mgrid[-_HALF : _HALF + 1, -_HALF : _HALF + 1]) <= _HALF + 0.5


class Guess(NamedTuple):
    """An example, laid on the image."""

    score: float
    example: int
    controls: Points


@dataclass(frozen=True, eq=False)
class Templates:
    """Silhouettes less their surroundings, each of unit norm, with their control points."""

    weights: NDArray[np.float32]
    controls: Points
    examples: NDArray[np.intp]

    @classmethod
    def of(cls, shapes: Points, chosen: list[int]) -> Self:
        """The chosen shapes at every turn."""
        turns = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS)
        controls = np.concatenate([turns[:, None] * _standard(shapes[i]) for i in chosen])
        pictures = np.array([_drawn(each) for each in controls])
        blurred = ndimage.gaussian_filter(pictures, _SURROUND, mode="constant", axes=(1, 2))
        inside, around = pictures[:, _DISC], (blurred * (1 - pictures))[:, _DISC]
        inside = inside * (1 - blurred[:, _DISC])
        weights = inside / inside.sum(1, keepdims=True) - around / around.sum(1, keepdims=True)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        return cls(weights.astype(np.float32), controls, np.repeat(chosen, _TURNS))

    def cell_for(self, polygon: Points) -> float:
        """The size of cell at which templates are as large as a polygon."""
        return curves.moments(polygon)[1] / _GYRATION

    def search(
        self, features: Reals, *, signed: bool, cells: tuple[float, float] | None = None
    ) -> list[Guess]:
        """The best places in (rows, columns, channels), best first.

        With `signed` the object is where the one channel is high. Otherwise it is whatever
        differs from its surroundings. `cells` bounds the size, as `cell_for` measures it.
        """
        smallest, largest = cells or (1.0, max(features.shape[:2]) / (2.5 * _GYRATION))
        count = 1 + max(int(np.log(largest / smallest) / np.log(_SIZE_STEP)), 0)
        sizes = np.sqrt(smallest * largest) * _SIZE_STEP ** (np.arange(count) - (count - 1) / 2)
        plain, evened = [], []
        for cell in sizes:
            shape = tuple(max(round(length / cell), 1) for length in features.shape[:2])
            steps = np.divide(features.shape[:2], shape)
            planes = np.array([resized(plane, shape) for plane in np.moveaxis(features, 2, 0)])
            planes -= planes.mean(axis=(1, 2), keepdims=True)
            plain += self._at_size(planes, cell, steps, signed)
            evened += [] if signed else self._at_size(_evened(planes), cell, steps, signed)
        # Plain contrast is the surer guide in noise, and evened contrast beside bold clutter.
        lists = (sorted(each, key=lambda guess: -guess.score) for each in (plain, evened))
        merged = (guess for pair in zip_longest(*lists) for guess in pair if guess is not None)
        return list({guess.controls.tobytes(): guess for guess in merged}.values())

    def _at_size(
        self, planes: NDArray[np.float32], cell: float, steps: Reals, signed: bool
    ) -> list[Guess]:
        rows, columns = _promising(planes, signed)
        padded = np.pad(planes, ((0, 0), (_HALF, _HALF), (_HALF, _HALF)), mode="edge")
        windows = sliding_window_view(padded, (_SIDE, _SIDE), axis=(1, 2))
        patches = windows[:, rows, columns][..., _DISC]
        responses = (patches.reshape(-1, patches.shape[2]) @ self.weights.T).reshape(
            len(planes), len(rows), -1
        )
        fits = responses[0] if signed else np.einsum("cpt,cpt->pt", responses, responses)
        best = fits.argmax(axis=1)
        strength = fits[np.arange(len(rows)), best]
        strength = np.maximum(strength, 0) ** 2 if signed else strength
        # Dividing by the variation nearby prefers the right shape to mere contrast.
        scores = cell * strength / np.sqrt(patches.var(axis=2).sum(axis=0) + 1e-6)
        centres = (rows + 0.5) * steps[0] - 0.5 + 1j * ((columns + 0.5) * steps[1] - 0.5)
        return [
            Guess(score, int(self.examples[best[i]]), centres[i] + cell * self.controls[best[i]])
            for i, score in _varied(scores, centres / cell, best)
        ]


def _varied(scores: Reals, centres: Points, templates: NDArray[np.intp]) -> list[tuple[int, float]]:
    """The best few places and their scores, with no template twice at about the same place."""
    kept: list[tuple[int, float]] = []
    while len(kept) < _KEPT and scores.max() >= 0:
        top = int(scores.argmax())
        kept.append((top, float(scores[top])))
        near = np.abs(centres - centres[top]) < 0.6 * _GYRATION
        scores[near] *= _CROWDING
        scores[near & (templates == templates[top])] = -1
    return kept


def _evened(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each plane's local contrast, evened out so that a faint object counts beside bold clutter."""
    cells = np.moveaxis(planes, 0, 2)
    detail = cells - smoothed(cells, 1.5 * _GYRATION)
    power = smoothed(detail**2, _GYRATION)
    floor = _FAINTEST * power.mean() + 1e-12
    return np.asarray(np.moveaxis(detail / np.sqrt(power + floor), 2, 0))


def _promising(planes: NDArray[np.float32], signed: bool) -> tuple[NDArray[np.intp], ...]:
    """The cells at which a blob of the templates' size stands out most."""
    cells = np.moveaxis(planes, 0, 2)
    blob = smoothed(cells, 0.6 * _GYRATION) - smoothed(cells, 1.5 * _GYRATION)
    strength = blob[..., 0] if signed else np.einsum("ijc,ijc->ij", blob, blob)
    count = min(_PLACES, strength.size)
    return np.unravel_index(
        np.argpartition(-strength, count - 1, axis=None)[:count], strength.shape
    )


def _standard(controls: Points) -> Points:
    centre, gyration = curves.moments(curves.untangled(curves.traced(controls)))
    return (controls - centre) * (_GYRATION / gyration)


def _drawn(controls: Points) -> Reals:
    middle = (_SIDE * _FINER - 1) / 2 * (1 + 1j)
    fine = curves.filled(middle + _FINER * controls, (_SIDE * _FINER,) * 2)
    return np.asarray(_POOLING @ fine @ _POOLING.T)
