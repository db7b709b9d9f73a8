import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import blobs

import mrfield


@pytest.fixture
def pattern():
    truth = blobs((48, 56), 2)[1] == 2
    noisy = truth ^ (np.random.default_rng(1).random(truth.shape) < 0.1)
    Image.fromarray(noisy).save("noisy.png")
    return noisy


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_restore_keeps_black_and_white(mrfield_command, pattern, mode):
    Image.fromarray(pattern).convert(mode).save("saved.png")
    run = mrfield_command("restore saved.png -o clean.png --figure f.png --summary s.json")
    assert (run.status, run.errors) == (0, [])
    clean = np.asarray(Image.open("clean.png").convert("L"))
    np.testing.assert_array_equal(clean, 255 * mrfield.restore(pattern).labels)
    summary = json.loads(Path("s.json").read_text())
    assert summary["model"]["noise"]["error_rate"] == pytest.approx(0.1, abs=0.03)


def test_restore_keeps_a_maps_nodata(mrfield_command, pattern):
    rasterio = pytest.importorskip("rasterio")
    cover = np.where(pattern, 300, 10).astype(np.int16)
    cover[:5] = -1
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        "map.tif", "w", "GTiff", 56, 48, 1, dtype="int16", nodata=-1, **place
    ) as file:
        file.write(cover, 1)
    assert mrfield_command("restore map.tif -o clean.tif").status == 0
    with rasterio.open("clean.tif") as file:
        assert file.nodata == -1
        np.testing.assert_array_equal(file.read(1), mrfield.restore(cover, mask=cover > 0).labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--estimator map --probabilities p.npy", "--estimator map gives no probabilities"),
        ("--method fast --uncertainty u.npy", "--method fast gives no probabilities"),
        ("--fit whiteness --uncertainty u.npy", "need a sampler"),
        ("--estimator ml --tolerance 0.1", "would have no effect"),
    ],
)
def test_impossible_outputs_fail_before_any_file_is_read(mrfield_command, options, message):
    run = mrfield_command(f"restore absent.png -o clean.png {options}")
    assert run.status == 1
    assert message in run.errors[0]


@pytest.mark.parametrize("estimator", ["ml", "map", "tpm"])
def test_segment_takes_any_estimator(mrfield_command, estimator):
    image, _ = blobs((40, 40), 3)
    np.save("in.npy", image)
    run = mrfield_command(f"segment in.npy -k 3 -o out.npy --estimator {estimator} --figure f.png")
    assert run.status == 0
    expected = mrfield.segment(image, 3, estimator=estimator).labels
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_mumford_shah_reports_its_energy(mrfield_command):
    image, _ = blobs((40, 40), 2)
    np.save("in.npy", image)
    run = mrfield_command("mumford-shah in.npy -o out.npy --nu 3 --spacing 2 --summary s.json")
    expected = mrfield.mumford_shah(image, nu=3, spacing=2)
    assert run.status == 0
    np.testing.assert_array_equal(np.load("out.npy"), expected.labels)
    assert json.loads(Path("s.json").read_text())["energy"] == pytest.approx(expected.energy)


def test_compare_prints_the_three_errors(mrfield_command):
    arrays = {"a": [[1, 2], [3, 9]], "b": [[1, 2], [5, 6]], "la": [[0, 1]], "lb": [[0, 2]]}
    for name, array in arrays.items():
        np.save(name, np.array(array, np.uint8))
    run = mrfield_command("compare a.npy b.npy --lines la.npy lb.npy --line-weight 0.5")
    assert run.out.splitlines() == [
        "segmentation error 2 (50.000% of 4 sites)",
        "squared error 13 (3.25 a site)",
        "mixed error 13.5",
    ]


def test_paper_writes_every_figure_and_the_table(mrfield_command):
    run = mrfield_command("paper -o out --seeds 2")
    assert run.status == 0
    assert "Error, mean of 2" in Path("out/table-1.md").read_text()
    assert len(list(Path("out").glob("*.png"))) == 5
