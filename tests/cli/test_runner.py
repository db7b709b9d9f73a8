"""The shared runner, with a threshold standing in for a command's task."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from mrfield import io
from mrfield.cli import messages
from mrfield.cli.destinations import ArrayOutput, DocumentOutput
from mrfield.cli.jobs import Companion, Outcome
from mrfield.cli.options import Reading
from mrfield.cli.runner import Batch

IMAGE = np.random.default_rng(0).integers(0, 200, (6, 8)).astype("u1")


def threshold(job):
    labels = (job.scan.data > job.companions.get("level", 100)).astype("u1")
    labels = labels if job.mask is None else labels * job.mask
    facts = {"bright": labels.sum(), "ratio": np.nan}
    products = {"labels": lambda: labels, "text": lambda path: path.write_text("done")}
    return Outcome(products, summary=facts, rows=[facts])


def never(job):
    pytest.fail("the work started")


def batch(inputs, labels, text=None, **options):
    outputs = [
        ArrayOutput("labels", Path(labels), "uint8"),
        DocumentOutput("text", text and Path(text), (".txt",)),
    ]
    return Batch([Path(name) for name in inputs.split()], outputs, **options)


def listing():
    return sorted(path.as_posix() for path in Path().rglob("*"))


@pytest.fixture(autouse=True)
def images(in_empty_folder):
    io.write("a.png", IMAGE)
    io.write("=b.nii.gz", IMAGE[::-1])


def test_a_bad_file_does_not_stop_a_batch(capsys):
    Path("bad.png").write_text("not a picture")
    assert batch("a.png bad.png =b.nii.gz", "out", summary=Path("all.csv")).run(threshold) == 1
    assert_array_equal(io.read("out/a_labels.png").data, IMAGE > 100)
    assert_array_equal(io.read("out/=b_labels.nii.gz").data, IMAGE[::-1] > 100)
    assert capsys.readouterr().err.splitlines() == [
        "error: cannot read bad.png: it is not a PNG, JPEG or BMP file",
        "error: 1 of 3 inputs failed",
    ]
    rows = list(csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines()))
    assert [row["input"] for row in rows] == ["a.png", "bad.png", "'=b.nii.gz"]
    assert [bool(row["failure"]) for row in rows] == [False, True, False]


def test_name_stands_for_each_input_in_outputs_and_companions():
    for name, level in (("a", 50), ("=b", 150)):
        io.write(f"{name}-mask.png", IMAGE % 2)
        io.write(f"{name}-level.npy", np.full(IMAGE.shape, level))
    batch(
        "a.png =b.nii.gz",
        "out/{name}.npy",
        reading=Reading(mask=Path("{name}-mask.png")),
        companions=[Companion("level", Path("{name}-level.npy"))],
        summary=Path("out/{name}.json"),
    ).run(threshold)
    expected = (IMAGE[::-1] > 150) * (IMAGE % 2)
    assert_array_equal(np.load("out/=b.npy"), expected)
    facts = {"input": "=b.nii.gz", "bright": expected.sum(), "ratio": None, "notes": []}
    assert json.loads(Path("out/=b.json").read_text()) == facts


@pytest.mark.parametrize(
    ("inputs", "labels", "text", "message"),
    [
        ("a.png", "a.png", None, "would change the input"),
        ("a.png", "l.jpg", None, "JPEG would change the values"),
        ("a.png", "l.png", "t.doc", "must end in"),
        ("a.png", "l.png", "absent/t.txt", "does not exist"),
        ("a.png =b.nii.gz", "l.png", None, "would both go to l.png; name a folder"),
        ("a.png other/a.tif", "out", None, "would both go to"),
    ],
)
def test_bad_outputs_are_refused_before_any_work(inputs, labels, text, message):
    before = listing()
    with pytest.raises((ValueError, OSError), match=message):
        batch(inputs, labels, text).run(never)
    assert listing() == before


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((6, 8, 3), "--channel-axis -1 for colour or --axes ZYX for a volume"),
        ((2, 6, 8, 9), "--channel-axis 0"),
        ((6, 8, 9), "PNG holds one 2-D image"),
    ],
)
def test_what_depends_on_the_input_is_refused_before_its_work(shape, message, capsys):
    np.save("c.npy", np.zeros(shape))
    assert batch("c.npy", "l.png").run(never) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("accident", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failure_in_the_last_output_leaves_the_older_ones(accident):
    def fail(path):
        path.write_text("half")
        raise accident

    Path("l.png").write_text("old")
    before, outcome = listing(), Outcome({"labels": lambda: IMAGE, "text": fail})
    try:
        failed = batch("a.png", "l.png", "out").run(lambda job: outcome)
    except KeyboardInterrupt:
        failed = 1
    assert (failed, listing(), Path("l.png").read_text()) == (1, before, "old")


@pytest.mark.parametrize("mask", [IMAGE % 2, np.stack([IMAGE % 2, IMAGE % 3 // 2])])
def test_frames_are_separate_jobs_and_one_file(mask):
    movie = np.stack([IMAGE, IMAGE[::-1]])
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX", "finterval": 5})
    np.save("mask.npy", mask)
    options = {"reading": Reading(mask=Path("mask.npy")), "summary": Path("s.json")}
    assert batch("movie.tif", "l.tif", **options).run(threshold) == 0
    result = io.read("l.tif")
    assert (result.axes, result.steps[0]) == ("TYX", 5)
    assert_array_equal(result.data, (movie > 100) * mask)
    assert len(json.loads(Path("s.json").read_text())["frames"]) == 2


def test_grey_saved_as_colour_gives_the_grey_result():
    io.write("rgb.png", np.dstack([IMAGE] * 3))
    batch("rgb.png", "l.png").run(threshold)
    assert_array_equal(io.read("l.png").data, IMAGE > 100)


def test_messages_name_options_and_leave_file_names_alone(capsys):
    reason = "cannot use dose=5.png:\n pass channel_axis=-1 or spacing=(1, 1, 1); raise max_sweeps."
    messages.failure(ValueError(reason), "\x1b[2Ja.png")
    assert capsys.readouterr().err == (
        "error: \\x1b[2Ja.png: cannot use dose=5.png: pass --channel-axis -1 or --spacing 1,1,1; "
        "raise --max-sweeps.\n"
    )
