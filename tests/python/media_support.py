"""Helpers that run a decoder on files which are given as bytes, by serving them from an image folder."""

import os
import tempfile
from pathlib import Path

import pytest

import stoker


def outside_files(*formats):
    if "STOKER_TEST_DATA" not in os.environ:
        pytest.skip("STOKER_TEST_DATA is not set")
    folder = Path(os.environ["STOKER_TEST_DATA"]) / "formats"
    return {path.name: path.read_bytes() for name in formats for path in sorted((folder / name).iterdir())}


def served(folder, files):
    """Returns a source whose field "image" has the files, in order. They are all named as JPEGs."""
    root = Path(tempfile.mkdtemp(dir=folder))
    (root / "class").mkdir()
    for index, file in enumerate(files):
        (root / "class" / f"{index:05}.jpg").write_bytes(file)
    return stoker.sources.image_folder(root)


def complaint(folder, file, chain):
    with (
        stoker.Loader(served(folder, [file]), {"image": chain}, batch_size=1, workers=1) as loader,
        pytest.raises(stoker.QueueKilled, match=r"00000\.jpg") as caught,
    ):
        list(loader)
    assert caught.value.reason == "sample_error"
    return str(caught.value)


def accepted(folder, files, chain, good):
    """Returns whether each file decodes. `good` is a file that does, which replaces the bad ones."""
    source = served(folder, [*files, *[good] * len(files)])
    options = {"on_error": "skip", "max_errors": len(files) + 1, "sampler": range(len(files))}
    with stoker.Loader(source, {"image": chain}, batch_size=16, workers=1, **options) as loader:
        return [bool(valid) for batch in loader for valid in batch.valid]
