"""Draw the pictures of docs/segment.md, by running its examples."""

import contextlib
import itertools
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from make_shapes import save
from matplotlib.figure import Figure

import mrfield

PAGE = Path(__file__).parent.parent / "segment.md"
GREY, LABELS, FIELD = "gray", "viridis", "coolwarm"


def examples():
    """The variables that the page's examples leave."""
    names = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S):
            exec(block, names)
    return SimpleNamespace(**names)


def draw(name, *rows):
    """Rows of panels, each a title, an image and a colour map."""
    heights = [len(row[0][1]) / len(row[0][1].T) for row in rows]
    figure = Figure(
        (9.6, 9.6 / len(rows[0]) * sum(heights) + 0.4 * len(rows)), layout="constrained"
    )
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, height_ratios=heights)
    for axes, (title, image, colours) in zip(grid.flat, itertools.chain(*rows), strict=True):
        axes.imshow(image, cmap=colours, interpolation="nearest")
        axes.set_title(title, fontsize=11)
        axes.set_axis_off()
    save(figure, name)


def main():
    page = examples()
    draw(
        "segment-microscopy.png",
        *(
            [
                ("image", image, GREY),
                ("labels", fit.labels, LABELS),
                ("shading", fit.shading, FIELD),
            ]
            for image, fit in ((page.cells, page.nuclei), (page.data.page(), page.page))
        ),
    )
    panels = [
        ("scan", page.scan, GREY),
        ("labels", page.brain.labels, LABELS),
        ("shading", page.brain.shading, FIELD),
        ("fraction of class 2", page.grey_matter, GREY),
    ]
    outside = page.depth[20] <= 0
    draw("segment-mri.png", [(t, np.ma.array(v[20], mask=outside), c) for t, v, c in panels])
    draw(
        "segment-ct.png",
        [
            ("slice", page.ct, GREY),
            ("labels without seeds", mrfield.segment(page.ct, 3).labels, LABELS),
            (
                "seeds",
                np.ma.masked_equal(np.maximum(page.seeds, np.roll(page.seeds, 1, 0)), 0),
                LABELS,
            ),
            ("labels with seeds", page.rock.labels, LABELS),
        ],
    )


if __name__ == "__main__":
    main()
