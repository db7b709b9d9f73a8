"""Outputs are opened with each format's own library, as a viewer would open them."""

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from mrfield import io

VOLUME = np.random.default_rng(0).integers(1, 60000, (5, 6, 7)).astype("u2")
LABELS = (VOLUME % 3 + 1).astype("u1")
PROBABILITIES = np.random.default_rng(1).random((5, 6, 7, 3), dtype="f4")
OBLIQUE = np.array([[0, -1.6, 1.8, 10], [1, 0, 0, -20], [0, 1.2, 2.4, 30], [0, 0, 0, 1]])
PLACE = rasterio.Affine(30, 0, 500000, 0, -10, 4000000)


def geotiff(path, bands, crs="EPSG:32618", transform=PLACE, **profile):
    layout = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    options = {"dtype": bands.dtype, "crs": crs, "transform": transform}
    with rasterio.open(path, "w", driver="GTiff", **layout, **options, **profile) as raster:
        raster.write(bands)
    return path


def ome_zarr(path, version):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    moves = [
        {"type": "scale", "scale": [1, 1, 2, 0.5, 0.25]},
        {"type": "translation", "translation": [0, 0, 7, 8, 9]},
    ]
    image = {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": moves}]}
    header = {"multiscales": [image]}
    group = zarr.create_group(
        path, zarr_format=version, attributes=header if version == 2 else {"ome": header}
    )
    group.create_array("s0", data=VOLUME[None, None], chunks=(1, 1, 2, 3, 4))
    return path


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_nifti_is_scaled_and_results_keep_its_frame(tmp_path, suffix):
    source = nibabel.Nifti1Image(VOLUME, OBLIQUE, nibabel.Nifti1Header(endianness=">"), dtype="u2")
    source.header.set_slope_inter(0.5, -1000)
    source.header.set_xyzt_units("mm")
    source.set_qform(OBLIQUE, "scanner")
    source.to_filename(tmp_path / f"in{suffix}")
    scan = io.read(tmp_path / f"in{suffix}")
    assert_array_equal(scan.data, VOLUME * 0.5 - 1000)
    assert_allclose(scan.spacing, (1, 2, 3))
    assert scan.unit == "mm"
    for array in (LABELS, PROBABILITIES):
        io.write(tmp_path / f"out{suffix}", array, like=scan)
        result = nibabel.load(tmp_path / f"out{suffix}")
        assert_array_equal(np.asarray(result.dataobj), array, strict=True)
        assert_allclose(result.get_sform(), OBLIQUE, atol=1e-6)
        assert_allclose(result.get_qform(), OBLIQUE, atol=1e-5)
        assert result.header["qform_code"] == 1


def test_the_fourth_axis_of_nifti_is_channels_unless_named_time(tmp_path):
    nibabel.Nifti1Image(PROBABILITIES, OBLIQUE).to_filename(tmp_path / "a.nii")
    scan = io.read(tmp_path / "a.nii")
    assert (scan.channel_axis, scan.shape) == (3, (5, 6, 7))
    frames = list(io.read(tmp_path / "a.nii", axes="XYZT").frames())
    assert_array_equal(frames[2].data, PROBABILITIES[..., 2])
    assert_allclose(frames[2].spacing, (1, 2, 3))


def test_channels_of_a_plane_do_not_become_nifti_slices(tmp_path):
    io.write(tmp_path / "a.nii", PROBABILITIES[0], like=io.Scan(VOLUME[0], steps=(2, 3)))
    result = nibabel.load(tmp_path / "a.nii")
    assert result.shape == (6, 7, 1, 3)
    assert result.header.get_zooms()[:2] == (2, 3)


def test_imagej_spacing_is_read_and_written(tmp_path):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 2.5}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(4, 2), metadata=metadata)
    scan = io.read(tmp_path / "a.tif")
    assert (scan.spacing, scan.unit) == ((2.5, 0.5, 0.25), "µm")
    io.write(tmp_path / "p.tif", PROBABILITIES, like=scan)
    with tifffile.TiffFile(tmp_path / "p.tif") as result:
        assert result.series[0].axes == "ZCYX"
        assert (result.imagej_metadata["spacing"], result.imagej_metadata["unit"]) == (2.5, "um")
        assert result.pages.first.resolution == (4, 2)
        assert_array_equal(np.moveaxis(result.asarray(), 1, -1), PROBABILITIES)


