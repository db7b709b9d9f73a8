"""Silhouettes drawn in code, and priors learnt from them."""

from functools import cache

import numpy as np

import mrfield


def strokes(lines, centre, size, turn, shape):
    """The union of round-ended strokes (from, to, half width), given as complex numbers."""
    rows, columns = np.indices(shape)
    z = (rows - centre[0] + 1j * (columns - centre[1])) / (size * np.exp(1j * turn))
    mask = np.zeros(shape, bool)
    for a, b, width in lines:
        along = np.clip(((z - a) / (b - a)).real, 0, 1)
        mask |= np.abs(z - a - along * (b - a)) < width
    return mask


def claw(seed, centre=(48, 48), size=30, turn=0.0, shape=(96, 96)):
    """A palm with a thumb and three fingers, which differs from its mirror image."""
    rng = np.random.default_rng(seed)
    angles = np.array([1.5, 2.6, 3.2, 3.8]) + rng.uniform(-0.1, 0.1, 4)
    tips = np.array([0.8, 1.1, 1.2, 1.0]) * rng.uniform(0.95, 1.05, 4) * np.exp(1j * angles)
    return strokes([(0, 0.35, 0.45), *((0, tip, 0.15) for tip in tips)], centre, size, turn, shape)


def mallet(seed, centre=(48, 48), size=30, turn=0.0, shape=(96, 96)):
    head, handle = np.random.default_rng(seed).uniform(0.9, 1.1, 2)
    lines = [(-0.6 - 0.55j * head, -0.6 + 0.55j * head, 0.33), (-0.6, handle, 0.18)]
    return strokes(lines, centre, size, turn, shape)


@cache
def claws(kind="kernel", mirror=False):
    masks = [claw(seed, turn=seed, size=26 + seed) for seed in range(6)]
    return mrfield.ShapePrior.fit(masks, kind=kind, mirror=mirror)


def noisy(mask, deviation=0.3, seed=0):
    return mask + deviation * np.random.default_rng(seed).standard_normal(mask.shape)


def spoilt(truth):
    """A bar hides part of the object, and one disc touches it while another lies apart."""
    rows, columns = np.indices(truth.shape)
    seen = truth & (np.abs(rows - 36) > 4)
    return noisy(
        seen | (np.hypot(rows - 68, columns - 38) < 8) | (np.hypot(rows - 84, columns - 84) < 8)
    )


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def is_simple(outline):
    """Whether no two edges of a closed polygon cross, tried pair by pair."""
    a = outline @ [1, 1j]
    edge = np.roll(a, -1) - a
    sides = (edge.conj()[:, None] * (a - a[:, None])).imag
    straddles = sides * np.roll(sides, -1, axis=1) < -1e-18
    return not (straddles & straddles.T).any()
