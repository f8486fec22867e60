"""Every recipe gives the same bytes at any worker count, after healing and after resuming."""

import json

import numpy as np
import pytest
from ops_support import Image
from support import kill, kill_daemon, status

import stoker
from stoker import ops, sources

FINISH = [ops.normalize(0.5, 0.25), ops.layout("CHW")]


def classification(photos):
    chain = [
        ops.decode_image(),
        ops.random_resized_crop(24, exact=True),
        ops.rand_augment(config="rand-m9-mstd0.5-inc1"),
        *FINISH,
        ops.random_erasing(value="random"),
    ]
    mix = ops.random_choice([ops.mixup(0.8, 3, 0.1), ops.cutmix(1, 3, 0.1)])
    return {"source": sources.image_folder(photos), "ops": {"image": chain}, "batch_ops": [mix]}


def classification_in_python(photos):
    recipe = classification(photos)
    return {**recipe, "batch_ops": [*recipe["batch_ops"], ops.python(dict)]}


def views(photos):
    view = [
        ops.field("image"),
        ops.decode_image(),
        ops.random_resized_crop(24),
        ops.color_jitter(0.4, 0.4, 0.2, 0.1),
        ops.random_apply([ops.gaussian_blur(5)]),
        ops.random_solarize(128),
        ops.trivial_augment_wide(),
        ops.auto_augment(),
    ]
    return {"source": sources.image_folder(photos), "ops": {"first": view, "second": view}}


def detection(photos):
    images = [
        {
            "id": id,
            "file_name": str(path.relative_to(photos)),
            "width": Image.open(path).width,
            "height": Image.open(path).height,
        }
        for id, path in enumerate(sorted(photos.rglob("*.jpg")))
    ]
    boxes = [
        {"id": id, "image_id": id // 3, "category_id": 1, "bbox": [id % 3 * 20, 9, 20, 30]}
        for id in range(72)
    ]
    (photos / "boxes.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ant"}]})
    )
    chain = [
        ops.decode_image(),
        ops.scale_jitter(64),
        ops.random_affine(9, (0.3, 0.3)),
        ops.random_vertical_flip(),
    ]
    return {
        "source": sources.coco(photos, photos / "boxes.json"),
        "ops": {"image": chain, "boxes": [ops.follow("image", kind="boxes")]},
    }


def as_bytes(batch):
    return {name: [np.asarray(row).tobytes() for row in rows] for name, rows in batch.items()}


@pytest.mark.parametrize("recipe", [classification, classification_in_python, views, detection])
def test_the_stream_survives_other_workers_faults_and_a_resume(photos, recipe):
    options = {**recipe(photos), "batch_size": 5, "shuffle": True, "seed": 3}
    with stoker.Loader(**options, workers=1) as loader:
        expected = [as_bytes(batch) for _ in range(3) for batch in loader]
    assert expected[:5] != expected[5:10]

    with stoker.Loader(**options, workers=3, restarts=5, capacity=2) as loader:
        batches = []
        for batch in (batch for _ in range(2) for batch in loader):
            batches.append(as_bytes(batch))
            if len(batches) == 1:
                kill(status()["queues"][-1]["workers"][0]["pid"])
            if len(batches) == 4:
                kill_daemon()
            if len(batches) == 7:
                state = loader.state_dict()
    assert batches == expected[:10]

    with stoker.Loader(**options, workers=2) as loader:
        loader.load_state_dict(state)
        assert [as_bytes(batch) for _ in range(2) for batch in loader] == expected[7:]
