"""A Markov chain over a surface's heights, slopes and lines."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mrfield.inference.settings import Settings
from mrfield.kernels.surface import sheet
from mrfield.kernels.surface.sheet import ABSENT, OUTLIER, STEP, Plan, Sheet
from mrfield.parallel import chunks
from mrfield.surface import tables
from mrfield.surface.devices import Cpu, Cuda, return_freed_memory
from mrfield.surface.model import SurfaceModel
from mrfield.surface.planes import Planes
from mrfield.surface.relief import Relief
from mrfield.surface.samples import Flags, Floats, Samples
from mrfield.surface.tables import Schedule

_WATCHED = 1 << 15  # sites on which the Monte Carlo error is measured
_MANY_SITES = 1 << 19
_UPDATES_PER_CALL = 1 << 25  # between chances for Ctrl-C


@dataclass(frozen=True, eq=False)
class State:
    """One configuration.

    Attributes
    ----------
    facets
        Shape (channels, 3, *shape): the height, and its rise per cell along each axis.
    steps
        Shape (2, *shape): the step lines to the next cell along each axis.
    outliers
        The samples that are put aside.
    """

    facets: Floats
    steps: Flags
    outliers: Flags


@dataclass(frozen=True, eq=False)
class Summary:
    """Averages over a chain: (channels, *shape) for heights, and (2, *shape) for lines."""

    mean: Floats
    variance: Floats | None
    breaks: Floats
    creases: Floats | None
    outliers: Floats


def _write_facets(planes: Planes, facets: Floats, per_length: Floats, target: Floats) -> None:
    planes.pack(facets, out=target).reshape(-1, 3, planes.cells)[:, 1:] *= per_length


class SurfaceChain:
    """Chains that run one after another from one start, and add to the same averages."""

    def __init__(
        self,
        samples: Samples,
        model: SurfaceModel,
        start: State,
        settings: Settings,
        relief: Relief | None = None,
    ) -> None:
        self._samples, self.model = samples, model
        self._device = device = Cuda() if settings.device == "cuda" else Cpu(settings.threads)
        self._planes = planes = Planes(samples.shape)
        kinds = 3 if model.lines == "creases" else 1 + bool(model.lines != "none" or model.outliers)
        moments = sheet.CREASES_SEEN + 2 * (kinds == 3)
        plate = model.bending is not None
        self._plan = Plan(planes.size, planes.pitch, samples.channels, plate, kinds, moments)
        self._per_cell = np.array([1, *samples.aspect], np.float32)[:, None, None]
        sites = np.flatnonzero(planes.pack(samples.inside))
        self.sites, self._watched = len(sites), sites[:: 1 + len(sites) // _WATCHED].copy()
        del sites
        lines = planes.pack(self._lines_of(start), ABSENT)
        # Cells that are no sites have no lines, and a made-up sample keeps their arithmetic finite.
        weight = planes.pack(np.where(samples.inside, samples.weight, np.float32(1)), 1)
        self._sheet = Sheet(
            device.zeros(3 * samples.channels * planes.cells),
            device.upload(lines.copy()),
            device.upload(planes.pack(samples.values)),
            device.upload(weight),
            device.upload(planes.pack(tables.edges(samples, model, relief))),
            device.zeros((moments + 2 * samples.channels) * planes.cells),
            None,
            None,
        )
        write_facets = partial(
            _write_facets, planes, start.facets, np.float32(plate) / self._per_cell[1:, 0]
        )
        self._restorers = [
            device.restorer(write_facets, self._sheet.state),
            device.restorer(partial(np.copyto, src=lines), self._sheet.lines),
        ]
        self.sweeps = self.recorded = 0
        self.restart(settings.seed)

    def _lines_of(self, start: State) -> NDArray[np.uint8]:
        joined, model = self._samples.joined(), self.model
        lines = np.full((3, *self._samples.shape), ABSENT, np.uint8)
        np.copyto(lines[:2], start.steps * np.uint8(STEP * (model.lines != "none")), where=joined)
        if model.outliers:
            # A site with no neighbour would have nothing left to hold it.
            doubted = (self._samples.degrees() > 0) & (self._samples.weight > 0)
            np.copyto(lines[2], start.outliers * np.uint8(OUTLIER), where=doubted)
        return lines

    def restart(self, seed: int) -> None:
        """Go back to the start, with the random numbers of `seed`. The averages are kept."""
        if self.sites > _MANY_SITES and not self.sweeps:
            return_freed_memory()
        for restore in self._restorers:
            restore()
        self._seed, self._age = seed, 0

    def run(self, schedule: Schedule) -> None:
        """Make the sweeps of a schedule."""
        laws = tables.laws(self.model, self._samples, schedule, self.recorded)
        turns = tables.turns(self.model, self._seed, self._age, schedule)
        for part in chunks(schedule.sweeps, max(_UPDATES_PER_CALL // self._planes.cells, 8)):
            now = self._sheet._replace(
                laws=self._device.upload(laws[part].reshape(-1)),
                turns=self._device.upload(turns[part].reshape(-1)),
            )
            self._device.sweep(now, self._plan, self._planes.margin, part.stop - part.start)
        self._age += schedule.sweeps
        self.sweeps += schedule.sweeps
        self.recorded += schedule.sweeps * schedule.record

    def lines(self) -> NDArray[np.uint8]:
        """The kinds of the lines along each axis and the states of the samples, (3, *shape)."""
        return self._planes.unpack(self._device.download(self._sheet.lines))

    def state(self) -> State:
        """The present configuration."""
        facets = self._planes.unpack(self._device.download(self._sheet.state))
        facets, lines = facets.reshape(-1, 3, *self._samples.shape), self.lines()
        facets *= self._per_cell
        return State(facets, lines[:2] == STEP, lines[2] == OUTLIER)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of the recorded heights."""
        both = self._sums(self._plan.moments, 2 * self._plan.channels)
        return both[0::2], both[1::2]

    def watched_moments(self) -> tuple[Floats, Floats]:
        """The same at a bounded number of sites, shape (channels, count)."""
        stored = self._device.download(self._sheet.sums[self._plan.moments * self._planes.cells :])
        both = stored.reshape(-1, self._planes.cells)[:, self._watched]
        return both[0::2], both[1::2]

    def finish(self) -> Summary:
        """The averages. The chain gives up its state to make room for them, and cannot run on."""
        self._sheet = Sheet(*[None] * len(Sheet._fields))._replace(sums=self._sheet.sums)
        self._restorers.clear()
        creases = self._sums(sheet.CREASES_SEEN, 2) if self._plan.kinds == 3 else None
        breaks, outliers = self._sums(sheet.STEPS_SEEN, 2), self._sums(sheet.OUTLIERS_SEEN, 1)
        return Summary(*self.moments(), breaks, creases, outliers[0])

    def _sums(self, first: int, count: int) -> Floats:
        part = slice(first * self._planes.cells, (first + count) * self._planes.cells)
        return self._planes.unpack(self._device.download(self._sheet.sums[part]))