def test_ome_spacing_is_brought_to_one_unit(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeY": 500, "PhysicalSizeZ": 2}
    metadata = {"axes": "ZYX", "PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm", **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUME, metadata=metadata)
    scan = io.read(tmp_path / "a.ome.tif")
    assert_allclose(scan.spacing, (2000, 500, 250))
    io.write(tmp_path / "l.tif", LABELS, like=scan)
    with tifffile.TiffFile(tmp_path / "l.tif") as result:
        pixels = tifffile.xml2dict(result.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeY"], pixels["PhysicalSizeYUnit"], pixels["SizeZ"]) == (500, "nm", 5)


@pytest.mark.parametrize("axes", ["ZYX", "CYX", "TYX"])
def test_the_file_tells_slices_from_channels_and_time(tmp_path, axes):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, metadata={"axes": axes})
    assert io.read(tmp_path / "a.tif").axes == axes


def test_unnamed_pages_are_slices_unless_they_might_be_colour(tmp_path):
    for count, axes in ((5, "ZYX"), (3, "?YX")):
        for page in VOLUME[:count]:
            tifffile.imwrite(tmp_path / f"{count}.tif", page, append=True)
        scan = io.read(tmp_path / f"{count}.tif")
        assert scan.axes == axes
        assert_array_equal(scan.data, VOLUME[:count])
    assert scan.spacing is None
    assert scan.with_channel_axis(0).axes == "CYX"
    assert scan.with_spacing((3, 1, 1)).spacing == (3, 1, 1)


@pytest.mark.parametrize("suffix", [".tif", ".nii.gz", ".zarr", ".ome.zarr"])
@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "f2", "f8"])
def test_values_and_spacing_survive(tmp_path, suffix, dtype):
    array = (PROBABILITIES[..., 0] * 100).astype(dtype)
    io.write(tmp_path / f"a{suffix}", array, like=io.Scan(VOLUME, steps=(4, 2, 0.5), unit="µm"))
    scan = io.read(tmp_path / f"a{suffix}")
    assert_array_equal(scan.data, array)
    assert (scan.spacing, scan.unit) == ((4, 2, 0.5), "µm")


def test_geotiff_keeps_transform_and_projection(tmp_path):
    heights = np.where(LABELS[:1] == 1, np.float32(-3.4e38), VOLUME[:1])
    scan = io.read(geotiff(tmp_path / "a.tif", heights, nodata=-3.4e38))
    assert_array_equal(scan.mask, LABELS[0] != 1)
    assert (scan.spacing, scan.unit) == ((10, 30), "m")
    io.write(tmp_path / "l.tif", LABELS[0], like=scan, nodata=0)
    with rasterio.open(tmp_path / "l.tif") as result:
        assert (result.transform, result.crs.to_epsg(), result.nodata) == (PLACE, 32618, 0)
        assert_array_equal(result.read(1), LABELS[0])


def test_overviews_and_a_mask_band_are_no_slices(tmp_path):
    with rasterio.open(geotiff(tmp_path / "a.tif", VOLUME[:1]), "r+") as raster:
        raster.write_mask(LABELS[0] > 1)
        raster.build_overviews([2])
    scan = io.read(tmp_path / "a.tif")
    assert (scan.axes, scan.spacing) == ("YX", (10, 30))
    assert_array_equal(scan.mask, LABELS[0] > 1)


def test_a_stack_that_a_gis_once_opened_is_still_a_stack(tmp_path):
    io.write(tmp_path / "a.tif", VOLUME)
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset/>")
    assert_array_equal(io.read(tmp_path / "a.tif").data, VOLUME)


def test_a_mask_band_of_a_byte_raster_is_no_slice(tmp_path):
    with rasterio.open(geotiff(tmp_path / "a.tif", LABELS[:1]), "r+") as raster:
        raster.write_mask(LABELS[1] > 1)
    assert_array_equal(io.read(tmp_path / "a.tif").mask, LABELS[1] > 1)


def test_one_dark_band_is_not_nodata(tmp_path):
    colour = LABELS[:3].copy()
    colour[:, 0, 0] = colour[1, 1, 1] = 0
    scan = io.read(geotiff(tmp_path / "a.tif", colour, nodata=0))
    assert np.argwhere(~scan.mask).tolist() == [[0, 0]]


