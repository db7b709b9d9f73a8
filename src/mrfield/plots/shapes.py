"""Figures of shape priors, of fits and of tracks."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from mrfield.checks import axis_spacing, real_number
from mrfield.plots.colours import displayable
from mrfield.plots.panels import new_figure, panel_grid, show, show_input
from mrfield.plots.views import View, channels_last, views_of
from mrfield.shape.curves import Reals
from mrfield.shape.prior import ShapePrior
from mrfield.shape.result import ShapeFit

_CONTOUR = "#ffd500"
_EDGED = [patheffects.withStroke(linewidth=3, foreground="black")]
_DRAWS = 600
_NEAREST = 4  # examples that a close-up keeps in view
_MOST_SILHOUETTES = 36
_MAP_SIDE = 120


def shape_density_figure(
    prior: ShapePrior, fit: ShapeFit | None = None, *, title: str | None = None
) -> Figure:
    """Show a prior's training shapes beside its density in a 2-D projection.

    Parameters
    ----------
    prior : ShapePrior
    fit : ShapeFit, optional
        Its descent is drawn as a white path over the density.
    title : str, optional

    Returns
    -------
    matplotlib.figure.Figure
    """
    count = 2 if fit is None else 3
    figure = new_figure(4 * count, 4.9, title)
    panels, shapes = figure.subplots(1, count), prior.shapes
    _draw_silhouettes(panels[0], shapes[:: -(-len(shapes) // _MOST_SILHOUETTES)])
    examples, draws = prior.project(shapes), prior.project(prior.sample(_DRAWS))
    panels[1].set_title("Density in a 2-D projection")
    _draw_density(panels[1], examples, draws, around=np.concatenate([examples, draws]))
    if fit is not None:
        path = prior.project(fit.path)
        nearest = examples[cdist(examples, path).min(axis=1).argsort()[:_NEAREST]]
        panels[2].set_title("Descent in shape space, close up")
        _draw_density(panels[2], examples, draws, around=np.concatenate([path, nearest]))
        for axes in panels[1:]:
            _draw_path(axes, path)
    panels[-1].legend(fontsize="small", ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0))
    return figure


def _draw_silhouettes(axes: Axes, shapes: Reals) -> None:
    across, pitch = int(np.ceil(np.sqrt(len(shapes)))), 2.1 * np.abs(shapes).max()
    for index, shape in enumerate(shapes):
        row, column = divmod(index, across)
        axes.fill(shape[:, 1] + pitch * column, -shape[:, 0] - pitch * row, color="0.2", lw=0)
    axes.set(title="Training shapes", aspect="equal")
    axes.set_axis_off()


def _draw_density(axes: Axes, examples: Reals, draws: Reals, around: Reals) -> None:
    """A smoothed cloud of draws, in a square that holds the points `around`."""
    middle = (around.min(axis=0) + around.max(axis=0)) / 2
    half = 0.65 * np.ptp(around, axis=0).max() + 1e-3
    x, y = np.meshgrid(*(np.linspace(m - half, m + half, _MAP_SIDE) for m in middle))
    blur = max(0.08 * half, np.median(np.sort(cdist(draws, draws))[:, _DRAWS // 40]))
    apart = cdist(np.column_stack([x.ravel(), y.ravel()]), draws) / blur
    density = np.exp(-(apart**2) / 2).mean(axis=1).reshape(x.shape)
    axes.contourf(x, y, np.sqrt(density), levels=12, cmap="viridis")
    axes.set(xticks=[], yticks=[], aspect="equal", autoscale_on=False)
    axes.plot(*examples.T, "o", ms=4, color="#d55e00", mec="black", mew=0.4, label="examples")


def _draw_path(axes: Axes, path: Reals) -> None:
    axes.plot(*path.T, color="white", lw=1.5, path_effects=_EDGED)
    axes.plot(*path[0], "s", color="white", mec="black", label="start")
    axes.plot(*path[-1], "*", ms=12, color="white", mec="black", label="end")


def shape_fit_figure(
    image: ArrayLike,
    fits: ShapeFit | Mapping[str, ShapeFit],
    *,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    title: str | None = None,
) -> Figure:
    """Show an image, and beside it each fit's contour with the one that it started from.

    Parameters
    ----------
    image, spacing, channel_axis
        As they were given to `mrfield.fit_shape`.
    fits : ShapeFit or dict of ShapeFit
        Several are shown side by side under their names.
    title : str, optional

    Returns
    -------
    matplotlib.figure.Figure
    """
    named = fits if isinstance(fits, Mapping) else {"Fit": fits}
    for fit in named.values():
        values, view = _plane(image, fit, spacing, channel_axis)
    if not named:
        raise ValueError("there are no fits to show")
    figure, grid = panel_grid([view], ["Input", *named], title)
    for column in grid.T:
        show_input(column, [view], values)
    for axes, fit in zip(grid[0, 1:], named.values(), strict=True):
        axes.title.set_parse_math(False)
        _trace(_line(axes, color="#56b4e9", lw=1, ls="--"), fit.path[0], view)
        _trace(_line(axes, color=_CONTOUR, lw=1.5, path_effects=_EDGED), fit.contour, view)
        axes.set_xlabel(f"confidence {fit.confidence:.2f}; dashed: start")
    return figure


def tracking_animation(
    frames: Iterable[ArrayLike],
    fits: Iterable[ShapeFit],
    *,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    fps: float = 12,
) -> FuncAnimation:
    """Play the frames with the tracked contour over them.

    Parameters
    ----------
    frames, spacing, channel_axis
        As they were given to `mrfield.track`.
    fits : iterable of ShapeFit
        One for each frame.
    fps : float
        Frames a second.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        Write it with ``save("track.gif", writer="pillow")``.
    """
    pictures, results = list(frames), list(fits)
    if not pictures or len(pictures) != len(results):
        raise ValueError(f"there are {len(pictures)} frames but {len(results)} fits")
    interval = 1000 / real_number("fps", fps)
    view = _plane(pictures[0], results[0], spacing, channel_axis)[1]
    width, height = 4 * np.clip(np.divide(view.extent, max(view.extent)), 0.4, 1)
    figure = Figure(figsize=(width, height), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()

    def picture(index: int) -> NDArray[Any]:
        values = _plane(pictures[index], results[index], spacing, channel_axis)[0]
        return np.nan_to_num(displayable([view.of(values)])[0][0])

    shown = show(axes, picture(0), cmap="gray", vmin=0, vmax=1)
    line = _line(axes, color=_CONTOUR, lw=1.5, path_effects=_EDGED)
    label = figure.text(0.02, 0.03, "", color="white", path_effects=_EDGED)

    def draw(index: int) -> list[Any]:
        fit = results[index]
        shown.set_data(picture(index))
        _trace(line, fit.contour, view)
        line.set_visible(fit.found)
        label.set_text(f"{index}: " + (f"confidence {fit.confidence:.2f}" if fit.found else "lost"))
        return [shown, line, label]

    return FuncAnimation(figure, draw, frames=len(results), interval=interval)


def _plane(
    image: ArrayLike, fit: ShapeFit, spacing: ArrayLike | None, channel_axis: int | None
) -> tuple[NDArray[Any], View]:
    values = channels_last(image, channel_axis, fit.shape)
    everywhere = np.broadcast_to(np.True_, fit.shape)
    return values, views_of(everywhere, axis_spacing(spacing, 2), upright=False)[0]


def _line(axes: Axes, **style: Any) -> Line2D:
    return axes.plot([], [], scalex=False, scaley=False, **style)[0]


def _trace(line: Line2D, contour: Reals, view: View) -> None:
    thinning = [part.step for part in view.index if isinstance(part, slice)]
    rows, columns = (np.vstack([contour, contour[0]]) / thinning).T
    line.set_data(columns, rows)
