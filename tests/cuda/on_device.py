"""Tests that need a GPU or its simulator. test_cuda.py runs them in a process that has one."""

import naive
import numpy as np
import pytest
from scenes import blobs
from tiny import PROBLEMS

import mrfield
from mrfield.inference import Chain
from mrfield.model import Energy, Lattice, Potts

CASES = ["three labels", "masked", "cube, corners", "signed", "pair costs", "forbidden"]


def draw(energy, move):
    chain = Chain(energy, seed=1, device="cuda")
    chain.run(40, move=move, record=False)
    return [chain.labels]


@pytest.mark.parametrize("move", ["gibbs", "metropolis"])
@pytest.mark.parametrize("name", CASES)
def test_state_frequencies_match_enumeration(name, move):
    problem = PROBLEMS[name]
    assert problem.agreement(draw(problem.copies(6000), move)) > 1e-3 / (2 * len(CASES))


def test_a_wrong_beta_fails_that_test():
    problem = PROBLEMS["square"]
    assert problem.agreement(draw(problem.copies(6000, Potts(0.85)), "gibbs")) < 1e-6


def test_conditionals_match_a_plain_loop():
    cost = np.random.default_rng(0).random((7, 9, 5))
    chain = Chain(Energy(Lattice((7, 9), connectivity=2), cost, Potts(0.9)), device="cuda")
    chain.run(20, move="greedy", record=False)
    chain.run(1, move="greedy")
    expected = naive.conditionals(chain.labels, cost, Potts(0.9).matrix(5), connectivity=2)
    np.testing.assert_allclose(chain.marginals(), expected, rtol=2e-5)


def test_segment_runs_the_same_chain_as_the_cpu():
    image, _ = blobs((40, 50), 3)
    options = {"classes": 3, "max_sweeps": 80, "method": "gibbs"}
    on_cpu, on_gpu = (
        mrfield.segment(image, **options),
        mrfield.segment(image, device="cuda", **options),
    )
    np.testing.assert_array_equal(on_gpu.labels, on_cpu.labels)
    np.testing.assert_allclose(on_gpu.probabilities, on_cpu.probabilities, atol=1e-5)
    assert on_gpu.diagnostics.error == pytest.approx(on_cpu.diagnostics.error, rel=1e-3)
