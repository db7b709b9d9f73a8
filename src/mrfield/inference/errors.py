"""The three measures of error. Each is a sum over sites, and has its own best estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks


def segmentation_error(
    estimate: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None
) -> int:
    """The number of sites with the wrong label. The MPM estimate has the least on average."""
    found, true = _sites(estimate, truth, mask)
    return int(np.count_nonzero(found != true))


def squared_error(estimate: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """The sum of squared differences. The TPM estimate has the least on average."""
    found, true = _sites(estimate, truth, mask)
    return float(np.square(np.subtract(found, true, dtype=np.float64)).sum())


def mixed_error(
    values: ArrayLike,
    true_values: ArrayLike,
    lines: ArrayLike,
    true_lines: ArrayLike,
    *,
    weight: float = 1.0,
) -> float:
    """The squared error of `values` plus `weight` times the number of wrong `lines`.

    TPM for the values and MPM for the lines has the least on average, whatever the weight.
    """
    weight = checks.real_number("weight", weight, zero=True)
    return squared_error(values, true_values) + weight * segmentation_error(lines, true_lines)


def _sites(
    estimate: ArrayLike, truth: ArrayLike, mask: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    found, true = checks.real_array("estimate", estimate), checks.real_array("truth", truth)
    if found.shape != true.shape:
        raise ValueError(f"the estimate has shape {found.shape} but the truth has {true.shape}")
    inside = checks.site_mask(mask, true.shape)
    if inside is not None:
        found, true = found[inside], true[inside]
    for name, array in (("estimate", found), ("truth", true)):
        if not np.isfinite(array).all():
            raise ValueError(f"the {name} holds NaN or infinity; leave those sites out with a mask")
    return found, true
