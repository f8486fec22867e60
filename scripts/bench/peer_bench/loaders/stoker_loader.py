"""Stoker's native path. The client starts the daemon, as it does for a user."""

from typing import Any

import stoker
from stoker import ops, sources

from ..job import BATCH, CROP_AREA, CROP_RATIO, MEAN, SIZE, STD, VALIDATION_RESIZE, Job
from . import Batches

VERSION = stoker.__version__


def batches(job: Job) -> Batches:
    if job.training:
        geometry = [ops.random_resized_crop(SIZE, CROP_AREA, CROP_RATIO), ops.random_flip()]
    else:
        geometry = [ops.resize(VALIDATION_RESIZE), ops.center_crop(SIZE)]
    cache: dict[str, Any] = {"cache": job.cache} if job.task == "cached" else {}
    with stoker.Loader(
        sources.image_folder(job.folder),
        ops={"image": [ops.decode_image(), *geometry, ops.normalize(MEAN, STD), ops.layout("CHW")]},
        batch_size=BATCH,
        shuffle=job.training,
        last_batch="discard",
        shard=(0, 1),
        workers=job.workers,
        share="sweep" if job.sharers > 1 else None,
        share_count=job.sharers,
        **cache,
    ) as loader:
        while True:
            for batch in loader:
                yield batch["image"], batch["label"]
