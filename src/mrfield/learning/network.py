"""A classifier with one hidden layer, small enough to train in a tenth of a second."""

import numpy as np
from numpy.typing import NDArray

Layer = NDArray[np.float32]

_HIDDEN, _BATCH = 64, 256
_RATE, _DECAY = 0.02, 4e-4


def train(
    features: Layer,
    labels: NDArray[np.uint8],
    classes: int,
    *,
    jitter: float,
    steps: int,
    seed: int,
) -> tuple[Layer, Layer]:
    """Two affine maps, constants last, fitted by Adam to `features` (n, F) of about unit size.

    Noise of deviation `jitter` is added to the features, which keeps the classes' borders smooth.
    """
    rng, count = np.random.default_rng(seed), features.shape[1]
    layers = [
        rng.standard_normal((_HIDDEN, count + 1), np.float32) * np.float32(0.5 / count**0.5),
        rng.standard_normal((classes, _HIDDEN + 1), np.float32) * np.float32(0.1),
    ]
    drifts, powers = [0 * layer for layer in layers], [0 * layer for layer in layers]
    noise = jitter * rng.standard_normal((16 * _BATCH, count), np.float32)
    targets = np.eye(classes, dtype=np.float32)[labels]
    inputs, hidden = (
        np.ones((_BATCH, count + 1), np.float32),
        np.ones((_BATCH, _HIDDEN + 1), np.float32),
    )
    for step in range(steps):
        batch, start = rng.integers(len(features), size=_BATCH), rng.integers(15 * _BATCH)
        inputs[:, :-1] = features[batch] + noise[start : start + _BATCH]
        hidden[:, :-1] = np.maximum(inputs @ layers[0].T, 0)
        scores = layers[1] @ hidden.T
        odds = np.exp(scores - scores.max(axis=0))
        errors = (odds / odds.sum(axis=0) - targets[batch].T) / _BATCH
        blame = (layers[1][:, :-1].T @ errors) * (hidden[:, :-1].T > 0)
        for layer, slope, drift, power in zip(
            layers, (blame @ inputs, errors @ hidden), drifts, powers, strict=True
        ):
            slope[:, :-1] += _DECAY * layer[:, :-1]
            drift += 0.1 * (slope - drift)
            power += 0.01 * (slope * slope - power)
            layer -= _RATE * (1 - step / steps) * drift / (np.sqrt(power) + 1e-8)
            layer[np.abs(layer) < 1e-12] = 1e-12  # denormal numbers are a hundred times slower
    return layers[0], layers[1]
