"""The figure of a surface: input, shaded relief with its breaks, and error bars."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LightSource, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from mrfield.model.observation import Observation
from mrfield.plots.panels import add_scale, new_figure, panel_grid, show, show_input
from mrfield.plots.views import View, views_of
from mrfield.surface.result import Surface

_BREAK = (0.9, 0.1, 0.1)
_TYPICAL_SLOPE = 0.4  # what the shading makes of the surface's usual slope, whatever its units


def surface_figure(
    depth: ArrayLike,
    surface: Surface,
    *,
    nodata: float | None = None,
    title: str | None = None,
) -> Figure:
    """Show the data beside the shaded surface, its breaks and its standard deviation.

    A surface with one axis is drawn as a curve, and one with channels as a picture.

    Parameters
    ----------
    depth, nodata
        As they were given to `mrfield.reconstruct`.
    surface
        Its result. The error bars are left out if its estimator has none.
    title : str, optional

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``; a notebook shows it.
    """
    if np.shape(depth) != surface.values.shape:
        raise ValueError(
            f"the surface has shape {surface.values.shape} but the data have {np.shape(depth)}"
        )
    image = Observation.of(depth, channel_axis=surface.channel_axis, nodata=nodata)
    data, known = image.values()
    data[~known] = np.nan
    data = data.reshape(image.data.shape)
    values, std = (_channels_last(array, surface) for array in (surface.values, surface.std))
    if len(image.shape) == 1:
        return _curve_figure(data, values, std, surface, title)
    (view,) = views_of(np.ones(image.shape, bool), surface.spacing, upright=False)
    headings = ["Data", "Surface and breaks", *([] if std is None else ["Error bar"])]
    figure, grid = panel_grid([view], headings, title)
    if image.channels == 1:
        _show_relief(figure, grid, _thinned(view, data[..., 0]), view.of(values[..., 0]), view)
    else:
        show_input(grid[:, 0], [view], data)
        show_input(grid[:, 1], [view], values)
    strength = _thinned(view, surface.breaks.max(axis=0))
    grid[0, 1].imshow(np.dstack([np.full((*strength.shape, 3), _BREAK), strength]), aspect="auto")
    if std is not None:
        plane = view.of(std).mean(axis=-1)
        top = float(np.nanquantile(plane, 0.99))
        shown = show(grid[0, 2], plane, cmap="magma", vmin=0, vmax=top)
        add_scale(figure, grid[:, 2], shown, "standard deviation")
    return figure


def _channels_last(array: Any, surface: Surface) -> Any:
    if array is None:
        return None
    axis = surface.channel_axis
    return array[..., None] if axis is None else np.moveaxis(array, axis, -1)


def _thinned(view: View, cells: NDArray[Any]) -> NDArray[Any]:
    """The greatest of the cells behind each pixel, so that no sample or line is skipped."""
    for axis, part in enumerate(view.index):
        cells = np.fmax.reduceat(cells, np.arange(cells.shape[axis])[part], axis)
    return cells


def _show_relief(
    figure: Figure, grid: NDArray[Any], data: NDArray[Any], heights: NDArray[Any], view: View
) -> None:
    low, high = np.nanquantile(heights, [0.005, 0.995])
    scale = ScalarMappable(Normalize(low, high), colormaps["viridis"])
    show(grid[0, 0], data, cmap=scale.cmap, norm=scale.norm, interpolation_stage="rgba")
    colours = scale.to_rgba(heights)[..., :3] * (0.35 + 0.85 * _light(heights, view)[..., None])
    show(grid[0, 1], np.where(np.isnan(heights)[..., None], np.nan, colours.clip(0, 1)))
    add_scale(figure, grid[:, 0], scale, "height")
    add_scale(figure, grid[:, 1], scale, "height; breaks in red")


def _light(heights: NDArray[Any], view: View) -> NDArray[np.float64]:
    """How squarely each pixel faces a lamp in the upper left."""
    if min(heights.shape) < 2:
        return np.full(heights.shape, 0.75)
    steps = np.divide(view.extent[::-1], heights.shape)
    slopes = np.nan_to_num(np.gradient(heights.astype(np.float64), *steps))
    down, across = slopes * _TYPICAL_SLOPE / (np.quantile(np.hypot(*slopes), 0.75) or 1)
    normals = np.dstack([-across, down, np.ones_like(down)])
    facing = normals @ LightSource(315, 45).direction / np.linalg.norm(normals, axis=-1)
    return np.asarray(facing.clip(0, 1))


def _curve_figure(
    data: NDArray[Any], values: NDArray[Any], std: Any, surface: Surface, title: str | None
) -> Figure:
    figure = new_figure(10, 4.5, title)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    position = surface.origin[0] + np.arange(len(data)) * surface.spacing[0]
    upper.plot(position, data, ".", color="0.55", markersize=3)
    for channel, curve in enumerate(upper.plot(position, values)):
        if std is not None:
            ends = (values[:, channel] + sign * 2 * std[:, channel] for sign in (-1, 1))
            upper.fill_between(position, *ends, color=curve.get_color(), alpha=0.25, lw=0)
    upper.set_title("Data and estimate" + ("" if std is None else ", ±2 standard deviations"))
    lower.plot(position + surface.spacing[0] / 2, surface.breaks[0], color=_BREAK, lw=1)
    lower.set(ylabel="chance of a break", xlabel="position", ylim=(0, 1.05))
    return figure
