"""Scoring models by how they predict samples that they have not seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from mrfield.inference.layout import evenly_spread
from mrfield.inference.settings import Settings
from mrfield.parallel import parallel_map
from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Samples
from mrfield.surface.sampling import launch
from mrfield.surface.sketch import Sketch, sketch

_TILE, _SWEEPS = 48, 32
_DENSE_TILES, _SPARSE_TILES = 7, 16
_HELD_SHARE, _FEWEST_HELD = 0.15, 30
_EVIDENCE = 3.0  # standard errors by which a model must predict better
_SQUARED_CREDIT = 1.0  # the squared error is the noisier score, so it has to show this much less


def mosaic(samples: Samples, drawn: Sketch) -> Samples:
    """Tiles that span the range from smooth to broken, stacked with a gap between each two."""
    samples = samples.without(drawn.state.outliers)
    wanted = _SPARSE_TILES if samples.sparse else _DENSE_TILES
    if samples.weight.size <= wanted * _TILE**2:
        return samples
    height, width = samples.shape
    tall = min(height, max(_TILE, _TILE**2 // width))
    wide = min(width, _TILE**2 // tall)
    tiles = [
        np.s_[..., row : row + tall, column : column + wide]
        for row in np.minimum(np.arange(0, height, tall), height - tall)
        for column in np.minimum(np.arange(0, width, wide), width - wide)
    ]
    counts = np.array([np.count_nonzero(samples.weight[tile]) for tile in tiles])
    filled = [tiles[i] for i in np.flatnonzero(4 * counts >= counts[counts > 0].mean())]
    filled.sort(key=lambda tile: float(drawn.relief.jump[tile].mean()))
    chosen = [filled[i] for i in evenly_spread(len(filled), min(wanted, len(filled)))]

    def stack(cells: NDArray[Any]) -> NDArray[Any]:
        gap = np.zeros((*cells.shape[:-2], 1, wide), cells.dtype)
        return np.concatenate([part for tile in chosen for part in (cells[tile], gap)], axis=-2)

    contrast = None if samples.contrast is None else stack(samples.contrast)
    parts = stack(samples.values), stack(samples.weight), stack(samples.inside)
    return Samples(*parts, contrast, samples.aspect)


class Trial:
    """Short chains that all miss the same samples, on a grid halved `halvings` times."""

    def __init__(self, samples: Samples, plate: bool, halvings: int, settings: Settings) -> None:
        lots = np.random.default_rng(0).random(samples.shape)
        held = (samples.weight > 0) & (lots < _HELD_SHARE)
        self._all, self._seen = samples, samples.without(held).reached()
        self._held, self._halvings, self._settings = held & self._seen.inside, halvings, settings
        self._losses: dict[SurfaceModel, NDArray[np.float64]] = {}
        self.possible = np.count_nonzero(self._held) >= _FEWEST_HELD
        if self.possible:
            self._sketch = sketch(self._seen, plate, doubt=False)

    def run(self, models: list[SurfaceModel]) -> None:
        """Score the models that are new, side by side."""
        fresh = [model for model in dict.fromkeys(models) if model not in self._losses]
        threads = self._settings.threads if self._settings.device == "cpu" else 1
        self._losses.update(zip(fresh, parallel_map(self._loss, fresh, threads), strict=True))

    def best(self, models: list[SurfaceModel]) -> SurfaceModel | None:
        """The model that does best among those that clearly beat the first, if there is one."""
        self.run(models)
        winners = [model for model in models[1:] if self.gain(models[0], model) > _EVIDENCE]
        return min(winners, key=lambda model: float(self._losses[model][0].mean()), default=None)

    def gain(self, old: SurfaceModel, new: SurfaceModel) -> float:
        """By how many standard errors `new` predicts better, on the score that favours it less."""
        saved = self._losses[old] - self._losses[new]
        errors = np.maximum(saved.std(axis=1), 1e-30) / math.sqrt(saved.shape[1])
        ranked, squared = saved.mean(axis=1) / errors
        return float(min(ranked, squared + _SQUARED_CREDIT))

    def _loss(self, model: SurfaceModel) -> NDArray[np.float64]:
        """For each held sample: the ranked probability score, and the squared error."""
        for _ in range(self._halvings):
            model = model.coarser()
        started = launch(self._seen, model, self._sketch, replace(self._settings, threads=1))
        started.run_pair(0, _SWEEPS)
        mean, variance = (m[:, self._held].astype(np.float64) for m in started.chain.moments())
        weight = self._all.weight[self._held]
        spread = np.sqrt(variance + model.noise**2 / weight)
        z = (self._all.values[:, self._held] - mean) / spread
        tails = (math.sqrt(2) * np.exp(-z * z / 2) - 1) / math.sqrt(math.pi)
        spread *= np.sqrt(weight.clip(max=1))
        scores = [spread * (z * (2 * ndtr(z) - 1) + tails), np.square(spread * z)]
        return np.asarray(np.sum(scores, axis=1))
