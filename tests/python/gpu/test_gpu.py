"""What only a real GPU can show."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import Computed, computed, in_ring, kill_daemon, numbers, run_script, start_script

import stoker

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a CUDA GPU")

COUNT = 60


def filled(index):
    return np.full(1 << 20, index, np.float32)


def slow_kernel():
    torch.cuda._sleep(100_000_000)


def extremes(tensor):
    return torch.stack(tensor.aminmax())


def assert_each_is_its_index(pairs):
    torch.cuda.synchronize()
    assert [pair.tolist() for pair in pairs] == [[index, index] for index in range(COUNT)]


def on_gpu(source, **options):
    return stoker.Loader(source, **{"batch_size": 1, "framework": "torch", "device": "cuda", **options})


def test_batches_equal_the_cpus(tmp_path, caplog):
    options = {"batch_size": 7, "shuffle": True}
    loader = on_gpu(numbers(tmp_path, 100), **options)
    for ours, theirs in zip(loader, on_gpu(numbers(tmp_path, 100), device="cpu", **options), strict=True):
        assert ours["image"].is_cuda
        assert all(torch.equal(ours[name].cpu(), theirs[name]) for name in theirs)
    assert loader.fetch([5, 5])["label"].tolist() == [5, 5]
    assert "cannot pin" not in caplog.text


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_dropped_batch_keeps_its_bytes_behind_a_slow_kernel(own_stream):
    pairs = []
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        for batch in on_gpu(computed(COUNT, filled), workers=2):
            slow_kernel()
            pairs.append(extremes(batch["data"]))
    assert_each_is_its_index(pairs)


@pytest.mark.parametrize("own_stream", [False, True])
def test_the_users_copy_of_a_dropped_pinned_batch_has_the_right_bytes(own_stream):
    stream = torch.cuda.Stream() if own_stream else None
    pairs, in_place = [], []
    for batch in stoker.torch.DataLoader(Computed(COUNT, filled), num_workers=2, pin_memory=True):
        assert batch.is_pinned()
        in_place.append(in_ring(batch.data_ptr()))
        with torch.cuda.stream(stream):
            slow_kernel()
            pairs.append(extremes(batch.to("cuda", non_blocking=True)))
        del batch
    assert in_place[0]
    assert_each_is_its_index(pairs)


def test_growing_batches_and_a_lost_daemon_give_the_right_bytes(caplog):
    pairs = []
    source = computed(COUNT, lambda i: np.full(20_000 * (i + 1), i, np.float32))
    for batch in on_gpu(source, workers=2, restarts=1):
        pairs.append(extremes(batch["data"]))
        if batch.step == 20:
            kill_daemon()
    assert_each_is_its_index(pairs)
    assert "opened again" in caplog.text and "cannot pin" not in caplog.text


def test_a_failed_registration_leaves_no_error_behind(monkeypatch, caplog):
    from stoker._gpu.cuda import Cuda

    register = Cuda.register
    monkeypatch.setattr(Cuda, "register", lambda self, address, size: register(self, 0, size))
    assert_each_is_its_index(
        [extremes(batch["data"]) for batch in on_gpu(computed(COUNT, filled), workers=2)]
    )
    assert caplog.text.count("CUDA cannot pin") == 1


def test_a_module_that_computes_on_import_works_after_cuda_has_started(tmp_path, monkeypatch):
    (tmp_path / "product.py").write_text(
        "import torch\n"
        "square = torch.ones(300, 300) @ torch.ones(300, 300)\n"
        "def sample(i):\n"
        "    return square[0, 0] * i\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    torch.ones(1, device="cuda")
    import product

    assert [batch["data"].item() for batch in on_gpu(computed(4, product.sample), workers=2)] == [
        0,
        300,
        600,
        900,
    ]


def test_a_dataset_that_returns_a_gpu_tensor_is_told_the_field():
    dataset = Computed(2, lambda i: {"mask": torch.zeros(1, device="cuda")})
    with pytest.raises(stoker.QueueKilled, match=r"sample\['mask'\] is a tensor on cuda"):
        list(on_gpu(stoker.sources.python(dataset), workers=1))
    with pytest.raises(TypeError, match=r"\['mask'\] is a tensor on cuda"):
        list(stoker.torch.DataLoader(dataset, num_workers=1))


def test_a_fork_and_an_exit_with_batches_held_are_silent():
    script = """
        import os, warnings, stoker
        warnings.simplefilter("ignore", DeprecationWarning)
        source = stoker.sources.python(range(6))
        batches = iter(stoker.Loader(source, batch_size=2, framework="torch", device="cuda", workers=1))
        pinned = next(iter(stoker.torch.DataLoader(range(6), num_workers=1, pin_memory=True)))
        next(batches)
        if os.fork() == 0:
            del batches, pinned
            os._exit(0)
        print(os.wait()[1], next(batches)["data"].tolist())
    """
    assert run_script(script) == ("0 [2, 3]\n", "")


@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("mode", ["global", "thread_local"])
def test_a_graph_is_captured_while_another_thread_opens_reads_and_drops_a_loader(pinned, mode):
    def read():
        if pinned:
            return list(stoker.torch.DataLoader(Computed(COUNT, filled), num_workers=1, pin_memory=True))
        return [batch["data"] for batch in on_gpu(computed(COUNT, filled), workers=1)]

    counter = torch.zeros(1, device="cuda")
    counter += 1
    graph = torch.cuda.CUDAGraph()
    with ThreadPoolExecutor(1) as thread, torch.cuda.graph(graph, capture_error_mode=mode):
        counter += 1
        thread.submit(read).result()
        batches = thread.submit(read).result()
    graph.replay()
    assert counter.item() == 2
    assert_each_is_its_index([extremes(batch) for batch in batches])


@pytest.mark.parametrize(
    "loader",
    [
        "stoker.torch.DataLoader(range(99), num_workers=1, pin_memory=True)",
        "stoker.Loader(stoker.sources.python(range(99)), batch_size=1, framework='torch', device='cuda')",
    ],
)
def test_a_trainer_that_raises_under_a_hung_kernel_prints_its_traceback_and_exits(loader):
    script = f"""
        import stoker, torch
        def train():
            for step, batch in enumerate({loader}):
                if step == 3:
                    torch.cuda._sleep(2**39)  # This takes over four minutes at 2 GHz.
                    raise ValueError("the collective timed out")
        train()
    """
    with start_script(script) as process:
        try:
            _, err = process.communicate(timeout=200)
        finally:
            process.kill()
    assert (process.returncode, err.splitlines()[-1]) == (1, "ValueError: the collective timed out")


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two CUDA GPUs")
def test_the_second_gpu_is_fed_without_touching_the_first():
    script = """
        import stoker, torch
        source = stoker.sources.python(range(6))
        for batch in stoker.Loader(source, batch_size=3, framework="torch", device="cuda:1", workers=1):
            print(batch["data"].device, batch["data"].tolist())
        print(torch._C._cuda_hasPrimaryContext(0))
    """
    assert run_script(script)[0] == "cuda:1 [0, 1, 2]\ncuda:1 [3, 4, 5]\nFalse\n"


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two CUDA GPUs")
def test_a_pinned_batch_may_be_copied_to_a_gpu_that_is_not_current():
    pairs = []
    for batch in stoker.torch.DataLoader(Computed(COUNT, filled), num_workers=2, pin_memory=True):
        with torch.cuda.device(1):
            slow_kernel()
        pairs.append(extremes(batch.to("cuda:1", non_blocking=True)))
    assert_each_is_its_index(pairs)
