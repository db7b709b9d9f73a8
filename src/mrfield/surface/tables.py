"""A model and a schedule, turned into the tables that the kernels read."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.random import sweep_keys
from mrfield.kernels.surface import sheet
from mrfield.kernels.surface.sheet import CREASE, NONE, STEP
from mrfield.surface.model import SurfaceModel
from mrfield.surface.relief import FINEST, GRADES_PER_E, Relief
from mrfield.surface.samples import SPAN, Floats, Samples, pairs, row_chunks

Column = float | NDArray[np.float64]

FREE_SLOPE = 100 * SPAN  # a prior on slopes that only keeps lone sites proper
_STEP_BENDING = 0.008  # slopes change across a step by this share of its height, at least
_CREASE_BENDING = 10.0  # times the bending, at least
_CREASE_ROUGHNESS = 0.5  # of a crease's bending, since it may lie anywhere between two sites
_STEP_SURCHARGE = 1.5  # where a crease would do
_CREASE_CORNERS = (1.5, 0.0, 0.75, 1.5)
_MEMORY = -0.94
_JUMPS, _DOUBTS = 0.45, 0.06  # shares of the moves
_ODDS_BY_SIZE = (0, 3, 1, 0.5, 0)  # of a move of one, two or three lines
_ALL_LINES, _SAMPLE = 0b01111, 0b10000
# What a guide adds to a line's cost, and to the logarithms of a step's height and of all else:
# where it is plain, and on top of that at a full edge.
_GUIDE = ((1.1, -4.5), (0.3, 1.7), (-0.2, 1.0))
_TRACED = ((0.2, -2.0), (-0.4, 0.7), (-0.1, 0.7))
# The first two for a line that has a sample at one end only. Without them, the patch round a lone
# sample shrinks to one cell.
_SAMPLE_COST, _SAMPLE_HEIGHT = 0.5, -1.0
# Near a jump that is more than `_CLIFF` steps high, steps grow towards a share of that jump.
_CLIFF, _CLIFF_SHARE = 4.0, 0.5


@dataclass(frozen=True)
class Schedule:
    """A run of sweeps. Each field holds one value for all of them, or one for each.

    Attributes
    ----------
    softness
        Multiplies the roughness and the bending.
    heat
        The temperature.
    shake
        Multiplies the noise of heights and slopes: -1 mirrors a chain, and 0 makes it calm.
    smoothing
        Hold the lines and draw without over-relaxation, which would keep a start's noise ringing.
    """

    sweeps: int
    softness: Column = 1.0
    heat: Column = 1.0
    shake: Column = 1.0
    record: bool = False
    smoothing: bool = False


def spreads(model: SurfaceModel, softness: Column = 1.0) -> tuple[list[Column], list[Column]]:
    """How much the height and the slopes change across each kind of line."""
    rough, bent = model.roughness * softness, (model.bending or 1.0) * softness
    across = np.maximum(bent, max(model.fold, _STEP_BENDING * model.step))
    creased = np.maximum(_CREASE_BENDING * bent, across)
    if model.lines == "creases":
        across = creased
    folded = np.hypot(rough, _CREASE_ROUGHNESS * creased)
    return [rough, folded, np.maximum(model.step, 2 * rough)], [bent, creased, across]


def laws(model: SurfaceModel, samples: Samples, schedule: Schedule, recorded: int) -> Floats:
    """`Sheet.laws`, for sweeps that follow `recorded` recorded ones."""
    table = np.zeros((schedule.sweeps, sheet.LAW_SIZE), np.float32)
    heights, slopes = spreads(model, schedule.softness)
    for kind in (NONE, CREASE, STEP):
        for axis, spacing in enumerate(samples.aspect):
            table[:, sheet.HEIGHT + 3 * axis + kind] = (heights[kind] * spacing) ** -2
            table[:, sheet.BEND + 3 * axis + kind] = (slopes[kind] * spacing) ** -2
        table[:, sheet.COST + kind] = line_cost(model, kind, samples.channels, schedule.softness)
    table[:, sheet.HALF_STEP : sheet.HALF_STEP + 2] = np.divide(samples.aspect, 2)
    table[:, sheet.NOISE], table[:, sheet.SLOPE] = model.noise**-2, FREE_SLOPE**-2
    table[:, sheet.OUTLIER_COST] = outlier_cost(model, samples.channels)
    table[:, sheet.LEAST_JUMP] = samples.channels * model.least_break**2
    table[:, sheet.HEAT] = schedule.heat
    table[:, sheet.SHAKE] = np.sqrt(schedule.heat) * schedule.shake
    table[:, sheet.MEMORY] = 0 if schedule.smoothing else _MEMORY
    if schedule.record:
        table[:, sheet.SHARE] = 1 / (recorded + 1 + np.arange(schedule.sweeps))
    return table


def line_cost(model: SurfaceModel, kind: int, channels: int, softness: Column = 1.0) -> Column:
    """There are two lines to a site, so each pays for half the freedom that a loose site gains."""
    heights, slopes = spreads(model, softness)
    freedom = np.log(heights[kind] / heights[NONE]) / 2
    if model.bending is not None:
        freedom = freedom + np.log(slopes[kind] / slopes[NONE])
    surcharge = _STEP_SURCHARGE * (model.lines == "creases")
    return np.asarray((0, model.beta, model.beta + surcharge)[kind] + channels * freedom)


def outlier_cost(model: SurfaceModel, channels: int) -> float:
    """The energy of a sample that is put aside, beside that of one which fits exactly."""
    if not model.outliers:
        return 0.0  # no sample is ever doubted
    width = max(SPAN / (model.noise * math.sqrt(2 * math.pi)), 4.0)
    return math.log(1 / model.outliers - 1) + channels * math.log(width)


def turns(model: SurfaceModel, seed: int, first: int, schedule: Schedule) -> NDArray[np.uint32]:
    """`Sheet.turns`, for a chain that has made `first` sweeps."""
    sweeps = schedule.sweeps
    table = np.zeros((sweeps, sheet.TURN_SIZE), np.uint32)
    table[:, : sheet.CORNERS] = sweep_keys(seed, first, sweeps)
    potentials = np.rint(np.multiply((*_CREASE_CORNERS, *model.corners), sheet.UNITS_PER_NAT))
    table[:, sheet.CORNERS : sheet.MOVES] = potentials % 256
    if not schedule.smoothing:
        table[:, sheet.MOVES :] = _moves(model, np.random.default_rng([seed, first]), (sweeps, 4))
    if schedule.record:  # moving the lines is most of a sweep's work, and by now they have settled
        table[1 - first % 2 :: 2, sheet.MOVES :] = 0
    return table


def _moves(
    model: SurfaceModel, rng: np.random.Generator, shape: tuple[int, int]
) -> NDArray[np.int64]:
    """One proposal for each sweep and colour. Changing all four lines moves a break by a site."""
    if model.lines == "none":
        return np.full(shape, _SAMPLE)
    odds = np.zeros(32)
    odds[:16] = [_ODDS_BY_SIZE[chosen.bit_count()] for chosen in range(16)]
    odds *= (1 - _JUMPS) / odds.sum()
    odds[_ALL_LINES] = _JUMPS
    if model.outliers:
        odds[[_SAMPLE, _SAMPLE | _ALL_LINES]] = min(_DOUBTS, math.sqrt(model.outliers))
    kept = rng.choice([CREASE, STEP, NONE] if model.lines == "creases" else [CREASE], shape)
    return np.asarray(rng.choice(32, shape, p=odds / odds.sum()) | kept << 5)


def edges(samples: Samples, model: SurfaceModel, relief: Relief | None) -> NDArray[np.uint8]:
    """`Sheet.edges` on the grid: what the guide, the samples and the relief do to each line."""
    planes = np.empty((3, 2, *samples.shape), np.uint8)
    lone = pairs(samples.weight > 0, np.logical_xor)
    fewest = pairs(samples.degrees(), np.minimum).clip(2)
    # Cutting a site loose must cost as much at the rim, or along a signal, as where it has four.
    rim = (line_cost(model, STEP, samples.channels) * (4 / np.arange(1, 5) - 1)).astype(np.float32)
    effects = np.array(_TRACED) if samples.traced else model.guidance * np.array(_GUIDE)
    for rows in row_chunks(samples.shape):
        cost, height = (lone[:, rows] * np.float32(x) for x in (_SAMPLE_COST, _SAMPLE_HEIGHT))
        cost, slack = cost + rim[fewest[:, rows] - 1], np.zeros_like(height)
        if samples.contrast is not None:
            edge = samples.contrast[:, rows] / np.float32(255)
            for term, (plain, rise) in zip((cost, height, slack), effects.tolist(), strict=True):
                term += plain + rise * edge
        if relief is not None:
            rough = relief.slack[rows] / np.float32(GRADES_PER_E)
            jump = relief.jump[rows] / np.float32(GRADES_PER_E) + math.log(FINEST / model.step)
            cliff = np.minimum(2 * (jump - math.log(_CLIFF)), jump + math.log(_CLIFF_SHARE))
            height, slack = height + np.maximum(cliff, rough), slack + rough
        grips = np.rint(sheet.USUAL_GRIP * np.exp(np.stack([height, slack]) / -2)).clip(1, 255)
        cost += samples.channels * np.log(grips[1] / grips[0])  # a loose site's further freedom
        planes[0, :, rows] = np.rint(sheet.USUAL_TOLL + sheet.TOLLS_PER_NAT * cost).clip(0, 255)
        planes[1:, :, rows] = grips
    return planes
