"""OpenCV's GrabCut, handed on from frame to frame."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt


def grabcut_track(
    frames: Sequence[NDArray[np.uint8]], start: NDArray[np.bool_], band: float, iterations: int
) -> Iterator[NDArray[np.bool_]]:
    """Yield a mask for each frame. Pixels within `band` of the last outline are free to change."""
    import cv2

    cv2.setNumThreads(1)
    cv2.setRNGSeed(0)
    mask = start
    yield mask
    for frame in frames[1:]:
        if mask.any() and not mask.all():
            seeds = np.where(mask, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
            seeds[distance_transform_edt(mask) > band] = cv2.GC_FGD
            seeds[distance_transform_edt(~mask) > band] = cv2.GC_BGD
            models = np.zeros((1, 65)), np.zeros((1, 65))
            cv2.grabCut(frame, seeds, None, *models, iterations, cv2.GC_INIT_WITH_MASK)
            mask = (seeds == cv2.GC_FGD) | (seeds == cv2.GC_PR_FGD)
        yield mask
