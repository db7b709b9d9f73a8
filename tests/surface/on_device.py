"""Tests that need a GPU or its simulator. test_device.py runs them in a process that has one."""

import numpy as np
from surface_twin import PROBLEMS, agreement

import mrfield


def test_lines_and_heights_match_enumeration():
    chances, mean, _ = PROBLEMS["guided"].exact()
    states, found_mean, _ = PROBLEMS["guided"].sampled(24, 60, "cuda")
    assert agreement(states, chances) > 1e-3
    np.testing.assert_allclose(found_mean, mean, atol=0.1)


def test_reconstruct_runs_the_same_chain_as_the_cpu():
    depth = np.random.default_rng(0).normal(0, 0.5, (9, 14)) + 10 * (np.arange(14) > 6)
    depth[3:5, 2:4] = np.nan
    on_cpu, on_gpu = (mrfield.reconstruct(depth, max_sweeps=16, device=d) for d in ("cpu", "cuda"))
    for name in ("values", "std", "breaks"):
        np.testing.assert_allclose(getattr(on_gpu, name), getattr(on_cpu, name), atol=0.01)
