"""Writes the files that the pinned loaders and spec files read.

Saved states hold fingerprints of these files, so a function's bytes never change. For the same reason they
come from no library's random generator or encoder. Each function returns the path to give to a source.
"""

import io
import json
import struct
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from released_loaders import SAMPLES, pixels, ppm

WORDS = ["one", "seed", "gives", "the", "same", "stream", "naïve", "数据"]
SHARD_SAMPLES = (range(9), range(9, 14), range(14, SAMPLES))
"""The samples in each of three shards."""


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def scramble(number, limit):
    """Returns a number below the limit that looks random."""
    return (number + 1) ** 2 * 2654435761 % 4294967291 % limit


def text(index):
    return " ".join(WORDS[scramble(20 * index + at, len(WORDS))] for at in range(1 + scramble(index, 9)))


def token_ids(index):
    return [20 * index + at + 2 for at in range(1 + scramble(index, 14))]


def scenes(folder):
    """Writes images, a mask for each, and one more image that has no mask."""
    for index in range(SAMPLES):
        write(folder / f"scenes/images/{index}.ppm", ppm(index))
        mask = pixels(index)[..., 0] // 64
        write(folder / f"scenes/masks/{index}.pgm", b"P5\n%d %d\n255\n" % mask.shape[::-1] + mask.tobytes())
    write(folder / "scenes/images/alone.ppm", ppm(0))
    return folder / "scenes"


def annotations(folder):
    """Writes COCO's annotations for the images of `scenes`."""

    def annotation(index, number):
        x, y = 1.5 + scramble(index + number, 18), 2 + 6 * number
        return {
            "image_id": 100 - index,
            "category_id": 1 + 2 * (number % 2),
            "bbox": [x, y, 4 + 2 * number, 7.25],
            "iscrowd": int(number == 2),
            "keypoints": [x + 1, y + 1, 2, x + 3, y + 5, 1, 0, 0, 0],
        }

    contents = {
        "images": [{"id": 100 - index, "file_name": f"{index}.ppm"} for index in range(SAMPLES)],
        "annotations": [annotation(index, number) for index in range(SAMPLES) for number in range(index % 5)],
        "categories": [{"id": 1, "name": "ant"}, {"id": 3, "name": "bee"}],
    }
    return write(folder / "annotations.json", json.dumps(contents))


def arrays(folder):
    for index in range(SAMPLES):
        header = (
            f"{{'descr': '<i2', 'fortran_order': False, 'shape': ({1 + index % 5}, 2)}}".ljust(117) + "\n"
        )
        values = np.arange(index, index + 2 * (1 + index % 5), dtype="<i2")
        write(folder / f"arrays/{index}.npy", b"\x93NUMPY\1\0\x76\0" + header.encode() + values.tobytes())
    return folder / "arrays"


def tars(folder):
    """Writes WebDataset shards, in which every fifth sample lacks its text."""
    for shard, indices in enumerate(SHARD_SAMPLES):
        with tarfile.open(folder / f"{shard}.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
            for index in indices:
                members = {
                    "cls": b"%d" % (index % 3),
                    "json": json.dumps({"similarity": index / 32, "width": index}).encode(),
                    "ppm": ppm(index),
                    **({"txt": text(index).encode()} if index % 5 else {}),
                }
                for extension, contents in members.items():
                    member = tarfile.TarInfo(f"{index:02}.{extension}")
                    member.size = len(contents)
                    archive.addfile(member, io.BytesIO(contents))
    return folder / "{0..2}.tar"


def tfrecords(folder):
    """Writes TFRecord shards, in which every fifth sample lacks its text."""
    masked_crc = pytest.importorskip("tfrecord").TFRecordWriter.masked_crc

    def field(number, contents):
        return bytes([number << 3 | 2, len(contents)]) + contents

    def record(index):
        features = {b"id": field(3, field(1, bytes([index])))}
        if index % 5:
            features[b"text"] = field(1, field(1, text(index).encode()))
        example = field(
            1, b"".join(field(1, field(1, key) + field(2, each)) for key, each in features.items())
        )
        length = struct.pack("<Q", len(example))
        return length + masked_crc(length) + example + masked_crc(example)

    for shard, indices in enumerate(SHARD_SAMPLES):
        write(folder / f"{shard}.tfrecord", b"".join(map(record, indices)))
    return folder / "{0..2}.tfrecord"


def recordios(folder):
    def record(index):
        contents = struct.pack("<IfQQ", 0, index % 3, index, 0) + ppm(index)
        return struct.pack("<II", 0xCED7230A, len(contents)) + contents + bytes(-len(contents) % 4)

    for shard, indices in enumerate(SHARD_SAMPLES):
        write(folder / f"{shard}.rec", b"".join(map(record, indices)))
    return folder / "{0..2}.rec"


def row(index):
    """Returns a table's row. Every fifth has a null for its score."""
    return {
        "id": index,
        "text": text(index),
        "tokens": token_ids(index),
        "score": index / 8 if index % 5 else None,
        "meta": {"kind": "abc"[index % 3]},
    }


def json_lines(folder, name="rows", count=SAMPLES, files=3, first=0):
    for number in range(files):
        indices = range(first + number, first + count, files)
        write(folder / f"{name}-{number}.jsonl", "".join(json.dumps(row(index)) + "\n" for index in indices))
    return folder / f"{name}-*.jsonl"


def csvs(folder):
    """Writes tables whose column "name" has the file names of `scenes`. Every fifth row lacks its count."""
    for shard, indices in enumerate(SHARD_SAMPLES):
        lines = (f"{i},{i}.ppm,{i / 8},{i * i if i % 5 else ''},{'abc'[i % 3]}\n" for i in indices)
        write(folder / f"{shard}.csv", "id,name,score,count,kind\n" + "".join(lines))
    return folder / "{0..2}.csv"


def megatron(folder):
    """Writes Megatron's pair of files, with two sequences in each document."""
    sequences = [token_ids(index) for index in range(2 * SAMPLES)]
    sizes = np.array([len(sequence) for sequence in sequences], "<i4")
    offsets = 2 * (sizes.cumsum(dtype="<i8") - sizes)
    starts = np.arange(0, len(sequences) + 1, 2, dtype="<i8")
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, len(sizes), len(starts))
    write(folder / "corpus.idx", header + sizes.tobytes() + offsets.tobytes() + starts.tobytes())
    return write(folder / "corpus.bin", np.concatenate(sequences).astype("<u2").tobytes())


def tokenizer(folder):
    """Writes a tokenizer.json that has a token for each word, and starts each text with the token 1."""
    pytest.importorskip("tokenizers")
    vocabulary = {word: id for id, word in enumerate(["<unknown>", "<start>", *WORDS])}
    template = [{"SpecialToken": {"id": "<start>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    contents = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": template,
            "pair": [*template, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<start>": {"id": "<start>", "ids": [1], "tokens": ["<start>"]}},
        },
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unknown>"},
    }
    return write(folder / "tokenizer.json", json.dumps(contents))


def plugin(folder):
    source = Path(__file__).with_name("plugin.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "plugin.so"], check=True)
    return folder / "plugin.so"
