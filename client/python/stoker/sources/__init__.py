"""The datasets that a Loader can read. It checks their arguments when it opens."""

from .._shared.public_names import set_public_module as _set_public_module
from ._arrays import idx, npy, tokens
from ._custom import plugin, python
from ._folders import coco, files, image_folder, video_folder
from ._selections import filter, mix, subset
from ._shards import recordio, tfrecord, webdataset
from ._source import Source
from ._streams import blend, pack, stream
from ._tables import arrow, csv, jsonl, libsvm, parquet

__all__ = [
    "Source",
    "arrow",
    "blend",
    "coco",
    "csv",
    "files",
    "filter",
    "idx",
    "image_folder",
    "jsonl",
    "libsvm",
    "mix",
    "npy",
    "pack",
    "parquet",
    "plugin",
    "python",
    "recordio",
    "stream",
    "subset",
    "tfrecord",
    "tokens",
    "video_folder",
    "webdataset",
]

_set_public_module(globals())
