"""Following one object through a sequence of frames."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mrfield import checks
from mrfield.model.observation import Observation
from mrfield.progress import Progress, ProgressOption, reporting
from mrfield.shape.curves import from_rows
from mrfield.shape.fitting import fit_shape
from mrfield.shape.prior import ShapePrior, checked_prior
from mrfield.shape.result import ShapeFit
from mrfield.shape.silhouettes import start_of
from mrfield.shape.tracker import Tracker
from mrfield.shape.view import observed


def track(
    frames: Iterable[ArrayLike],
    prior: ShapePrior | None = None,
    *,
    start: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    weight: float = 1.0,
    rng: checks.RandomOption = 0,
    threads: int | None = None,
    progress: ProgressOption = None,
) -> Iterator[ShapeFit]:
    """Outline one object in each frame, through occlusion and change of view.

    Frames are taken one at a time, as the results are asked for, so memory does not grow.

    Parameters
    ----------
    frames : iterable of array_like
        2-D images of one shape, grey or with channels, or an array with time first.
    prior : ShapePrior, optional
        Learnt from the views that the object may show. Without one, nothing hidden is filled in.
    start : array_like, optional
        The object in the first frame, as a mask or an (n, 2) outline. Its look is learnt from
        this, so make it close. Without it, the object is found as `fit_shape` finds it.
    mask, spacing, channel_axis, nodata
        As for `fit_shape`. They describe one frame, so `channel_axis` does not count time.
    weight, rng, threads, progress
        As for `fit_shape`.

    Yields
    ------
    ShapeFit
        One for each frame. While the object is lost, `found` is False and the mask is empty.
    """
    if isinstance(frames, str) or not isinstance(frames, Iterable):
        raise TypeError(f"frames must be a sequence of images, not {frames!r}")
    if isinstance(frames, np.ndarray) and frames.ndim == 2:
        raise ValueError(
            f"frames of shape {frames.shape} is a single image; time is the first axis"
        )
    weight = checks.real_number("weight", weight)
    tracker = Tracker(
        checked_prior(prior), weight, checks.seed_from(rng), checks.thread_count(threads)
    )
    data: dict[str, Any] = {
        "mask": mask,
        "spacing": spacing,
        "channel_axis": channel_axis,
        "nodata": nodata,
    }
    total = len(frames) if isinstance(frames, Sized) else np.inf

    def begin(seen: Observation, frame: ArrayLike) -> ShapeFit:
        if start is not None:
            return tracker.begin(seen, start_of(start, seen.shape))
        found = fit_shape(frame, prior, **data, weight=weight, rng=rng, threads=threads)
        return tracker.begin(seen, from_rows(found.contour))

    def fits() -> Iterator[ShapeFit]:
        with reporting(progress) as report:
            for index, frame in enumerate(frames):
                seen = observed(f"frame {index}", frame, **data)
                fit = tracker.follow(seen, index) if index else begin(seen, frame)
                report(Progress("tracking", (index + 1) / total))
                yield fit

    return fits()
