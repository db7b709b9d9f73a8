"""``mrfield compare``."""

from pathlib import Path
from typing import Any

import mrfield
from mrfield.cli import messages


def compare(
    estimate: Path,
    truth: Path,
    /,
    *,
    mask: Path | None = None,
    lines: tuple[Path, Path] | None = None,
    line_weight: float | None = None,
) -> None:
    """Print an estimate's segmentation, squared and mixed errors against the truth.

    Parameters
    ----------
    estimate
        Labels or values.
    truth
        The same for the truth. Sites that either file marks as nodata are left out.
    mask
        An image that is non-zero where the sites count.
    lines
        The estimated and the true labels of a line process, for the mixed error.
    line_weight
        What a wrong line adds to the mixed error; 1 if not given.
    """
    import numpy as np

    if line_weight is not None and lines is None:
        raise ValueError("--line-weight would have no effect without --lines")
    found, true = _pair(estimate, truth)
    counted = ~(np.ma.getmaskarray(found.data) | np.ma.getmaskarray(true.data))
    if mask is not None:
        counted &= mrfield.io.read_mask(mask, found)
    values, sites = (found.data, true.data), np.count_nonzero(counted)
    wrong = mrfield.inference.segmentation_error(*values, mask=counted)
    squared = mrfield.inference.squared_error(*values, mask=counted)
    report = [
        f"segmentation error {wrong} ({wrong / sites:.3%} of {sites} sites)",
        f"squared error {squared:.8g} ({squared / sites:.6g} a site)",
    ]
    if lines is not None:
        found_lines, true_lines = _pair(*lines)
        mixed = mrfield.inference.mixed_error(
            found.data[counted],
            true.data[counted],
            found_lines.data,
            true_lines.data,
            weight=1.0 if line_weight is None else line_weight,
        )
        report.append(f"mixed error {mixed:.8g}")
    messages.say("\n".join(report))


def _pair(estimate: Path, truth: Path) -> tuple[Any, Any]:
    found = mrfield.io.read(estimate, indices=True).channels_last()
    true = mrfield.io.read_aligned(truth, found, indices=True)
    if found.data.shape != true.data.shape:
        raise ValueError(f"{estimate} has shape {found.data.shape}, but {truth} {true.data.shape}")
    return found, true
