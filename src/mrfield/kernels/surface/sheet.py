"""The arrays and tables that the surface kernels read.

Sites are stored as four padded planes, one for each parity of row and column. Sites of one plane
share no line and no corner, so they can all be updated at once. A cell is a place in those planes.
"""

from typing import Any, NamedTuple

from mrfield.kernels.simd import Lanes

NONE, CREASE, STEP, ABSENT = range(4)  # kinds of line; an absent one has no site at some end
OUTLIER = CREASE  # a sample put aside; NONE if trusted, ABSENT if never doubted
UNITS_PER_NAT = 4  # of the corner potentials, which are summed as bytes
USUAL_GRIP = 64  # a line's precisions are multiplied by (grip / USUAL_GRIP) ** 4
USUAL_TOLL, TOLLS_PER_NAT = 128, 16  # a line costs (toll - USUAL_TOLL) / TOLLS_PER_NAT more

# Columns of `Sheet.laws`.
HEIGHT, BEND = 0, 6  # precisions across a line, at 3 * axis + kind
COST = 12  # of each kind
HALF_STEP = 15  # half the spacing along each axis
NOISE, SLOPE = 17, 18  # precisions of a sample of weight 1, and of a slope about zero
OUTLIER_COST, LEAST_JUMP = 19, 20  # a step is recorded if its squared jump exceeds the second
HEAT, SHAKE = 21, 22  # the temperature of the lines; the factor on the heights' noise
MEMORY = 23  # of over-relaxation: 0 for plain Gibbs draws, and near -1 for long strides
SHARE = 24  # of this sweep in the running means, or 0 to record nothing
LAW_SIZE = 25

# Columns of `Sheet.turns`.
KEY, SECOND_KEY = 0, 1
CORNERS = 2  # end, turn, T and crossing: for lines of either kind, then for steps
MOVES = 10  # for each colour: five bits that choose from a `Ring`, and above them the kind to keep
TURN_SIZE = 14

# Planes of `Sheet.edges`. Step grips act on the height across a step, and grips on all else.
TOLLS, STEP_GRIPS, GRIPS = 0, 2, 4

# Planes of `Sheet.sums`. A mean and a variance for each channel come last.
STEPS_SEEN, OUTLIERS_SEEN, CREASES_SEEN = 0, 2, 3


class Sheet(NamedTuple):
    """The flat arrays of a chain."""

    state: Any  # float32 [channel, height or slope along either axis, cell]
    lines: Any  # uint8 [line to the next row, line to the next column or sample's state, cell]
    data: Any  # float32 [channel, cell]
    weight: Any  # float32 [cell]: a sample's confidence, or 0 where there is none
    edges: Any  # uint8 [TOLLS, STEP_GRIPS or GRIPS, plus the axis; cell]
    sums: Any  # float32 [plane, cell]: running means
    laws: Any  # float32 [sweep, LAW_SIZE]
    turns: Any  # uint32 [sweep, TURN_SIZE]


class Plan(NamedTuple):
    """The sizes of a sheet, and what its sweeps compute."""

    plane: int  # cells in one of the four planes
    pitch: int  # cells in a row of a plane
    channels: int
    plate: bool  # sites have slopes
    kinds: int  # of line, counting none: 1 holds the lines and samples as they are
    moments: int  # the first plane of means and variances


class Visit(NamedTuple):
    """Some sites of one colour in one sweep, and the places of their neighbours."""

    cell: int
    up: int
    down: int
    left: int
    right: int
    lane: Lanes
    cells: int  # in all four planes
    law: int  # where the sweep's rows of the tables start
    turn: int


class Ring(NamedTuple):
    """One value for each of a site's four lines, and one for its sample."""

    up: Lanes
    down: Lanes
    left: Lanes
    right: Lanes
    own: Lanes
