"""The figure of a segmentation: input, labels and uncertainty."""

from typing import Any, Protocol

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from mrfield.checks import axis_spacing
from mrfield.plots.colours import as_float, class_colours
from mrfield.plots.panels import add_scale, new_figure, panel_grid, show, show_input
from mrfield.plots.views import View, channels_last, views_of

_DOUBT = "chance that the label is wrong"
_MOST_TICKS = 12


class Labelling(Protocol):
    """What the figure needs of a result."""

    @property
    def labels(self) -> NDArray[Any]: ...
    @property
    def classes(self) -> ArrayLike: ...
    @property
    def uncertainty(self) -> NDArray[Any] | None: ...


def segmentation_figure(
    image: ArrayLike,
    result: Labelling,
    *,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    upright: bool = False,
    title: str | None = None,
) -> Figure:
    """Show an input beside its labels and their uncertainty.

    A signal is drawn as curves, and a volume as three orthogonal slices through the middle of
    the labelled region.

    Parameters
    ----------
    image, spacing, channel_axis
        As they were given to `mrfield.segment`.
    result : Segmentation
        Uncertainty is left out if its estimator has none.
    upright : bool
        Run the first axis to the right and the second up. Choose this for NIfTI volumes.
    title : str, optional

    Returns
    -------
    matplotlib.figure.Figure
        Save it with ``savefig``; a notebook shows it.
    """
    shape = result.labels.shape
    values = channels_last(image, channel_axis, shape)
    steps = axis_spacing(spacing, len(shape))
    if len(shape) == 1:
        return _signal_figure(values, result, steps[0], title)
    inside = np.isin(result.labels, np.asarray(result.classes))
    return _image_figure(values, result, views_of(inside, steps, upright), title)


def _ranks(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.float64]:
    """Each label's place among the classes, and NaN outside the mask."""
    ranks = np.full(labels.shape, np.nan)
    for rank, label in enumerate(classes):
        ranks[labels == label] = rank
    return ranks


def _image_figure(
    image: NDArray[Any], result: Labelling, views: list[View], title: str | None
) -> Figure:
    classes, uncertainty = np.asarray(result.classes), result.uncertainty
    headings = ["Input", "Labels", *([] if uncertainty is None else ["Uncertainty"])]
    figure, grid = panel_grid(views, headings, title)
    show_input(grid[:, 0], views, image)

    count = len(classes)
    ranks = [_ranks(view.of(result.labels), classes) for view in views]
    style = {"cmap": ListedColormap(class_colours(count)), "interpolation_stage": "rgba"}
    for axes, plane in zip(grid[:, 1], ranks, strict=True):
        shown = show(axes, plane, vmin=-0.5, vmax=count - 0.5, **style)
    ticks = range(0, count, -(-count // _MOST_TICKS))
    add_scale(figure, grid[:, 1], shown, "class").set_ticks(
        list(ticks), labels=[str(classes[tick]) for tick in ticks]
    )

    if uncertainty is not None:
        planes = [
            np.where(np.isnan(r), r, v.of(uncertainty)) for r, v in zip(ranks, views, strict=True)
        ]
        top = max(float(np.nanmax(plane, initial=0.5)) for plane in planes)
        for axes, plane in zip(grid[:, 2], planes, strict=True):
            shown = show(axes, plane, cmap="magma", vmin=0, vmax=top)
        add_scale(figure, grid[:, 2], shown, _DOUBT)
    return figure


def _signal_figure(
    signal: NDArray[Any], result: Labelling, step: float, title: str | None
) -> Figure:
    classes, uncertainty = np.asarray(result.classes), result.uncertainty
    rows = 2 if uncertainty is None else 3
    figure = new_figure(10, 1.9 * rows, title)
    panels = figure.subplots(rows, sharex=True)
    position, ranks = np.arange(len(signal)) * step, _ranks(result.labels, classes)
    panels[0].plot(position, as_float(signal), lw=0.7, color="0.25" if signal.ndim == 1 else None)
    panels[0].set_title("Input")
    panels[1].plot(position, ranks, drawstyle="steps-mid", color="0.7", lw=0.7)
    for rank, colour in enumerate(class_colours(len(classes))):
        panels[1].plot(position, np.where(ranks == rank, rank, np.nan), color=colour, lw=4)
    ticks = range(0, len(classes), -(-len(classes) // 6))
    panels[1].set_yticks(ticks, labels=[str(classes[tick]) for tick in ticks])
    panels[1].set(title="Labels", ylabel="class")
    if uncertainty is not None:
        doubt = np.where(np.isnan(ranks), np.nan, uncertainty)
        panels[2].plot(position, doubt, drawstyle="steps-mid", color="#b5367a", lw=1)
        top = float(np.nanmax(doubt, initial=0.5))
        panels[2].set(title="Uncertainty", ylabel="chance of error", ylim=(0, 1.05 * top))
    panels[-1].set_xlabel("position")
    return figure
