import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import mrfield
from mrfield import io

TRUTH = 1 + (np.hypot(*np.ogrid[-20:20, -24:24]) < 13)
IMAGE = (60 * TRUTH + np.random.default_rng(0).normal(0, 20, TRUTH.shape)).clip(0, 255).astype("u1")


@pytest.fixture(autouse=True)
def image_file(in_empty_folder):
    io.write("in.png", IMAGE)


def test_segment_writes_what_the_library_returns(mrfield_command):
    done = mrfield_command(
        "segment in.png --classes 2 -o l.png --probabilities p.tif --uncertainty u.npy "
        "--figure f.png --summary s.json --save-model m.json --spacing 2 1 --rng 5"
    )
    assert (done.status, done.errors) == (0, [])
    expected = mrfield.segment(IMAGE, 2, spacing=(2, 1), rng=5)
    assert np.mean(expected.labels != TRUTH) < 0.03
    assert_array_equal(io.read("l.png").data, expected.labels)
    assert_array_equal(io.read("p.tif").channels_last().data, expected.probabilities)
    assert_array_equal(np.load("u.npy"), expected.uncertainty)
    assert mrfield.Model.load("m.json").beta == expected.model.beta
    sizes = json.loads(Path("s.json").read_text())["classes"]
    assert [size["size"] for size in sizes] == [2 * np.sum(expected.labels == k) for k in (1, 2)]
    assert io.read("f.png").data.std() > 10


def test_a_shared_model_is_the_first_inputs_model(mrfield_command):
    io.write("dim.png", IMAGE // 3)
    shared = "segment in.png dim.png -k 2 --shared-model -o out --save-model m.json"
    assert mrfield_command(shared).status == 0
    assert mrfield_command("segment dim.png --model m.json -o again.png -q").out == ""
    assert_array_equal(io.read("again.png").data, io.read("out/dim_labels.png").data)
    assert np.all(io.read("again.png").data == 1)


def test_segment_counts_classes_and_takes_seeds_and_an_atlas(mrfield_command):
    assert mrfield_command("segment in.png -o counted.png").status == 0
    assert np.mean(io.read("counted.png").data != TRUTH) < 0.03
    seeds = np.zeros_like(IMAGE)
    seeds[1, :9], seeds[20, 20:28] = 7, 3
    io.write("seeds.png", seeds)
    assert mrfield_command("segment in.png --seeds seeds.png -o seeded.png").status == 0
    assert np.mean(io.read("seeded.png").data != np.where(TRUTH == 1, 7, 3)) < 0.03
    np.save("atlas.npy", np.where(TRUTH[..., None] == [2, 1], 0.6, 0.4))
    assert mrfield_command("segment in.png --atlas atlas.npy -o guided.png").status == 0
    assert np.mean(io.read("guided.png").data != 3 - TRUTH) < 0.03


def test_segment_forces_effects_and_writes_their_fields(mrfield_command):
    done = mrfield_command(
        "segment in.png -k 2 -o l.png --shading --partial-volume --no-mixture "
        "--fractions f.npy --shading-field s.npy"
    )
    expected = mrfield.segment(IMAGE, 2, shading=True, partial_volume=True, mixture=False)
    assert "Partial volume" in done.out
    assert_array_equal(np.load("f.npy"), expected.fractions)
    assert_array_equal(np.load("s.npy"), expected.shading)


def test_transparent_pixels_are_outside_unless_filled(mrfield_command):
    alpha = np.full_like(IMAGE, 255)
    alpha[18:22, 22:26] = 0
    Image.fromarray(np.dstack([IMAGE * (alpha > 0), alpha])).save("holed.png")
    for option, label in (("", 0), ("--fill", 2)):
        assert mrfield_command(f"segment holed.png -k 2 -o l.png {option}").status == 0
        assert np.all(io.read("l.png").data[alpha == 0] == label)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("segment absent.png -k 2 -o l.png", 1, "absent.png: no such file"),
        ("segment in.png -k 2 -o l.png --probabilities p.png", 1, "PNG cannot hold fractions"),
        ("segment in.png -k 2 -o l.png --figure l.png", 1, "would both go to"),
        ("segment in.png -k 2 -o l.png --figure in.png", 1, "would change the input"),
        ("segment in.png -k 2 -o l.png --beta -1", 1, "beta must be"),
        ("segment in.png -k 2 -o l.png --spacing 1,2,3", 1, "spacing has 3 values"),
        ("segment in.png -k 2 -o l.png --model in.png", 1, "in.png"),
        ("segment in.png -k 2 -o l.png --spacing wide", 2, "one number for each axis"),
        ("segment in.png -k two -o l.png", 2, "two"),
        ("segment in.png -o l.png --noise poisson --partial-volume", 1, "partial_volume"),
        ("segment in.png -k 2", 2, "--output"),
        ("simulate -o noisy.png", 1, "PNG cannot hold fractions"),
        ("simulate -o noisy.tif --shape 0 4", 1, "positive lengths"),
    ],
)
def test_a_failure_is_one_line_and_no_file(mrfield_command, arguments, status, message):
    done = mrfield_command(arguments)
    assert (done.status, len(done.errors)) == (status, 1)
    assert message in done.errors[0]
    assert [path.name for path in Path().iterdir()] == ["in.png"]


def test_simulate_writes_the_librarys_draw(mrfield_command):
    done = mrfield_command("simulate -o n.tif --truth t.png --shape 20x30 -k 2 --noise 0.3 --rng 4")
    image, truth = mrfield.simulate((20, 30), 2, noise=0.3, rng=4)
    assert done.status == 0
    assert_array_equal(io.read("n.tif").data, image)
    assert_array_equal(io.read("t.png").data, truth)


def test_demo(mrfield_command):
    done = mrfield_command("demo")
    assert done.status == 0
    (labels,), (probabilities,) = (
        Path("mrfield-demo").glob(f"*_{s}.*") for s in ("labels", "probabilities")
    )
    scan = io.read(probabilities).channels_last()
    assert_allclose(scan.data.sum(axis=-1), 1, atol=1e-4)
    assert np.mean(scan.data.argmax(axis=-1) + 1 == io.read(labels).data) > 0.999
    assert "_figure.png" in done.out


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "--help"]])
def test_help_loads_no_array_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mrfield", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Usage" in done.stdout
    assert "cyclopts" in loaded
    assert not loaded & {"numpy", "numba"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_does_not_wait_for_busy_threads(stop):
    program = """
import concurrent.futures, signal, time, mrfield.cli
def endless(*args, **options):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        work = pool.submit(time.sleep, 600)
        print("working", flush=True)
        work.result()
mrfield.segment = endless
signal.signal(signal.SIGINT, signal.default_int_handler)
mrfield.cli.main()
"""
    command = [sys.executable, "-c", program, "segment", "in.png", "-k", "2", "-o", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"working\n"
            process.send_signal(stop)
            assert process.communicate(timeout=60)[1] == b"error: interrupted\n"
        finally:
            process.kill()
    assert process.returncode == 130
    assert [path.name for path in Path().iterdir()] == ["in.png"]
