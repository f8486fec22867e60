"""`explain` says where each step of a loader runs, why, and what it costs."""

import re
import time

import pytest
from support import computed, numbers

import stoker
from stoker import ops


def brighten(image):
    return image + 1


def test_a_loader_lists_its_native_and_its_python_steps(tmp_path):
    source = numbers(tmp_path, 8)
    with stoker.Loader(source, {"image": [ops.random_flip()]}, batch_size=2, workers=1) as loader:
        assert loader.explain().splitlines()[:3] == [
            "Natively: the source (idx); 'image' (random_flip).",
            "In Python: nothing.",
            "Workers: 1, with no Python in them.",
        ]
    chains = {"image": [ops.random_flip(), ops.python(brighten)]}
    for method, workers in (("fork", "forked from this process"), ("spawn", "in new Python processes")):
        with stoker.Loader(
            source, chains, batch_size=2, workers=2, collate=list, start_method=method
        ) as loader:
            assert loader.explain().splitlines()[1:3] == [
                "In Python: 'image' (brighten); collate (list), because they were given as Python code.",
                f"Workers: 2, {workers}.",
            ]


@pytest.mark.parametrize("kind", ["Loader", "DataLoader"])
def test_the_cost_of_a_sample_is_split_by_stage(kind):
    source = computed(20, lambda index: time.sleep(0.05) or index)
    if kind == "Loader":
        loader = stoker.Loader(source, batch_size=2, workers=1, start_method="fork")
    else:
        pytest.importorskip("torch")
        loader = stoker.torch.DataLoader(source._options["dataset"], 2, num_workers=1)
        assert "not measured yet" in loader.explain()
    list(loader)
    assert re.search(
        r"Cost: [\d.]+ ms of a worker's time for each sample: [\d.]+ ms waiting", loader.explain()
    )


def test_samples_that_are_read_together_are_all_counted():
    from torch_support import Batched

    loader = stoker.torch.DataLoader(Batched(24, int), 8, num_workers=1)
    list(loader)
    assert loader._stoker_workers.latest_status()["samples_loaded"] == 24


def test_a_data_loader_says_what_keeps_it_in_python(photos):
    vision = pytest.importorskip("torchvision")
    steps = vision.transforms

    def explain(*first, wrap=lambda dataset: dataset, **options):
        dataset = vision.datasets.ImageFolder(photos, steps.Compose([*first, steps.ToTensor()]))
        return stoker.torch.DataLoader(wrap(dataset), **{"num_workers": 1, **options}).explain()

    assert "(decode_image, center_crop, normalize, layout).\nIn Python: nothing." in explain(
        steps.CenterCrop(8)
    )
    assert "because ColorJitter has no native op" in explain(steps.ColorJitter())
    assert "because the transform's Lambda" in explain(steps.Lambda(brighten))
    assert "because the loader has a worker_init_fn" in explain(worker_init_fn=print)
    assert "because only torchvision's own ImageFolder" in explain(wrap=lambda dataset: [dataset])
    assert "because native is False" in explain(native=False)
    assert "because num_workers is 0" in explain(num_workers=0)
    (photos / "ant/00.jpg").rename(photos / "ant/00.tif")
    assert "because the folder's files" in explain()
