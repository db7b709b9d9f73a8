"""Scores of a result against the truth. Index both with a mask to score only part of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CALIBRATION_BINS = 15


class Labelling(NamedTuple):
    """A peer's result in mrfield's form: labels 1..K by rising mean, and 0 outside the mask."""

    labels: NDArray[Any]
    probabilities: NDArray[Any]


def error(labels: NDArray[Any], truth: NDArray[Any]) -> float:
    """Return the share of wrong sites."""
    return float(np.mean(labels != truth))


def ece(probabilities: NDArray[Any], truth: NDArray[Any], first_label: int = 1) -> float:
    """Return the site-weighted gap between top probability and accuracy over 15 equal bins.

    The channels of `probabilities` are last, and stand for `first_label` and upwards.
    """
    top = probabilities.max(axis=-1).ravel().astype(np.float64)
    right = (probabilities.argmax(axis=-1) + first_label == truth).ravel()
    bins = np.minimum((top * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=top - right)).sum() / top.size)


def dice(found: NDArray[Any], truth: NDArray[Any]) -> float:
    """Return the Dice overlap of two sets of non-zero sites; 1 if both are empty."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return float(2 * np.count_nonzero(np.logical_and(found, truth)) / total) if total else 1.0
