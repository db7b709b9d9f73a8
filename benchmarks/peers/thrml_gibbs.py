"""Chequerboard Gibbs sweeps by thrml, on one core."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import MissingError
from benchmarks.measure import in_child, timed
from benchmarks.peers.expansion import neighbour_pairs


def thrml_seconds(cost: NDArray[Any], beta: float, sweeps: int) -> float:
    """Time warm sweeps, leaving out model building. No marginals are kept, which favours thrml."""
    if not hasattr(os, "sched_setaffinity"):
        raise MissingError("JAX cannot be held to one core on this system")
    return in_child(partial(_seconds_on_one_core, cost, beta, sweeps))


def _seconds_on_one_core(cost: NDArray[Any], beta: float, sweeps: int) -> float:
    # XLA sizes its thread pool from the affinity, when JAX starts.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["JAX_PLATFORMS"] = "cpu"
    return timed(thrml_sampler(cost, beta, sweeps))[1]


def thrml_sampler(cost: NDArray[Any], beta: float, sweeps: int) -> Callable[[], Any]:
    """Return a call that sweeps a face-neighbour Potts model and gives each colour's labels."""
    import equinox
    import jax
    import thrml

    shape, classes = cost.shape[:-1], cost.shape[-1]
    node_type = thrml.SpinNode if classes == 2 else thrml.CategoricalNode
    nodes = [node_type() for _ in range(cost.size // classes)]

    def block(sites: NDArray[Any]) -> Any:
        return thrml.Block([nodes[site] for site in sites.tolist()])

    parity = np.indices(shape).sum(axis=0).ravel() % 2
    colours = [block(np.flatnonzero(parity == colour)) for colour in (0, 1)]
    pair_ends = [block(end) for end in neighbour_pairs(shape, 1)[0].T]
    factors, conditional = _factors(thrml.Block(nodes), pair_ends, cost.reshape(-1, classes), beta)
    program = thrml.FactorSamplingProgram(
        thrml.BlockGibbsSpec(colours, []), [conditional, conditional], factors, []
    )
    schedule = thrml.SamplingSchedule(n_warmup=sweeps, n_samples=1, steps_per_sample=1)
    start = [jax.numpy.zeros(len(colour), bool if classes == 2 else "uint8") for colour in colours]
    sample = equinox.filter_jit(
        lambda key, state: thrml.sample_states(key, program, schedule, state, [], colours)
    )
    return lambda: [labels.block_until_ready() for labels in sample(jax.random.key(0), start)]


def _factors(sites: Any, pair_ends: list[Any], cost: NDArray[Any], beta: float) -> tuple[Any, Any]:
    """Return the factors and their conditional. Two labels take thrml's faster spin path."""
    import jax.numpy as jnp
    from thrml.models import discrete_ebm as ebm

    pairs, classes = len(pair_ends[0]), cost.shape[1]
    if classes == 2:
        field = ebm.SpinEBMFactor([sites], jnp.asarray(cost[:, 0] - cost[:, 1]) / 2)
        coupling = ebm.SpinEBMFactor(pair_ends, jnp.full(pairs, beta / 2))
        return [field, coupling], ebm.SpinGibbsConditional()
    agreement = jnp.broadcast_to(beta * jnp.eye(classes), (pairs, classes, classes))
    return [
        ebm.CategoricalEBMFactor([sites], -jnp.asarray(cost)),
        ebm.SquareCategoricalEBMFactor(pair_ends, agreement),
    ], ebm.CategoricalGibbsConditional(classes)
