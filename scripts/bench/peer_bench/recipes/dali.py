"""The recipes with every operator of DALI on the CPU."""

import os
from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import rand_augment

from .. import job as work
from .. import made_up_annotations
from ..dataset import samples
from ..loaders import Batches


def _normalize(images: Any, mirror: Any = 0, **crop: Any) -> Any:
    mean, std = ([255 * value for value in values] for values in (work.MEAN, work.STD))
    return fn.crop_mirror_normalize(
        images, mirror=mirror, mean=mean, std=std, dtype=types.FLOAT, output_layout="CHW", **crop
    )


def _chance(probability: float) -> Any:
    return fn.random.coin_flip(probability=probability, dtype=types.BOOL)


def _around(middle: float, reach: float) -> Any:
    return fn.random.uniform(range=(middle - reach, middle + reach))


def _classified(job: work.Job) -> Any:
    rows = dali.pipeline.do_not_convert(samples)(job.folder)
    paths, labels = [path for path, _ in rows], [label for _, label in rows]
    return fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)


def _randaugment(job: work.Job) -> tuple[Any, ...]:
    encoded, labels = _classified(job)
    images = fn.decoders.image_random_crop(
        encoded, random_area=work.CROP_AREA, random_aspect_ratio=work.CROP_RATIO
    )
    images = fn.resize(images, size=(work.SIZE, work.SIZE))
    images = rand_augment.rand_augment(
        images, 2, 9, shape=(work.SIZE, work.SIZE), interp_type=types.INTERP_NN, fill_value=0
    )
    # It erases before normalising, where that is cheaper, and with the mean colour.
    if _chance(work.ERASING_CHANCE):
        corner, sides = (
            fn.random.uniform(range=(0, 0.5), shape=2),
            fn.random.uniform(range=(0.2, 0.6), shape=2),
        )
        images = fn.erase(
            images,
            anchor=corner,
            shape=sides,
            normalized=True,
            fill_value=[255 * value for value in work.MEAN],
        )
    images, scores = _normalize(images, fn.random.coin_flip()), fn.one_hot(labels, num_classes=work.CLASSES)
    before = [(row - 1) % work.BATCH for row in range(work.BATCH)]
    share = fn.random.beta(alpha=work.MIXUP_ALPHA, beta=work.MIXUP_ALPHA)
    return (
        images * share + fn.permute_batch(images, indices=before) * (1 - share),
        scores * share + fn.permute_batch(scores, indices=before) * (1 - share),
    )


def _view(images: Any, view: work.View) -> Any:
    images = fn.random_resized_crop(
        images, size=view.size, random_area=view.area, interp_type=types.INTERP_CUBIC
    )
    brightness, contrast, saturation, hue = work.JITTER
    if _chance(0.8):
        images = fn.color_twist(
            images,
            brightness=_around(1, brightness),
            contrast=_around(1, contrast),
            saturation=_around(1, saturation),
            hue=_around(0, 360 * hue),
        )
    if _chance(0.2):
        images = fn.hsv(images, saturation=0)
    if _chance(view.blur):
        images = fn.gaussian_blur(images, window_size=work.BLUR_TAPS, sigma=fn.random.uniform(range=(0.1, 2)))
    if _chance(view.solarize):
        images = fn.lookup_table(
            images,
            keys=list(range(256)),
            values=[min(level, 255 - level) for level in range(256)],
            dtype=types.UINT8,
        )
    return _normalize(images, fn.random.coin_flip())


def _dino(job: work.Job) -> tuple[Any, ...]:
    encoded, labels = _classified(job)
    images = fn.decoders.image(encoded)
    return (*[_view(images, view) for view in work.VIEWS], labels)


def _segmentation(job: work.Job) -> tuple[Any, ...]:
    rows = dali.pipeline.do_not_convert(made_up_annotations.read)(job.folder, job.annotations)
    encoded, _ = fn.readers.file(files=[row.image for row in rows], shuffle_after_epoch=True)
    encoded_masks, _ = fn.readers.file(files=[row.mask for row in rows], shuffle_after_epoch=True)
    corner, sides = fn.random_crop_generator(
        fn.peek_image_shape(encoded)[:2], random_area=work.SEGMENTATION_AREA
    )
    window = {"axes": [0, 1], "normalized_anchor": False, "normalized_shape": False}
    size, mirror = (work.SEGMENTATION_SIZE,) * 2, fn.random.coin_flip()
    images = fn.resize(fn.decoders.image_slice(encoded, corner, sides, **window), size=size)
    # DALI cannot read a palette's indices, but the palette of these masks is grey.
    masks = fn.decoders.image_slice(encoded_masks, corner, sides, output_type=types.GRAY, **window)
    masks = fn.flip(
        fn.resize(masks, size=size, interp_type=types.INTERP_NN, antialias=False), horizontal=mirror
    )
    return _normalize(images, mirror), fn.cast(masks, dtype=types.INT64)


def _detection(job: work.Job) -> tuple[Any, ...]:
    """It leaves the boxes that fall outside the crop with no area, and does not drop them."""
    annotations = os.path.join(job.annotations, "boxes.json")
    encoded, boxes, _ = fn.readers.coco(
        file_root=job.folder, annotations_file=annotations, ltrb=True, ratio=True, shuffle_after_epoch=True
    )
    side, mirror = work.DETECTION_SIZE, fn.random.coin_flip()
    images = fn.resize(
        fn.decoders.image(encoded), resize_longer=side * fn.random.uniform(range=work.DETECTION_SCALE)
    )
    size = fn.cast(images.shape()[1::-1], dtype=types.FLOAT)
    position = fn.random.uniform(range=(0, 1), shape=2)
    corner = (size - side) * position
    boxes = dali.math.clamp((boxes * fn.cat(size, size) - fn.cat(corner, corner)) / side, 0, 1)
    crop = {
        "crop": (side, side),
        "crop_pos_x": position[0],
        "crop_pos_y": position[1],
        "out_of_bounds_policy": "pad",
    }
    return _normalize(images, mirror, **crop), fn.bb_flip(boxes, ltrb=True, horizontal=mirror) * side


def batches(job: work.Job) -> Batches:
    recipe = {
        "randaugment": _randaugment,
        "dino": _dino,
        "segmentation": _segmentation,
        "detection": _detection,
    }[job.task]
    define = dali.pipeline_def(
        batch_size=work.batch_size(job.task),
        num_threads=job.workers,
        device_id=None,
        enable_conditionals=True,
    )
    pipeline = define(recipe)(job)
    pipeline.build()
    while True:
        *views, targets = pipeline.run()
        # These are views of DALI's own buffers, wherever it keeps a batch in one piece.
        images = [np.asarray(view.as_tensor()) for view in views]
        yield images if job.task == "dino" else images[0], [np.asarray(row) for row in targets]
