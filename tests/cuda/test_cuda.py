import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba import cuda

import mrfield
from mrfield.kernels import cuda as kernels
from mrfield.kernels.site import GIBBS, METROPOLIS, Recipe


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_on_a_gpu_or_in_its_simulator():
    simulate = "0" if kernels.is_available() and not kernels.SIMULATED else "1"
    tests = str(Path(__file__).with_name("on_device.py"))
    assert " passed" in python("-m", "pytest", "-q", tests, NUMBA_ENABLE_CUDASIM=simulate)


@pytest.mark.skipif(kernels.SIMULATED, reason="the simulator has no compiler")
@pytest.mark.parametrize(
    ("capability", "recipe"),
    [
        ((8, 0), Recipe(3, METROPOLIS, True, True, True)),
        ((9, 0), Recipe(4, GIBBS, False, False, True)),
    ],
)
def test_the_sweep_compiles_to_ptx(capability, recipe, monkeypatch):
    device = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    floats, four = np.zeros(1, np.float32), ((1, 2, 3, 4),)
    stencil, keys, scales = (
        (four, four, (np.float32(1),)),
        (np.uint32(1),) * 2,
        (np.float32(1),) * 2,
    )
    arguments = (
        np.zeros(1, np.uint8),
        *[floats] * 4,
        np.zeros(1, int),
        0,
        0,
        stencil,
        keys,
        scales,
    )
    signature = tuple(map(numba.typeof, arguments))
    ptx, _ = cuda.compile_ptx(kernels.colour_sweeper(recipe).py_func, signature, cc=capability)
    assert f".target sm_{capability[0]}0" in ptx
    assert "st.global.f32" in ptx
    assert ".f64" not in ptx


@pytest.mark.skipif(kernels.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error():
    with pytest.raises(RuntimeError, match="no NVIDIA GPU"):
        mrfield.segment(np.eye(9), 2, device="cuda")


def test_the_cpu_path_never_touches_cuda():
    script = (
        "import mrfield, sys; mrfield.segment([0, 0, 1, 1], 2); print('numba.cuda' in sys.modules)"
    )
    assert python("-c", script).strip() == "False"
