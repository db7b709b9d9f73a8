"""Cutting a grid into windows."""

import itertools

import numpy as np

from mrfield.model.lattice import Window


def tiling(box: Window, cells: int) -> list[Window]:
    """Windows of about `cells` cells, as near to cubes as the box allows, that cover it."""
    extent = [side.stop - side.start for side in box]
    cuts: list[list[slice]] = [[] for _ in box]
    for done, axis in enumerate(np.argsort(extent, kind="stable")):
        pieces = max(round(extent[axis] / cells ** (1 / (len(box) - done))), 1)
        ends = box[axis].start + np.arange(pieces + 1) * extent[axis] // pieces
        cuts[axis] = [slice(*pair) for pair in itertools.pairwise(ends.tolist())]
        cells = max(cells * pieces // extent[axis], 1)
    return list(itertools.product(*cuts))
