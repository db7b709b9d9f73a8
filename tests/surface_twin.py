"""The surface model written out as a matrix, for exact answers to compare the sampler with."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.stats import chisquare

from mrfield.inference import Settings
from mrfield.surface import tables
from mrfield.surface.chain import State, SurfaceChain
from mrfield.surface.model import SurfaceModel
from mrfield.surface.samples import Samples
from mrfield.surface.tables import Schedule

NONE, CREASE, STEP = range(3)
CREASE_CORNERS = (1.5, 0, 0.75, 1.5)


def lines_of(shape):
    """Each line as (axis, row, column)."""
    cells = itertools.product(range(2), *map(range, shape))
    return [(axis, i, j) for axis, i, j in cells if (i, j)[axis] + 1 < shape[axis]]


def precision(shape, model, aspect=(1, 1), kinds=None, grips=None):
    """The prior precision of the heights, followed by that of both slopes if there are any."""
    size, plate = int(np.prod(shape)), model.bending is not None
    heights, slopes = tables.spreads(model)
    rows = []
    for line in lines_of(shape):
        axis, i, j = line
        here = i * shape[1] + j
        there, h = here + (1 if axis else shape[1]), aspect[axis]
        kind = kinds[line] if kinds else NONE
        on_step, on_rest = (1, 1) if grips is None else (grips[:, *line] / 64) ** 2
        tie = {there: 1, here: -1}
        if plate:
            tie |= {(1 + axis) * size + site: -h / 2 for site in (here, there)}
            for start in (size, 2 * size):
                rows.append(({start + there: 1, start + here: -1}, on_rest / slopes[kind] / h))
        rows.append((tie, (on_step if kind == STEP else on_rest) / heights[kind] / h))
    rows += [({slope: 1}, 1 / tables.FREE_SLOPE) for slope in range(size, 3 * size * plate)]
    entries = [(w * x, r, c) for r, (row, w) in enumerate(rows) for c, x in row.items()]
    values, *places = zip(*entries, strict=True)
    root = sparse.csr_array((values, tuple(places)), dtype=float)
    return root.T @ root


def corner_cost(drawn, costs):
    """`drawn` says which of the lines to the west, east, north and south are there."""
    if sum(drawn) == 2:
        return 0 if drawn[0] == drawn[1] else costs[1]
    return {0: 0, 1: costs[0], 3: costs[2], 4: costs[3]}[sum(drawn)]


@dataclass
class Tiny:
    """A grid whose lines and outliers can be enumerated."""

    samples: Samples
    model: SurfaceModel

    def exact(self):
        """The probability of each state of lines and samples, and the heights' two moments."""
        shape, model = self.samples.shape, self.model
        lines, edges = lines_of(shape), tables.edges(self.samples, model, None)
        weight = self.samples.weight.ravel() / model.noise**2
        doubted = np.flatnonzero(weight) if model.outliers else []
        options = (NONE, CREASE, STEP) if model.lines == "creases" else (NONE, STEP)
        odds, moments = {}, []
        for chosen in itertools.product(options, repeat=len(lines)):
            kinds = dict(zip(lines, chosen, strict=True))
            prior = precision(shape, model, self.samples.aspect, kinds, edges[1:]).toarray()
            cost = self._line_cost(kinds, edges[0])
            for aside in itertools.product((0, 1), repeat=len(doubted)):
                trust = weight.copy()
                trust[doubted] *= 1 - np.array(aside, int)
                if not trust.any():  # improper, and far too dear to be reached
                    continue
                energy, *both = self._integrate(prior, trust)
                energy += cost + sum(aside) * tables.outlier_cost(model, self.samples.channels)
                odds[chosen + aside] = np.exp(-energy)
                moments.append(both)
        chances = np.array(list(odds.values())) / sum(odds.values())
        mean, square = np.tensordot(chances, np.array(moments), 1)
        return dict(zip(odds, chances, strict=True)), mean, square - mean**2

    def _line_cost(self, kinds, tolls):
        cost = sum(
            tables.line_cost(self.model, kind, self.samples.channels) + (tolls[line] / 16 - 8)
            for line, kind in kinds.items()
            if kind
        )
        for i, j in itertools.product(*(range(n - 1) for n in self.samples.shape)):
            four = [kinds[line] for line in ((0, i, j), (0, i, j + 1), (1, i, j), (1, i + 1, j))]
            cost += corner_cost([kind == STEP for kind in four], self.model.corners)
            if self.model.lines == "creases":
                cost += corner_cost([kind != NONE for kind in four], CREASE_CORNERS)
        return cost

    def _integrate(self, prior, trust):
        size, data = len(trust), self.samples.values.reshape(self.samples.channels, -1)
        matrix = prior + np.diag(np.pad(trust, (0, len(prior) - size)))
        covariance = np.linalg.inv(matrix)[:size, :size]
        mean = (data * trust) @ covariance
        energy = np.sum(trust * data * (data - mean)) + len(data) * np.linalg.slogdet(matrix)[1]
        return energy / 2, mean, mean**2 + np.diag(covariance)

    def sampled(self, side, sweeps, device="cpu"):
        """The last states of `side` squared copies, and the heights' mean and variance."""
        height, width = self.samples.shape
        tall, wide = (height + 1) | 1, (width + 1) | 1  # odd, so that copies start on every colour

        def tiled(cells):
            margins = [(0, 0)] * (cells.ndim - 2) + [(0, tall - height), (0, wide - width)]
            return np.tile(np.pad(cells, margins), (side, side))

        def copies(cells):
            cut = cells.reshape(len(cells), side, tall, side, wide)[:, :, :height, :, :width]
            return cut.transpose(1, 3, 0, 2, 4).reshape(side * side, len(cells), height, width)

        arrays = {k: tiled(v) for k, v in vars(self.samples).items() if isinstance(v, np.ndarray)}
        many = replace(self.samples, **arrays)
        none = np.zeros((2, *many.shape), bool)
        start = State(np.zeros((many.channels, 3, *many.shape), np.float32), none, none[0])
        chain = SurfaceChain(many, self.model, start, Settings.of(rng=1, threads=1, device=device))
        chain.run(Schedule(sweeps // 2))
        chain.run(Schedule(sweeps // 2, record=True))
        doubted = np.argwhere(self.samples.weight) if self.model.outliers else []
        places = lines_of((height, width)) + [(2, *cell) for cell in doubted]
        states = copies(chain.lines())[:, *np.transpose(places)]
        mean, variance = (
            copies(m).reshape(side * side, many.channels, -1) for m in chain.moments()
        )
        return states, mean.mean(axis=0), variance.mean(axis=0) + mean.var(axis=0)


def agreement(states, chances):
    """The p-value of the states' frequencies. Rare states are pooled."""
    index = {state: place for place, state in enumerate(chances)}
    seen = np.bincount([index[tuple(state)] for state in states.tolist()], minlength=len(index))
    expected = np.array(list(chances.values())) * len(states)
    bins = np.unique(np.where(expected < 5, -1, np.arange(len(seen))), return_inverse=True)[1]
    return chisquare(np.bincount(bins, seen), np.bincount(bins, expected)).pvalue


def _tiny(values, model, weight=1.0, **extras):
    values = np.array(values, np.float32).reshape(-1, *np.shape(values)[-2:])
    weight = (np.isfinite(values[0]) * weight).astype(np.float32)
    return Tiny(
        Samples(np.nan_to_num(values), weight, np.ones(weight.shape, bool), **extras), model
    )


_HOLED = [[0, 0.4, 2.5], [0.3, np.nan, 2]]
_MEMBRANE = SurfaceModel(0.5, 0.5, None, 3, beta=0, corners=(0.75, 0.25, -0.5, 1))
_PLATE = replace(_MEMBRANE, bending=0.4, fold=0.6)
_EDGES = np.random.default_rng(0).integers(0, 140, (2, 2, 3), np.uint8)
PROBLEMS = {
    "membrane": _tiny(_HOLED, _MEMBRANE),
    "plate": _tiny(_HOLED, _PLATE, np.array([1, 2, 0.5]), aspect=(1.25, 0.8)),
    "guided": _tiny(_HOLED, _PLATE, contrast=_EDGES),
    # The break has two places of equal energy, which must not pass for one.
    "tied": _tiny([[0, 0, np.nan, 9, 9]], replace(_MEMBRANE, roughness=0.2)),
    "colour": _tiny([[[0, 2], [0.3, 1]], [[1, -1], [1, 0]]], replace(_PLATE, beta=-1)),
    "creases": _tiny([[0, 3], [0.3, -1]], replace(_PLATE, beta=-3.5, lines="creases")),
    "outliers": _tiny([[0, 0.3], [0.2, 4]], replace(_MEMBRANE, outliers=0.05)),
}
