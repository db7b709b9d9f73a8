"""nipy's variational EM segmentation, started from a mixture fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.scores import Labelling

MIXTURE_SAMPLE = 20_000  # as good a start as all the sites give, and next to no time


def nipy_segment(
    image: NDArray[Any],
    classes: int,
    beta: float,
    neighbours: int,
    iterations: int,
    mask: NDArray[np.bool_] | None = None,
) -> Labelling:
    """Segment an image or a volume, with 6 or 26 `neighbours`."""
    from nipy.algorithms.segmentation import Segmentation
    from sklearn.mixture import GaussianMixture

    inside = np.ones(image.shape, bool) if mask is None else mask
    values = image[inside].astype(np.float64)
    sample = values[:: max(1, values.size // MIXTURE_SAMPLE), None]
    mixture = GaussianMixture(classes, random_state=0).fit(sample)
    fit = Segmentation(
        _as_volume(image.astype(np.float64)),
        mask=_as_volume(inside),
        mu=mixture.means_,
        sigma=mixture.covariances_,
        ngb_size=neighbours,
        beta=beta,
    )
    fit.run(iterations)
    probabilities = fit.ppm if image.ndim == 3 else fit.ppm[:, :, 1]
    probabilities = probabilities[..., np.argsort(fit.mu.ravel())]
    return Labelling((probabilities.argmax(axis=-1) + 1) * inside, probabilities)


def _as_volume(array: NDArray[Any]) -> NDArray[Any]:
    """nipy takes only volumes, so an image goes between two masked slices."""
    volume = array if array.ndim == 3 else np.pad(array[..., None], ((0, 0), (0, 0), (1, 1)))
    return np.ascontiguousarray(volume)
