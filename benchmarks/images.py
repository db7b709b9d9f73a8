"""Simulated inputs with a known truth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter


def blobs(shape: Sequence[int], classes: int, grain: float, seed: int = 0) -> NDArray[np.intp]:
    """Return labels 0..K-1: the largest of K noise fields, each blurred by `grain` sites."""
    rng = np.random.default_rng(2 * seed)
    fields = [gaussian_filter(rng.standard_normal(tuple(shape)), grain) for _ in range(classes)]
    labels: NDArray[np.intp] = np.argmax(fields, axis=0)
    return labels


def white_noise(shape: Sequence[int], seed: int = 0) -> NDArray[np.float64]:
    """Return standard normal noise, independent of the `blobs` of every seed."""
    return np.random.default_rng(2 * seed + 1).standard_normal(tuple(shape))


def noisy_blobs(
    shape: Sequence[int], classes: int, grain: float, noise: float, seed: int = 0
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return an image with class means 0..K-1 and noise of sd `noise`, and its truth as 1..K."""
    means = blobs(shape, classes, grain, seed)
    return means + noise * white_noise(shape, seed), means + 1


def true_cost(image: NDArray[np.float64], classes: int, noise: float) -> NDArray[np.float32]:
    """Return the (*shape, K) negative log likelihoods of a `noisy_blobs` image, less a constant."""
    return (0.5 * ((image[..., None] - np.arange(classes)) / noise) ** 2).astype(np.float32)
