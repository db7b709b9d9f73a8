"""Draw surface.png. Run it from the repository's root: python -m docs.images.make_surface."""

from pathlib import Path

import numpy as np

import mrfield
from benchmarks.surfaces import still_life

truth, picture = still_life((180, 220), seed=5, things=7)
rng = np.random.default_rng(0)
depth = np.where(rng.random(truth.shape) < 0.1, rng.normal(truth, 0.3), np.nan)
figure = mrfield.plots.surface_figure(depth, mrfield.reconstruct(depth, guide=picture))
figure.savefig(Path(__file__).with_name("surface.png"), dpi=70)
