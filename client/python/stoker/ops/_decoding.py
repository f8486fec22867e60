"""The ops that read and decode files."""

import os

from ._op import Op, make_op


def read_file(root: str | os.PathLike[str] | None = None, suffix: str | None = None) -> Op:
    """Turns a path into the file's bytes, for a decoder. The field may be text, or a whole number.

    Args:
        root: The folder that relative paths start from. By default it is the working directory.
        suffix: Text to add to each path, such as ".jpg".
    """
    return make_op("read_file", root=root, suffix=suffix)


def decode_image(mode: str = "RGB", exif: bool = False, draft: bool = False) -> Op:
    """Decodes the bytes of a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM file to an image of shape (H, W, C).

    Args:
        mode: "RGB", "L" or "RGBA" give uint8 with 3, 1 or 4 channels, converted as in Pillow. "unchanged"
            keeps the file's channels, palette indices and 16-bit values, which suits masks.
        exif: Whether to turn the image upright by its EXIF orientation.
        draft: Whether a JPEG may be decoded smaller for its first resize. That is faster but changes pixels.
    """
    return make_op("decode_image", mode=mode, exif=exif, draft=draft)


def decode_audio() -> Op:
    """Decodes the bytes of a WAV, AIFF, FLAC, Ogg or MP3 file to float32 of shape (frames, channels).

    It adds the field NAME_rate, the sample rate in hertz, and does not resample. A batch has a list of
    clips, unless `pad_sequence` follows.
    """
    return make_op("decode_audio")


def decode_npy() -> Op:
    """Decodes the bytes of an .npy file to its array of numbers.

    A batch has a list of arrays, unless `reshape`, `pad_sequence` or a crop gives them one shape.
    """
    return make_op("decode_npy")
