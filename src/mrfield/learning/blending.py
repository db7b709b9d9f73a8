"""Partial volume: sites on a boundary hold some of the class on each side."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mrfield.learning.histogram import Histogram
from mrfield.learning.sketch import Profile, interior
from mrfield.learning.symptoms import Labels, runs
from mrfield.model.noise import Gaussian, Mixture
from mrfield.model.noise.base import Table

_MOST_STEPS = 10  # components from a class's level to a split
_TAIL_GROWTH = 1.3
_FIRST_MIXED = 0.7  # mixed sites for each pure one, before the histogram is consulted
_ROUNDS = 40
_BLENDS = (0.125, 0.375)  # of the other class, in the components between two colours


def graded(histogram: Histogram, profile: Profile, like: Mixture, *, free: bool) -> Mixture:
    """Classes as ranges of one clean value, whose distribution is recovered from the histogram.

    That distribution holds the ramps between classes and, if `free`, any skew and further modes.
    """
    order, splits = profile.order, profile.splits()
    levels = profile.levels[order, 0]
    noises = _noise_levels(profile)[order]
    places, widths = _places(
        levels, splits, noises.min(), histogram.values[:, 0] if free else levels
    )
    pure = np.arange(len(places) + len(levels)) >= len(places)
    places, widths = np.append(places, levels), np.append(widths, np.zeros(len(levels)))
    deviations = np.maximum(np.interp(places, levels, noises), 0.6 * widths)
    components = Gaussian(places[:, None], np.square(deviations)[:, None, None])
    ranks = np.where(pure, np.cumsum(pure) - 1, np.searchsorted(splits, places))
    members = np.eye(len(levels))[order[ranks]]
    # Without `free`, each half of a ramp keeps one height.
    groups = (
        np.arange(len(places))
        if free
        else 3 * ranks + 1 + np.sign(places - levels[ranks]).astype(int)
    )
    mass = (
        np.where(
            pure,
            profile.sizes[order[ranks]] / profile.sizes.sum(),
            _FIRST_MIXED * widths / widths.sum(),
        )
        + 1e-9
    )
    mass = _deconvolved(
        like.with_components(components, mass[:, None] / mass.sum()), histogram, groups
    )
    knots = np.append(np.column_stack([levels[:-1], splits]).reshape(-1), levels[-1])
    between = np.interp(places, knots, np.arange(len(knots)) / 2)
    fractions = np.maximum(1 - np.abs(between[:, None] - np.argsort(order)), 0)
    return replace(like.with_components(components, members * mass[:, None], fractions), free=free)


def _noise_levels(profile: Profile) -> Table:
    """Each class's noise: its own grain, or the variation that even the evenest class has."""
    spreads = np.minimum(profile.below, profile.above)
    varied = spreads > 0.1 * profile.pooled[0]  # a clipped or filled class has no noise to show
    return np.asarray(
        np.maximum(profile.grain, spreads[varied].min() if varied.any() else spreads.max())
    )


def _places(levels: Table, splits: Table, noise: float, values: Table) -> tuple[Table, Table]:
    """The centres and widths of bins that have an edge at each split and reach all `values`."""
    knots = np.sort(np.concatenate([levels, splits]))
    edges = [knots[:1]]
    for low, high in itertools.pairwise(knots):
        edges.append(
            np.linspace(low, high, int(np.clip((high - low) / noise * 1.5, 2, _MOST_STEPS)) + 1)[1:]
        )
    step = max(noise, np.ptp(levels) / (4 * _MOST_STEPS * len(levels)))
    tail = np.cumsum(step * _TAIL_GROWTH ** np.arange(24))
    before = np.append(0, tail[:-1])
    edges += [
        levels[0] - tail[levels[0] - before > values.min()],
        levels[-1] + tail[levels[-1] + before < values.max()],
    ]
    ends = np.sort(np.concatenate(edges))
    return (ends[1:] + ends[:-1]) / 2, np.diff(ends) + 1e-9 * noise


def _deconvolved(blur: Mixture, histogram: Histogram, groups: NDArray[np.intp]) -> Table:
    """The share of the sites in each component of `blur`, by EM within fixed `groups`."""
    densities, stray, _ = blur.densities(histogram.values)
    mass = blur.weights[:, 0]
    for _ in range(_ROUNDS):
        counts = mass * (densities @ (histogram.counts / (mass @ densities + stray))) + 1e-3
        mass = (
            mass
            * (np.bincount(groups, counts) / np.maximum(np.bincount(groups, mass), 1e-300))[groups]
        )
        mass /= mass.sum()
    return mass


def mixed_colours(
    values: Table, labels: Labels, pure: Gaussian, like: Mixture, *, free: bool
) -> Mixture:
    """Pure classes of several channels, and blends of the pairs that touch most."""
    classes = len(pure.means)
    members = np.equal.outer(labels.reshape(-1), np.arange(classes))
    pure = pure.refit(values, members * (interior(labels).reshape(-1, 1) + 1e-3))
    contact = np.zeros((classes, classes))
    for a, b in runs(labels, labels.ndim, 2):
        touching = (a != b) & (a < classes) & (b < classes)
        np.add.at(contact, (a[touching], b[touching]), 1)
    contact += contact.T
    own, other = np.nonzero(
        contact >= max(np.sort(contact, axis=None)[-min(4 * classes, contact.size)], 1)
    )
    single = np.eye(classes)
    fractions = np.concatenate(
        [single, *((1 - b) * single[own] + b * single[other] for b in _BLENDS)]
    )
    sizes = np.bincount(labels.reshape(-1), minlength=classes)[:classes] + 1.0
    mass = np.concatenate([sizes, *[contact[own, other] / len(_BLENDS)] * len(_BLENDS)])
    covariances = np.tensordot(fractions, pure.covariances, 1)
    components = Gaussian(fractions @ pure.means, covariances, pure.shared)
    blends = like.with_components(components, (fractions > 0.5) * mass[:, None], fractions)
    if free:
        blends = replace(blends.split(), fractions=np.tile(fractions, (3, 1)))
        for _ in range(5):
            blends = blends.refit(values[::4], members[::4].astype(float))
    return blends


def separation(noise: Mixture, shares: Table) -> float:
    """How far apart the clean values of two labels lie near their boundary, in steps between them.

    It is 1 without partial volume. With it, a site that could be either class holds about half
    of each, and its neighbours' labels say less about which half is larger.
    """
    assert noise.fractions is not None
    pure = noise.components.means[noise.fractions.argmax(axis=0)]
    pairs = [
        (a, b)
        for a, b in itertools.combinations(range(len(pure)), 2)
        if (noise.fractions[:, a] * noise.fractions[:, b]).any()
    ]
    found, weights = [], []
    for a, b in pairs:
        nearest = [
            np.where(noise.weights[:, k] > 0, noise.fractions[:, j], -1).argmax()
            for k, j in ((a, b), (b, a))
        ]
        middle = noise.components.means[nearest].mean(axis=0, keepdims=True)
        held = noise.shares(
            np.repeat(middle, 2, axis=0), np.eye(len(pure), dtype=np.float32)[[a, b]]
        )
        found.append(held[0, a] - held[1, a])
        weights.append(min(shares[a], shares[b]) + 1e-9)
    return float(np.average(found, weights=weights)) if pairs else 1.0
