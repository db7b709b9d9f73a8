"""Simulated depth maps with a known truth, and photographs to match."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates, zoom

import mrfield

Grid = NDArray[np.float64]


def still_life(shape: tuple[int, int], seed: int = 0, things: int = 14) -> tuple[Grid, Grid]:
    """Return a depth map of overlapping things before a wall and a floor, and its colour picture.

    The things are slanted, bulging and dented ellipses, boxes, rings and sticks. Depths span some
    tens of units, so that noise of sd 1 hides the smaller steps.
    """
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape, float)
    relief, horizon = np.exp(rng.uniform(np.log(8), np.log(40))), rng.uniform(0.7, 1) * shape[0]
    depth = rng.normal(0, 0.015) * columns + rng.normal(0, 0.015) * rows
    depth += rng.uniform(0.05, 0.4) * np.maximum(rows - horizon, 0)
    dents = _texture(shape, 6, rng)
    grains = [_texture(shape, grain, rng) for grain in (1, 2, 5)]
    grains.append(np.sign(grains[1] - 0.7))
    picture = rng.uniform(70, 150, 3) + 10 * grains[seed % 4][..., None]
    for level in np.sort(rng.uniform(0.1, 1, things)) * relief + np.median(depth):
        size = np.exp(rng.uniform(np.log(8), np.log(70)))
        down, across = rows - rng.uniform(0, shape[0]), columns - rng.uniform(0, shape[1])
        inside, radius = _outline(down, across, size, rng)
        face = level + rng.normal(0, 0.04) * down + rng.normal(0, 0.04) * across
        face += rng.exponential(0.04) * size * np.sqrt(np.clip(1 - radius**2, 0, 1))
        face += rng.exponential(0.2) * dents
        inside &= face > depth
        depth[inside] = face[inside]
        pattern = rng.exponential(15) * grains[rng.integers(4)][inside, None]
        picture[inside] = rng.uniform(60, 160) + rng.normal(0, 16, 3) + pattern
    slip = [rows + 0.5 * _texture(shape, 8, rng), columns + 0.5 * _texture(shape, 8, rng)]
    bands = [map_coordinates(picture[..., c], slip, order=1, mode="nearest") for c in range(3)]
    picture = gaussian_filter(np.dstack(bands), (0.6, 0.6, 0)) + rng.normal(0, 2, picture.shape)
    return depth, picture.clip(0, 255)


def _texture(shape: tuple[int, int], grain: float, rng: np.random.Generator) -> Grid:
    field = gaussian_filter(rng.standard_normal(shape), grain)
    return field / field.std()


def _outline(
    down: Grid, across: Grid, size: float, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], Grid]:
    """Return a thing's cells, and each cell's distance from its middle, which is 1 at its rim."""
    angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else 0.0
    along = (down * np.cos(angle) + across * np.sin(angle)) / size
    aside = (across * np.cos(angle) - down * np.sin(angle)) / size / rng.uniform(0.4, 1)
    radius, kind = np.hypot(along, aside), rng.integers(5)
    if kind == 0:
        return np.maximum(np.abs(along), np.abs(aside)) < 1, aside
    if kind == 1:
        return (np.abs(along) < 2) & (np.abs(aside) * size < rng.uniform(1.5, 6)), aside
    if kind == 2:
        return (radius < 1) & (radius > rng.uniform(0.5, 0.85)), radius
    lobes = np.sin(rng.integers(2, 9) * np.arctan2(along, aside))
    return radius < 1 + rng.uniform(0, 0.3) * lobes, radius


def large_scene(side: int) -> Grid:
    """Return a noisy square depth map with a hole a third as wide as itself, and smaller ones."""
    rng = np.random.default_rng(0)
    tile, _ = still_life((256, 256))
    depth = np.pad(tile, (0, side - 256), "symmetric") + rng.standard_normal((side, side))
    depth[side // 3 : 2 * side // 3, side // 3 : 2 * side // 3] = np.nan
    depth[zoom(rng.random((side // 32, side // 32)), 32, order=0) < 0.05] = np.nan
    return depth


def rmse(values: Grid, truth: Grid) -> float:
    """Return the root mean square error where the truth is known."""
    return float(np.sqrt(np.mean((values - truth)[np.isfinite(truth)] ** 2)))


def coverage(surface: mrfield.Surface, truth: Grid) -> float:
    """Return the share of known pixels whose 90% interval holds the truth."""
    low, high = surface.interval(0.9)
    return float(np.mean(((low <= truth) & (truth <= high))[np.isfinite(truth)]))
