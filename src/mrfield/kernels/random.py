"""Random numbers as a hash of (seed, sweep, site), so that no order of work can change them."""

import numpy as np
from numpy.typing import NDArray

from mrfield.kernels.compile import inlined
from mrfield.kernels.simd import Lanes, f32, multiply_add, u32


def sweep_keys(seed: int, first: int, count: int) -> NDArray[np.uint32]:
    """Two keys for each of `count` sweeps from sweep `first`, shape (count, 2), by SplitMix64."""
    counter = np.arange(first + 1, first + count + 1, dtype=np.uint64)
    return (
        _mix(_mix(np.array([seed], np.uint64)) + counter * _GOLDEN).view(np.uint32).reshape(-1, 2)
    )


_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def uniform(key: int, second_key: int, site: Lanes) -> Lanes:
    """A float32 strictly between 0 and 1. Swap the keys for a second, independent one."""
    state = u32(u32(site) * u32(0x9E3779B1) + key)
    state = u32((state ^ (state >> u32(16))) * u32(0x21F0AAAD))
    state = u32((state ^ (state >> u32(15)) ^ second_key) * u32(0x735A2D97))
    state = u32((state ^ (state >> u32(15))) * u32(0x846CA68B))
    return multiply_add(f32(u32(state >> u32(9))), 2.0**-23, 2.0**-24)
