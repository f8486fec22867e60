"""Pillow's answer to a chain of ops: pillow.py FOLDER COUNT.

Reads ops.json and the images 0, 1, ... in FOLDER. For image N it writes N.out: a line with the dtype and
the shape, then the values.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def decode_image(image, mode="RGB", exif=False):
    if exif:
        image = ImageOps.exif_transpose(image)
    return image if mode == "unchanged" else image.convert(mode)


def resize(image, size, interpolation="bilinear"):
    if isinstance(size, int):
        size = [int(size * side / min(image.size)) for side in (image.height, image.width)]
    return image.resize(size[::-1], getattr(Image, interpolation.upper()))


def center_crop(image, size):
    left, top = (round((side - size) / 2) if side >= size else -((size - side) // 2) for side in image.size)
    return image.crop((left, top, left + size, top + size))


def random_flip(image, p):
    assert p == 1
    return ImageOps.mirror(image)


def normalize(image, mean, std):
    return (np.asarray(image, np.float32) / np.float32(255) - np.float32(mean)) / np.float32(std)


OPS = {op.__name__: op for op in (decode_image, resize, center_crop, random_flip, normalize)}


def main(folder, count):
    for index in range(count):
        image = Image.open(folder / str(index))
        for options in json.loads((folder / "ops.json").read_text()):
            image = OPS[options.pop("op")](image, **options)
        values = np.atleast_3d(np.asarray(image))
        header = " ".join(map(str, (values.dtype, *values.shape)))
        (folder / f"{index}.out").write_bytes(f"{header}\n".encode() + values.tobytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
