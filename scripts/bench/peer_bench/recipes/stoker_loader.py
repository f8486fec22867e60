"""The recipes with Stoker's native ops."""

from pathlib import Path
from typing import Any

import stoker
from stoker import ops, sources

from .. import job as work
from ..loaders import Batches

FINISH = [ops.normalize(work.MEAN, work.STD), ops.layout("CHW")]


def _view(view: work.View) -> list[ops.Op]:
    return [
        ops.field("image"),
        ops.decode_image(),
        ops.random_resized_crop(view.size, view.area, interpolation="bicubic"),
        ops.random_flip(),
        ops.random_apply([ops.color_jitter(*work.JITTER)], 0.8),
        ops.random_grayscale(0.2),
        ops.random_apply([ops.gaussian_blur(work.BLUR_TAPS)], view.blur),
        ops.random_solarize(128, view.solarize),
        *FINISH,
    ]


def _options(job: work.Job) -> dict[str, Any]:
    decode, flip = ops.decode_image(), ops.random_flip()
    if job.task == "randaugment":
        chain = [
            decode,
            ops.random_resized_crop(work.SIZE),
            flip,
            ops.rand_augment(),
            *FINISH,
            ops.random_erasing(work.ERASING_CHANCE),
        ]
        return {
            "source": sources.image_folder(job.folder),
            "ops": {"image": chain},
            "batch_ops": [ops.mixup(work.MIXUP_ALPHA, work.CLASSES)],
        }
    if job.task == "dino":
        return {
            "source": sources.image_folder(job.folder),
            "ops": {f"view{i}": _view(view) for i, view in enumerate(work.VIEWS)},
        }
    if job.task == "segmentation":
        chains = {
            "image": [
                decode,
                ops.random_resized_crop(work.SEGMENTATION_SIZE, work.SEGMENTATION_AREA),
                flip,
                *FINISH,
            ],
            "mask": [ops.decode_image("unchanged"), ops.follow("image"), ops.cast("int64")],
        }
        return {
            "source": sources.files({"image": job.folder, "mask": Path(job.annotations, "masks")}),
            "ops": chains,
        }
    jitter = ops.scale_jitter(work.DETECTION_SIZE, work.DETECTION_SCALE)
    chains = {
        "image": [decode, jitter, ops.random_crop(work.DETECTION_SIZE, pad_if_needed=True), flip, *FINISH],
        "boxes": [ops.follow("image", kind="boxes", labels="labels")],
    }
    return {"source": sources.coco(job.folder, Path(job.annotations, "boxes.json")), "ops": chains}


def batches(job: work.Job) -> Batches:
    target = {"segmentation": "mask", "detection": "boxes"}.get(job.task, "label")
    with stoker.Loader(
        **_options(job),
        batch_size=work.batch_size(job.task),
        shuffle=True,
        last_batch="discard",
        shard=(0, 1),
        workers=job.workers,
    ) as loader:
        while True:
            for batch in loader:
                yield (
                    [batch[f"view{i}"] for i in range(len(work.VIEWS))]
                    if job.task == "dino"
                    else batch["image"],
                    batch[target],
                )
