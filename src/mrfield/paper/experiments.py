"""The numbers behind the paper's table and figures."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mrfield import checks
from mrfield.inference import Chain, Estimator, Settings, segmentation_error
from mrfield.inference.posterior import modes_of
from mrfield.model import Energy, Lattice, Potts
from mrfield.model.channel import Channel
from mrfield.model.observation import Observation
from mrfield.segmentation.simulate import simulate

Pattern = NDArray[np.uint8]

SHAPE, TEMPERATURE, ERROR_RATE = (64, 64), 1.74, 0.4
COLUMNS = ("f", "g", "MAP", "MPM, Monte Carlo", "MPM, fast", "MPM, default")
PAPER_ENERGIES = (-5594.8, -226.0, -6660.9, -6460.0, -6427.0)
PAPER_ERRORS = (0, 0.4, 0.33, 0.128, 0.124)

_GROWTH_SWEEPS = 60  # from a random start; at equilibrium so cold a field is nearly one colour
_BURN_IN, _RECORDED = 50, 150  # Metropolis sweeps


def through_channel(pattern: Pattern, error_rate: float, rng: int) -> Pattern:
    """A binary pattern with each site flipped at random."""
    flips = np.random.default_rng([rng, 1]).random(pattern.shape) < error_rate
    return pattern ^ flips.view(np.uint8)


def ising_example(rng: int = 0) -> tuple[dict[str, Pattern], Energy]:
    """The patterns of figure 1, by their names in `COLUMNS`, and their posterior energy."""
    prior = Potts(2 / TEMPERATURE)
    truth = simulate(SHAPE, 2, beta=prior.beta, sweeps=_GROWTH_SWEEPS, rng=rng)[1] - np.uint8(1)
    seen = through_channel(truth, ERROR_RATE, rng)
    energy = Energy(Lattice(SHAPE), Observation.of(seen).cost(Channel(2, ERROR_RATE)), prior)
    settings = Settings.of(rng=rng)
    chain = Chain(energy, seed=settings.seed)  # as in the paper: from the data, at T = 1
    chain.run(_BURN_IN, move="metropolis", record=False)
    chain.run(_RECORDED, move="metropolis")
    estimates = (
        Estimator.of("map")(energy, settings).labels,
        modes_of(chain.marginals()),
        Estimator.of("mpm", "fast")(energy, settings).labels,
        Estimator.of("mpm")(energy, settings).labels,
    )
    return dict(zip(COLUMNS, (truth, seen, *estimates), strict=True)), energy


def paper_energy(energy: Energy, labels: Pattern) -> float:
    """T0 times the posterior energy, with the paper's zero: potentials of -1 and 1."""
    pairs = sum(weights.size for _, _, weights in energy.lattice.edges())
    least = energy.cost_table().min(axis=-1).sum(dtype=np.float64)
    return float(TEMPERATURE * (energy(labels) - least) - pairs)


@dataclass(frozen=True, eq=False)
class Table:
    """Energies and shares of wrong sites, with a row for each seed and the `COLUMNS`."""

    energies: NDArray[np.float64]
    errors: NDArray[np.float64]

    def __str__(self) -> str:
        def row(name: str, numbers: Any, form: str) -> list[str]:
            cells = [f"{number:{form}}" for number in numbers]
            return [name, *cells, *[""] * (len(COLUMNS) - len(cells))]

        ours = f"mean of {len(self.errors)}"
        rows = [
            ["", *COLUMNS],
            ["---"] * (len(COLUMNS) + 1),
            row("Energy, paper", PAPER_ENERGIES, ".1f"),
            row(f"Energy, {ours}", self.energies.mean(axis=0), ".1f"),
            row("Error, paper", PAPER_ERRORS, ".3f"),
            row(f"Error, {ours}", self.errors.mean(axis=0), ".3f"),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in rows)


def table_1(seeds: int = 20) -> Table:
    """The paper's table 1, for the patterns of `seeds` seeds."""
    energies, errors = [], []
    for rng in range(checks.whole_number("seeds", seeds, 1)):
        patterns, energy = ising_example(rng)
        energies.append([paper_energy(energy, labels) for labels in patterns.values()])
        errors.append([segmentation_error(labels, patterns["f"]) for labels in patterns.values()])
    return Table(np.array(energies), np.array(errors) / np.prod(SHAPE))


def error_ratio(temperature: ArrayLike, error_rate: ArrayLike) -> NDArray[np.float64]:
    """The mean error of MAP over that of MPM on a 2 x 2 Ising net, by enumeration.

    The arguments broadcast. Where several patterns tie for the mode, their errors are averaged.
    """
    patterns = np.array(list(itertools.product((0, 1), repeat=4)))
    breaks = np.count_nonzero(patterns != np.roll(patterns, 1, axis=1), axis=1)  # round the square
    distances = np.count_nonzero(patterns[:, None] != patterns, axis=2)
    cold, rate = (np.asarray(x, float)[..., None, None] for x in (temperature, error_rate))
    # The axes are [..., observed, true].
    joint = np.exp(-2 / cold * breaks) * rate**distances * (1 - rate) ** (4 - distances)
    losses = joint @ distances  # of each answer
    modes = joint >= joint.max(axis=-1, keepdims=True) * (1 - 1e-12)
    map_error = ((losses * modes).sum(axis=-1) / modes.sum(axis=-1)).sum(axis=-1)
    mpm_error = np.minimum(joint @ patterns, joint @ (1 - patterns)).sum(axis=(-2, -1))
    return np.asarray(map_error / mpm_error)
