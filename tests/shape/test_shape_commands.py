import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawn_shapes import claw, claws, dice, noisy
from PIL import Image

import mrfield
from mrfield.cli import run

TRUTHS = [claw(20, (48, 44 + 3 * t)) for t in range(5)]
FRAMES = np.array(
    [np.clip(80 + 90 * noisy(m, seed=t), 0, 255) for t, m in enumerate(TRUTHS)], "uint8"
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    claws().save("claws.npz")
    Path("frames").mkdir()
    for index, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(f"frames/{8 + index}.png")
    Image.fromarray(TRUTHS[0]).save("start.png")


def shape(arguments):
    return run(["shape", *arguments.split()])


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def test_learn_reads_masks_as_they_are_really_saved():
    masks = [claw(0), claw(1)[5:, :-9], claw(2), claw(3)]
    Path("masks").mkdir()
    Image.fromarray(masks[0]).save("masks/a.png")
    Image.fromarray((masks[1][..., None] * [128, 0, 0]).astype("uint8")).save("masks/b.png")
    Image.fromarray((masks[2][..., None] * [0, 0, 0, 255]).astype("uint8")).save("masks/c.png")
    Image.fromarray(masks[3]).convert("L").save("masks/d.jpg", quality=90)
    Path("masks/notes.txt").write_text("four claws")
    assert shape("learn masks -o prior.npz --figure density.png") == 0
    expected = mrfield.ShapePrior.fit(masks).shapes
    np.testing.assert_array_equal(mrfield.ShapePrior.load("prior.npz").shapes, expected)
    assert Image.open("density.png").width > 800


def test_learn_reads_a_stack_and_names_a_bad_mask(capsys):
    tifffile.imwrite("stack.tif", np.array([claw(seed) for seed in range(5)], "uint8"))
    assert shape("learn stack.tif -o prior.npz --kind gaussian --mirror") == 0
    before = Path("prior.npz").read_bytes()
    assert repr(mrfield.ShapePrior.load("prior.npz")).endswith(
        "'gaussian', mirror=True, 5 distinct shapes)"
    )
    assert shape("learn stack.tif frames/8.png -o prior.npz") == 1
    assert "8.png is no silhouette" in capsys.readouterr().err
    assert Path("prior.npz").read_bytes() == before


def test_fit_writes_what_the_library_finds():
    outputs = "-o mask.png --contours c.csv --figure f.png --summary s.json"
    assert shape(f"fit frames/8.png --prior claws.npz {outputs}") == 0
    fit = mrfield.fit_shape(FRAMES[0], claws())
    np.testing.assert_array_equal(np.array(Image.open("mask.png")), 255 * fit.mask)
    points = [[float(row["row"]), float(row["column"])] for row in table("c.csv")]
    np.testing.assert_allclose(points, fit.contour, atol=1e-3)
    assert json.loads(Path("s.json").read_text())["confidence"] == fit.confidence


def test_fit_takes_a_folder():
    assert shape("fit frames -o masks") == 0
    assert dice(np.array(Image.open("masks/12_mask.png")) > 0, TRUTHS[4]) > 0.93


def test_track_reads_folders_and_stacks_alike():
    tifffile.imwrite("film.tif", FRAMES)
    outputs = "-o {name}_m.tif --contours {name}.csv --animation {name}.gif --summary s.csv"
    assert shape(f"track frames film.tif --prior claws.npz --start start.png {outputs}") == 0
    masks = tifffile.imread("frames_m.tif")
    np.testing.assert_array_equal(masks, tifffile.imread("film_m.tif"))
    assert min(map(dice, masks > 0, TRUTHS)) > 0.93
    assert [int(row["frame"]) for row in table("film.csv")[::256]] == [0, 1, 2, 3, 4]
    assert Image.open("film.gif").n_frames == 5
    assert [row["found"] for row in table("s.csv")] == ["True"] * 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("track frames/8.png -o out.tif", "single image"),
        ("fit frames/8.png --prior start.png -o out.tif", "as a shape prior"),
        ("fit frames/8.png --prior claws.npz -o claws.npz", "would change the input"),
        ("learn start.png -o out.tif", "must end in .npz"),
    ],
)
def test_mistakes_are_named(arguments, message, capsys):
    assert shape(arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.tif").exists()


def test_figures_draw_the_contour_and_the_path():
    fit = mrfield.fit_shape(FRAMES[0], claws())
    panel = mrfield.plots.shape_fit_figure(FRAMES[0], {r"$\bad": fit}).axes[1]
    np.testing.assert_array_equal(panel.lines[1].get_xydata()[:-1, ::-1], fit.contour)
    panel.figure.savefig("fit.png")
    path = mrfield.plots.shape_density_figure(claws(), fit).axes[2].lines[1].get_xydata()
    np.testing.assert_allclose(path[-1], claws().project([fit.contour])[0])
    with pytest.raises(ValueError, match="5 frames but 1 fits"):
        mrfield.plots.tracking_animation(FRAMES, [fit])
