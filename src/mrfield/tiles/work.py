"""What is done to each block, and running that on Dask."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import dask
import numpy as np
from dask.base import compute
from dask.callbacks import Callback
from dask.delayed import delayed
from numpy.typing import NDArray

from mrfield.inference import Diagnostics
from mrfield.progress import Progress, Reporter
from mrfield.segmentation.result import Segmentation
from mrfield.tiles.grid import Block, Grid
from mrfield.tiles.source import Source

Arrays = Mapping[str, NDArray[Any]]
PRODUCTS = ("labels", "probabilities", "uncertainty")
_LOCAL_BLOCKS = 2  # at a time: one reads or writes while the other samples


@dataclass(frozen=True)
class Tally:
    """How some blocks went: the sites of each class, and the worst of their diagnostics."""

    counts: tuple[int, ...]
    diagnostics: Diagnostics

    @classmethod
    def total(cls, tallies: Sequence[Self]) -> Self:
        """The tally of all these blocks together."""
        each = [tally.diagnostics for tally in tallies]
        worst = Diagnostics(
            all(one.converged for one in each),
            max(one.sweeps for one in each),
            max(one.error for one in each),
        )
        return cls(tuple(np.sum([tally.counts for tally in tallies], axis=0).tolist()), worst)


@dataclass(frozen=True, eq=False)
class Work:
    """A labelling task with its model fixed.

    Attributes
    ----------
    solve
        Called as `solve(window, rng=, threads=, **arrays)`. It must be picklable.
    sources
        The arrays, of which `solve` gets a window each.
    identity
        Text that changes whenever the answer for the same arrays might.
    """

    solve: Callable[..., Segmentation]
    sources: Mapping[str, Source]
    grid: Grid
    classes: NDArray[Any]
    outside: int
    has_marginals: bool
    seed: int
    threads: int
    identity: str

    def layout(self, name: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
        """A product's type, and its axes after the spatial ones."""
        dtype = self.classes.dtype if name == "labels" else np.dtype(np.float32)
        return dtype, (len(self.classes),) if name == "probabilities" else ()

    def result(self, block: Block, arrays: Arrays) -> Segmentation:
        """The task's result on the window of `block`."""
        rng = np.random.default_rng([self.seed, block.number])
        return self.solve(block.window, rng=rng, threads=self.threads, **arrays)

    def label(self, block: Block, arrays: Arrays, names: Sequence[str]) -> tuple[Arrays, Tally]:
        """The named products on the core of `block`, from the `arrays` on its window."""
        if "mask" in arrays and not arrays["mask"][block.kept].any():
            shape = arrays["mask"][block.kept].shape
            blank = {
                name: np.full(shape + extra, self.outside * (name == "labels"), dtype)
                for name, (dtype, extra) in zip(names, map(self.layout, names), strict=True)
            }
            return blank, Tally((0,) * len(self.classes), Diagnostics(True, 0, 0.0))
        result = self.result(block, arrays)
        counts = (int(np.count_nonzero(result.labels[block.kept] == k)) for k in self.classes)
        products = {name: getattr(result, name)[block.kept].copy() for name in names}
        return products, Tally(tuple(counts), result.diagnostics)

    def tasks(self, job: Callable[[Self, Block, Arrays], Any], threads: int = 1) -> list[Any]:
        """A Dask task for each block that reads its window and passes it to `job`."""
        on_disk = {name: source for name, source in self.sources.items() if source.on_disk}
        work = replace(self, sources=on_disk, threads=threads)

        def run(number: int, given: Arrays) -> Any:
            block = blocks[number]
            read = {name: source[block.window] for name, source in on_disk.items()}
            return job(work, block, {**read, **given})

        blocks = self.grid.blocks()
        sent = {name: source for name, source in self.sources.items() if not source.on_disk}
        task = delayed(run)
        return [task(b.number, {name: s[b.window] for name, s in sent.items()}) for b in blocks]

    def run(
        self, job: Callable[[Self, Block, Arrays], Any], report: Reporter, scheduler: str | None
    ) -> list[Any]:
        """What `job` returns for each block: on a cluster if there is one, or else here."""
        with _client(scheduler) as client:
            if client is None:
                return self.run_here(job, report)
            return _on_cluster(client, self.tasks(job), report)

    def run_here(self, job: Callable[[Self, Block, Arrays], Any], report: Reporter) -> list[Any]:
        """What `job` returns for each block, run on this process's threads."""
        workers = min(_LOCAL_BLOCKS, self.threads, math.prod(self.grid.counts))
        return _locally(self.tasks(job, -(-self.threads // workers)), workers, report)


@contextmanager
def _client(scheduler: str | None) -> Iterator[Any]:
    """A client of the named scheduler, or the one that the user has made the default, or None."""
    if scheduler is None and dask.config.get("scheduler", None) != "dask.distributed":
        yield None
        return
    import distributed

    if scheduler is None:
        yield distributed.default_client()
        return
    with distributed.Client(scheduler, set_as_default=False) as client:
        yield client


def _on_cluster(client: Any, tasks: list[Any], report: Reporter) -> list[Any]:
    from distributed import as_completed

    futures = client.compute(tasks)
    for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
        future.result()  # a block that failed stops the run now
        report(Progress("Blocks", done / len(tasks)))
    return list(client.gather(futures))


def _locally(tasks: list[Any], workers: int, report: Reporter) -> list[Any]:
    waiting = {task.key for task in tasks}

    def count(key: str, *_: Any) -> None:
        waiting.discard(key)
        report(Progress("Blocks", 1 - len(waiting) / len(tasks)))

    callbacks = [Callback(posttask=count)._callback]
    with ThreadPoolExecutor(workers) as pool:  # so that no block outlives a run that failed
        return list(compute(*tasks, scheduler="threads", pool=pool, callbacks=callbacks))
