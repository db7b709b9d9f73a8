"""Turning values and labels into colours."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

OUTSIDE = "#dfe6ee"
_SAMPLE_SIZE = 200_000
# Okabe and Ito's colours, which colour-blind readers can tell apart, from dark to light.
_FEW = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#444444")


def class_colours(count: int) -> list[Any]:
    """One distinct colour for each class."""
    if count <= len(_FEW):
        return list(_FEW[:count])
    if count <= 20:
        return list(colormaps["tab20"](np.arange(count)))
    return list(colormaps["turbo"](np.linspace(0, 1, count)))


def as_float(values: NDArray[Any]) -> NDArray[np.float64]:
    """The values with NaN wherever they are masked or infinite."""
    return np.asarray(np.ma.masked_invalid(values.astype(np.float64)).filled(np.nan))


def value_range(values: NDArray[Any]) -> tuple[float, float]:
    """Limits that ignore missing values and a few outliers."""
    finite = values[np.isfinite(values)]
    if finite.size == 0:
        return 0.0, 1.0
    low, high = np.percentile(finite[:: 1 + finite.size // _SAMPLE_SIZE], [0.5, 99.5])
    if low == high:
        low, high = finite.min(), finite.max()
    return float(low), float(high if high > low else low + 1)


def displayable(planes: list[NDArray[Any]]) -> tuple[list[NDArray[np.float64]], str]:
    """Planes on one scale from 0 to 1, as grey or RGB, and what the colours mean.

    Two channels become magenta and green, and more than three become principal components.
    """
    channels = planes[0].shape[2] if planes[0].ndim == 3 else 1
    if channels == 3 and planes[0].dtype == np.uint8:
        return [as_float(plane) / 255 for plane in planes], ""
    shown = [as_float(plane).reshape(*plane.shape[:2], channels) for plane in planes]
    pixels = np.concatenate([plane.reshape(-1, channels) for plane in shown])
    meaning = "2 channels" if channels == 2 else ""
    if channels > 3:
        mixing = _principal_axes(pixels)
        shown, pixels = [plane @ mixing for plane in shown], pixels @ mixing
        meaning = f"{channels} channels, 3 principal components"
    low, high = np.transpose([value_range(band) for band in pixels.T])
    bands = {1: 0, 2: [0, 1, 0]}.get(channels, [0, 1, 2])
    return [np.clip((plane - low) / (high - low), 0, 1)[..., bands] for plane in shown], meaning


def _principal_axes(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    sample = pixels[:: 1 + len(pixels) // _SAMPLE_SIZE]
    sample = sample[np.isfinite(sample).all(axis=1)]
    centred = sample - sample.sum(axis=0) / max(len(sample), 1)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-4:-1]
    return np.asarray(axes * np.where(axes.sum(axis=0) < 0, -1, 1))
