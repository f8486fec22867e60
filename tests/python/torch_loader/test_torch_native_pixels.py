"""The native path of stoker.torch gives the pixels of Pillow's convert("RGB"), for every kind of file."""

from __future__ import annotations

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from media_support import outside_files
from test_image_formats import Image, all_kinds, noise, picture, pnm, saved, tiff

import stoker

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")

LEVELS = np.array([[0, 100, 200, 4000]], np.uint16)


def png(values: Any, colour_type: int, **chunks: bytes) -> bytes:
    """A PNG of 16 bits, most kinds of which Pillow cannot write."""

    def chunk(name: str, data: bytes) -> bytes:
        named = name.encode() + data
        return struct.pack(">I", len(data)) + named + struct.pack(">I", zlib.crc32(named))

    header = struct.pack(">IIBB3x", values.shape[1], values.shape[0], 16, colour_type)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(name, data) for name, data in parts.items())


def generated_files() -> dict[str, bytes]:
    dim = noise(4, dtype=np.uint16, below=600)
    grey = dim[..., 0]
    turned = Image.Exif()
    turned[274] = 6
    frames = {"save_all": True, "append_images": [picture("L").convert("RGBA")]}
    return {
        **all_kinds(),
        "png of deep grey": png(grey, 0),
        "png of deep grey with a transparent level": png(grey, 0, tRNS=struct.pack(">H", grey[0, 0])),
        "png of deep grey with significant bits": png(grey, 0, sBIT=b"\x0a"),
        "png of deep grey with alpha": png(dim[..., :2], 4),
        "png of deep colour": png(dim[..., :3], 2, gAMA=struct.pack(">I", 20000)),
        "png of deep colour with alpha": png(dim, 6),
        **{f"png {mode}": saved(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA")},
        "png with a transparent index": saved("P", "PNG", transparency=3),
        "png animated": saved("RGBA", "PNG", **frames),
        **{f"pgm up to {top}": pnm(5, grey.clip(0, top), top) for top in (1, 254, 256, 40000, 65535)},
        "deep pgm as text": pnm(2, grey, 65535),
        **{f"ppm up to {top}": pnm(6, dim[..., :3].clip(0, top), top) for top in (3, 256, 65535)},
        "tiff of deep grey": tiff(grey),
        "tiff of deep grey, white is zero": tiff(grey, photometric="miniswhite"),
        "tiff of deep grey, turned": tiff(grey, byteorder=">", extratags=[(274, "H", 1, 6)]),
        **{f"jpeg {mode}": saved(mode, "JPEG") for mode in ("L", "RGB", "CMYK")},
        "jpeg of two pictures": saved("RGB", "MPO", save_all=True, append_images=[picture("L")]),
        **{f"{kind} with EXIF": saved("RGB", kind, exif=turned) for kind in ("JPEG", "PNG", "WEBP")},
        "webp with alpha": saved("RGBA", "WEBP"),
        "webp lossless": saved("RGBA", "WEBP", lossless=True),
        "webp animated": saved("RGBA", "WEBP", **frames),
    }


def loader_of(root: Path, files: list[bytes], *steps: Any, **options: Any) -> Any:
    (root / "class").mkdir()
    for index, file in enumerate(files):
        (root / "class" / f"{index:05}.png").write_bytes(file)
    transform = torchvision.transforms.Compose([*steps, torchvision.transforms.PILToTensor()])
    return stoker.torch.DataLoader(
        torchvision.datasets.ImageFolder(root, transform), num_workers=1, **options
    )


def assert_as_pillow(root: Path, files: dict[str, bytes], caplog: pytest.LogCaptureFixture) -> None:
    different = [
        name
        for (name, file), (images, _) in zip(files.items(), loader_of(root, [*files.values()]), strict=True)
        if not np.array_equal(images[0].permute(1, 2, 0), Image.open(io.BytesIO(file)).convert("RGB"))
    ]
    assert different == []
    assert ["runs on native ops" in message for message in caplog.messages] == [True]


def test_deep_grey_is_clipped_before_it_is_cropped(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    crop = torchvision.transforms.CenterCrop((1, 4))
    [(images, _)] = loader_of(tmp_path, [png(np.pad(LEVELS, 2, constant_values=7), 0)], crop)
    assert images.tolist() == [[[[0, 100, 200, 255]]] * 3]
    assert "runs on native ops" in caplog.text


def test_every_kind_of_file_has_pillows_pixels(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    assert_as_pillow(tmp_path, generated_files(), caplog)


def test_files_that_other_tools_wrote_have_pillows_pixels(
    tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    files = outside_files("bmp", "gif", "jpeg", "png", "tiff", "webp")
    # PngSuite's damaged files start with an x. The two JPEGs are of kinds that the native codec refuses.
    left_out = ("x", "monkey12", "lossless")
    readable = {name: file for name, file in files.items() if not name.startswith(left_out)}
    assert_as_pillow(tmp_path, readable, caplog)
