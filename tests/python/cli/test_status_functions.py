"""`stoker status` names the Python function in which the workers spend the most time."""

import itertools
import json
import re
import sys
import threading
import time

import pytest
from support import command, computed

import stoker

ENOUGH = 60


def count_for_a_while():
    return sum(range(300_000))


def wait_for_a_while():
    time.sleep(0.01)


def hold_the_gil():
    return re.match(r"(a+)+b", "a" * 21)


def quick():
    return sum(range(1000))


def first_function(batches, status, wanted):
    """Reads batches until `wanted` is the first function and has most of the time, and returns the status."""
    deadline = time.monotonic() + ENOUGH
    for _ in batches:
        seen = status()
        if (
            seen["functions"]
            and wanted in seen["functions"][0]["name"]
            and seen["functions"][0]["fraction"] > 0.3
        ):
            return seen
        assert time.monotonic() < deadline, seen["functions"]


@pytest.mark.parametrize("slow", [count_for_a_while, wait_for_a_while, hold_the_gil])
def test_the_slowest_function_is_named_with_its_file_and_line(slow):
    source = computed(10**6, lambda index: (quick(), slow(), quick(), index)[-1])
    name = f"{slow.__name__} (test_status_functions.py:{slow.__code__.co_firstlineno})"
    with stoker.Loader(source, batch_size=4, workers=1, start_method="fork") as loader:
        status = first_function(loader, loader.stats, name)
        assert re.search(rf"In Python they spend the most, \d+%, in {re.escape(name)}\.", status["diagnosis"])
        assert re.search(rf"python +\d+% in {re.escape(name)}", command("status").stdout)
        assert f"By function, of the workers' recent time: {name}" in loader.explain()


def test_a_librarys_transform_is_named_by_its_class():
    torch, transforms = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms")
    steps = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.GaussianBlur(23)])
    dataset = computed(10**6, lambda index: steps(torch.zeros(3, 200, 200)))._options["dataset"]
    batches = iter(stoker.torch.DataLoader(dataset, 8, num_workers=1))
    status = first_function(
        batches, lambda: json.loads(command("status", "--json").stdout)["queues"][0], "GaussianBlur.forward"
    )
    assert status["functions"][0]["name"].startswith("GaussianBlur.forward (transforms.py:")


def test_sampling_leaves_the_datasets_local_variables_alone():
    class Reflective(list):
        def __getitem__(self, index):
            names = locals()
            del names["self"]
            time.sleep(0.01)
            return len(names)

    source = stoker.sources.python(Reflective(range(10**5)))
    with stoker.Loader(source, batch_size=20, workers=1, start_method="fork") as loader:
        first_function(loader, loader.stats, "__getitem__")
        assert {int(count) for batch in itertools.islice(loader, 3) for count in batch["data"]} == {1}


def test_a_datasets_own_threads_keep_their_switch_interval():
    usual, done = sys.getswitchinterval(), threading.Event()

    def interval(index):
        if index == 0:
            threading.Thread(target=done.wait, daemon=True).start()
        wait_for_a_while()
        return sys.getswitchinterval()

    with stoker.Loader(computed(10**6, interval), batch_size=1, workers=1, start_method="fork") as loader:
        batches = iter(loader)
        first_function(batches, loader.stats, "wait_for_a_while")
        for batch in itertools.islice(batches, 20):
            assert batch["data"][0] == pytest.approx(usual, abs=2e-6)
