"""The ops that read and decode files."""

import os

from .._shared.non_default_options import non_default_options
from ._op import Name, Op, make_op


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


def decode_audio(rate: int | None = None, mono: bool = False) -> Op:
    """Decodes the bytes of an audio file to float32 of shape (frames, channels).

    It takes WAV, AIFF, FLAC, Ogg and MP3. With FFmpeg, it also takes M4A, AAC and a video's sound track.

    It adds the field NAME_rate, the sample rate in hertz of the result. A batch has a list of clips, unless
    `pad_sequence` follows.

    Args:
        rate: The rate in hertz to resample to. By default each clip keeps its own.
        mono: Whether to average the channels, which gives the shape (frames, 1).
    """
    return make_op("decode_audio", **non_default_options(decode_audio, rate=rate, mono=mono))


def decode_video(
    frames: int, stride: int = 1, fps: float | None = None, start: str = "random", at: Name | None = None
) -> Op:
    """Decodes a clip of a video file to uint8 RGB of shape (T, H, W, C). It needs FFmpeg.

    Image ops then apply to all frames alike. A video that is too short repeats its last frame, and the added
    field NAME_length says how many frames are real.

    Args:
        frames: The number of frames in the clip.
        stride: The step from one frame of the clip to the next, in frames of the video.
        fps: If given, the video is taken to have this frame rate, with frames left out or repeated.
        start: Where the clip lies: "random", "center" or "first". "uniform" spreads its frames over the
            whole video.
        at: A field of seconds from the video's first frame. It has the time at which the clip starts, or a
            time for each frame.
    """
    field = None if at is None else str(at)
    return make_op("decode_video", frames=frames, stride=stride, fps=fps, start=start, at=field)


def decode_npy() -> Op:
    """Decodes the bytes of an .npy file to its array of numbers.

    A batch has a list of arrays, unless `reshape`, `pad_sequence` or a crop gives them one shape.
    """
    return make_op("decode_npy")
