"""A GPU that hangs, and graphs that other threads capture, against a fake of CUDA."""

import os
import threading

import pytest
from fake_cuda import Graph, capturing, settle
from support import eventually, numbers, start_script
from torch_support import torch

import stoker
from stoker._gpu import captures

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def test_a_trainer_that_raises_while_the_gpu_hangs_prints_its_traceback_and_exits(tmp_path):
    script = """
        import gc, pathlib, sys, pytest, stoker, fake_cuda, support
        fake = fake_cuda.installed(pytest.MonkeyPatch())
        gpu = fake.__enter__()
        source = support.numbers(pathlib.Path(sys.argv[1]), 99)

        def on_gpu():
            return stoker.Loader(source, batch_size=2, framework="torch", device="cuda", workers=1)

        def train():
            gpu.quick = False
            gpu.idle.clear()
            closed, dropped = on_gpu(), on_gpu()
            next(iter(closed)), next(iter(dropped))
            closed.close()
            del dropped
            gc.collect()
            with on_gpu() as loader:
                next(iter(loader))
                pinning = stoker.torch.DataLoader(range(99), num_workers=1, pin_memory=True)
                for step, batch in enumerate(pinning):
                    gpu.start(batch)
                    if step == 3:
                        raise ValueError("the collective timed out")

        train()
    """
    with start_script(script, tmp_path, cwd=os.path.dirname(os.path.dirname(__file__))) as process:
        try:
            _, err = process.communicate(timeout=200)
        finally:
            process.kill()
    assert (process.returncode, err.splitlines()[-1]) == (1, "ValueError: the collective timed out")


def test_pinned_batches_are_read_and_copied_during_a_capture_and_their_slots_return_after_it(gpu):
    gpu.quick = False
    with capturing(gpu):
        loader = stoker.torch.DataLoader(range(60), batch_size=2, num_workers=1, pin_memory=True)
        copies = [gpu.start(batch) for batch in loader]
        assert not copies[0].done
        del loader
    settle()
    assert [value for copy in copies for value in copy.target.tolist()] == list(range(60))
    assert (gpu.faults, gpu.pinned) == ([], {})


def test_batches_reach_the_device_during_a_capture(gpu, tmp_path):
    gpu.quick = False
    options = {"batch_size": 2, "framework": "torch", "device": "cuda", "workers": 1, "capacity": 4}
    with capturing(gpu), stoker.Loader(numbers(tmp_path, 20), **options) as loader:
        batches = [*loader, loader.fetch([7])]
    settle()
    assert [label for batch in batches for label in gpu.read(batch["label"])] == [*range(20), 7]
    assert (gpu.faults, gpu.pinned) == ([], {})


def test_a_capture_begins_only_after_the_wait_for_the_device_that_is_under_way(gpu):
    batches = iter(stoker.torch.DataLoader(range(9), num_workers=1, pin_memory=True))
    graph = Graph(gpu)
    begin = threading.Thread(target=graph.capture_begin)
    with gpu.busy():
        next(batches)
        next(batches)
        assert gpu.waiting.wait(60)
        begin.start()
        eventually(lambda: graph in captures._capturing)
    begin.join()
    graph.capture_end()
    assert gpu.faults == []


def test_torchs_own_graph_class_reports_its_captures_and_one_that_fails_to_begin_is_forgotten():
    seen = []

    class Failing:
        def __getattribute__(self, name):
            seen.append(self in captures._capturing)
            raise TypeError("this is no graph")

    graph = Failing()
    with pytest.raises(TypeError):
        torch.cuda.CUDAGraph.capture_begin(graph)
    assert seen[0]
    assert graph not in captures._capturing
