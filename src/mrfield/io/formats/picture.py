"""PNG, JPEG and BMP."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, Image, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from mrfield.io import limits
from mrfield.io.formats import Request, split_name
from mrfield.io.formats.colour import apply_alpha, apply_palette
from mrfield.io.scan import Scan, without

# Image.open would apply Pillow's process-wide pixel limit, which large scans exceed.
_OPENERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_LARGEST_PNG_VALUE = 2**16 - 1


def read(path: Path, request: Request) -> Scan:
    """Read a picture at its full depth, turned as a viewer would show it."""
    request.refuse_key()
    with path.open("rb") as file:
        opener = _OPENERS.get(file.read(2))
    if opener is None:
        raise ValueError("it is not a PNG, JPEG or BMP file")
    with opener(path) as image:
        image.verify()  # Decoding alone does not test a PNG's checksums.
    with opener(path) as image:
        shape = (image.height, image.width)
        limits.require_stored(path, shape, image.height * image.width * _least_bytes_a_pixel(image))
        limits.require_loadable((*shape, len(image.getbands())), np.uint16)
        if getattr(image, "n_frames", 1) > 1:
            raise ValueError("it is animated; save its frames as a TIFF stack or a folder")
        deep = image.mode in ("RGB", "RGBA") and ";16B" in str(image.tile[0].args)
        data = _deep_colour(path) if deep else _pixels(image, request)
    return Scan(data, "YXC"[: data.ndim], format="picture")


def _least_bytes_a_pixel(image: ImageFile.ImageFile) -> float:
    if image.format == "JPEG":
        return 1 / 8 / 64  # One bit for each block of 8x8.
    packed = image.mode in ("1", "P") or image.tile[0].args in ("L;2", "L;4")
    return (1 / 8 if packed else len(image.getbands())) / limits.DEFLATE_RATIO


def _deep_colour(path: Path) -> NDArray[Any]:
    import imagecodecs  # Pillow would drop the low byte.

    pixels = np.asarray(imagecodecs.png_decode(path.read_bytes()))
    return pixels if pixels.shape[-1] == 3 else apply_alpha(pixels)


def _pixels(image: Image.Image, request: Request) -> NDArray[Any]:
    ImageOps.exif_transpose(image, in_place=True)
    pixels = np.array(image.convert("RGB") if image.mode == "CMYK" else image)
    if image.mode == "1":
        return pixels.view(np.uint8).astype(bool)  # Pillow stores True as the byte 255.
    if image.mode in ("LA", "RGBA"):
        return apply_alpha(pixels)
    if image.mode == "P":
        if request.indices:
            return pixels
        image.apply_transparency()
        return apply_palette(pixels, np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4))
    if "transparency" in image.info:
        clear = pixels == image.info["transparency"]
        return without(pixels, clear.all(axis=-1, keepdims=True) if clear.ndim == 3 else clear)
    return pixels


def check(path: Path, scan: Scan) -> None:
    """Raise unless a PNG can hold the scan exactly."""
    suffix, data = split_name(path)[1], scan.data
    if suffix != ".png":
        reason = "JPEG would change the values" if suffix != ".bmp" else "BMP is only read"
        raise ValueError(f"{reason}; use .png or .tif")
    if data.dtype.kind == "f":
        raise ValueError("PNG cannot hold fractions; use .tif, .nii.gz or .npy")
    if len(scan.shape) != 2 and not (scan.axes == "???" and data.shape[-1] == 3):
        raise ValueError(f"PNG holds one 2-D image, not shape {scan.shape}; use .tif or .npy")
    if scan.channel_axis is not None and data.shape[scan.channel_axis] != 3:
        raise ValueError("PNG holds one channel or three; use .tif or .npy")


def write(path: Path, scan: Scan) -> None:
    """Write an 8-bit PNG, or a 16-bit one if the values need it."""
    data = scan.channels_last().data
    low, high = int(data.min()), int(data.max())
    if low < 0 or high > _LARGEST_PNG_VALUE:
        raise ValueError(f"PNG cannot hold values from {low} to {high}; use .tif or .npy")
    if data.dtype != bool or data.ndim == 3:
        deep = high > np.iinfo(np.uint8).max or data.dtype == np.uint16
        data = np.ascontiguousarray(data, np.uint16 if deep else np.uint8)
    if data.dtype == np.uint16 and data.ndim == 3:
        import imagecodecs

        path.write_bytes(imagecodecs.png_encode(data))
    else:
        Image.fromarray(data).save(path, format="PNG", compress_level=3)
