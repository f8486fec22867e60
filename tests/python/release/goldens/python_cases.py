"""The pinned loaders whose workers run Python."""

import pytest
from released_loaders import PillowPictures, case, loader, torch_loader

import stoker
from stoker import ops, sources

from . import inputs, user_code


def painted(folder, **options):
    scenes = inputs.scenes(folder)
    source = sources.files({"image": scenes / "images", "mask": scenes / "masks"}, missing="drop")
    paint = ops.python(user_code.paint, inputs=["image", "mask"], outputs=["image", "area"])
    chains = {
        "image": [ops.decode_image(), paint, ops.random_crop(12), ops.rand_augment()],
        "mask": [ops.decode_image("unchanged")],
    }
    return loader(source, chains, shuffle=True, **options)


@case
def op_python_with_several_fields(folder):
    return painted(folder)


@case
def op_python_in_forked_workers(folder):
    return painted(folder, start_method="fork")


def forked(source, chains=None, **options):
    return loader(source, chains, start_method="fork", **options)


@case
def op_mixup_of_a_python_dataset(folder):
    steps = [ops.mixup(num_classes=3, image=0, label=1)]
    return forked(sources.python(PillowPictures()), shuffle=True, batch_ops=steps)


@case
def op_python_on_a_stream(folder):
    source = sources.stream(sources.jsonl(inputs.json_lines(folder), ["id"]))
    chains = {"id": [ops.python(user_code.jitter)]}
    return forked(source, chains, shuffle=True, steps=5, batch_ops=[ops.python(user_code.add_draw)])


@case
def op_as_list(folder):
    return forked(sources.python(user_code.Sentences()), {"draw": [ops.as_list()]}, output=["draw"])


@case
def plan_of_single_samples(folder):
    return forked(sources.python(user_code.Sentences()), batch_size=None, shuffle=True, shard=(0, 4))


@case
def plan_of_whole_batches(folder):
    return forked(sources.python(user_code.PaddedSentences()), shuffle=True, collate=user_code.join)


@case
def batch_by_of_a_python_dataset(folder):
    options = {"batch_size": None, "batch_by": {"length": "tokens", "max_total": 16}, "shuffle": True}
    return forked(sources.python(user_code.Sentences()), {"tokens": [ops.pad_sequence()]}, **options)


@case
def lanes_with_their_own_state(folder):
    return loader(sources.python(user_code.Rows(), lanes=2))


def worker_rows():
    data = pytest.importorskip("torch").utils.data

    class WorkerRows(user_code.Rows, data.IterableDataset):
        def share(self):
            worker = data.get_worker_info()
            return worker.id, worker.num_workers

    return WorkerRows()


@case
def torch_of_iterable_with_its_own_state(folder):
    return torch_loader(worker_rows())


@case
def prepared_of_iterable_with_its_own_state(folder):
    inner = torch_loader(worker_rows())
    return stoker.torch.prepare(inner)


@case
def torch_with_fresh_workers(folder):
    options = {"multiprocessing_context": "spawn", "persistent_workers": True}
    return torch_loader(PillowPictures(), shuffle=True, **options)


class Installed:
    """Reads torch's own loader through Stoker, as `stoker run` does. It has no state to save."""

    def __init__(self, dataset):
        torch = pytest.importorskip("torch")
        generator = torch.Generator().manual_seed(7)
        self._loader = torch.utils.data.DataLoader(dataset, 4, True, num_workers=2, generator=generator)

    def __iter__(self):
        with stoker.torch.install():
            yield from self._loader

    def state_dict(self):
        return None


@case
def torch_installed(folder):
    return Installed(PillowPictures())
