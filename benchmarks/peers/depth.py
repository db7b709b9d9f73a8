"""Other ways to denoise and complete a depth map, with settings picked by looking at the truth."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import griddata
from skimage.restoration import denoise_tv_chambolle, inpaint_biharmonic

Grid = NDArray[np.float64]


def mumford_shah(depth: Grid) -> Grid:
    """Return mumfordshah2d's piecewise smooth fit, on a schedule far shorter than its own."""
    from mumfordshah2d import min_l2_mum_2d

    return min_l2_mum_2d(depth, 4, 5, mu_schedule=np.geomspace(0.1, 100, 30), max_iter=30)


def total_variation(depth: Grid, weight: float) -> Grid:
    """Return scikit-image's total variation denoising, run to convergence."""
    return denoise_tv_chambolle(depth, weight, eps=1e-5)


def interpolated(depth: Grid, method: str) -> Grid:
    """Return SciPy's interpolation, which is NaN outside the samples' convex hull."""
    known = np.isfinite(depth)
    return griddata(np.argwhere(known), depth[known], tuple(np.indices(depth.shape)), method)


def linear_then_total_variation(depth: Grid) -> Grid:
    """Return linear interpolation, completed from the nearest sample and then denoised."""
    linear = interpolated(depth, "linear")
    filled = np.where(np.isnan(linear), interpolated(depth, "nearest"), linear)
    return denoise_tv_chambolle(filled, 4.5)


def biharmonic(depth: Grid) -> Grid:
    """Return scikit-image's biharmonic inpainting."""
    return inpaint_biharmonic(np.nan_to_num(depth), np.isnan(depth))
