"""The paper's claims, as this library computes them."""

import itertools

import numpy as np
import pytest

from mrfield.inference import exact_posterior
from mrfield.model import Energy, Lattice, Potts
from mrfield.paper import error_ratio, ising_example, table_1
from mrfield.paper.experiments import paper_energy


def test_mpm_beats_map_which_has_the_least_energy():
    table = table_1(20)
    _, _, map_error, *mpm_errors = table.errors.mean(axis=0)
    assert max(mpm_errors) <= 0.6 * map_error
    assert (table.energies[:, 2] <= table.energies.min(axis=1) + 1e-6).all()


def test_the_energy_is_the_papers():
    patterns, energy = ising_example()
    f, g = patterns["f"], patterns["g"]
    potentials = sum(np.where(np.diff(f, axis=axis) == 0, -1, 1).sum() for axis in (0, 1))
    expected = potentials + 1.74 * np.log(0.6 / 0.4) * np.count_nonzero(f != g)
    assert paper_energy(energy, f) == pytest.approx(expected, abs=0.01)


def test_the_ratio_of_errors_is_never_below_one():
    ratios = error_ratio(np.linspace(0.1, 4, 40)[:, None], np.linspace(0.01, 0.49, 49))
    assert ratios.min() > 1 - 1e-12
    known = error_ratio([0.2, 1.74, 0.72], [0.1, 0.25, 0.06])
    np.testing.assert_allclose(known, [1, 1.170, 1.237], atol=5e-4)


def test_the_ratio_agrees_with_the_librarys_exact_inference():
    rate, prior, errors = 0.25, Potts(2 / 1.74), np.zeros(2)
    squares = [np.reshape(bits, (2, 2)) for bits in itertools.product((0, 1), repeat=4)]
    for seen in squares:
        energy = Energy(Lattice((2, 2)), -np.log(np.where(np.eye(2), 1 - rate, rate))[seen], prior)
        posterior, energies = exact_posterior(energy), np.array([energy(x) for x in squares])
        modes = np.array(squares)[energies < energies.min() + 1e-9]
        right = (np.eye(2)[modes].mean(axis=0) * posterior.marginals).sum()
        best = posterior.marginals.max(axis=-1).sum()
        errors += np.exp(posterior.log_partition) * (4 - np.array([right, best]))
    assert errors[0] / errors[1] == pytest.approx(error_ratio(1.74, rate))
