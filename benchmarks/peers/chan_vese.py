"""scikit-image's level-set minimiser of the two-region Mumford-Shah functional."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def chan_vese_labels(image: NDArray[Any], mu: float) -> NDArray[np.intp]:
    """Return labels 1 and 2, by rising mean."""
    from skimage.segmentation import chan_vese

    inside = chan_vese(image, mu=mu)
    brighter = inside if image[inside].mean() > image[~inside].mean() else ~inside
    return np.asarray(brighter + 1)
