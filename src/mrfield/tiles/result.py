"""What `segment` and `refine` return for an image that is processed in blocks."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from mrfield import io
from mrfield.inference import Diagnostics
from mrfield.io.outputs import PathLike
from mrfield.progress import ProgressOption, reporting
from mrfield.segmentation.result import Segmentation
from mrfield.tiles.folder import RunFolder
from mrfield.tiles.grid import Block
from mrfield.tiles.work import PRODUCTS, Arrays, Tally, Work


@dataclass(frozen=True, eq=False)
class BlockSegmentation:
    """A fitted model, and labels that are worked out only when they are asked for.

    `labels`, `probabilities` and `uncertainty` are Dask arrays. `save` writes any of them in one
    pass and can resume. `diagnostics` are those of the worst block: they cost a pass of their own,
    unless `save` has run.
    """

    model: Any = field(repr=False)
    work: Work = field(repr=False)
    progress: ProgressOption = field(repr=False)
    _known: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def classes(self) -> NDArray[Any]:
        """The label of each channel of `probabilities`."""
        return self.work.classes

    @property
    def labels(self) -> Any:
        """The estimate, in the image's shape."""
        return self._product("labels")

    @property
    def probabilities(self) -> Any:
        """Float32 of shape (*shape, K), or None if the estimator has none."""
        return self._product("probabilities")

    @property
    def uncertainty(self) -> Any:
        """Each site's chance of being wrong, or None if the estimator has no probabilities."""
        return self._product("uncertainty")

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether every block converged, and the most sweeps and error of any."""
        return self._tally().diagnostics

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of sites of each class."""
        return self._tally().counts

    @property
    def notes(self) -> tuple[str, ...]:
        """Anything about this result that its user should know."""
        empty = (k for k, count in zip(self.classes, self.counts, strict=True) if not count)
        late = () if self.diagnostics.converged else ("Some blocks had not converged.",)
        return (*(f"Class {k} is empty." for k in empty), *late)

    def save(
        self,
        labels: PathLike,
        *,
        probabilities: PathLike | None = None,
        uncertainty: PathLike | None = None,
        like: io.Scan | None = None,
        scheduler: str | None = None,
    ) -> None:
        """Work through the blocks and write the outputs, which appear only when all is done.

        Until then finished blocks are kept in `<labels>.unfinished`, from which the same call
        resumes. Zarr outputs need no more memory than a few blocks.

        Parameters
        ----------
        like
            The input's Scan, whose geometry the outputs take.
        scheduler
            The address of a dask.distributed scheduler, whose workers see the same paths.
        """
        paths = zip(PRODUCTS, (labels, probabilities, uncertainty), strict=True)
        targets = {name: Path(path) for name, path in paths if path is not None}
        shape = self.work.grid.shape
        like = like or io.Scan(np.broadcast_to(np.uint8(0), shape), axes="ZYX"[-len(shape) :])
        if len({target.resolve() for target in targets.values()}) < len(targets):
            raise ValueError("each output needs a path of its own")
        folder = self.draft(targets, like, scheduler)
        with io.Outputs() as outputs:
            for name, draft in folder.drafts.items():
                draft.deliver(outputs.stage(targets[name]), like)
        folder.remove()

    def draft(self, targets: dict[str, Path], like: io.Scan, scheduler: str | None) -> RunFolder:
        """The first half of `save`: a folder of complete drafts, to deliver and then remove."""
        folder = RunFolder(self.work, targets, like)
        with reporting(self.progress) as report:
            self._known["tally"] = Tally.total(
                self.work.run(folder.finish_block, report, scheduler)
            )
        folder.tidy()
        return folder

    def middle(self) -> tuple[NDArray[Any], Segmentation]:
        """The input (channels last) and the whole result of the central block, to look at."""
        work = self.work
        counts = work.grid.counts
        block = work.grid.blocks()[int(np.ravel_multi_index([n // 2 for n in counts], counts))]
        arrays = {name: source.read(block.window) for name, source in work.sources.items()}
        if "mask" in arrays and not arrays["mask"].any():
            del arrays["mask"]
        return next(iter(arrays.values())), work.result(block, arrays)

    def load(self) -> Self:
        """Work through the blocks now, and hold the products as NumPy arrays from then on."""
        layouts = {name: self.work.layout(name) for name in self._names}
        whole = {n: np.empty(self.work.grid.shape + extra, t) for n, (t, extra) in layouts.items()}

        def keep(work: Work, block: Block, arrays: Arrays) -> Tally:
            products, tally = work.label(block, arrays, list(whole))
            for name, values in products.items():
                whole[name][block.core] = values
            return tally

        with reporting(self.progress) as report:
            self._known.update(whole, tally=Tally.total(self.work.run_here(keep, report)))
        return self

    @property
    def _names(self) -> tuple[str, ...]:
        return PRODUCTS if self.work.has_marginals else PRODUCTS[:1]

    def _tally(self) -> Tally:
        if "tally" not in self._known:
            with reporting(self.progress) as report:
                tallies = self.work.run(lambda work, *part: work.label(*part, ())[1], report, None)
            self._known["tally"] = Tally.total(tallies)
        tally: Tally = self._known["tally"]
        return tally

    @cached_property
    def _tasks(self) -> list[Any]:
        names = self._names
        return self.work.tasks(lambda work, *part: work.label(*part, names)[0])

    def _product(self, name: str) -> Any:
        if name in self._names and name not in self._known:
            dtype, extra = self.work.layout(name)
            pieces = np.empty(len(self._tasks), object)
            for block, task in zip(self.work.grid.blocks(), self._tasks, strict=True):
                shape = tuple(side.stop - side.start for side in block.core)
                pieces[block.number] = da.from_delayed(task[name], shape + extra, dtype)
            self._known[name] = da.block(
                pieces.reshape(self.work.grid.counts + (1,) * len(extra)).tolist()
            )
        return self._known.get(name)
