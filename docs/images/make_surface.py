"""Draw surface.png. Run it from the repository's root: python -m docs.images.make_surface."""

from pathlib import Path

import numpy as np
from PIL import Image

import mrfield
from benchmarks.surfaces import still_life

truth, _ = still_life((180, 220), seed=5, things=7)
rng = np.random.default_rng(0)
depth = np.where(rng.random(truth.shape) < 0.2, rng.normal(truth, 0.3), np.nan)
figure = mrfield.plots.surface_figure(depth, mrfield.reconstruct(depth))
path = Path(__file__).with_name("surface.png")
figure.savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)