def test_geotiff_scale_factors_apply(tmp_path):
    with rasterio.open(geotiff(tmp_path / "a.tif", VOLUME[:2]), "r+") as raster:
        raster.scales, raster.offsets = (0.5, 2), (1, 0)
    assert_array_equal(
        io.read(tmp_path / "a.tif").data, np.dstack([VOLUME[0] / 2 + 1, VOLUME[1] * 2.0])
    )


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_opens_lazily_and_is_filled_by_blocks(tmp_path, version):
    scan = io.read(ome_zarr(tmp_path / "a.zarr", version), lazy=True)
    assert not isinstance(scan.data, np.ndarray)
    assert (scan.axes, scan.spacing, scan.data.chunks) == ("ZYX", (2, 0.5, 0.25), (2, 3, 4))
    assert_array_equal(scan.data[1:3, ..., 2], VOLUME[1:3, :, 2])

    layout = {"like": scan, "dtype": "f4", "channels": 3, "chunks": (2, 6, 7)}
    planes = np.moveaxis(PROBABILITIES, -1, 0)
    made = io.create_zarr(tmp_path / "p.zarr", **layout)
    assert (made.channel_axis, made.data.chunks) == (0, (3, 2, 6, 7))
    made.data[:, :2] = planes[:, :2]
    with pytest.raises(FileExistsError):
        io.create_zarr(tmp_path / "p.zarr", **layout)
    io.create_zarr(tmp_path / "p.zarr", **layout, resume=True).data[:, 2:] = planes[:, 2:]

    result = zarr.open_group(tmp_path / "p.zarr", mode="r")
    image = (result.attrs if version == 2 else result.attrs["ome"])["multiscales"][0]
    assert [axis["name"] for axis in image["axes"]] == list("czyx")
    assert image["axes"][1]["unit"] == "micrometer"
    scale, shift = image["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([1, 2, 0.5, 0.25], [0, 7, 8, 9])
    assert_array_equal(result["0"], planes)


def test_plain_zarr_gives_a_plain_array(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=VOLUME)
    for _ in range(2):
        io.write(tmp_path / "p.zarr", PROBABILITIES, like=io.read(tmp_path / "a.zarr"))
    assert_array_equal(zarr.open_array(tmp_path / "p.zarr"), PROBABILITIES)


def test_one_of_several_arrays_must_be_chosen(tmp_path):
    np.savez(tmp_path / "a.npz", image=VOLUME, truth=LABELS)
    zarr.save_group(tmp_path / "a.zarr", image=VOLUME, truth=LABELS)
    for path in (tmp_path / "a.npz", tmp_path / "a.zarr"):
        with pytest.raises(ValueError, match=r"\(image, truth\).*key="):
            io.read(path)
        assert_array_equal(io.read(path, key="truth").data, LABELS)


def test_a_mask_must_have_the_shape_and_affine_of_its_image(tmp_path):
    shifted = OBLIQUE + np.eye(4, k=3)
    files = {"image": (VOLUME, OBLIQUE), "same": (LABELS - 1, OBLIQUE + 1e-6 * np.eye(4, k=3))}
    files |= {"small": (LABELS[1:], OBLIQUE), "moved": (LABELS, shifted)}
    for name, (array, affine) in files.items():
        nibabel.Nifti1Image(array, affine).to_filename(tmp_path / f"{name}.nii")
    scan = io.read(tmp_path / "image.nii")
    assert_array_equal(io.read_mask(tmp_path / "same.nii", scan), LABELS > 1)
    with pytest.raises(ValueError, match=r"\(4, 6, 7\).*\(5, 6, 7\)"):
        io.read_mask(tmp_path / "small.nii", scan)
    with pytest.raises(ValueError, match=r"affine.*11\.0.*10\.0"):
        io.read_mask(tmp_path / "moved.nii", scan)


def test_a_mask_in_another_projection_is_refused(tmp_path):
    scan = io.read(geotiff(tmp_path / "a.tif", VOLUME[:1]))
    with pytest.raises(ValueError, match=r"32619.*32618"):
        io.read_mask(geotiff(tmp_path / "m.tif", LABELS[:1], crs="EPSG:32619"), scan)


def test_bare_companions_take_their_axes_from_the_image(tmp_path):
    np.save(tmp_path / "guide.npy", PROBABILITIES[0])
    assert io.read_aligned(tmp_path / "guide.npy", io.Scan(VOLUME[0])).axes == "YXC"
    thin = io.Scan(np.zeros((6, 7, 3)), "ZYX")
    assert io.read_aligned(tmp_path / "guide.npy", thin).axes == "ZYX"


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 1, 6), (5, 6, 1), (5, 6, 3), (3, 5, 6)])
@pytest.mark.parametrize("suffix", [".tif", ".nii", ".ome.zarr"])
def test_thin_arrays_keep_their_axes(tmp_path, shape, suffix):
    scan = io.Scan(np.resize(VOLUME, shape), "ZYX"[-len(shape) :])
    io.write(tmp_path / f"a{suffix}", scan.data, like=scan)
    result = io.read(tmp_path / f"a{suffix}")
    assert result.axes == scan.axes
    assert_array_equal(result.data, scan.data, strict=True)
