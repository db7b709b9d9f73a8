"""The folder in which a long run keeps its finished blocks, so that it can resume."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mrfield import checks, io
from mrfield.inference import Diagnostics
from mrfield.storage import replacing
from mrfield.tiles.grid import Block
from mrfield.tiles.work import Arrays, Tally, Work

_PLAN = "mrfield-plan.txt"
_CHUNK_SIDES = {1: 1 << 20, 2: 1024, 3: 128}


@dataclass(frozen=True, eq=False)
class Draft:
    """One product, as a Zarr store in the folder of a run."""

    scan: io.Scan

    def fill(self, block: Block, values: Any) -> None:
        """Write the core of one block. Blocks share no chunk, so workers need no lock."""
        key, axis = list(block.core), self.scan.channel_axis
        if axis is not None:
            key.insert(axis, slice(None))
            values = np.moveaxis(values, -1, axis)
        self.scan.data[tuple(key)] = values

    def deliver(self, path: Path, like: io.Scan, nodata: float | None = None) -> None:
        """Move the store to `path`, or convert it if that names another format."""
        if _is_zarr(path):
            shutil.move(str(self.scan.path), path)
        else:
            values, axis = np.asarray(self.scan.data), self.scan.channel_axis
            io.write(
                path, values if axis is None else np.moveaxis(values, axis, -1), like, nodata=nodata
            )


class RunFolder:
    """`<first output>.unfinished`, which holds a draft of each product and a receipt per block.

    A receipt has a digest of the block's input, so a changed input is never taken as done.
    """

    def __init__(self, work: Work, targets: Mapping[str, Path], like: io.Scan) -> None:
        like = like if like.channel_axis is None else like.take(like.channel_axis, 0)
        first = next(iter(targets.values())).absolute()
        self.path = first.with_name(f"{first.name}.unfinished")
        stores = {name: self.path / f"{name}{_store_suffix(to)}" for name, to in targets.items()}
        for name, target in targets.items():
            _check_target(work, name, target, like)
        plan = repr((work.identity, work.grid, work.seed, [s.name for s in stores.values()]))
        self._plan = plan + repr((like.axes, like.steps, like.origin, like.unit, like.format))
        self._open(stores)
        chunks = [min(side, _CHUNK_SIDES[len(work.grid.sides)]) for side in work.grid.sides]
        self.drafts = {}
        for name, store in stores.items():
            dtype, extra = work.layout(name)
            channels = extra[0] if extra else None
            made = io.create_zarr(store, like, dtype, channels=channels, chunks=chunks, resume=True)
            self.drafts[name] = Draft(made)

    def _is_mine(self) -> bool:
        return (self.path / _PLAN).read_text("utf-8") == self._plan

    def _open(self, stores: Mapping[str, Path]) -> None:
        if (self.path / _PLAN).exists():
            if self._is_mine() and all(map(Path.exists, stores.values())):
                return
            self.remove()
        elif self.path.exists():
            raise FileExistsError(f"{self.path} is in the way, and is not from an earlier run")
        with replacing(self.path) as draft:
            draft.mkdir()
            (draft / _PLAN).write_text(self._plan, "utf-8")

    def finish_block(self, work: Work, block: Block, arrays: Arrays) -> Tally:
        """Label and store a block, unless its receipt shows that this was done."""
        receipt, digest = self.path / f"block-{block.number}.json", _digest(arrays)
        if receipt.exists():
            kept = json.loads(receipt.read_bytes())
            if kept["input"] == digest:
                return Tally(tuple(kept["counts"]), Diagnostics(**kept["diagnostics"]))
            receipt.unlink()
        products, tally = work.label(block, arrays, list(self.drafts))
        if not self._is_mine():
            raise RuntimeError(f"a run with other options has taken over {self.path}")
        for name, draft in self.drafts.items():
            draft.fill(block, products[name])
        with replacing(receipt) as new:
            new.write_text(json.dumps({"input": digest, **asdict(tally)}))
        return tally

    def tidy(self) -> None:
        """Remove the half-written chunks of workers that were killed."""
        for draft in self.drafts.values():
            for leftover in Path(str(draft.scan.path)).rglob("*.partial"):
                leftover.unlink()

    def remove(self) -> None:
        """Delete the folder, once its drafts are delivered or outdated."""
        for receipt in self.path.glob("block-*.json"):  # first, in case this is cut short
            receipt.unlink()
        shutil.rmtree(self.path)


def _is_zarr(path: Path) -> bool:
    return io.split_name(path)[1].endswith(".zarr")


def _store_suffix(target: Path) -> str:
    return io.split_name(target)[1] if _is_zarr(target) else ".zarr"


def _check_target(work: Work, name: str, target: Path, like: io.Scan) -> None:
    if name != "labels" and not work.has_marginals:
        raise ValueError(f"this estimator gives no {name}")
    dtype, extra = work.layout(name)
    io.check_path(target, [like.path] if like.path else [])
    io.check_format(target, like, dtype, channels=extra[0] if extra else None)
    if not _is_zarr(target):
        size = 2 * dtype.itemsize * int(np.prod(work.grid.shape + extra))
        checks.fits_in_memory(size, f"writing {target.name}, which a .zarr would avoid,")


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        for part in (np.ma.getdata(array), np.ma.getmask(array)):
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
