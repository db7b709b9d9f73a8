"""Filters that describe each site's surroundings, and a small map from them to a few channels."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mrfield import checks
from mrfield.model.lattice import Window, forward_offsets
from mrfield.model.noise.base import Table
from mrfield.model.observation import Observation
from mrfield.model.tiling import tiling
from mrfield.parallel import chunks, parallel_map

Grid = NDArray[np.float32]

SCORE_RANGE, SCORE_STEPS = 6.0, 255  # in nats, and in the bytes that hold them
HALO, _VOLUME_HALO = 20, 18  # cells within which a site's responses depend on others

# A volume has as many sites within a smaller reach, and skips the last.
_SCALES = (0.8, 1.6, 3.2, 6.4)
_POOLS = (1.5, 4.0)
_LAGS = (1, 2, 4)
_TRUNCATE = 2.5
_BLOCK_CELLS, _CACHED_CELLS = 1 << 16, 1 << 12


@dataclass(frozen=True, eq=False)
class Filters:
    """Local means, slopes and curvatures at several scales; with `patterns`, oriented energies.

    `centre` and `scale` standardise each channel first.
    """

    centre: Table
    scale: Table
    patterns: bool

    def __post_init__(self) -> None:
        if (
            np.ndim(self.centre) != 1
            or np.shape(self.scale) != self.centre.shape
            or self.scale.min() <= 0
        ):
            raise ValueError("the filters need a centre and a positive scale for each channel")

    def responses(self, image: Observation, window: Window) -> Grid:
        """The responses in `window`, shape (filters, cells). The local means come first."""
        halo = HALO if len(image.shape) < 3 else _VOLUME_HALO
        outer = tuple(
            slice(max(s.start - halo, 0), min(s.stop + halo, n))
            for s, n in zip(window, image.shape, strict=True)
        )
        inner = tuple(
            slice(s.start - o.start, s.stop - o.start) for s, o in zip(window, outer, strict=True)
        )
        return np.stack([grid[inner].reshape(-1) for grid in self._filtered(image.crop(outer))])

    def means(self) -> int:
        """How many of the responses are values and their nearer local means."""
        return 4 * len(self.centre)

    def count(self, axes: int) -> int:
        """How many responses there are on a grid of so many axes."""
        blank = Observation(np.zeros((*[1] * axes, len(self.centre))), None, (1.0,) * axes)
        return sum(1 for _ in self._filtered(blank))

    def _filtered(self, image: Observation) -> Iterator[Grid]:
        stretch = min(image.spacing) / np.array(image.spacing)

        def blur(grid: Grid, scale: float) -> Grid:
            return np.asarray(ndimage.gaussian_filter(grid, scale * stretch, truncate=_TRUNCATE))

        values, known = image.values()
        scaled = np.where(known[:, None], np.clip((values - self.centre) / self.scale, -20, 20), 0)
        channels = [channel.astype(np.float32).reshape(image.shape) for channel in scaled.T]
        if not known.all():  # holes take the mean of their surroundings
            present = known.reshape(image.shape)
            weight = blur(present.astype(np.float32), 3) + np.float32(1e-3)
            channels = [np.where(present, grid, blur(grid, 3) / weight) for grid in channels]
        for grid in channels:
            yield grid
            yield from (blur(grid, scale) for scale in _SCALES[:3])
        grey = np.asarray(np.mean(channels, axis=0))
        smooth = [blur(grey, scale) for scale in _SCALES[: 4 if grey.ndim < 3 else 3]]
        yield from smooth[3:]
        for grid in smooth:
            yield from _shape_of(grid, stretch)
        details = [np.abs(grey - smooth[0])]
        if self.patterns:
            coarse = grey - smooth[1]
            details += [np.maximum(coarse, 0) ** 2, np.minimum(coarse, 0) ** 2, np.abs(grey)]
            offsets = forward_offsets(grey.ndim, 2 if grey.ndim == 2 else 1)
            for (grid, lag), offset in itertools.product(
                zip([grey, *smooth], _LAGS, strict=False), offsets
            ):
                details.append(np.abs(_bend(grid, offset, lag)))
        for detail, pool in itertools.product(details, _POOLS):
            yield np.log(blur(detail, pool) + np.float32(0.02))


def _shape_of(grid: Grid, stretch: Table) -> Iterator[Grid]:
    """The slope, and the greatest and least curvature: all the same however the image is turned."""

    def slope(values: Grid, axis: int) -> Grid:
        return np.asarray(
            ndimage.correlate1d(values, np.array([-0.5, 0, 0.5]) * stretch[axis], axis)
        )

    slopes = [slope(grid, axis) for axis in range(grid.ndim)]
    yield np.sqrt(np.sqrt(sum(each * each for each in slopes)))
    bends = [slope(each, axis) for axis, each in enumerate(slopes)]
    twists = [slope(slopes[a], b) for a, b in itertools.combinations(range(grid.ndim), 2)]
    total = np.asarray(sum(bends))
    uneven = sum((b - total / grid.ndim) ** 2 for b in bends) + 2 * sum(t * t for t in twists)
    yield total + np.sqrt(2 * uneven)
    yield total - np.sqrt(2 * uneven)


def _bend(grid: Grid, offset: tuple[int, ...], lag: int) -> Grid:
    """The second difference between cells that are `lag` offsets apart."""
    padded = np.pad(grid, lag, mode="symmetric")

    def moved(sign: int) -> Grid:
        starts = [lag + sign * lag * step for step in offset]
        return padded[tuple(slice(s, s + n) for s, n in zip(starts, grid.shape, strict=True))]

    return moved(1) + moved(-1) - 2 * grid


@dataclass(frozen=True, eq=False)
class Texture:
    """Turns an image into the few channels that its classes differ in.

    Attributes
    ----------
    first, second
        Affine maps, each with its constant as the last column. Alone, `first` gives the channels.
        With `second` it feeds a layer of rectifiers, and the channels are the classes' scores.
    """

    filters: Filters
    axes: int
    first: Grid
    second: Grid | None = None

    def __post_init__(self) -> None:
        fits = self.second is None or self.second.shape[1:] == (len(self.first) + 1,)
        inputs = self.filters.count(checks.whole_number("axes", self.axes, 1, 3))
        if self.first.shape[1:] != (inputs + 1,) or not fits:
            raise ValueError("the texture's layers do not fit together")

    @property
    def channels(self) -> int:
        """The number of channels of the image."""
        return len(self.filters.centre)

    @property
    def outputs(self) -> int:
        """The number of channels that `apply` gives."""
        return len(self.first if self.second is None else self.second)

    def mapped(self, responses: Grid) -> NDArray[np.float16 | np.uint8]:
        """The channels for some filter responses, shape (cells, outputs), in a compact type."""
        parts = chunks(responses.shape[1], _CACHED_CELLS)
        return np.concatenate([self._mapped(responses[:, cells]) for cells in parts])

    def _mapped(self, responses: Grid) -> NDArray[np.float16 | np.uint8]:
        hidden = self.first[:, :-1] @ responses + self.first[:, -1:]
        if self.second is None:
            return np.asarray(np.clip(hidden, -6e4, 6e4).T, np.float16)
        scores = self.second[:, :-1] @ np.maximum(hidden, 0, out=hidden) + self.second[:, -1:]
        lead = np.maximum(1 + (scores - scores.max(axis=0)) / SCORE_RANGE, 0)
        return np.asarray(np.rint(SCORE_STEPS * lead).T, np.uint8)

    def apply(self, image: Observation, threads: int = 1) -> Observation:
        """`image` with the new channels in place of its own, computed a block at a time."""
        if len(image.shape) != self.axes:
            raise ValueError(
                f"the model's textures have {self.axes} axes but the image has {len(image.shape)}"
            )
        data = np.zeros(
            (*image.shape, self.outputs), np.float16 if self.second is None else np.uint8
        )
        missing = np.ones(image.shape, bool)

        def fill(window: Window) -> None:
            known = image.crop(window).values()[1].reshape(missing[window].shape)
            if known.any():
                missing[window] = ~known
                data[window] = self.mapped(self.filters.responses(image, window)).reshape(
                    *known.shape, -1
                )

        parallel_map(fill, tiling(image.lattice().box, _BLOCK_CELLS), threads)
        return replace(
            image, data=data, missing=missing if missing.any() else None, projection=None
        )

    def __str__(self) -> str:
        kind = "pattern" if self.filters.patterns else "brightness and shape"
        trained = "" if self.second is None else ", learnt from the seeds"
        return f"the {kind} around each site{trained}"
