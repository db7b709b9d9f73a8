"""Draw the picture of docs/refine.md from a simulated scene."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage, special

import mrfield

rng = np.random.default_rng(0)
truth = ndimage.gaussian_filter(rng.standard_normal((3, 160, 160)), (0, 6, 6)).argmax(axis=0)
logits = np.eye(3)[truth] + rng.standard_normal((*truth.shape, 3))
probabilities = special.softmax(logits, axis=-1)
guide = truth + 0.15 * rng.standard_normal(truth.shape)

panels = {
    "Classifier": probabilities.argmax(axis=-1),
    "Refined": mrfield.refine(probabilities).labels,
    "Refined with a guide": mrfield.refine(probabilities, guide=guide).labels,
}
figure = Figure((9, 3.3), layout="constrained")
for axes, (title, labels) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    axes.imshow(labels, cmap="cividis", interpolation="nearest")
    axes.set(title=f"{title}: {np.mean(labels != truth):.1%} wrong", xticks=[], yticks=[])
figure.savefig(Path(__file__).with_name("refine.png"), dpi=90)
