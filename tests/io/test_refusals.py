import gzip
import os
import signal
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from PIL import Image

from mrfield import io

NOISE = np.random.default_rng(0).integers(0, 255, (8, 40, 48)).astype("u1")
GEO = io.Scan(
    NOISE[0], format="geotiff", header={"crs": "EPSG:4326", "transform": rasterio.Affine.scale(2)}
)
WRITERS = {
    "a.png": lambda path: io.write(path, NOISE[0]),
    "deep.png": lambda path: io.write(path, NOISE[:3].T.astype("u2") * 257),
    "a.jpg": lambda path: Image.fromarray(NOISE[0]).save(path),
    "imagej.tif": lambda path: io.write(path, NOISE),
    "a.ome.tif": lambda path: io.write(path, NOISE),
    "shaped.tif": lambda path: tifffile.imwrite(path, NOISE),
    "lzw.tif": lambda path: tifffile.imwrite(path, NOISE, compression="lzw", metadata=None),
    "jpeg.tif": lambda path: tifffile.imwrite(path, NOISE[0], compression="jpeg"),
    "geo.tif": lambda path: io.write(path, NOISE[0], like=GEO),
    **{f"a{s}": lambda path: io.write(path, NOISE) for s in (".nii", ".nii.gz", ".npy", ".npz")},
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_refused_or_lost_nothing(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    whole, content, refusals = io.read(path), path.read_bytes(), []
    for length in np.linspace(0, len(content) - 1, 30).astype(int):
        path.write_bytes(content[:length])
        try:
            scan = io.read(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            np.testing.assert_array_equal(scan.data, whole.data)
            assert scan.axes == whole.axes
    assert len(refusals) > 25
    assert all(name in message for message in refusals)


@pytest.mark.parametrize("name", ["a.png", "a.nii.gz", "a.npz"])
def test_a_changed_byte_fails_the_checksum(tmp_path, name):
    WRITERS[name](tmp_path / name)
    content = bytearray((tmp_path / name).read_bytes())
    content[-200] ^= 1
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        io.read(tmp_path / name)


def absurd_png(path):
    io.write(path, NOISE[0])
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 60000, 60000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def absurd_tiff(path, **options):
    tifffile.imwrite(path, NOISE[0], metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            if tag in file.pages.first.tags:
                file.pages.first.tags[tag].overwrite(60000)


def absurd_nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1000, 1000, 1000))
    header["vox_offset"] = 352
    content = header.binaryblock + bytes(100)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def absurd_npy(path):
    with path.open("wb") as file:
        header = {"shape": (60000, 60000), "descr": "|u1", "fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.png", absurd_png),
        ("a.tif", absurd_tiff),
        ("a.tif", lambda path: absurd_tiff(path, compression="zlib")),
        ("a.tif", lambda path: absurd_tiff(path, compression="zlib", tile=(16, 16))),
        ("a.nii", absurd_nifti),
        ("a.nii.gz", absurd_nifti),
        ("a.npy", absurd_npy),
    ],
)
def test_a_header_that_claims_more_than_the_file_holds(tmp_path, name, make):
    make(tmp_path / name)
    with pytest.raises(ValueError, match=r"damaged.*(60000, 60000|1000, 1000)"):
        io.read(tmp_path / name)


def test_a_store_beyond_memory_opens_only_lazily(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(20000,) * 3, dtype="u1")
    assert io.read(tmp_path / "a.zarr", lazy=True).shape == (20000,) * 3
    with pytest.raises(MemoryError, match=r"8000\.0 GB"):
        io.read(tmp_path / "a.zarr")
    zarr.create_array(tmp_path / "b.zarr", shape=(10**6,) * 3, dtype="u1")
    with pytest.raises(ValueError, match="limit"):
        io.read(tmp_path / "b.zarr", lazy=True)


@pytest.mark.parametrize("array", [np.array([{}], object), np.ones(3, complex), np.ones((0, 3))])
def test_arrays_that_are_no_image(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match="it holds"):
        io.read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.jpg", NOISE[0], "would change the values"),
        ("a.png", NOISE[0] / 2, "fractions"),
        ("a.png", NOISE[0].astype(int) - 1, "from -1 to"),
        ("a.png", NOISE, "one 2-D image"),
        ("a.tif", NOISE[0, 0], "1-D"),
        ("a.xyz", NOISE, "not one of"),
        ("a.npy", np.ma.masked_less(NOISE, 9), "nodata="),
    ],
)
def test_a_format_that_would_change_values_leaves_the_old_file(tmp_path, name, array, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        io.write(tmp_path / name, array)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_no_output_changes_an_input(tmp_path):
    source, store = tmp_path / "a.npy", tmp_path / "a.zarr"
    io.write(source, NOISE)
    io.write(store, NOISE)
    (tmp_path / "soft.npy").symlink_to(source)
    os.link(source, tmp_path / "hard.npy")
    cases = [(source, tmp_path / name) for name in ("a.npy", "soft.npy", "hard.npy")]
    for read, written in [*cases, (store, store), (store, store / "inside.npy")]:
        with pytest.raises(ValueError, match="would change the input"):
            io.write(written, NOISE + 1, like=io.read(read))
        np.testing.assert_array_equal(io.read(read).data, NOISE)
    with pytest.raises(ValueError, match="would change the input"):
        io.check_path(store, [store / "zarr.json"])


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr" / "thesis.txt").touch()
    with pytest.raises(ValueError, match="it is a folder"):
        io.write(tmp_path / "a.zarr", NOISE)


def test_outputs_appear_together_or_not_at_all(tmp_path):
    def write_two(second):
        with io.Outputs() as outputs:
            io.write(outputs.stage(tmp_path / "a.npy"), NOISE)
            io.write(outputs.stage(tmp_path / second), NOISE)

    (tmp_path / "a.npy").write_text("old")
    with pytest.raises(ValueError, match=r"cannot write \S*b.png") as refusal:
        write_two("b.png")
    assert "partial" not in str(refusal.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    write_two("b.tif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "b.tif"]


def test_an_interrupt_waits_for_the_last_rename(tmp_path, monkeypatch):
    rename = type(tmp_path).replace

    def interrupted_rename(source, target):
        signal.raise_signal(signal.SIGINT)
        return rename(source, target)

    def write_two():
        with io.Outputs() as outputs:
            for name in "ab":
                outputs.stage(tmp_path / name).write_text("new")

    monkeypatch.setattr(type(tmp_path), "replace", interrupted_rename)
    with pytest.raises(KeyboardInterrupt):
        write_two()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new", "new"]


def test_format_libraries_load_only_when_needed(tmp_path):
    io.write(tmp_path / "a.png", NOISE[0])
    io.write(tmp_path / "geo.tif", NOISE[0], like=GEO)
    program = """
import sys, mrfield
mrfield.io.read("a.png")
print({"nibabel", "tifffile", "zarr", "rasterio", "imagecodecs", "numba"} & set(sys.modules))
sys.modules["rasterio"] = None
mrfield.io.read("geo.tif")
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "set()\n"
    assert done.stderr.endswith("need the 'geo' extra: pip install rasterio\n")
