"""The figures, each drawn from a fresh computation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mrfield.inference import Estimator
from mrfield.model import Energy, Lattice, Potts
from mrfield.paper.experiments import COLUMNS, error_ratio, ising_example, through_channel
from mrfield.plots.panels import new_figure
from mrfield.segmentation.mumford_shah import mumford_shah
from mrfield.segmentation.restore import restore
from mrfield.segmentation.segment import segment

_PANEL_INCHES = 1.9


def figure_1() -> Figure:
    """A binary field, its noisy copy, and the MAP and MPM estimates."""
    patterns, _ = ising_example()
    names = ("Field, $T_0$ = 1.74", "Observed", *COLUMNS[2:5])
    panels = {
        f"({letter}) {name}": patterns[column]
        for letter, name, column in zip("abcde", names, COLUMNS, strict=False)
    }
    return _strip(panels, patterns["f"])


def figure_2() -> Figure:
    """The ratio of the errors of MAP and MPM on a 2 x 2 net."""
    temperatures, rates = np.linspace(0.1, 3.5, 341), np.linspace(0.002, 0.498, 249)
    ratios = np.array([error_ratio(temperature, rates) for temperature in temperatures])
    figure = new_figure(8.5, 3.4, None)
    curves, plane = figure.subplots(1, 2)
    for temperature in (0.2, 0.72, 1.2, 1.74, 2.5):
        curves.plot(rates, error_ratio(temperature, rates), label=f"$T_0$ = {temperature}")
    curves.set(xlabel="error rate", ylabel="error of MAP / error of MPM")
    curves.legend(fontsize="small", frameon=False)
    shown = plane.pcolormesh(rates, temperatures, ratios, vmin=1, cmap="magma_r")
    plane.set(xlabel="error rate", ylabel="$T_0$")
    figure.colorbar(shown, label=f"ratio: least {ratios.min():.3f}, most {ratios.max():.3f}")
    return figure


def figure_3() -> Figure:
    """A drawn pattern at an error rate of 0.35, restored with no parameter given."""
    truth = _drawing().view(np.uint8)
    seen = through_channel(truth, 0.35, rng=0)
    panels = {"(a) Drawing": truth, "(b) Observed": seen}
    for name, result in (
        ("(c) Whiteness", restore(seen, fit="whiteness")),
        ("Default", restore(seen)),
    ):
        panels[f"{name}, rate {result.model.error_rate:.2f}"] = result.labels
    return _strip(panels, truth)


def mode_and_mean() -> Figure:
    """A posterior over levels whose mode lies far from its mean."""
    levels = np.linspace(0, 6, 121)
    density = sum(
        share / width * np.exp(-0.5 * ((levels - centre) / width) ** 2)
        for share, centre, width in ((0.25, 0.5, 0.15), (0.75, 3.37, 0.8))
    )
    energy = Energy(Lattice((1,)), -np.log(density)[None], Potts(0))
    mode, mean = (Estimator.of(name)(energy, None, levels) for name in ("map", "tpm"))
    figure = new_figure(5.5, 3, None)
    axes = figure.subplots()
    axes.fill_between(levels, density / np.trapezoid(density, levels), color="0.8")
    for name, estimate, colour in (("mode (MAP)", mode, "C3"), ("mean (TPM)", mean, "C0")):
        level = levels[estimate.labels[0]]
        axes.axvline(level, color=colour, label=f"{name}: {level:.2f}")
    axes.set(xlabel="state", ylabel="posterior density", xlim=(0, 6), ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def equal_means() -> Figure:
    """Two regions of one mean, told apart by their sigmas."""
    truth = _drawing()
    image = np.random.default_rng(0).standard_normal(truth.shape) * (1 + 1.5 * truth)
    panels = {
        "Truth": truth,
        "Mean 0, sigma 1 and 2.5": image,
        "Mumford-Shah, one sigma": mumford_shah(image, noise="gaussian-shared").labels - 1,
        "Mumford-Shah": mumford_shah(image).labels - 1,
        "MPM": segment(image, 2).labels - 1,
    }
    return _strip(panels, truth)


def _drawing() -> NDArray[np.bool_]:
    """A ring, a square and a triangle."""
    row, column = np.indices((128, 128))
    radius = np.hypot(row - 40, column - 42)
    square = (abs(row - 36) < 18) & (abs(column - 102) < 18)
    triangle = (row < 118) & (row - 68 > abs(column - 78))
    return np.asarray((radius > 14) & (radius < 32) | square | triangle)


def _strip(panels: dict[str, NDArray[Any]], truth: NDArray[Any]) -> Figure:
    """Images side by side, with the error of each pattern that is not the truth."""
    figure = new_figure(_PANEL_INCHES * len(panels), _PANEL_INCHES + 0.6, None)
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        pattern = image.dtype.kind != "f"
        low, high = (0, 1) if pattern else np.quantile(image, [0.01, 0.99])
        axes.imshow(image, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize="small")
        if pattern and image is not truth:
            axes.set_xlabel(f"{np.mean(image != truth):.1%} wrong", fontsize="small")
    return figure


FIGURES: dict[str, Callable[[], Figure]] = {
    "figure-1": figure_1,
    "figure-2": figure_2,
    "figure-3": figure_3,
    "mode-and-mean": mode_and_mean,
    "equal-means": equal_means,
}
