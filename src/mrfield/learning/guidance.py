"""Seeds and atlases as users pass them, checked and attached to an image."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.model.energy import MOST_CLASSES
from mrfield.model.observation import Observation


def with_seeds(
    image: Observation, seeds: ArrayLike, numbers: NDArray[Any] | None = None
) -> tuple[Observation, NDArray[Any]]:
    """`image` with its seeds, and the label of each class: `numbers`, or the seeds' own values."""
    marks = checks.real_array("seeds", np.ma.filled(seeds, 0))
    if marks.shape != image.shape:
        raise ValueError(f"the seeds have shape {marks.shape} but the image has {image.shape}")
    seeded = marks != 0 if image.mask is None else (marks != 0) & image.mask
    values = marks[seeded]
    found = np.unique(values)
    wrong = found[~((found > 0) & (found < 2**32) & (found == np.floor(found)))]
    if len(wrong):
        raise ValueError(f"seeds must be whole numbers, with 0 for unknown, but one is {wrong[0]}")
    found = found.astype(np.int64)
    if numbers is None:
        numbers = found
        if not 1 <= len(found) <= MOST_CLASSES - 1:
            place = "" if image.mask is None else " inside the mask"
            raise ValueError(
                f"the seeds hold {len(found)} values other than 0{place}; "
                f"they need from 1 to {MOST_CLASSES - 1}, one for each class"
            )
    elif len(strangers := np.setdiff1d(found, numbers)):
        raise ValueError(f"a seed is {strangers[0]}, but the classes are {numbers.tolist()}")
    indices = np.zeros(image.shape, np.uint8)
    indices[seeded] = np.searchsorted(numbers, values) + 1
    return replace(image, seeds=indices), numbers


def with_atlas(image: Observation, atlas: ArrayLike) -> Observation:
    """`image` with its atlas, which needs no normalising."""
    odds = checks.real_array("atlas", atlas)
    if odds.shape[:-1] != image.shape or odds.shape[-1] > MOST_CLASSES:
        raise ValueError(
            f"the atlas has shape {odds.shape}; it needs the image's {image.shape} and then classes"
        )
    for extreme in (odds.min(), odds.max()):
        if not 0 <= extreme < np.inf:
            raise ValueError(
                f"the atlas holds {extreme}; it needs probabilities, not logits, and no NaN"
            )
    return replace(image, atlas=np.ascontiguousarray(odds))
