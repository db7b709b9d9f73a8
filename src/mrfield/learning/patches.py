"""A mosaic of patches that stands in for a large image while parameters are fitted."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.layout import evenly_spread
from mrfield.model.lattice import Window, box_sums
from mrfield.model.observation import Observation
from mrfield.model.tiling import tiling
from mrfield.parallel import parallel_map

_PATCHES = 32  # of full size, in a mosaic
_MOST_SURVEYED = 512
_BOX_CELLS = 32  # averaged to find a patch's extremes
_MOST_SPARSE = 8  # cells of a mosaic for each site asked for


def mosaic(image: Observation, sites: int, threads: int = 1) -> Observation:
    """About `sites` sites of `image`, in patches stacked along the first axis and kept apart.

    The patches span the range of the image's content, and include its extremes, so that a rare
    class is not left out.
    """
    return stack([image.crop(window) for window in representative(image, sites, threads)])


def representative(image: Observation, sites: int, threads: int = 1) -> list[Window]:
    """The windows of the patches of `mosaic`."""
    lattice = image.lattice()
    if lattice.sites <= sites:
        return [lattice.box]
    windows = tiling(lattice.box, sites // _PATCHES)
    seeded = _seeded(image, windows)
    if len(windows) > _MOST_SURVEYED:
        windows = [windows[i] for i in evenly_spread(len(windows), _MOST_SURVEYED)]
    raw = replace(image, shading=None)
    survey = np.array(parallel_map(lambda w: _summary(raw.crop(w)), windows, threads))
    chosen = [windows[i] for i in _chosen(survey, sites)]
    return chosen + [window for window in seeded if window not in chosen]


def _seeded(image: Observation, windows: list[Window]) -> list[Window]:
    """A few windows with seeds of each class."""
    if image.seeds is None:
        return []
    counts = np.array([np.bincount(np.ravel(image.seeds[w]), minlength=256)[1:] for w in windows])
    richest = [np.argsort(-own, kind="stable")[: min(np.count_nonzero(own), 2)] for own in counts.T]
    return [windows[i] for i in np.unique(np.concatenate(richest))]


def interleaved(image: Observation, stride: int, sites: int) -> Observation:
    """About `sites` sites, in copies of `image` that keep one cell in `stride` along each axis.

    Noise that is correlated over fewer cells than `stride` is independent within each copy.
    """
    strides = [stride if length >= 2 * stride else 1 for length in image.shape]
    phases = list(itertools.product(*map(range, strides)))
    wanted = math.ceil(len(phases) * min(sites / image.lattice().sites, 1))
    chosen = [phases[i] for i in evenly_spread(len(phases), wanted)]
    return stack([image.crop(tuple(map(_every, phase, strides))) for phase in chosen])


def _every(start: int, stride: int) -> slice:
    return slice(start, None, stride)


def _summary(patch: Observation) -> tuple[float, float, float, float]:
    """The number of sites with data, their mean, and their least and greatest local means."""
    values, known = patch.values()
    if not known.any():
        return 0, 0, 0, 0
    level = np.where(known, np.einsum("nc->n", values), 0)
    count, mean = int(np.count_nonzero(known)), level.sum() / np.count_nonzero(known)
    local = ((level - mean) * known).reshape(patch.shape)
    side = round(_BOX_CELLS ** (1 / local.ndim))
    local = box_sums(local, side, local.ndim) / side**local.ndim
    return count, mean, mean + local.min(), mean + local.max()


def _chosen(survey: NDArray[np.float64], sites: int) -> NDArray[np.intp]:
    (filled,) = np.nonzero(survey[:, 0])
    if not len(filled):
        return np.zeros(1, np.intp)
    counts, means, least, most = survey[filled].T
    wanted = min(math.ceil(sites / counts.mean()), _PATCHES * _MOST_SPARSE, len(filled))
    typical = np.argsort(means, kind="stable")[evenly_spread(len(filled), wanted)]
    extreme = [means.argmin(), means.argmax(), least.argmin(), most.argmax()]
    return filled[np.union1d(typical, extreme)]


def stack(patches: list[Observation]) -> Observation:
    """One observation of all `patches`, whose data need no projection or shading any more."""
    patches = [_plain(patch) for patch in patches]
    first = patches[0]
    if len(patches) == 1:
        return first
    starts = np.cumsum([0] + [patch.shape[0] + 1 for patch in patches])
    shape = (starts[-1] - 1, *np.max([patch.shape for patch in patches], axis=0)[1:])

    def joined(parts: list[Any]) -> Any:
        if parts[0] is None:
            return None
        whole = np.zeros(shape + parts[0].shape[len(shape) :], parts[0].dtype)
        for start, part in zip(starts, parts, strict=False):
            whole[start : start + len(part), *map(slice, part.shape[1:])] = part
        return whole

    return Observation(
        joined([patch.data for patch in patches]),
        joined([np.ones(p.shape, bool) if p.mask is None else p.mask for p in patches]),
        first.spacing,
        joined([patch.missing for patch in patches]),
        joined([patch.seeds for patch in patches]),
        joined([patch.atlas for patch in patches]),
    )


def _plain(image: Observation) -> Observation:
    if image.projection is None and image.shading is None:
        return image
    values, known = image.values()
    data, missing = values.reshape(*image.shape, -1), ~known.reshape(image.shape)
    return replace(image, data=data, missing=missing, projection=None, shading=None)
