"""Draw the README's picture from a simulated scene."""

from pathlib import Path

import numpy as np
from scipy import ndimage

import mrfield

rng = np.random.default_rng(0)
truth = ndimage.gaussian_filter(rng.standard_normal((3, 150, 200)), (0, 8, 8)).argmax(axis=0)
image = truth + 0.8 * rng.standard_normal(truth.shape)
figure = mrfield.plots.segmentation_figure(image, mrfield.segment(image))
figure.savefig(Path(__file__).with_name("overview.png"), dpi=56)
