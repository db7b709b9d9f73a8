"""Grids of image panels, which every figure is built from."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mrfield.plots.colours import OUTSIDE, displayable
from mrfield.plots.views import View

_PANEL_INCHES = 3.8
_MARGIN_INCHES = 0.1
_TALLEST_PANEL = 1.6
# A plane more elongated than this is stretched, or nothing could be seen in it.
_MOST_ELONGATION = 12


def new_figure(width: float, height: float, title: str | None) -> Figure:
    """An empty figure of a size in inches, with a title that is shown as typed."""
    height += 0.3 if title else 0
    margin = _MARGIN_INCHES / height
    layout = ConstrainedLayoutEngine(rect=(0, margin, 1, 1 - 1.5 * margin))
    figure = Figure(figsize=(width, height), dpi=130, layout=layout)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def panel_grid(
    views: list[View], headings: list[str], title: str | None
) -> tuple[Figure, NDArray[Any]]:
    """A figure and its axes, with a row for each view and a column for each heading."""
    heights = [min(_proportion(view), _TALLEST_PANEL) for view in views]
    shrink = 1 if len(views) == 1 else 0.8
    width, height = _PANEL_INCHES * shrink * np.array([len(headings), sum(heights)])
    figure = new_figure(width + 0.3, height + 1.2, title)
    grid = figure.subplots(len(views), len(headings), squeeze=False, height_ratios=heights)
    for row, view in zip(grid, views, strict=True):
        row[0].set_ylabel(view.caption.replace(", ", "\n"), fontsize="small")
        for axes in row:
            axes.set(xticks=[], yticks=[], facecolor=OUTSIDE, box_aspect=_proportion(view))
    for axes, heading in zip(grid[0], headings, strict=True):
        axes.set_title(heading)
    return figure, grid


def _proportion(view: View) -> float:
    width, height = view.extent
    return float(np.clip(height / width, 1 / _MOST_ELONGATION, _MOST_ELONGATION))


def show(axes: Axes, plane: NDArray[Any], **style: Any) -> AxesImage:
    """Fill a panel with a plane. NaN and masked pixels let the background through."""
    if plane.ndim == 3:
        plane = np.dstack([np.nan_to_num(plane), np.isfinite(plane).all(axis=2)])
    return axes.imshow(plane, aspect="auto", **style)


def show_input(column: NDArray[Any], views: list[View], image: NDArray[Any]) -> None:
    """Fill a column with the input, which is grey or has its channels last."""
    planes, meaning = displayable([view.of(image) for view in views])
    for axes, plane in zip(column, planes, strict=True):
        show(axes, plane, cmap=colormaps["gray"], vmin=0, vmax=1)
    column[-1].set_xlabel(meaning)


def add_scale(figure: Figure, column: NDArray[Any], shown: ScalarMappable, label: str) -> Colorbar:
    """A colour bar of fixed thickness under a column."""
    below = column[-1].inset_axes((0.05, 0, 0.9, 1))
    below.set_axes_locator(lambda _, renderer: _strip_below(figure, column[-1]))
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10])  # few enough for long numbers
    return figure.colorbar(shown, cax=below, orientation="horizontal", label=label, ticks=ticks)


def _strip_below(figure: Figure, axes: Axes) -> Any:
    box, inch = axes.get_position(), 1 / figure.get_figheight()
    left, width = box.x0 + 0.05 * box.width, 0.9 * box.width
    return box.from_bounds(left, box.y0 - 0.22 * inch, width, 0.13 * inch)
