"""Classes that are told apart by their surroundings, learnt from seeds or from the image alone."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.sampling import warm_up
from mrfield.inference.settings import Settings
from mrfield.learning import network
from mrfield.learning.counting import count_by_peaks
from mrfield.learning.fit import Fitter, fitting_part
from mrfield.learning.fitted import Model
from mrfield.learning.patches import interleaved, representative, stack
from mrfield.learning.projection import slowest
from mrfield.learning.smoothing import Smoothing, SmoothingSearch
from mrfield.learning.trial import Sample
from mrfield.model.lattice import Window
from mrfield.model.noise import Gaussian
from mrfield.model.observation import Observation
from mrfield.model.texture import SCORE_RANGE, SCORE_STEPS, Filters, Texture
from mrfield.model.tiling import tiling
from mrfield.parallel import parallel_map

_SITES, _TILE = 1 << 18, 1 << 14
_OTHER_WEIGHT = 0.65  # of a filter that is not a local mean; brightness carries over best
_STROKE = 8  # cells; seeds this near each other are about one example
_JITTER = 4.0
_TRIAL_STEPS, _STEPS = 300, 1000
_TRUSTS = ((1.0, 3.0), (0.3, 6.0), (0.1, 9.0))  # evidence, and the strength of smoothing to match
_STRIDE = 4


@dataclass(frozen=True, eq=False)
class _Described:
    """Patches of an image, stacked, with their filter responses (filters, cells)."""

    image: Observation
    responses: NDArray[Any]
    filters: Filters

    @classmethod
    def of(cls, image: Observation, windows: list[Window], threads: int) -> Self:
        values, known = fitting_part(image, threads).values()
        spread = values[known].std(axis=0)
        filters = Filters(values[known].mean(axis=0), np.where(spread > 0, spread, 1), True)

        def describe(window: Window) -> Observation:
            patch = image.crop(window)
            data = filters.responses(image, window).T.astype(np.float16, order="C")
            missing = ~patch.values()[1].reshape(patch.shape)
            return replace(
                patch, data=data.reshape(*patch.shape, -1), missing=missing, projection=None
            )

        whole = stack(parallel_map(describe, windows, threads))
        return cls(whole, whole.data.reshape(-1, whole.channels).T, filters)

    @property
    def known(self) -> NDArray[np.bool_]:
        """True at the cells of the patches that hold data."""
        assert self.image.missing is not None
        return ~self.image.missing & self.image.lattice().inside

    def through(self, texture: Texture) -> Observation:
        """The patches as `texture` sees them."""
        data = texture.mapped(self.responses[: texture.first.shape[1] - 1])
        return replace(self.image, data=np.ascontiguousarray(data).reshape(*self.image.shape, -1))


def from_seeds(
    image: Observation, classes: int, search: SmoothingSearch, settings: Settings, *, patterns: bool
) -> tuple[Model, float]:
    """A classifier trained on the seeds, and its error on seeds that it was not shown.

    Half of the seeds judge what the other half taught: whether patterns help, unless `patterns`
    insists, and how far the classifier should be trusted against the smoothing.
    """
    described = _Described.of(image, _richest_in_seeds(image, classes), settings.threads)
    assert described.image.seeds is not None
    seeds = described.image.seeds * described.known
    if not seeds.any():
        raise ValueError("every seed lies on missing data, so there is nothing to learn from")
    halves, examples = _halves(seeds, classes)

    def trained(shown: NDArray[np.uint8], patterns: bool, steps: int) -> Texture:
        share = np.count_nonzero(shown) / np.count_nonzero(seeds)
        jitter = min(_JITTER / math.sqrt(examples * share + 1), 0.4)
        return _trained(
            described,
            shown if shown.any() else seeds,
            classes,
            patterns,
            jitter,
            steps,
            settings.seed,
        )

    def judged(texture: Texture, half: int, trust: tuple[float, float]) -> float:
        patches = replace(described.through(texture), seeds=halves[half])
        return seed_errors(_model(texture, search, *trust), patches, halves[1 - half], settings)

    errors = {}
    for kind in [True] if patterns else [False, True]:
        textures = [trained(half, kind, _TRIAL_STEPS) for half in halves]
        for trust in _TRUSTS:
            wrong = parallel_map(lambda h: judged(textures[h], h, trust), (0, 1), settings.threads)  # noqa: B023
            errors[kind, trust] = sum(wrong)
    # Scribbles keep away from boundaries and cannot show what smoothing costs there.
    least = min(errors.values())
    kind, trust = next(key for key, wrong in errors.items() if wrong <= 1.25 * least + 1)
    trust = _TRUSTS[-1] if kind and errors[kind, _TRUSTS[-1]] <= errors[kind, trust] + 1 else trust
    model = _model(trained(seeds, kind, _STEPS), search, *trust)
    return replace(model, projection=image.projection), least / np.count_nonzero(seeds)


def seed_errors(
    model: Model, seen: Observation, seeds: NDArray[np.uint8], settings: Settings
) -> float:
    """How many of `seeds` a short chain on `seen` gets wrong."""
    chain = replace(settings, device="cpu", threads=1).chain(model.energy_of_observed(seen))
    warm_up(chain, 16)
    chain.run(16)
    seeded = seeds > 0
    return float(np.count_nonzero(chain.marginals()[seeded].argmax(axis=1) + 1 != seeds[seeded]))


def _model(texture: Texture, search: SmoothingSearch, evidence: float, strength: float) -> Model:
    # With these Gaussians, the cost of a class is minus its score.
    single = np.eye(texture.outputs)
    covariances = np.tile(single * SCORE_STEPS**2 / SCORE_RANGE, (len(single), 1, 1))
    noise = Gaussian(SCORE_STEPS * single, covariances, shared=True)
    return Model(noise, _smoothing(search, strength), texture=texture, evidence=evidence)


def _smoothing(search: SmoothingSearch, strength: float) -> Smoothing:
    if search.beta is not None:
        return search.first()
    connectivity = search.connectivity or (2 if len(search.shape) == 2 else 1)
    return search.with_strength(Smoothing(1.0, connectivity), strength)


def _trained(
    described: _Described,
    seeds: NDArray[np.uint8],
    classes: int,
    patterns: bool,
    jitter: float,
    steps: int,
    seed: int,
) -> Texture:
    filters, axes = replace(described.filters, patterns=patterns), len(seeds.shape)
    responses = described.responses[: filters.count(axes)]
    typical = responses.T[np.flatnonzero(described.known)[::17]].T.astype(np.float32)
    centre, scale = typical.mean(axis=1), typical.std(axis=1) + np.float32(1e-6)
    scale[filters.means() :] /= _OTHER_WEIGHT
    sites = np.flatnonzero(seeds)
    features = (responses[:, sites].T - centre) / scale
    first, second = network.train(
        features, seeds.flat[sites] - 1, classes, jitter=jitter, steps=steps, seed=seed
    )
    first[:, :-1] /= scale
    first[:, -1] -= first[:, :-1] @ centre
    return Texture(filters, axes, first, second)


def _richest_in_seeds(image: Observation, classes: int) -> list[Window]:
    """Windows of bounded total size, picked for each class in turn."""
    assert image.seeds is not None
    box = image.lattice().box
    if math.prod(side.stop - side.start for side in box) <= _SITES:
        return [box]
    windows = tiling(box, _TILE)
    counts = np.array(
        [np.bincount(np.ravel(image.seeds[w]), minlength=classes + 1)[1:] for w in windows]
    )
    ranks = np.argsort(np.argsort(-counts, axis=0, kind="stable"), axis=0)
    best = np.where(counts > 0, ranks, len(windows)).min(axis=1)
    chosen = np.argsort(best, kind="stable")[: max(_SITES // _TILE, classes)]
    return [windows[i] for i in chosen if counts[i].any()]


def _halves(seeds: NDArray[np.uint8], classes: int) -> tuple[list[NDArray[np.uint8]], int]:
    """The seeds dealt into two, a box at a time, and the number of boxes that hold any."""
    places = np.nonzero(seeds)
    boxes = np.ravel_multi_index([place // _STROKE for place in places], seeds.shape)
    ranks = np.unique(seeds[places].astype(np.int64) * seeds.size + boxes, return_inverse=True)[1]
    first = np.zeros_like(seeds)
    first[places] = seeds[places] * (ranks % 2 == 0)
    return [first, seeds - first], int(ranks.max()) + 1


def without_seeds(image: Observation, classes: int | None, fitter: Fitter) -> Model:
    """Gaussian classes on the combinations of filters that are steadiest within regions."""
    settings, axes = fitter.settings, len(image.shape)
    described = _Described.of(image, representative(image, _SITES // 2), settings.threads)
    centre = described.image.data[described.known][::7].mean(axis=0, dtype=np.float64)

    def texture_of(directions: NDArray[np.float64]) -> Texture:
        first = np.column_stack([directions.T, -centre @ directions]).astype(np.float32)
        return Texture(described.filters, axes, first)

    directions = slowest(described.image, 2 * _STRIDE)
    if classes is None:
        classes = count_by_peaks(described.through(texture_of(directions[:, :4])))
    texture = texture_of(directions[:, : max(classes - 1, 1)])
    thinned = interleaved(described.through(texture), _STRIDE, _SITES // 16)
    scout = replace(fitter, noise="gaussian-shared").scout(Sample(thinned), classes)
    scout.refit(10, precision=0.01)
    evidence, strength = _TRUSTS[-1]
    smoothing = _smoothing(fitter.search, strength)
    return Model(scout.noise, smoothing, image.projection, texture, evidence=evidence)
