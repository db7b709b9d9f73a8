"""The training silhouette that best covers a cost image, turned, scaled and shifted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from benchmarks.silhouettes import AREA, Mask, posed


class RigidTemplates:
    """Every silhouette in the poses that `hidden_shape` may draw: help that mrfield never gets."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        poses = [
            (AREA * size, turn) for size in (0.88, 1, 1.12) for turn in np.linspace(-0.5, 0.5, 9)
        ]
        self._masks = np.array([[posed(mask, *pose) for pose in poses] for mask in masks])
        self._spectra = fft.rfft2(self._masks.astype(np.float32)).conj()

    def best(self, gain: NDArray[np.float64], without: int) -> Mask:
        """Return the template, of any silhouette but one, that encloses the most gain."""
        totals = fft.irfft2(self._spectra * fft.rfft2(gain.astype(np.float32)), gain.shape)
        totals[without] = -np.inf
        shape, pose, *shift = np.unravel_index(totals.argmax(), totals.shape)
        return np.roll(self._masks[shape, pose], shift, axis=(0, 1))
