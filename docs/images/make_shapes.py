"""Draw the pictures of docs/shapes.md, from hands that are drawn here."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

import mrfield

HERE = Path(__file__).parent
SIDE = 160
ROWS, COLUMNS = np.indices((SIDE, SIDE))


def hand(rng, spread, folded=(), turn=0.0, size=42):
    """A palm and five fingers, as strokes with round ends."""
    z = (ROWS - 92 + 1j * (COLUMNS - 80)) / (size * np.exp(1j * turn))
    knuckles = np.array([0.2 + 0.3j, -0.35 + 0.33j, -0.4 + 0.11j, -0.38 - 0.11j, -0.3 - 0.32j])
    angles = np.pi + spread * np.array([-1.7, -0.55, -0.1, 0.35, 0.9]) + rng.normal(0, 0.04, 5)
    lengths = np.array([0.75, 0.9, 1.0, 0.92, 0.72]) * rng.uniform(0.93, 1.07, 5)
    lengths[list(folded)] = 0.22
    fingers = zip(knuckles, lengths * np.exp(1j * angles), [0.12] * 5, strict=True)
    mask = np.zeros(z.shape, bool)
    for start, step, width in [(-0.05, 0.3, 0.47), *fingers]:
        mask |= np.abs(z - start - np.clip(((z - start) / step).real, 0, 1) * step) < width
    return mask


def save(figure, name):
    """With few colours, a noisy picture stays small."""
    buffer = BytesIO()
    figure.savefig(buffer, dpi=90)
    Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(HERE / name)


def main():
    rng = np.random.default_rng(0)
    gestures = [(), (0, 3, 4), (2, 3)]
    masks = [
        hand(rng, spread, folded) for folded in gestures for spread in np.linspace(0.45, 0.8, 8)
    ]
    prior = mrfield.ShapePrior.fit(masks)

    scene = hand(rng, 0.7, turn=0.4) & (np.abs(ROWS + 0.25 * COLUMNS - 82) > 7)
    for row, column in [(118, 62), (110, 108), (25, 130), (135, 22), (30, 25)]:
        scene |= np.hypot(ROWS - row, COLUMNS - column) < 11
    image = scene + 0.35 * rng.standard_normal(scene.shape)

    start = np.hypot(ROWS - 85, COLUMNS - 78) < 42
    fits = {
        "Length prior": mrfield.fit_shape(image, start=start),
        "Shape prior": mrfield.fit_shape(image, prior, start=start),
    }
    save(mrfield.plots.shape_fit_figure(image, fits), "shape-fit.png")
    save(mrfield.plots.shape_density_figure(prior, fits["Shape prior"]), "shape-space.png")


if __name__ == "__main__":
    main()
