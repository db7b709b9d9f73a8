"""The label sampler on an NVIDIA GPU: agreement with the CPU, and speed."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mrfield
from benchmarks.harness import Bench, MissingError, case
from benchmarks.images import noisy_blobs, true_cost
from benchmarks.measure import timed
from benchmarks.scores import error
from mrfield.inference import Chain, cuda
from mrfield.model import Energy, Lattice, Potts

CLASSES = 4
SWEEPS = 200
# A site's costs are read, its sums read and written, and a label of each colour touched.
BYTES_PER_UPDATE = 3 * 4 * CLASSES + 3


@case
def gpu(bench: Bench) -> None:
    """Agreement with the CPU, sweeps at 8192x8192, and a 512x512x512 volume, on a GPU."""
    try:
        kernels = cuda.require()
    except RuntimeError as missing:
        raise MissingError(str(missing)) from missing
    print(f"  on {kernels.cuda.get_current_device().name}")
    cost = true_cost(noisy_blobs((1024, 1024), CLASSES, grain=12, noise=1)[0], CLASSES, noise=1)
    _agreement(bench, cost)
    _sweeps(bench, np.tile(cost, (8, 8, 1)), kernels.cuda)
    _volume(bench)


def _chain(cost: NDArray[Any], device: str, connectivity: int = 1) -> Chain:
    lattice = Lattice(cost.shape[:-1], connectivity=connectivity)
    return Chain(Energy(lattice, cost, Potts(1.0)), device=device)


def _agreement(bench: Bench, cost: NDArray[Any]) -> None:
    on_cpu, on_gpu = (_chain(cost, device, connectivity=2) for device in ("cpu", "cuda"))
    on_cpu.run(SWEEPS)
    on_gpu.run(SWEEPS)
    differing = error(on_gpu.labels, on_cpu.labels)
    bench.figure(
        f"labels that differ from the CPU's after {SWEEPS} sweeps", differing, "%", at_most=1e-4
    )
    gap = np.abs(on_gpu.marginals() - on_cpu.marginals()).mean()
    bench.figure("mean difference between the marginals", gap, at_most=1e-4)


def _sweeps(bench: Bench, cost: NDArray[Any], driver: Any) -> None:
    def on_device(work: Any) -> float:
        return timed(lambda: (work(), driver.synchronize()), repeats=5)[1]

    source, target = (driver.device_array(1 << 32, np.uint8) for _ in range(2))
    bandwidth = 2 * source.nbytes / on_device(partial(target.copy_to_device, source))
    rate = cost[..., 0].size * SWEEPS / on_device(partial(_chain(cost, "cuda").run, SWEEPS))
    bench.figure("site updates a nanosecond, 4 labels", rate / 1e9, at_least=50)
    bench.figure("bandwidth of a device-to-device copy", bandwidth / 1e12, "TB/s")
    bench.figure("share of that bandwidth", rate * BYTES_PER_UPDATE / bandwidth, "%", at_least=0.6)


def _volume(bench: Bench) -> None:
    # Mirrored copies make a large truth quickly; the noise is fresh everywhere.
    truth = np.pad(noisy_blobs((128,) * 3, 3, grain=6, noise=0)[1], (0, 384), mode="symmetric")
    noise = np.random.default_rng(1).standard_normal(truth.shape, np.float32)
    volume = truth.astype(np.float32) + np.float32(0.7) * noise
    for device, repeats, target in (("cuda", 3, 2.0), ("cpu", 1, None)):
        call = partial(mrfield.segment, classes=3, device=device)
        result, seconds = timed(partial(call, volume), repeats, partial(call, volume[:64]))
        bench.figure(f"512x512x512 segmented, {device}", seconds, "s", at_most=target)
        bench.figure(f"its error, {device}", error(result.labels, truth), "%")
