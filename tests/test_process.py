"""What must hold for a whole process."""

import gc
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event
from scenes import blobs

import mrfield

SCRIPT = (
    "import mrfield, numpy; image = numpy.random.default_rng(0).normal(numpy.tri(30), 0.6); "
    "print(mrfield.__file__, mrfield.segment(image, 2).probabilities.tobytes().hex())"
)


def test_a_new_process_with_nowhere_to_write_gives_the_same_answer(tmp_path):
    package = tmp_path / "mrfield"
    shutil.copytree(Path(mrfield.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    environment = os.environ | places | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    image = np.random.default_rng(0).normal(np.tri(30), 0.6)
    expected = mrfield.segment(image, 2).probabilities.tobytes().hex()
    assert output.split() == [str(package / "__init__.py"), expected]


def test_many_sizes_need_no_more_compiling_and_no_more_memory():
    def run(sides):
        for side in sides:
            mrfield.segment(blobs((side, 100 - side), 2 + side % 3, grain=3)[0], 2 + side % 3)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    run(range(20, 60))
    tracemalloc.start()
    try:
        before = run(range(20, 26))
        with event.install_recorder("numba:compile") as compiling:
            after = run(range(60, 80))
    finally:
        tracemalloc.stop()
    assert not compiling.buffer
    assert after - before < 100_000


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(-20, 20), st.integers(-1000, 1000))
def test_units_and_origin_do_not_change_the_labels(seed, power, shift):
    counts = np.round(20 * blobs((40, 48), 3, grain=4, seed=seed)[0])
    changed = mrfield.segment((counts + shift) * 3.0**power, 3).labels
    np.testing.assert_array_equal(changed, mrfield.segment(counts, 3).labels)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([np.transpose, np.flip, np.rot90]))
def test_turning_an_image_changes_only_doubtful_labels(seed, turn):
    image = blobs((48, 56), 2, grain=4, seed=seed)[0]
    plain = mrfield.segment(image, 2)
    differing = mrfield.segment(turn(image), 2).labels != turn(plain.labels)
    assert differing.mean() < 0.02
    assert not differing[turn(plain.uncertainty) < 0.05].any()
