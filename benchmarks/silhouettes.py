"""Scenes with a known outline: hidden silhouettes, barred photographs and a turning object."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Mask = NDArray[np.bool_]
SIDE, AREA = 160, 2500


def read_masks(paths: list[Path]) -> list[Mask]:
    """Return the masks in these files."""
    return [np.array(Image.open(path).convert("L")) > 127 for path in paths]


def photographs(folder: Path) -> tuple[list[NDArray[np.uint8]], list[Mask]]:
    """Return the photographs of a folder, and their masks."""
    truths = sorted(folder.glob("*_truth.png"))
    names = [path.with_name(path.name.replace("_truth", "")) for path in truths]
    return [np.array(Image.open(name).convert("RGB")) for name in names], read_masks(truths)


def posed(mask: Mask, area: float, turn: float, shift: Any = (0, 0), side: int = SIDE) -> Mask:
    """Return a silhouette of this area, turned about its centroid, near the middle of a frame."""
    zoom = np.sqrt(mask.sum() / area)
    matrix = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    offset = np.argwhere(mask).mean(axis=0) - matrix @ (side // 2 + np.asarray(shift))
    return (
        ndimage.affine_transform(mask.astype(np.float32), matrix, offset, (side, side), order=1)
        > 0.5
    )


def hidden_shape(mask: Mask, seed: int, central: bool = False) -> tuple[NDArray[np.float64], Mask]:
    """Return a silhouette with a quarter blanked, among six discs and in noise, and its truth.

    The blank band crosses the middle if `central`. Otherwise it may take a whole side or end.
    """
    rng = np.random.default_rng(seed)
    area, turn = AREA * rng.uniform(0.85, 1.15), rng.uniform(-0.5, 0.5)
    truth = posed(mask, area, turn, rng.uniform(-10, 10, 2))
    rows, columns = np.indices(truth.shape)
    angle, first = rng.uniform(0, np.pi), rng.uniform(0, 0.75)
    across = rows * np.cos(angle) + columns * np.sin(angle)
    low, high = np.quantile(across[truth], np.add([0, 0.25], 0.375 if central else first))
    image = truth & ~((across >= low) & (across <= high))
    for row, column in rng.uniform(8, SIDE - 8, (6, 2)):
        image |= np.hypot(rows - row, columns - column) <= 8
    return image + 0.5 * rng.standard_normal(truth.shape), truth


def barred(photo: NDArray[np.uint8], truth: Mask, seed: int) -> NDArray[np.uint8]:
    """Return a hand, whose fingers point left, behind a black, grey or white bar 20 pixels wide."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(truth.shape)
    across = columns + rng.uniform(-0.25, 0.25) * rows
    middle = np.quantile(across[truth], rng.uniform(0.1, 0.25))
    image = photo.copy()
    image[np.abs(across - middle) <= 10] = (20, 150, 240)[seed % 3]
    return image


# A toy aeroplane, as ellipsoids: centre and half axes along its length, height and span.
_PARTS = [
    ((0, 0, 0), (1.0, 0.24, 0.24)),
    ((0.15, 0, 0), (0.28, 0.08, 0.95)),
    ((-0.8, 0.28, 0), (0.16, 0.36, 0.07)),
    ((-0.8, 0.05, 0), (0.14, 0.06, 0.42)),
    ((0.45, 0.18, 0), (0.28, 0.2, 0.16)),
]
_TILT = 0.5


def rendered(turn: float, centre: Any, size: float, shape: tuple[int, int]) -> tuple[Mask, Any]:
    """Return the silhouette and the brightness of the aeroplane, seen from a little above."""
    c, s, ct, st = np.cos(turn), np.sin(turn), np.cos(_TILT), np.sin(_TILT)
    to_camera = np.array([[1, 0, 0], [0, ct, -st], [0, st, ct]]) @ [
        [c, 0, s],
        [0, 1, 0],
        [-s, 0, c],
    ]
    rows, columns = np.indices(shape)
    eyes = np.dstack([columns - centre[1], centre[0] - rows, 0 * rows]) / size @ to_camera
    depth, light = np.full(shape, -np.inf), np.zeros(shape)
    for middle, axes in _PARTS:
        start, ray = (eyes - middle) / axes, to_camera[2] / axes
        along = start @ ray
        room = along**2 - (ray @ ray) * ((start**2).sum(axis=2) - 1)
        hit = np.where(room > 0, (np.sqrt(np.abs(room)) - along) / (ray @ ray), -np.inf)
        nearer = hit > depth
        normals = (start[nearer] + hit[nearer, None] * ray) / axes @ to_camera.T
        facing = normals @ [0.3, 0.6, 0.74] / np.linalg.norm(normals, axis=1)
        depth[nearer], light[nearer] = hit[nearer], 0.55 + 0.45 * np.clip(facing, 0, 1)
    return np.isfinite(depth), light


def turning_views(count: int = 36) -> list[Mask]:
    """Return silhouettes from all around, at angles that no frame has."""
    turns = 2 * np.pi * (np.arange(count) + 0.37) / count
    return [rendered(turn, (80, 80), 65, (160, 160))[0] for turn in turns]


def turning_object(seed: int, count: int = 120) -> tuple[list[NDArray[np.uint8]], list[Mask]]:
    """Return one whole turn over discs, some of the object's colour, as a bar passes in front."""
    rng = np.random.default_rng(seed)
    shape, paint = (140, 200), np.array([225.0, 130, 50])
    rows, columns = np.indices(shape)
    backdrop = np.full((*shape, 3), 110.0)
    for index in range(90):
        disc = np.hypot(rows - rng.uniform(0, 140), columns - rng.uniform(0, 200))
        colour = paint * rng.uniform(0.6, 1) if index % 8 == 7 else rng.uniform(20, 235, 3)
        backdrop[disc < rng.uniform(4, 12)] = colour
    frames, truths = [], []
    for phase in np.arange(count) / count:
        turn = 2 * np.pi * phase
        centre = (70 + 10 * np.sin(2 * turn), 100 + 30 * np.sin(turn))
        truth, light = rendered(turn, centre, 48 + 5 * np.sin(turn), shape)
        frame = np.where(truth[..., None], light[..., None] * paint, backdrop)
        frame[np.abs(columns + 0.2 * rows - (400 * phase - 80)) < 8] = (60, 70, 90)
        frames.append(
            np.clip(frame + 8 * rng.standard_normal(frame.shape), 0, 255).astype(np.uint8)
        )
        truths.append(truth)
    return frames, truths
