import ctypes
import json
import mmap
import os

import numpy as np
import pytest
from support import eventually

import stoker
from stoker import ops, sources


def in_page_cache(path):
    """Returns whether the file's first page is in the page cache, without reading it."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ) as view:
        address = ctypes.c_void_p(np.frombuffer(view, "u1").ctypes.data)
        state = ctypes.c_ubyte()
        assert ctypes.CDLL(None).mincore(address, ctypes.c_size_t(1), ctypes.byref(state)) == 0
    return bool(state.value & 1)


def as_files(photos):
    return sources.subset(sources.files({"image": photos}), range(8))


def as_coco(photos):
    images = [{"id": id, "file_name": f"ant/{id:02}.jpg"} for id in range(8)]
    (photos / "a.json").write_text(json.dumps({"images": images}))
    return sources.coco(photos, photos / "a.json")


@pytest.mark.parametrize(
    ("source", "chain"),
    [(sources.image_folder, []), (sources.image_folder, [ops.python(bytes)]), (as_files, []), (as_coco, [])],
    ids=["native", "with a Python op", "a subset of files", "coco"],
)
def test_later_files_are_fetched_while_a_worker_waits_for_an_earlier_one(photos, source, chain):
    first, *later = sorted((photos / "ant").iterdir())
    first.unlink()
    os.mkfifo(first)
    for path in later:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if any(map(in_page_cache, later)):
        pytest.skip("it needs a filesystem whose files can be dropped from the page cache")
    with stoker.Loader(source(photos), ops={"image": chain}, batch_size=8, workers=1) as loader:
        eventually(lambda: all(map(in_page_cache, later)))
        first.write_bytes(b"late")
        assert next(iter(loader))["image"] == [b"late", *(path.read_bytes() for path in later)]
