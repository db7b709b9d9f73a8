"""Finding which points of two outlines correspond, and laying one over the other."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.outline import match
from mrfield.shape.curves import CONTROLS, Points, Reals

_DENSER = 2  # places on the other outline for each control point
_TANGENT_WEIGHT = 0.2  # in root mean square radii
_STIFFNESS = 0.006
_ROUNDS = 2
_PACE_BLUR = np.array([1, 4, 6, 4, 1]) / 16


def normalised(shapes: Points) -> Points:
    """Shapes centred on zero, with a root mean square radius of 1."""
    centred = shapes - shapes.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.sqrt((np.abs(centred) ** 2).mean(axis=-1, keepdims=True)))


def mirrored(shapes: Points) -> Points:
    """Mirror images, whose areas are still positive."""
    return np.ascontiguousarray(shapes.conj()[..., ::-1])


def overlaps(shape: Points, others: Points) -> Points:
    """For normalised shapes, the complex correlation with each start point of each other one."""
    spectrum = np.fft.fft(others) * np.fft.fft(shape).conj()
    return np.asarray(np.fft.ifft(spectrum) / CONTROLS)


def distances(shape: Points, others: Points) -> Reals:
    """The Procrustes distance between normalised shapes, at the best start point."""
    return np.asarray(np.sqrt(np.maximum(1 - np.abs(overlaps(shape, others)).max(-1) ** 2, 0)))


def pose_of(controls: Points, reference: Points) -> tuple[complex, complex]:
    """The shift and the complex factor that best take a normalised reference to `controls`."""
    shift = complex(controls.sum()) / len(controls)
    return shift, complex(np.vdot(reference, controls - shift)) / len(controls)


def deviation(controls: Points, reference: Points) -> Points:
    """What is left between `controls` and a normalised reference once the pose is taken out."""
    shift, factor = pose_of(controls, reference)
    return np.asarray((controls - shift) / factor - reference)


def corresponding(controls: Points, reference: Points, starts: int = 1) -> Points:
    """Slide evenly paced control points along their outline until they answer to the reference's.

    The best `starts` start points are tried. The outline stays where it is.
    """
    shape = normalised(controls)
    overlap = overlaps(reference, shape)
    strength = np.abs(overlap)
    around = np.concatenate([strength[-1:], strength, strength[:1]])
    peaks = np.flatnonzero(strength >= np.maximum(around[2:], around[:-2]))
    peaks = peaks[np.argsort(-strength[peaks], kind="stable")[:starts]]
    trials = [_slide(shape, reference, peak, overlap[peak]) for peak in peaks.tolist()]
    return _at(controls, min(trials, key=lambda trial: trial[0])[1])


def _slide(shape: Points, reference: Points, start: int, turn: complex) -> tuple[float, Reals]:
    dense = _at(shape, start + np.arange(_DENSER * CONTROLS) / _DENSER)
    shift, factor, tangents = 0j, turn / abs(turn), _tangents(reference)
    places = np.empty(CONTROLS, np.int64)
    for _ in range(_ROUNDS):
        laid = (dense - shift) / factor
        cost = match(reference, tangents, laid, _tangents(laid), _STIFFNESS, places)
        shift, factor = pose_of(dense[places % len(dense)], reference)
        factor /= abs(factor)
    even = np.arange(CONTROLS)
    slip = places / _DENSER - even
    smooth = np.convolve(np.concatenate([slip[-2:], slip, slip[:2]]), _PACE_BLUR, "valid")
    return cost, np.asarray(start + even + smooth, np.float64)


def _at(controls: Points, places: NDArray[np.floating]) -> Points:
    whole = np.floor(places).astype(np.intp)
    before, after = controls[whole % CONTROLS], controls[(whole + 1) % CONTROLS]
    return np.asarray(before + (places - whole) * (after - before))


def _tangents(points: Points) -> Points:
    around = np.concatenate([points[-1:], points, points[:1]])
    chords = around[2:] - around[:-2]
    return np.asarray(_TANGENT_WEIGHT * chords / (np.abs(chords) + 1e-12))


def spread_out(shapes: Points, most: int, apart: float = 0.0) -> list[int]:
    """Up to `most` of the normalised shapes, each as far as can be from those before it."""
    chosen, nearest = [0], distances(shapes[0], shapes)
    while len(chosen) < most and nearest.max() > apart:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances(shapes[chosen[-1]], shapes))
    return chosen
