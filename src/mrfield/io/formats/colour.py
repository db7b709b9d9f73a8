"""Palettes and alpha channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrfield.io.scan import without


def apply_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """Drop the last channel, and mask the pixels where it is zero."""
    data = without(pixels[..., :-1], pixels[..., -1:] == 0)
    return data[..., 0] if data.shape[-1] == 1 else data


def apply_palette(indices: NDArray[Any], table: NDArray[Any]) -> NDArray[Any]:
    """Look up RGB or RGBA rows. The result has one channel if every colour in use is grey."""
    used = np.zeros(len(table), bool)
    used[indices] = True
    if (table[used, :3] == table[used, :1]).all():
        table = table[:, 2:]
    if table.shape[1] in (2, 4):
        return apply_alpha(table[indices])
    colours: NDArray[Any] = (table[:, 0] if table.shape[1] == 1 else table)[indices]
    return colours
