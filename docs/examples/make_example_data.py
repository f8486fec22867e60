"""Writes the small datasets that the manual's examples read.  Usage: make_example_data.py FOLDER"""

import io
import json
import random
import sys
import tarfile
import wave
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("circle", "square", "triangle")

Sample = Mapping[str, bytes]
"""The files of one sample in a tar shard, by their extensions."""


def encode(image: Any, format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, format)
    return file.getvalue()


def draw(labels: Sequence[int], rng: random.Random) -> tuple[bytes, bytes]:
    """Returns a JPEG with one shape for each label, and a PNG mask in which each shape is its label + 1."""
    size = rng.randrange(280, 400), rng.randrange(240, 320)
    image = Image.new("RGB", size, tuple(rng.randrange(150, 256) for _ in range(3)))
    mask = Image.new("L", size)
    for label in labels:
        circle = rng.randrange(70, size[0] - 70), rng.randrange(70, size[1] - 70), rng.randrange(40, 70)
        sides = (64, 4, 3)[label]
        colour = tuple(rng.randrange(150) for _ in range(3))
        ImageDraw.Draw(image).regular_polygon(circle, sides, fill=colour)
        ImageDraw.Draw(mask).regular_polygon(circle, sides, fill=label + 1)
    return encode(image, "JPEG"), encode(mask, "PNG")


def tone(frames: int) -> bytes:
    """Returns a mono WAV file at 8 kHz."""
    file = io.BytesIO()
    with wave.open(file, "wb") as clip:
        clip.setparams((1, 2, 8000, frames, "NONE", ""))
        clip.writeframes((10_000 * np.sin(np.arange(frames) / 3)).astype("<i2").tobytes())
    return file.getvalue()


def write_shard(path: Path, samples: Sequence[Sample]) -> None:
    with tarfile.open(path, "w") as tar:
        for number, sample in enumerate(samples):
            for extension, data in sample.items():
                member = tarfile.TarInfo(f"{number:02}.{extension}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def write_folder(folder: Path, per_class: int, rng: random.Random) -> list[Sample]:
    """Writes an image folder, and returns its samples in order."""
    samples: list[Sample] = []
    for label, name in enumerate(CLASSES):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            jpeg, _ = draw([label], rng)
            (folder / name / f"{number:02}.jpg").write_bytes(jpeg)
            samples.append({"jpg": jpeg, "cls": b"%d" % label})
    return samples


def write_scenes(folder: Path, scenes: Sequence[tuple[bytes, bytes]]) -> None:
    """Writes a folder of images, one of masks, and the shapes' boxes in COCO's format."""
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for number, (jpeg, png) in enumerate(scenes):
        for path, data in (
            (folder / "images" / f"{number:02}.jpg", jpeg),
            (folder / "masks" / f"{number:02}.png", png),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        mask = np.asarray(Image.open(io.BytesIO(png)))
        images.append(
            {"id": number, "file_name": f"{number:02}.jpg", "height": len(mask), "width": len(mask[0])}
        )
        for category in np.unique(mask)[1:].tolist():
            left, top, right, bottom = Image.fromarray(mask == category).getbbox()
            boxes.append(
                {
                    "id": len(boxes),
                    "image_id": number,
                    "category_id": category,
                    "bbox": [left, top, right - left, bottom - top],
                }
            )
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(CLASSES)]
    (folder / "boxes.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )


def main(folder: Path) -> None:
    rng = random.Random(0)
    train = write_folder(folder / "train", 32, rng)
    write_folder(folder / "val", 8, rng)
    for shard in range(4):
        write_shard(folder / f"train-{shard}.tar", train[24 * shard : 24 * (shard + 1)])
    scenes = [draw(range(len(CLASSES)), rng) for _ in range(18)]
    write_shard(folder / "scenes.tar", [{"jpg": jpeg, "seg.png": mask} for jpeg, mask in scenes])
    write_scenes(folder / "scenes", scenes)
    rows = [f"{name}/{number:02}.jpg,{name}\n" for name in CLASSES for number in range(32)]
    (folder / "train.csv").write_text("".join(["file,shape\n", *rows]))
    write_shard(folder / "tones.tar", [{"wav": tone(frames)} for frames in (4000, 8000, 6000, 2000)])
    print(f"{folder} now has", ", ".join(sorted(path.name for path in folder.iterdir())))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
