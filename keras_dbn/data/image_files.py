"""One image file, as a viewer shows it: upright, opaque, and at its full brightness."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from keras_dbn.data.damage import reading
from keras_dbn.errors import InputError

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_LUMA = np.array([0.299, 0.587, 0.114])
_QUARTER_TURNS = (5, 6, 7, 8)


class Header(NamedTuple):
    """An image's upright (height, width), and how many bits its values use: 8, 12 or 16."""

    size: tuple[int, int]
    is_grey: bool
    bits: int


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # Asking a PNG for EXIF data that it does not have would decode it.
        exif = image.getexif() if "exif" in image.info else Image.Exif()
        is_turned = exif.get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        size = (image.width, image.height) if is_turned else (image.height, image.width)
        peak = np.asarray(image).max() if image.mode.startswith("I;16") else 0
        bits = next(bits for bits in (8, 12, 16) if peak < 2**bits)
        return Header(size, Image.getmodebase(image.mode) == "L", bits)


def read_pixels(path: Path, size: tuple[int, ...], color_mode: str, bits: int) -> np.ndarray:
    """Returns values from 0 to 255. A 16-bit file is white at the largest number of `bits`."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> (bits - 8)).astype(np.uint8))
        if image.has_transparency_data and color_mode != "rgba":
            image = _on_background(image.convert("RGBA"))
        pixels = np.asarray(image.convert("RGBA" if color_mode == "rgba" else "RGB"))
    if pixels.shape[:2] != size:
        import tensorflow as tf

        # Pillow's box filter counts a pixel wholly or not at all, which is no average by area.
        pixels = tf.raw_ops.ResizeArea(images=pixels[None], size=size).numpy()
    return np.rint(pixels @ _LUMA if color_mode == "grayscale" else pixels)


def _on_background(image: Image.Image) -> Image.Image:
    """Lays the image on white, or on black if it is drawn wholly in white."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if np.asarray(on_white).min() < 255 or not image.getbbox():
        return on_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with reading(path, "an image"), Image.open(path, formats=FORMATS) as image:
            if image.mode in ("I", "F"):
                raise InputError(
                    f"{path} holds signed or 32-bit values, which have no agreed white. "
                    "Save the images with 8 or 16 bits, or their values as .npz."
                )
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is too large. {error} Scale it down, or remove it.") from error
