"""A density on closed curves, learnt from examples."""

import itertools
import os
import zipfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from mrfield import checks
from mrfield.parallel import parallel_map
from mrfield.progress import Progress, ProgressOption, reporting
from mrfield.shape import alignment, curves, training
from mrfield.shape.curves import CONTROLS, Points, Reals
from mrfield.shape.density import MODES, Component
from mrfield.shape.search import Templates
from mrfield.shape.silhouettes import polygon_of
from mrfield.shape.training import Learnt
from mrfield.storage import replacing

_LEARNERS = {"kernel": training.learn_kernels, "gaussian": training.learn_gaussian}
_FORMAT, _VERSION = "mrfield shape prior", 1
_MOST_TEMPLATES = 32
_MOST_REDRAWS = 10
_MOST_STORED_BYTES = 1 << 26


class ShapePrior:
    """What an object's outline is likely to look like, wherever it is and however it is turned.

    Make one with `ShapePrior.fit` or `ShapePrior.load`.

    Attributes
    ----------
    kind : str
        "kernel" or "gaussian".
    mirror : bool
        Whether a shape and its mirror image are equally likely.
    """

    def __init__(self, kind: str, mirror: bool, learnt: Learnt) -> None:
        self.kind, self.mirror, self._learnt = kind, mirror, learnt
        self._components: dict[int, Component] = {}

    @classmethod
    def fit(
        cls,
        masks: Iterable[ArrayLike] | Mapping[str, ArrayLike],
        *,
        kind: str = "kernel",
        mirror: bool = False,
        threads: int | None = None,
        progress: ProgressOption = None,
    ) -> Self:
        """Learn from silhouettes. They need no landmarks, and no common size or pose.

        Parameters
        ----------
        masks : iterable of array_like
            Each is a 2-D mask whose object is the bright part, or an (n, 2) outline of (row,
            column) points in order. Holes are filled, and only a mask's largest part is kept.
            In a dict, the keys name the shapes in messages.
        kind : {"kernel", "gaussian"}
            The kernel prior keeps clusters and views apart, and suits any set. The Gaussian
            blends all the shapes, which suits small variations on a single one.
        mirror : bool
            Choose True if the object may face either way.
        threads : int, optional
            How many cores to use; all by default. The result does not depend on it.
        progress : bool or callable, optional
            True for a bar, or a function that takes a `Progress`.
        """
        learn = _LEARNERS[checks.choice("kind", kind, _LEARNERS)]
        if not isinstance(mirror, bool | np.bool_):
            raise TypeError(f"mirror must be True or False, not {mirror!r}")
        workers = checks.thread_count(threads)
        if isinstance(masks, str) or not isinstance(masks, Iterable):
            raise TypeError(f"masks must be a list of masks or outlines, not {masks!r}")
        if isinstance(masks, np.ndarray) and masks.ndim == 2:
            raise ValueError("masks is a single 2-D array; to learn from one shape, pass [mask]")
        with reporting(progress) as report:
            numbered = ((f"shape {index}", mask) for index, mask in enumerate(masks))
            named = masks.items() if isinstance(masks, Mapping) else numbered
            shapes = [_spline_of(name, mask) for name, mask in named]
            if not shapes:
                raise ValueError("there are no masks to learn from")
            done, total = itertools.count(1), training.steps(kind, len(shapes))

            def advance() -> None:
                report(Progress("matching outlines", min(next(done) / total, 1.0)))

            prior = cls(kind, bool(mirror), learn(np.array(shapes), bool(mirror), workers, advance))
        # What every search needs is made now, so that the first fit is as quick as the rest.
        parallel_map(prior.component, np.unique(prior.templates.examples).tolist(), workers)
        return prior

    def __repr__(self) -> str:
        count = len(self._learnt.examples)
        return f"ShapePrior(kind={self.kind!r}, mirror={self.mirror}, {count} distinct shapes)"

    @property
    def shapes(self) -> Reals:
        """The distinct training outlines, (n, points, 2), centred and of unit radius."""
        return curves.as_rows(np.array([curves.traced(each) for each in self._learnt.examples]))

    def energy(self, shape: ArrayLike) -> float:
        """Minus the log density of a mask or an outline, up to a constant. Lower is likelier.

        It does not depend on position, size, rotation, start point or direction.
        """
        controls = _spline_of("shape", shape)
        parts = [self.component(i) for i in range(len(self.examples))]
        energies = [
            part.energy(alignment.corresponding(controls, part.mean, starts=2))
            for part in dict.fromkeys(parts)
        ]
        return float(np.log(len(energies)) - logsumexp(-np.array(energies)))

    def sample(self, n: int = 1, *, rng: checks.RandomOption = 0) -> Reals:
        """Draw `n` outlines, shape (n, points, 2), centred and of about unit radius.

        None crosses itself.
        """
        count = checks.whole_number("n", n, 1)
        checks.fits_in_memory(count * CONTROLS * 96, f"a sample of {count} outlines")
        generator = np.random.default_rng(checks.seed_from(rng))
        return curves.as_rows(np.array([self._draw(generator) for _ in range(count)]))

    def _draw(self, generator: np.random.Generator) -> Points:
        part = self.component(int(generator.integers(len(self.examples))))
        for _ in range(_MOST_REDRAWS):
            along = np.sqrt(part.variances) * generator.standard_normal(MODES)
            polygon = curves.traced(part.controls(np.concatenate([[0, 0, 1, 0], along])))
            if not curves.crossings(polygon):
                break
        return curves.untangled(polygon)

    def project(self, shapes: Iterable[ArrayLike]) -> Reals:
        """Place masks or outlines, (n, 2), in the plane that best spreads the training shapes."""
        centre, axes = self._plane
        splines = (_spline_of(f"shape {index}", shape) for index, shape in enumerate(shapes))
        squares = np.array([self.distances(spline) ** 2 for spline in splines])
        return np.asarray((centre - squares.reshape(-1, len(centre))) @ axes)

    @cached_property
    def _plane(self) -> tuple[Reals, Reals]:
        """Classical scaling of the distances between examples, which extends to new shapes."""
        squares = np.array([self.distances(each) ** 2 for each in self._evenly_paced])
        centre = squares.mean(axis=0)
        values, vectors = np.linalg.eigh((centre + centre[:, None] - squares - centre.mean()) / 2)
        axes = np.zeros((len(centre), 2))
        for axis, value, vector in zip(axes.T, values[::-1], vectors.T[::-1], strict=False):
            axis[:] = vector / (2 * np.sqrt(value)) if value > 1e-8 else 0
        return centre, axes

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the prior as a NumPy .npz archive, under exactly this name."""
        header = {"format": _FORMAT, "version": _VERSION, "kind": self.kind, "mirror": self.mirror}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **header, **self._learnt._asdict())  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a prior that `save` wrote. Nothing in the file is run."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MOST_STORED_BYTES:
                    raise ValueError("it is larger than any prior")
            with np.load(path, allow_pickle=False) as file:
                if "format" not in file or str(file["format"]) != _FORMAT:
                    raise ValueError("it holds something else")
                if (version := file["version"].item()) != _VERSION:
                    raise ValueError(f"its format version is {version}, not {_VERSION}")
                kind = checks.choice("its kind", str(file["kind"]), _LEARNERS)
                learnt = Learnt(*(file[name] for name in Learnt._fields)).checked()
                return cls(kind, bool(file["mirror"]), learnt)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"cannot read {path} as a shape prior: {error}") from error

    # The rest serves fitting. Examples are numbered with their mirror images after them.

    @cached_property
    def examples(self) -> Points:
        """The control points of every example."""
        seen = self._learnt.examples
        return np.concatenate([seen, alignment.mirrored(seen)]) if self.mirror else seen

    def source(self, example: int) -> int:
        """An example's place among the shapes that were given to `fit`."""
        return int(self._learnt.sources[example % len(self._learnt.sources)])

    def component(self, example: int) -> Component:
        """The Gaussian that an example belongs to."""
        learnt = self._learnt
        flipped, index = divmod(example, len(learnt.examples))
        index %= len(learnt.means)
        key = index + flipped * len(learnt.means)
        if key not in self._components:
            mean, deviations = learnt.means[index], learnt.deviations[index]
            if flipped:
                mean, deviations = alignment.mirrored(mean), alignment.mirrored(deviations)
            self._components.setdefault(key, Component.of(mean, deviations, learnt.slacks[index]))
        return self._components[key]

    def distances(self, controls: Points) -> Reals:
        """How unlike each example an evenly paced spline is."""
        return alignment.distances(alignment.normalised(controls), self._evenly_paced)

    @cached_property
    def _evenly_paced(self) -> Points:
        splines = [curves.spline_through(curves.traced(each)) for each in self.examples]
        return alignment.normalised(np.array(splines))

    @cached_property
    def templates(self) -> Templates:
        """The silhouettes that a search tries."""
        chosen = alignment.spread_out(self._evenly_paced, _MOST_TEMPLATES, apart=0.02)
        return Templates.of(self.examples, chosen)


def checked_prior(prior: object) -> ShapePrior | None:
    """The `prior` argument of a fit."""
    if prior is not None and not isinstance(prior, ShapePrior):
        raise TypeError(
            f"prior must come from ShapePrior.fit or ShapePrior.load, not be {prior!r:.40}"
        )
    return prior


def _spline_of(name: str, shape: ArrayLike) -> Points:
    polygon = polygon_of(name, shape)
    # Starting at the furthest corner makes the spline independent of the user's start point.
    edges = curves.edges(polygon)
    centre = np.average(polygon + edges / 2, weights=np.abs(edges))
    first = np.abs(polygon - centre).argmax()
    return alignment.normalised(curves.spline_through(np.roll(polygon, -first)))
