"""From evenly paced splines to the numbers that a prior stores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrfield.parallel import parallel_map
from mrfield.shape import alignment
from mrfield.shape.curves import CONTROLS, Points, Reals, spline_through, traced

MOST_EXAMPLES = 200
_NEIGHBOURS = 16
_DUPLICATE = 0.005  # shapes nearer than this count once
_BANDWIDTH = 1.5  # in distances to the nearest other shape
_SLACK = 0.4  # likewise
_LEAST_SLACK = 0.015
_LONE_DISTANCE = 0.1  # stands in where there is no other shape
_MEAN_ROUNDS = 3
_LARGEST = 1e6


class Learnt(NamedTuple):
    """The stored form of a prior with n examples and m components; m is n or 1.

    Attributes
    ----------
    examples
        Shape (n, points): normalised control points, which correspond to their component's.
    sources
        Shape (n,): the place of each example among the training shapes.
    means, deviations, slacks
        Shapes (m, points), (m, any, points) and (m,): the arguments of `Component.of`.
    """

    examples: Points
    sources: NDArray[np.int64]
    means: Points
    deviations: Points
    slacks: Reals

    def checked(self) -> "Learnt":
        """These arrays, if they are what learning makes."""
        n, m = self.sources.size, self.slacks.size
        rows = self.deviations.shape[1:2]
        shapes = [(n, CONTROLS), (n,), (m, CONTROLS), (m, *rows, CONTROLS), (m,)]
        for name, array, shape, kind in zip(self._fields, self, shapes, "DlDDd", strict=True):
            if array.shape != shape or array.dtype != np.dtype("int64" if kind == "l" else kind):
                raise ValueError(f"its {name} are {array.dtype} of shape {array.shape}")
            if kind != "l" and not (np.abs(array) < _LARGEST).all():
                raise ValueError(f"its {name} are out of range")
        if not 1 <= n <= MOST_EXAMPLES or m not in (1, n) or self.slacks.min() < _LEAST_SLACK:
            raise ValueError("its examples and components do not agree")
        if not np.allclose(np.concatenate([self.examples, self.means]).std(axis=1), 1):
            raise ValueError("its shapes are not normalised")
        return self


def steps(kind: str, shapes: int) -> int:
    """How often learning reports an advance, at most."""
    return min(shapes, MOST_EXAMPLES) if kind == "kernel" else _MEAN_ROUNDS * shapes


def learn_kernels(
    shapes: Points, mirror: bool, threads: int, advance: Callable[[], None]
) -> Learnt:
    """A Gaussian kernel on each distinct shape, stretched towards the shapes that are like it."""
    sources = np.sort(alignment.spread_out(shapes, MOST_EXAMPLES, _DUPLICATE))
    examples = shapes[sources]
    pool = np.concatenate([examples, alignment.mirrored(examples)]) if mirror else examples

    def neighbours(index: int) -> Points:
        order = np.argsort(alignment.distances(examples[index], pool), kind="stable")
        others = pool[order[order % len(examples) != index][:_NEIGHBOURS]]
        offsets = [_offset(other, examples[index]) for other in others]
        advance()
        return np.array(offsets, np.complex128).reshape(-1, CONTROLS)

    offsets = np.array(parallel_map(neighbours, range(len(examples)), threads))
    if len(examples) == 1:
        return Learnt(examples, sources, examples, offsets, _slack(np.array([_LONE_DISTANCE])))
    sizes = np.sqrt((np.abs(offsets) ** 2).mean(axis=2))
    nearest = sizes.min(axis=1)
    # A shape with a near twin is no surer than the shapes are as a rule.
    usual = np.sqrt((nearest**2 + np.mean(nearest**2)) / 2) + _DUPLICATE
    weights = np.exp(-((sizes / (_BANDWIDTH * usual[:, None])) ** 2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    deviations = offsets * np.sqrt(weights)[..., None]
    return Learnt(examples, sources, examples, deviations, _slack(usual))


def learn_gaussian(
    shapes: Points, mirror: bool, threads: int, advance: Callable[[], None]
) -> Learnt:
    """One Gaussian, around a mean that every shape is matched to in turn."""
    sources = np.sort(alignment.spread_out(shapes, MOST_EXAMPLES, _DUPLICATE))
    mean = min(shapes[sources], key=lambda shape: alignment.distances(shape, shapes).sum())

    def offset(shape: Points) -> Points:
        sides = [shape, alignment.mirrored(shape)] if mirror else [shape]
        advance()
        return min((_offset(side, mean) for side in sides), key=lambda d: np.abs(d).sum())

    for _ in range(_MEAN_ROUNDS):
        matched = mean + np.array(parallel_map(offset, shapes, threads))
        mean = alignment.normalised(spline_through(traced(matched.mean(axis=0))))
    mean = alignment.normalised(matched.mean(axis=0))
    offsets = np.array([alignment.deviation(shape, mean) for shape in matched])
    examples = alignment.normalised(matched[sources])
    apart = [np.sort(np.abs(examples - each).mean(axis=1))[1:2] for each in examples]
    usual = np.sqrt(np.mean(np.square(apart))) if len(examples) > 1 else _LONE_DISTANCE
    # The triangular factor has the same outer products, and no more rows than coordinates.
    factor = np.linalg.qr(offsets.view(np.float64), mode="r") / np.sqrt(len(offsets))
    deviations = np.ascontiguousarray(factor).view(np.complex128)
    return Learnt(examples, sources, mean[None], deviations[None], _slack(np.array([usual])))


def _offset(shape: Points, reference: Points) -> Points:
    return alignment.deviation(alignment.corresponding(shape, reference, starts=2), reference)


def _slack(nearest: Reals) -> Reals:
    return np.hypot(_SLACK * nearest, _LEAST_SLACK)
