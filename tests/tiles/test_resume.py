import json
import os
import signal
from pathlib import Path

import distributed
import numpy as np
import pytest
from scenes import blobs

import mrfield
from mrfield.cli import run
from mrfield.tiles.work import Work

IMAGE, TRUTH = blobs((150, 200), 3, noise=0.7)
COMMAND = "segment scan.ome.zarr -k 3 -q -o {0}.zarr --probabilities {0}-p.zarr --blocks"


def save_scan(image):
    like = mrfield.io.Scan(image, steps=(0.5, 0.5), unit="µm")
    mrfield.io.write("scan.ome.zarr", image, like=like)


def command(name, more=""):
    return run(f"{COMMAND.format(name)} {more}".split())


def assert_same_outputs(first, second):
    for suffix in (".zarr", "-p.zarr"):
        one, other = (mrfield.io.read(name + suffix).data for name in (first, second))
        np.testing.assert_array_equal(one, other)


@pytest.fixture
def solved(monkeypatch):
    """The numbers of the blocks that were worked on. Add "fail" to stop after five."""
    numbers, real = [], Work.result

    def result(self, block, arrays):
        if "fail" in numbers and len(numbers) > 5:
            raise OSError("the power went")
        numbers.append(block.number)
        return real(self, block, arrays)

    save_scan(IMAGE)
    monkeypatch.setattr(Work, "result", result)
    return numbers


def test_outputs_keep_the_geometry_in_any_format(solved):
    assert command("out", "--uncertainty u.tif --figure f.png --summary s.json") == 0
    labels, probabilities = mrfield.io.read("out.zarr"), mrfield.io.read("out-p.zarr")
    assert (labels.format, labels.spacing, probabilities.axes) == ("ome-zarr", (0.5, 0.5), "CYX")
    assert (labels.data != TRUTH).mean() < 0.05
    np.testing.assert_allclose(mrfield.io.read("u.tif").data, 1 - probabilities.data.max(axis=0))
    sizes = [entry["sites"] for entry in json.loads(Path("s.json").read_text())["classes"]]
    assert sizes == np.bincount(labels.data.ravel())[1:].tolist()
    assert not list(Path().glob("*unfinished"))


def test_an_interrupted_run_leaves_no_output_and_resumes(solved):
    solved.append("fail")
    assert command("cut", "--threads 1") == 1
    assert not Path("cut.zarr").exists()
    finished = set(solved) - {"fail"}
    solved.clear()
    assert command("cut") == 0
    assert set(solved) == set(range(12)) - finished
    assert command("whole") == 0
    assert_same_outputs("cut", "whole")


@pytest.mark.parametrize("change", ["input", "option"])
def test_blocks_of_another_run_are_not_reused(solved, change):
    mrfield.segment(IMAGE, 3).model.save("model.json")
    solved.append("fail")
    assert command("cut", "--model model.json") == 1
    solved.clear()
    if change == "input":
        save_scan(IMAGE[::-1])
    options = "--model model.json" + " --max-sweeps 90" * (change == "option")
    assert command("cut", options) == command("whole", options) == 0
    assert_same_outputs("cut", "whole")


def test_the_library_saves_a_plain_zarr():
    result = mrfield.segment(mrfield.tiles.Source(IMAGE), 3)
    result.save("labels.zarr", probabilities="probabilities.npy")
    assert mrfield.io.read("labels.zarr").format == "zarr"
    np.testing.assert_array_equal(mrfield.io.read("labels.zarr").data, result.labels)
    np.testing.assert_array_equal(np.load("probabilities.npy"), result.probabilities)


def test_a_killed_worker_changes_nothing(tmp_path):
    save_scan(IMAGE)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(progress):
            if progress.stage == "Blocks" and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        scan = mrfield.io.read("scan.ome.zarr", lazy=True)
        result = mrfield.segment(scan.data, 3, spacing=scan.spacing, progress=kill_one)
        outputs = {"labels": "cluster.zarr", "probabilities": "cluster-p.zarr"}
        result.save(**outputs, like=scan, scheduler=cluster.scheduler_address)
        assert command("address", f"--scheduler {cluster.scheduler_address}") == 0
    assert not victims
    assert command("local") == 0
    assert_same_outputs("cluster", "local")
    assert_same_outputs("address", "local")
