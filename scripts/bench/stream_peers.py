"""Runs other streaming loaders on their own formats, with torchvision's recipe under torch's loader."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import webdataset
from PIL import Image
from python_loaders import WORKERS
from shards import BATCH, MEAN, STD, Samples
from torch.utils.data import DataLoader
from torchvision import transforms

_STEPS = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
_RECIPE = transforms.Compose([*_STEPS, transforms.Normalize(MEAN, STD)])


def _train_on(sample: dict[str, Any]) -> dict[str, Any]:
    return {
        "image": _RECIPE(Image.open(io.BytesIO(sample["jpg"])).convert("RGB")),
        "label": int(sample["cls"]),
    }


def _torch_loader(dataset: Any) -> Iterable[Any]:
    loader: Iterable[Any] = DataLoader(dataset, BATCH, num_workers=WORKERS)
    return loader


def webdataset_loader(addresses: list[str]) -> Iterable[Any]:
    samples = webdataset.WebDataset(addresses, shardshuffle=len(addresses)).shuffle(1000).map(_train_on)
    return _torch_loader(samples)


def _write_mosaic(folder: Path, samples: Samples, shard_bytes: int) -> None:
    columns = {"jpg": "bytes", "cls": "int"}
    with import_module("streaming").MDSWriter(
        out=str(folder), columns=columns, size_limit=shard_bytes
    ) as writer:
        for image, label in samples:
            writer.write({"jpg": image, "cls": label})


def _mosaic_loader(address: str, cache: str) -> Iterable[Any]:
    base: Any = import_module("streaming").StreamingDataset

    class Images(base):
        def __getitem__(self, index: int) -> dict[str, Any]:
            return _train_on(super().__getitem__(index))

    dataset = Images(remote=address, local=cache, shuffle=True, batch_size=BATCH)
    # The workers would otherwise inherit one connection, and read each other's replies.
    for stream in dataset.streams:
        stream._downloader.clean_up()
    return _torch_loader(dataset)


def _write_litdata(folder: Path, samples: Samples, shard_bytes: int) -> None:
    cache = import_module("litdata.streaming").Cache(str(folder), chunk_bytes=shard_bytes)
    for id, (image, label) in enumerate(samples):
        cache[id] = {"jpg": image, "cls": label}
    cache.done()
    cache.merge()


def _litdata_loader(address: str, cache: str) -> Iterable[Any]:
    litdata = import_module("litdata")
    # Its fastest S3 client has no public option for an endpoint without TLS.
    import_module("litdata.streaming.downloader")._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    dataset = litdata.StreamingDataset(address, cache_dir=cache, shuffle=True, transform=_train_on)
    loader: Iterable[Any] = litdata.StreamingDataLoader(dataset, batch_size=BATCH, num_workers=WORKERS)
    return loader


@dataclass
class OwnFormat:
    """A loader that needs the data converted, and reads it from S3 through a folder on the disk."""

    name: str
    package: str
    write: Callable[[Path, Samples, int], None]
    load: Callable[[str, str], Iterable[Any]]


def installed_peers() -> list[OwnFormat]:
    peers = [
        OwnFormat("Mosaic's Streaming", "streaming", _write_mosaic, _mosaic_loader),
        OwnFormat("LitData", "litdata", _write_litdata, _litdata_loader),
    ]
    return [peer for peer in peers if find_spec(peer.package)]
