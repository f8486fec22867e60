"""Lists an image folder, makes one of distinct files, and moves files in and out of the page cache."""

from __future__ import annotations

import hashlib
import os
import random
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

JPEG_SUFFIXES = {".jpg", ".jpeg"}
SUFFIXES = JPEG_SUFFIXES | {".png", ".webp", ".bmp", ".ppm", ".pgm", ".tif", ".tiff"}


def samples(folder: str | Path) -> list[tuple[str, int]]:
    """Returns the paths and labels, in torchvision's order."""
    classes = sorted(path for path in Path(folder).iterdir() if path.is_dir())
    return [
        (os.path.join(parent, name), label)
        for label, path in enumerate(classes)
        for parent, _, names in sorted(os.walk(path, followlinks=True))
        for name in sorted(names)
        if os.path.splitext(name)[1].lower() in SUFFIXES
    ]


def count_duplicates(files: list[Path]) -> int:
    return len(files) - len({hashlib.sha256(file.read_bytes()).digest() for file in files})


def with_comment(jpeg: bytes, comment: bytes) -> bytes:
    """Adds a comment to a JPEG, which changes its bytes but not its picture. It must follow JFIF and Exif."""
    at = 2
    while b"\xff\xe0" <= jpeg[at : at + 2] <= b"\xff\xef":
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
    return jpeg[:at] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2, "big") + comment + jpeg[at:]


def make_distinct(source: Path, count: int, target: Path) -> None:
    """Fills `target` with copies of the source's JPEGs, drawn evenly, no two with the same bytes."""
    paths = (Path(path) for path, _ in samples(source))
    jpegs = [path for path in paths if path.suffix.lower() in JPEG_SUFFIXES]
    random.Random(0).shuffle(jpegs)
    target.mkdir()
    for number, original in enumerate(islice(cycle(jpegs), count)):
        content = original.read_bytes()
        if not content.startswith(b"\xff\xd8"):
            raise SystemExit(f"{original} is not a JPEG, so --distinct cannot give it a comment: remove it")
        copy = target / original.relative_to(source).parts[0] / f"{number:08}.jpg"
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(with_comment(content, b"copy %d" % number))


def warm(files: Iterable[Path]) -> None:
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def evict(files: Iterable[Path]) -> None:
    """Drops the files from the page cache. They must have been synced, since only clean pages are dropped."""
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
