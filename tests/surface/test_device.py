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
from mrfield.kernels.cuda import SIMULATED, is_available
from mrfield.kernels.surface.cuda import colour_sweeper


def test_the_kernel_on_a_gpu_or_in_its_simulator():
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("on_device.py")]
    simulate = {"NUMBA_ENABLE_CUDASIM": "0" if is_available() and not SIMULATED else "1"}
    done = subprocess.run(command, env=os.environ | simulate, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.skipif(SIMULATED, reason="the simulator has no compiler")
@pytest.mark.parametrize(("major", "plan"), [(8, (3, True, 3, 5)), (9, (1, True, 2, 3))])
def test_the_sweep_compiles_to_ptx(major, plan, monkeypatch):
    device = SimpleNamespace(compute_capability=(major, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    arrays = [np.zeros(1, kind) for kind in ["f4", "u1", "f4", "f4", "u1", "f4", "f4", "u4"]]
    signature = tuple(map(numba.typeof, (*arrays, 0, 0, 0, 0)))
    ptx, _ = cuda.compile_ptx(colour_sweeper(*plan).py_func, signature, cc=(major, 0))
    assert f".target sm_{major}0" in ptx
    assert "st.global.f32" in ptx
    assert ".f64" not in ptx


@pytest.mark.skipif(is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error():
    with pytest.raises(RuntimeError, match="no NVIDIA GPU"):
        mrfield.reconstruct(np.eye(9), device="cuda")
