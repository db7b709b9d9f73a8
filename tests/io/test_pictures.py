import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from mrfield import io

RAMP = np.arange(6 * 8).reshape(6, 8)
RGB = np.dstack([RAMP, RAMP * 2, 255 - RAMP]).astype(np.uint8)


@pytest.mark.parametrize(
    "array", [RAMP > 9, RAMP.astype("u1"), (RAMP * 1001).astype("u2"), RGB, RGB.astype("u2") * 251]
)
def test_png_keeps_its_depth(tmp_path, array):
    io.write(tmp_path / "a.png", array)
    scan = io.read(tmp_path / "a.png")
    assert_array_equal(scan.data, array, strict=True)
    assert scan.data.tobytes() == array.tobytes()
    assert scan.channel_axis == (2 if array.ndim == 3 else None)
    assert scan.spacing == (1, 1)
    assert scan.mask is None


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("colour", [RAMP, RGB])
def test_transparent_pixels_are_masked(tmp_path, colour, dtype):
    pixels = np.dstack([colour, RAMP % 5]).astype(dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    scan = io.read(tmp_path / "a.png")
    assert_array_equal(scan.data.data, colour)
    assert_array_equal(scan.mask, RAMP % 5 > 0)


def test_a_palette_gives_colours_or_indices(tmp_path):
    indices = (RAMP % 3).astype("u1")
    table = np.array([[9, 9, 9], [200, 0, 0], [0, 0, 50]], "u1")
    picture = Image.fromarray(indices)
    picture.putpalette(table.tobytes())
    picture.save(tmp_path / "a.png", transparency=0)
    picture.save(tmp_path / "a.tif")
    assert_array_equal(io.read(tmp_path / "a.png").mask, indices > 0)
    for name in ("a.png", "a.tif"):
        assert_array_equal(np.asarray(io.read(tmp_path / name).data), table[indices])
        assert_array_equal(io.read(tmp_path / name, indices=True).data, indices)


def test_a_grey_palette_gives_one_channel(tmp_path):
    picture = Image.fromarray(RAMP.astype("u1"))
    picture.putpalette(np.repeat(255 - np.arange(256), 3).astype("u1").tobytes())
    picture.save(tmp_path / "a.png")
    assert_array_equal(io.read(tmp_path / "a.png").data, 255 - RAMP)


def test_a_photo_is_turned_as_a_viewer_turns_it(tmp_path):
    stored = np.zeros((16, 32), "u1")
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(tmp_path / "a.JPG", exif=exif)
    assert_array_equal(io.read(tmp_path / "a.JPG").data > 127, np.rot90(stored, -1) > 127)


def test_slices_stack_in_natural_order(tmp_path):
    for number in range(1, 13):
        io.write(tmp_path / f"Slice{number}.png", np.full((5, 6), number, "u1"))
    (tmp_path / "scan.log").write_text("not a slice")
    (tmp_path / "._Slice1.png").write_text("left by another system")
    scan = io.read(tmp_path)
    assert scan.axes == "ZYX"
    assert_array_equal(scan.data[:, 0, 0], range(1, 13))


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [("s3.png", (5, 7), r"s1.png is uint8 \(5, 6\), s3.png"), ("preview.png", (5, 6), "preview")],
)
def test_a_stray_file_among_slices_is_named(tmp_path, name, shape, message):
    for each, size in {"s1.png": (5, 6), "s2.png": (5, 6), name: shape}.items():
        io.write(tmp_path / each, np.zeros(size, "u1"))
    with pytest.raises(ValueError, match=message):
        io.read(tmp_path)
