import json
import shlex

import numpy as np
import pytest
import rasterio

import mrfield
from mrfield.cli import run

ROWS, COLUMNS = np.indices((30, 40))
HEIGHTS = 200 + 2 * ROWS + 50 * (COLUMNS > 19)


@pytest.fixture(autouse=True)
def in_folder_with_depth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("depth.npy", HEIGHTS)


def command(arguments):
    return run(["reconstruct", *shlex.split(arguments)])


def test_a_geotiff_is_filled_and_keeps_its_place(tmp_path):
    holed = np.where((abs(ROWS - 15) < 4) & (abs(COLUMNS - 8) < 4), -9999, HEIGHTS)
    place = {"crs": "EPSG:32616", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    layout = {"height": 30, "width": 40, "count": 1, "dtype": "int16", "nodata": -9999}
    with rasterio.open("dem.tif", "w", **layout, **place) as raster:
        raster.write(holed, 1)
    outputs = "-o out.tif --std std.tif --breaks breaks.tif --figure f.png --summary s.json"
    assert command(f"dem.tif {outputs} --save-model m.json") == 0
    for name in ("std.tif", "breaks.tif", "out.tif"):
        with rasterio.open(name) as raster:
            assert (raster.crs, raster.transform) == (place["crs"], place["transform"])
    filled = mrfield.io.read("out.tif").data
    np.testing.assert_allclose(filled, HEIGHTS, atol=0.05)
    np.testing.assert_array_equal(mrfield.io.read("breaks.tif").data[..., 1] > 0.5, COLUMNS == 19)
    assert json.loads((tmp_path / "s.json").read_text())["breaks"] == 30
    assert command("dem.tif -o again.tif --model m.json") == 0
    np.testing.assert_array_equal(mrfield.io.read("again.tif").data, filled)


def test_points_become_a_raster_that_lies_on_them(tmp_path):
    x, y = np.random.default_rng(0).random((2, 300)) * [[80], [50]] + [[5e5], [4e6]]
    z = 0.5 * (x - 5e5) + 2 * (y - 4e6)
    rows = "".join(f"{a:.3f};{b:.3f};{c:.3f}\n" for a, b, c in zip(x, y, z, strict=True))
    (tmp_path / "survey.csv").write_text("Easting;Northing;Height\n" + rows.replace(".", ","))
    assert command("survey.csv --spacing 2 --crs EPSG:32616 -o out.tif --figure f.png") == 0
    with rasterio.open("out.tif") as raster:
        assert (raster.crs, raster.res) == ("EPSG:32616", (2, 2))
        assert raster.transform.e < 0
        east, north = raster.xy(3, 7)
        assert raster.read(1)[3, 7] == pytest.approx(
            0.5 * (east - 5e5) + 2 * (north - 4e6), abs=0.1
        )


def test_options_reach_the_library():
    np.save("guide.npy", COLUMNS > 19)
    np.save("weights.npy", 1.0 + ROWS)
    options = "--guide guide.npy --confidence weights.npy --nodata 210 --levels -5,220,280"
    assert command(f"depth.npy -o out.npy {options} --estimator map --smoothness membrane") == 0
    data = {"guide": COLUMNS > 19, "confidence": 1.0 + ROWS, "nodata": 210}
    expected = mrfield.reconstruct(
        HEIGHTS, **data, levels=[-5, 220, 280], estimator="map", smoothness="membrane"
    )
    np.testing.assert_array_equal(np.load("out.npy"), expected.values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.png", "out.png"),
        ("-o out.npy --std std.npy --estimator map", "no error bars"),
        ("-o out.npy --creases c.npy", "--lines creases"),
        ("-o out.npy --crs EPSG:4326", "--crs would have no effect"),
        ("-o out.npy --levels many", "'many'"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(arguments, message, capsys, tmp_path):
    assert command(f"depth.npy {arguments}") != 0
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["depth.npy"]


def test_the_figure_draws_the_breaks_where_they_are():
    figure = mrfield.plots.surface_figure(HEIGHTS, mrfield.reconstruct(HEIGHTS))
    overlay = figure.axes[1].images[1].get_array()
    np.testing.assert_array_equal(overlay[..., 3] > 0.5, COLUMNS == 19)


def test_signals_and_pictures_have_figures():
    signal, picture = HEIGHTS[0], np.stack([HEIGHTS] * 3)
    curves = mrfield.plots.surface_figure(signal, mrfield.reconstruct(signal))
    np.testing.assert_allclose(curves.axes[0].lines[1].get_ydata(), signal, atol=0.1)
    crisp = mrfield.reconstruct(picture, channel_axis=0, estimator="map")
    panels = mrfield.plots.surface_figure(picture, crisp).axes
    assert [axes.get_title() for axes in panels] == ["Data", "Surface and breaks"]
