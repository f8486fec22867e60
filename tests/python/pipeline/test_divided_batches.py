"""Several workers fill one batch of a native source, although an op is a Python function."""

import dataclasses
import os
import signal

import numpy as np
import pytest
from support import column, eventually, numbers

import stoker
from stoker import ops


def loader_of(source, function, *, workers=2, label_ops=(), **options):
    return stoker.Loader(
        source,
        ops={"label": [ops.python(function), *label_ops], "image": [ops.random_crop(3), ops.cast("float32")]},
        **{"batch_size": 16, "capacity": 1, "workers": workers, **options},
    )


def contents(loader):
    """Returns copies of an epoch's batches, in a form that can be compared, and closes the loader."""

    def plain(value):
        if isinstance(value, Masked):
            return plain(vars(value))
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return (value.dtype.name, value.tolist()) if isinstance(value, np.ndarray) else value

    with loader:
        return [(plain(batch), batch.ids.tolist(), batch.valid.tolist()) for batch in loader]


def meet_another_worker(folder, label):
    """Holds up the worker of the last rows until another one has made a row of the same batch too."""
    if label >= 4:
        (folder / f"pid-{os.getpid()}").touch()
        eventually(lambda: len(list(folder.glob("pid-*"))) == 2)


def test_two_workers_fill_the_only_batch(tmp_path):
    def with_pid(label):
        meet_another_worker(tmp_path, label)
        return np.array([label, os.getpid()])

    with loader_of(numbers(tmp_path, 16), with_pid) as loader:
        labels, pids = next(iter(loader))["label"].T
    assert labels.tolist() == list(range(16))
    assert len(set(pids)) == 2


def damaged(label):
    if label % 7 == 5:
        raise ValueError("it is damaged")
    return label


@dataclasses.dataclass
class Masked:
    label: int

    def __post_init__(self):
        self.mask = np.ones(3)


RESULTS = {
    "arrays": lambda label: np.random.rand(2, 3) + label,
    "nested values": lambda label: {"pair": (int(label), float(label)), "tokens": [1, int(label)]},
    "a late shape": lambda label: np.zeros(3 if label == 29 else 2),
    "a late shape of the same size": lambda label: np.arange(6).reshape((2, 3) if label < 12 else (3, 2)),
    "a late dtype": lambda label: 0.5 if label == 13 else int(label),
    "a late None": lambda label: None if label == 14 else int(label),
    "numbers and then arrays": lambda label: 0.0 if label < 2 else np.array(1.0),
    "an array beside the fields": Masked,
    "text": lambda label: f"class {label}",
}


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("last_batch", ["keep", "pad"])
def test_the_batches_are_those_of_one_worker(tmp_path, result, last_batch):
    source = numbers(tmp_path, 53)
    one, three = (
        contents(loader_of(source, RESULTS[result], workers=workers, last_batch=last_batch, capacity=4))
        for workers in (1, 3)
    )
    assert three == one


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (damaged, {"on_error": "skip", "max_errors": 100}),
        (lambda label: damaged(label) * (1.5 if label == 30 else 1), {"on_error": "skip", "max_errors": 100}),
        (lambda label: np.arange(label % 5), {"label_ops": [ops.pad_sequence(4)], "time_major": True}),
    ],
    ids=["skipping", "skipping and a late dtype", "time-major"],
)
def test_options_give_the_batches_of_one_worker(tmp_path, function, options):
    source = numbers(tmp_path, 48)
    one, three = (contents(loader_of(source, function, workers=workers, **options)) for workers in (1, 3))
    assert three == one


def test_the_first_bad_row_is_the_one_reported(tmp_path):
    with pytest.raises(stoker.QueueKilled, match="sample 5: ValueError: it is damaged"):
        contents(loader_of(numbers(tmp_path, 16), damaged, workers=3))


def test_a_warning_about_a_late_row_reaches_the_trainer(tmp_path, caplog):
    def masked(label):
        return np.ma.masked_array([label, 0], mask=[False, label == 15])

    contents(loader_of(numbers(tmp_path, 16), masked))
    assert "in sample 15, sample['label'] is a masked array" in caplog.text


@pytest.mark.parametrize("fatal", [1, 9], ids=["while the batch is laid out", "in later rows"])
@pytest.mark.parametrize("takes_over", [False, True])
def test_a_worker_may_die(tmp_path, fatal, takes_over):
    def die_once(label):
        # A worker that takes the batch over is the second to load each of these rows.
        with open(tmp_path / f"loads-{label}", "a") as loads:
            loads.write(".")
            if label == fatal and loads.tell() == 1 + takes_over:
                loads.flush()
                os.kill(os.getpid(), signal.SIGKILL)
        return 0.5 if takes_over and label == 11 else int(label)

    with loader_of(numbers(tmp_path, 16), die_once, restarts=1) as loader:
        labels = column([next(iter(loader))], "label")
    assert labels == [0.5 if takes_over and label == 11 else label for label in range(16)]
    assert (tmp_path / f"loads-{fatal}").stat().st_size >= 2 + takes_over
