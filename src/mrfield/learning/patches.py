"""A mosaic of patches that stands in for a large image while parameters are fitted."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.layout import evenly_spread
from mrfield.model.lattice import Window
from mrfield.model.observation import Observation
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
    lattice = image.lattice()
    if lattice.sites <= sites:
        return _crop(image, lattice.box)
    windows = _tiling(lattice.box, sites // _PATCHES)
    if len(windows) > _MOST_SURVEYED:
        windows = [windows[i] for i in evenly_spread(len(windows), _MOST_SURVEYED)]
    survey = np.array(parallel_map(lambda w: _summary(_crop(image, w)), windows, threads))
    return _stack([_crop(image, windows[i]) for i in _chosen(survey, sites)])


def _crop(image: Observation, window: Window) -> Observation:
    mask, missing = (None if part is None else part[window] for part in (image.mask, image.missing))
    return Observation(image.data[window], mask, image.spacing, missing)


def _tiling(box: Window, cells: int) -> list[Window]:
    """Windows of about `cells` cells, as near to cubes as the box allows, that cover it."""
    extent = [side.stop - side.start for side in box]
    cuts: list[list[slice]] = [[] for _ in box]
    for done, axis in enumerate(np.argsort(extent, kind="stable")):
        pieces = max(round(extent[axis] / cells ** (1 / (len(box) - done))), 1)
        ends = box[axis].start + np.arange(pieces + 1) * extent[axis] // pieces
        cuts[axis] = [slice(*pair) for pair in itertools.pairwise(ends.tolist())]
        cells = max(cells * pieces // extent[axis], 1)
    return list(itertools.product(*cuts))


def _summary(patch: Observation) -> tuple[float, float, float, float]:
    """The number of sites with data, their mean, and their least and greatest local means."""
    values, known = patch.values()
    if not known.any():
        return 0, 0, 0, 0
    level = np.where(known, values @ np.ones(patch.channels), 0)
    count, mean = int(np.count_nonzero(known)), level.sum() / np.count_nonzero(known)
    local = ((level - mean) * known).reshape(patch.shape)
    side = round(_BOX_CELLS ** (1 / local.ndim))
    for axis, length in enumerate(patch.shape):
        local = np.add.reduceat(local, np.arange(0, length, side), axis) / side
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


def _stack(patches: list[Observation]) -> Observation:
    first = patches[0]
    starts = np.cumsum([0] + [patch.shape[0] + 1 for patch in patches])
    shape = (starts[-1] - 1, *np.max([patch.shape for patch in patches], axis=0)[1:])
    data = np.zeros((*shape, first.channels), first.data.dtype)
    mask, missing = np.zeros(shape, bool), np.zeros(shape, bool)
    for start, patch in zip(starts, patches, strict=False):
        window = (slice(start, start + patch.shape[0]), *map(slice, patch.shape[1:]))
        data[window] = patch.data
        mask[window] = True if patch.mask is None else patch.mask
        missing[window] = False if patch.missing is None else patch.missing
    return Observation(data, mask, first.spacing, missing)
