"""Makes loading a JPEG give a deferred image, so that only the pixels which are used get decoded."""

import functools
import io
import sys
import types
from collections.abc import Callable
from typing import Any

from ..._worker import JpegReader, Pixels
from .checks import check, leave_to_library
from .core import BANDS, Core, copy_pixels
from .kernels import pillow_version
from .patches import storage_name
from .probes import noise

name_dataset: Callable[[], str] = str
"""Returns the name under which seek indexes are kept. `speed_up_images` sets it."""

_QUANTIZATION_MARKER = 0xFFDB
_MAX_HEADER_BYTES = 1 << 20
_MAX_BYTES_PER_PIXEL = 4
"""These two bound a read, since the file may go on long after the image."""


def _decode_with_pillow(file: bytes) -> Pixels:
    image = sys.modules["PIL.JpegImagePlugin"].JpegImageFile(io.BytesIO(file))
    sys.modules["PIL.ImageFile"].ImageFile.load(image)
    pixels = copy_pixels(image.im)
    assert pixels is not None
    return pixels


def _decodes_as_pillow() -> bool:
    reader = JpegReader("", _decode_with_pillow)
    image = sys.modules["PIL.Image"].Image()._new(noise("RGB"))
    for subsampling in range(3):
        image.save(file := io.BytesIO(), "JPEG", subsampling=subsampling)
        ours = reader.open(file.getvalue())
        if ours is None or ours.to_bytes() != _decode_with_pillow(file.getvalue()).to_bytes():
            return False
    return True


@functools.cache
def _reader() -> JpegReader | None:
    return (
        JpegReader(name_dataset(), _decode_with_pillow)
        if check("decoding JPEG", _decodes_as_pillow)
        else None
    )


def _defer(image: Any) -> None:
    """Does what loading does, unless Pillow must decode the file or may have an error to raise for it."""
    mode, size = image.mode, image.size
    if mode not in BANDS or image.decoderconfig or image.tile != [("jpeg", (0, 0, *size), 0, (mode, ""))]:
        return leave_to_library("decoding some JPEGs", "they are CMYK, or drafts")
    if (reader := _reader()) is None:
        return None
    try:
        image.fp.seek(0)
        pixels = reader.open(image.fp.read(_MAX_HEADER_BYTES + _MAX_BYTES_PER_PIXEL * size[0] * size[1]))
    except (AttributeError, TypeError, ValueError):
        # The file has been closed, or gives something other than bytes.
        return None
    if pixels is None or pixels.size != size or pixels.bands != BANDS[mode]:
        return leave_to_library("decoding other JPEGs", "they are progressive, damaged or of a rare kind")
    image.im = Core(pixels, mode)
    image.map, image.tile, image.readonly = None, [], 0
    if image._exclusive_fp and image._close_exclusive_fp_after_loading:
        image.fp.close()
    image.fp = None
    return None


def _remember_quantization_tables(plugin: Any) -> None:
    """Caches the parsed tables. Parsing is most of opening a JPEG, and a dataset's files share them."""
    name, description, parse = plugin.MARKER[_QUANTIZATION_MARKER]

    @functools.lru_cache(256)
    def tables_in(segment: bytes) -> Any:
        image = types.SimpleNamespace(fp=io.BytesIO(segment), quantization={})
        parse(image, _QUANTIZATION_MARKER)
        return image.quantization.items()

    def parse_again(image: Any, marker: int) -> None:
        length = image.fp.read(2)
        segment = length + image.fp.read(max(int.from_bytes(length, "big") - 2, 0))
        for number, table in tables_in(bytes(segment)):
            image.quantization[number] = table[:]

    if parse is plugin.DQT:
        plugin.MARKER[_QUANTIZATION_MARKER] = (name, description, parse_again)


def patch_plugin(plugin: Any) -> None:
    if pillow_version() < (10,):
        return
    jpeg_class, storage = plugin.JpegImageFile, storage_name()
    own_load = vars(jpeg_class).get("load")

    def load(image: Any) -> Any:
        if image.tile and type(image) is jpeg_class and image.__dict__.get(storage) is None:
            _defer(image)
        return super(jpeg_class, image).load()

    if own_load is None:
        jpeg_class.load = load
    _remember_quantization_tables(plugin)
