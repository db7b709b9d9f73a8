"""scikit-image's two ways to segment from scribbles."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray


def random_walker(image: NDArray[Any], seeds: NDArray[Any], beta: float) -> NDArray[Any]:
    """Return the random walker's labels, from an exact solve."""
    from skimage.segmentation import random_walker as walk

    with warnings.catch_warnings(action="ignore"):
        return np.asarray(walk(image / 255, seeds.astype(np.int32), beta=beta, mode="bf"))


def random_forest(image: NDArray[Any], seeds: NDArray[Any]) -> NDArray[Any]:
    """Return the labels of 100 trees on intensity, edge and texture features at six scales."""
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    features = multiscale_basic_features(image, workers=1)
    forest = RandomForestClassifier(100, random_state=0).fit(features[seeds > 0], seeds[seeds > 0])
    return np.asarray(forest.predict(features.reshape(image.size, -1))).reshape(image.shape)
