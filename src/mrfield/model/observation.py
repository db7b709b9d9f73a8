"""An image as users pass it, checked and seen as values on sites."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.energy import LazyCost
from mrfield.model.lattice import Lattice, Window
from mrfield.model.noise import Noise
from mrfield.model.noise.base import Table
from mrfield.model.shading import Shading
from mrfield.parallel import CHUNK, chunks, parallel_map

_LARGEST = 1e150  # a value whose square would overflow is no measurement
_DEAREST = 1e30


@dataclass(frozen=True, eq=False)
class Observation:
    """Values on a grid.

    Attributes
    ----------
    data
        Shape (*shape, channels), in the user's own type. It may be a view of the user's array.
    mask
        True at the sites, or None if every cell is one.
    spacing
        The distance between cells along each axis.
    missing
        True where the data mean nothing, or None. NaN and infinity are missing anyway.
    seeds
        1 to K where a site's class is known and 0 elsewhere, or None.
    atlas
        Each cell's prior odds of each class, shape (*shape, K), or None.
    projection, shading
        What `values` applies to `data`, in this order: a matrix that combines the channels into
        fewer, and a field to remove.
    """

    data: NDArray[Any]
    mask: NDArray[np.bool_] | None
    spacing: tuple[float, ...]
    missing: NDArray[np.bool_] | None = None
    seeds: NDArray[np.uint8] | None = None
    atlas: NDArray[Any] | None = None
    projection: Table | None = None
    shading: Shading | None = None

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        nodata: float | None = None,
    ) -> Self:
        """Check the data options that all tasks share."""
        array = checks.real_array("image", image)
        axis = checked_channel_axis(array.shape, channel_axis, spacing)

        def channels_last(cells: NDArray[Any]) -> NDArray[Any]:
            return cells[..., None] if axis is None else np.moveaxis(cells, axis, -1)

        data = channels_last(array)
        checks.fits_in_memory(data.nbytes, f"an image of shape {array.shape}")
        missing: Any = None
        if np.ma.is_masked(image):
            missing = channels_last(np.ma.getmaskarray(np.asanyarray(image))).any(axis=-1)
        if nodata is not None:
            blank = (data == checks.any_number("nodata", nodata)).all(axis=-1)
            missing = blank if missing is None else missing | blank
        shape = data.shape[:-1]
        steps = checks.axis_spacing(spacing, len(shape))
        return cls(np.ascontiguousarray(data), checks.site_mask(mask, shape), steps, missing)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the grid, without channels."""
        return self.data.shape[:-1]

    @property
    def channels(self) -> int:
        """The number of values at each cell."""
        return int((self.data if self.projection is None else self.projection).shape[-1])

    @property
    def guided(self) -> bool:
        """Whether seeds or an atlas say which class is which."""
        return self.seeds is not None or self.atlas is not None

    def crop(self, window: Window) -> Self:
        """The cells that `window` slices out. No others are read, so the arrays may be lazy."""

        def part(array: Any) -> Any:
            return None if array is None else np.ascontiguousarray(array[window])

        strides = [side.step or 1 for side in window]
        return replace(
            self,
            data=part(self.data),
            mask=part(self.mask),
            spacing=tuple(np.multiply(self.spacing, strides).tolist()),
            missing=part(self.missing),
            seeds=part(self.seeds),
            atlas=part(self.atlas),
            shading=self.shading and self.shading.within(window),
        )

    def detached(self, threads: int = 1) -> Self:
        """A copy that later changes to the user's array cannot reach."""
        atlas = None if self.atlas is None else _copied(self.atlas, threads)
        return replace(self, data=_copied(self.data, threads), atlas=atlas)

    def lattice(self, connectivity: int = 1, diagonal: float = 1.0) -> Lattice:
        """The sites, joined to their neighbours."""
        return Lattice(
            self.shape,
            mask=self.mask,
            spacing=self.spacing,
            connectivity=connectivity,
            diagonal=diagonal,
        )

    def values(self, cells: slice = slice(None)) -> tuple[Table, NDArray[np.bool_]]:
        """Some cells of the flattened grid: their values, and which are sites with data."""
        values = self.data.reshape(-1, self.data.shape[-1])[cells].astype(np.float64)
        known = np.ones(len(values), bool)
        if self.data.dtype.kind == "f":
            for channel in values.T:
                known &= np.abs(channel) < _LARGEST
        if self.mask is not None:
            known &= self.mask.reshape(-1)[cells]
        if self.missing is not None:
            known &= ~self.missing.reshape(-1)[cells]
        if self.projection is not None or self.shading is not None:
            values[~known] = 0
        if self.projection is not None:
            values = values @ self.projection
        if self.shading is not None:
            values = self.shading.removed(values, self.shading.field(self.shape, cells))
        return values, known

    def prior_cost(self, classes: int, cells: slice = slice(None)) -> Table:
        """What the atlas and the seeds charge for each class at some cells, shape (n, K)."""
        count = len(range(*cells.indices(int(np.prod(self.shape)))))
        cost = np.zeros((classes, count))
        if self.atlas is not None:
            odds = np.ascontiguousarray(self.atlas.reshape(-1, classes)[cells].T, np.float64)
            most = odds.max(axis=0)
            with np.errstate(divide="ignore", invalid="ignore"):
                np.copyto(cost, -np.log(odds / most), where=most > 0)
        if self.seeds is not None:
            seeds = self.seeds.reshape(-1)[cells]
            (seeded,) = np.nonzero(seeds)
            cost[:, seeded] = np.inf
            cost[seeds[seeded] - 1, seeded] = 0
        return cost.T

    def cost(self, noise: Noise, evidence: float = 1.0) -> LazyCost:
        """The cost of each class at each cell, in which a datum counts for `evidence`."""
        classes = len(noise.means)

        def rows(cells: slice) -> Table:
            values, known = self.values(cells)
            if known.all():
                cost = noise.cost(values)
            else:
                cost = np.zeros((classes, len(values))).T
                for row, computed in zip(cost.T, noise.cost(values[known]).T, strict=True):
                    row[known] = computed
            if evidence != 1:
                cost = cost * evidence
            if self.guided:  # no datum may forbid the only class that a seed allows
                cost = np.minimum(cost, _DEAREST) + self.prior_cost(classes, cells)
            return cost

        return LazyCost(classes, rows)


