"""Edge weights under which the cut edges add up to the Euclidean size of a boundary.

A flat boundary with unit normal n cuts |n . e| / (the cell's size) edges of step e for each unit
of its size. The Cauchy-Crofton formula makes the weighted sum right on average over n. The weights
here also keep the worst direction as near the truth as the spacing lets them.
"""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.lattice import Lattice, Offset, forward_offsets

_NORMALS = 24  # along each side of a grid of directions
_REWEIGHTINGS = 12


def length_lattice(
    shape: tuple[int, ...], *, mask: ArrayLike | None = None, spacing: ArrayLike | None = None
) -> tuple[Lattice, float]:
    """A lattice with every neighbour, and the size of boundary that a weight of 1 stands for."""
    plain = Lattice(shape, spacing=spacing, connectivity=len(shape))
    least = min(plain.spacing)
    steps = tuple(step / least for step in plain.spacing)
    sizes = _edge_sizes(steps, tuple(length > 1 for length in shape))
    unit = max(sizes.values(), default=1.0)
    factors = {d: sizes.get(d, 0.0) / unit / float(plain.weight(d)) for d in plain.directions}
    lattice = Lattice(
        shape, mask=mask, spacing=spacing, connectivity=len(shape), edge_weights=factors
    )
    return lattice, unit * least ** (len(shape) - 1)


def boundary_length(
    labels: ArrayLike, *, mask: ArrayLike | None = None, spacing: ArrayLike | None = None
) -> float:
    """The length of the boundaries between labels in an image, or their area in a volume.

    The border of the image and of the mask does not count. A signal gives its number of jumps.
    """
    regions = checks.real_array("labels", labels)
    lattice, unit = length_lattice(regions.shape, mask=mask, spacing=spacing)
    return unit * sum(
        float(weights[regions[here] != regions[there]].sum(dtype=np.float64))
        for here, there, weights in lattice.edges()
    )


@functools.lru_cache(maxsize=32)
def _edge_sizes(spacing: tuple[float, ...], long_axes: tuple[bool, ...]) -> dict[Offset, float]:
    """The size of boundary that an edge of each direction stands for."""
    from scipy.optimize import nnls  # slow to import

    ndim = len(spacing)
    offsets = [d for d in forward_offsets(ndim, ndim) if not np.any(d, where=~np.array(long_axes))]
    if not offsets:
        return {}
    steps = (np.array(offsets) * spacing)[:, long_axes]
    crossings = np.abs(_normals(sum(long_axes)) @ steps.T) / math.prod(spacing)
    # Mirror images share a weight, so normals with no negative part stand for all.
    kinds, kind_of = np.unique(np.abs(offsets), axis=0, return_inverse=True)
    table = crossings @ np.eye(len(kinds))[kind_of.reshape(-1)]
    emphasis = np.ones(len(table))
    for _ in range(_REWEIGHTINGS):  # Lawson's steps from least squares towards the least worst
        sizes = nnls(table * np.sqrt(emphasis)[:, None], np.sqrt(emphasis))[0]
        emphasis *= np.sqrt(np.abs(table @ sizes - 1) + 1e-6)
        emphasis /= emphasis.mean()
    return dict(zip(offsets, sizes[kind_of.reshape(-1)].tolist(), strict=True))


def _normals(ndim: int) -> NDArray[np.float64]:
    """Unit vectors with no negative part, alike under any exchange of axes."""
    points = np.indices((_NORMALS + 1,) * ndim).reshape(ndim, -1).T
    points = points[points.sum(axis=1) == _NORMALS]
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))
