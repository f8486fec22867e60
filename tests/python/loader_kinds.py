"""A loader of every kind, for the tests of interrupts and threads. Each gives 0 to SAMPLES - 1 in order."""

import time

import numpy as np
import pytest

import stoker

SAMPLES = 600
ROWS = 2
BATCHES = [list(range(start, start + ROWS)) for start in range(0, SAMPLES, ROWS)]

KINDS = {}


def kind(make):
    KINDS[make.__name__] = make
    return make


def ids(batch):
    """Returns the numbers in a batch from any kind of loader."""
    if isinstance(batch, dict):
        batch = batch["data"]
    elif isinstance(batch, list):
        batch = batch[0]
    elif hasattr(batch, "pad"):
        batch = batch.data[0]
    return np.asarray(batch).astype(int).ravel().tolist()


class Counting:
    """A sampler or an iterable that is a generator, and so would not survive an exception."""

    def __len__(self):
        return SAMPLES

    def __iter__(self):
        for number in range(SAMPLES):
            if number % 50 == 0:
                time.sleep(0.001)
            yield number


def native(folder, **options):
    np.save(folder / "numbers.npy", np.arange(SAMPLES))
    return stoker.Loader(stoker.sources.npy(folder / "numbers.npy"), batch_size=ROWS, workers=1, **options)


@kind
def plan(folder):
    return native(folder)


@kind
def shared(folder):
    return native(folder, share="numbers")


@kind
def sampler(folder):
    return native(folder, sampler=Counting())


@kind
def python_dataset(folder):
    return stoker.Loader(stoker.sources.python(range(SAMPLES)), batch_size=ROWS, workers=2)


@kind
def lanes(folder):
    def numbers():
        for batch in BATCHES[stoker.current_lane().id :: 2]:
            yield from batch

    return stoker.Loader(stoker.sources.python(numbers, lanes=2), batch_size=ROWS)


def pairs():
    return ((number, 0) for number in Counting())


@kind
def generator_in_thread(folder):
    return stoker.from_generator(capacity=4, framework="numpy").set_sample_generator(pairs, ROWS)


@kind
def generator_in_worker(folder):
    loader = stoker.from_generator(capacity=4, use_multiprocess=True, framework="numpy")
    return loader.set_sample_generator(pairs, ROWS)


@kind
def data_iter(folder):
    class Resetting(stoker.DataIter):
        def __iter__(self):
            self.reset()
            return self

    np.save(folder / "numbers.npy", np.arange(SAMPLES))
    source = stoker.sources.npy(dict.fromkeys(["data", "label"], folder / "numbers.npy"))
    return Resetting(stoker.Loader(source, batch_size=ROWS, workers=1))


def torch_loader(workers, iterable):
    data = pytest.importorskip("torch").utils.data
    if iterable:
        dataset = type("Numbers", (Counting, data.IterableDataset), {})()
        return stoker.torch.DataLoader(dataset, ROWS, num_workers=workers)
    return stoker.torch.DataLoader(range(SAMPLES), ROWS, sampler=Counting(), num_workers=workers)


@kind
def torch_workers(folder):
    return torch_loader(2, iterable=False)


@kind
def torch_persistent(folder):
    pytest.importorskip("torch")
    return stoker.torch.DataLoader(range(SAMPLES), ROWS, num_workers=1, persistent_workers=True)


@kind
def torch_iterable(folder):
    return torch_loader(1, iterable=True)


@kind
def torch_in_process(folder):
    return torch_loader(0, iterable=False)


@kind
def torch_iterable_in_process(folder):
    return torch_loader(0, iterable=True)


@kind
def prepared(folder):
    loader = torch_loader(1, iterable=False)
    return stoker.torch.prepare(loader)


def accelerator(rank=0, ranks=1, parallelism=None, **settings):
    """Returns an Accelerator that says it is this rank. test_trainers.py runs real ranks."""
    accelerate = pytest.importorskip("accelerate")

    class OneRank(accelerate.Accelerator):
        process_index, num_processes = rank, ranks

    config = accelerate.DataLoaderConfiguration(data_seed=7, **settings)
    made = OneRank(cpu=True, device_placement=False, dataloader_config=config)
    # The constructor would start a process group for it.
    OneRank.parallelism_config = parallelism
    return made


@kind
def accelerated(folder):
    pytest.importorskip("torch")
    return stoker.torch.prepare(native(folder, framework="torch"), accelerator())


@kind
def accelerated_iterable(folder):
    loader = torch_loader(0, iterable=True)
    return stoker.torch.prepare(loader, accelerator())