def _copied(array: NDArray[Any], threads: int) -> NDArray[Any]:
    """A copy's time goes on touching fresh memory, which threads can share."""
    copy = np.empty(array.shape, array.dtype)
    pieces = chunks(len(array), 64 * CHUNK * len(array) // array.size + 1)
    parallel_map(lambda rows: np.copyto(copy[rows], array[rows]), pieces, threads)
    return copy


def may_be_colour(shape: tuple[int, ...], spacing: ArrayLike | None) -> bool:
    """Whether an array looks like an RGB or RGBA picture, and no spacing says it is a volume."""
    looks = len(shape) == 3 and shape[-1] in (3, 4) and min(shape[:2]) > 4
    return looks and np.asarray(spacing).size != 3


def checked_channel_axis(
    shape: tuple[int, ...], channel_axis: int | None, spacing: ArrayLike | None
) -> int | None:
    """The axis of an image of `shape` that holds channels, if it has one."""
    ndim = len(shape)
    if channel_axis is not None:
        if not 2 <= ndim <= 4:
            raise ValueError(f"an image with channels has 2 to 4 axes, but its shape is {shape}")
        return checks.whole_number("channel_axis", channel_axis, -ndim, ndim - 1)
    if ndim > 3:
        raise ValueError(
            f"an image has at most 3 spatial axes, but its shape is {shape}; "
            "if one axis holds channels, name it with channel_axis"
        )
    if may_be_colour(shape, spacing):
        raise ValueError(
            f"is the image of shape {shape} in colour, or a volume? Pass channel_axis=-1 for "
            "colour, or spacing=(1, 1, 1) for a volume"
        )
    return None
