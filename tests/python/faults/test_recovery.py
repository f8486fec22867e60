"""Healing, skipping, resuming and sharding, for Python sources above all."""

import ctypes
import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import column, command, computed, eventually, kill, kill_daemon, numbers, run_script, status

import stoker
from stoker import ops, sources


def noisy(i):
    return {"id": i, "noise": random.random() + np.random.rand()}


def noisy_lane():
    lane = stoker.current_lane()
    return (noisy(100 * lane.id + i) for i in range(9 + 14 * lane.id))


KINDS = {
    "plan": lambda sample: {"source": computed(23, sample), "shuffle": True, "last_batch": "rollover"},
    "sampler": lambda sample: {
        "source": computed(23, sample),
        "sampler": range(22, -1, -1),
        "last_batch": "rollover",
    },
    "lanes": lambda sample: {
        "source": sources.python(
            lambda: (sample(item["id"]) | {"first": item["noise"]} for item in noisy_lane()), lanes=2
        )
    },
}


def train(loader, epochs, most=None):
    batches = []
    for epoch in range(loader.epoch, epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            batches.append((batch.epoch, {name: value.tolist() for name, value in batch.items()}))
            if len(batches) == most:
                return batches
    return batches


def once(path):
    """Returns True only to the first process that calls it with this path."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_a_crash_a_stall_and_a_lost_daemon_are_healed_with_the_same_stream(kind, tmp_path, caplog):
    faults = {5: lambda: ctypes.string_at(0), 7: lambda: time.sleep(1000)}

    def sample(i):
        if i in faults and once(tmp_path / str(i)):
            faults[i]()
        return noisy(i)

    with stoker.Loader(**KINDS[kind](noisy), batch_size=3, workers=1) as undisturbed:
        expected = train(undisturbed, 4)
    loader = stoker.Loader(**KINDS[kind](sample), batch_size=3, workers=2, restarts=2, timeout=3)
    got = train(loader, 2)
    kill_daemon()
    assert got + train(loader, 4) == expected
    assert loader.stats()["restarts"] == 3
    for text in ("SIGSEGV on sample 5; it is replaced", "on sample 7; it is replaced", "opened again"):
        assert caplog.text.count(text) == 1


def test_a_healing_just_before_the_loader_closes_still_gives_its_warning(tmp_path, caplog):
    with stoker.Loader(numbers(tmp_path, 10), batch_size=2, workers=1, restarts=1) as loader:
        kill(loader.stats()["workers"][0]["pid"])
        # The loader itself is not asked, since it would read the daemon's messages.
        eventually(lambda: status()["queues"][0]["restarts"] == 1)
    loader.close()
    assert caplog.text.count("it is replaced") == 1


def lethal(i):
    if i == 5:
        os._exit(0)
    return i


def test_a_sample_that_kills_two_workers_is_bad_and_can_be_skipped():
    with pytest.raises(stoker.QueueKilled, match="the sample is bad") as caught:
        list(stoker.Loader(computed(9, lethal), batch_size=3, restarts=100))
    assert (caught.value.reason, caught.value.sample) == ("sample_error", 5)

    loader = stoker.Loader(computed(9, lethal), batch_size=9, workers=1, restarts=1, on_error="skip")
    for _ in range(3):
        (batch,) = loader
        assert batch.valid.tolist() == [i != 5 for i in range(9)]
        assert batch["data"].tolist() == batch.ids.tolist()
    assert loader.stats()["restarts"] == 1


def test_python_workers_skip_with_the_replacements_that_native_ones_choose(photos, seed, caplog):
    for name in ("ant/03.jpg", "bee/08.jpg"):
        (photos / name).write_bytes(b"<html>")
    image_ops = [ops.decode_image(), ops.random_resized_crop(4)]
    runs = []
    for chain, workers in (
        (image_ops, 2),
        ([*image_ops, ops.python(np.copy)], 1),
        ([*image_ops, ops.python(np.copy)], 3),
    ):
        options = {"batch_size": 5, "shuffle": True, "seed": seed, "on_error": "skip", "max_errors": 2}
        batches = list(
            stoker.Loader(sources.image_folder(photos), {"image": chain}, workers=workers, **options)
        )
        runs.append(
            [(batch.ids.tolist(), batch.valid.tolist(), batch["image"].tolist()) for batch in batches]
        )
        assert sum(batch.valid.sum() for batch in batches) == 22
    assert runs[0] == runs[1] == runs[2]
    assert caplog.text.count(f"skipped sample 3 ({photos}/ant/03.jpg): ") == 3


def test_too_many_bad_samples_kill_the_queue():
    loader = stoker.Loader(computed(300, lambda i: 1 // (i % 50)), batch_size=10, on_error="skip")
    with pytest.raises(
        stoker.QueueKilled, match="sample 150 makes 4 bad ones in this epoch, and max_errors allows 3"
    ):
        list(loader)


@pytest.mark.parametrize("kind", KINDS)
def test_a_resume_after_any_step_gives_the_unbroken_stream(kind):
    saving, resuming = (stoker.Loader(**KINDS[kind](noisy), batch_size=4, workers=count) for count in (1, 2))
    state = saving.state_dict()
    expected = train(saving, 3)
    for step in range(len(expected) + 1):
        resuming.load_state_dict(state)
        assert train(resuming, 3) == expected[step:]
        saving.load_state_dict(state)
        train(saving, 3, most=1)
        state = json.loads(json.dumps(saving.state_dict()))


def test_resuming_loads_no_sample_before_the_position():
    def only_late(i):
        assert i >= 10**12 - 4
        return i

    loader = stoker.Loader(computed(10**12, only_late), batch_size=2)
    loader.load_state_dict({**loader.state_dict(), "position": 10**12 - 4})
    assert column(loader, "data") == list(range(10**12 - 4, 10**12))


def test_a_state_of_another_kind_of_loader_or_seed_is_refused():
    loaders = [stoker.Loader(**options(noisy), batch_size=4, workers=1) for options in KINDS.values()]
    for loader in loaders:
        own = loader.state_dict()
        others = [other.state_dict() for other in loaders if other is not loader]
        for state in (*others, {**own, "seed": "1"}, {**own, "version": 2}, {**own, "epoch": -1}, None):
            with pytest.raises(stoker.SpecError, match="saved state"):
                loader.load_state_dict(state)


def test_the_draws_and_saved_states_are_those_of_the_first_release():
    """Users' seeds and checkpoints depend on these values, so no change may alter them."""
    draws = computed(2, lambda i: [random.getrandbits(20), np.random.randint(2**20)])
    assert column(stoker.Loader(draws, batch_size=2, seed=7), "data") == [[127194, 593833], [574513, 567443]]
    for kind, state, ids in [
        (
            "plan",
            {
                "carry": 3,
                "epoch": 1,
                "fingerprint": "eee440a",
                "order": "plan",
                "position": 12,
                "samples": 23,
                "seed": "0",
                "shuffle": True,
                "shuffle_block": 1,
                "version": 1,
            },
            [12, 14, 17, 2],
        ),
        (
            "sampler",
            {
                "version": 1,
                "order": "sampler",
                "fingerprint": "eee440a",
                "seed": "0",
                "samples": 23,
                "batch_size": 4,
                "epoch": 1,
                "place": 3,
                "carry": [2, 1, 0],
            },
            [13, 12, 11, 10],
        ),
        (
            "lanes",
            {
                "version": 1,
                "order": "lanes",
                "fingerprint": "e066fe7",
                "seed": "0",
                "lanes": 2,
                "batch_size": 4,
                "epoch": 1,
                "place": 3,
            },
            [104, 105, 106, 107],
        ),
    ]:
        loader = stoker.Loader(**KINDS[kind](noisy), batch_size=4, workers=1)
        loader.load_state_dict(state)
        assert next(iter(loader))["id"].tolist() == ids


def test_sigterm_to_every_process_leaves_time_for_a_batch_and_a_state():
    out, _ = run_script("""
        import os, signal, stoker
        from pathlib import Path
        loader = stoker.Loader(stoker.sources.python(range(1000)), batch_size=1, workers=2, capacity=2)
        batches = iter(loader)
        def save(*_):
            print([next(batches)["data"].item() for _ in range(5)], loader.state_dict()["position"])
        signal.signal(signal.SIGTERM, save)
        workers = [worker["pid"] for worker in loader.stats()["workers"]]
        daemon = int(Path(f"/proc/{workers[0]}/stat").read_text().rpartition(")")[2].split()[1])
        for pid in (daemon, *workers, os.getpid()):
            os.kill(pid, signal.SIGTERM)
    """)
    assert out == "[0, 1, 2, 3, 4] 5\n"


def test_under_torchrun_ranks_are_disjoint_cover_the_data_and_make_equal_steps(tmp_path):
    pytest.importorskip("torch")
    numbers(tmp_path, 41)
    (tmp_path / "train.py").write_text("""
import json, stoker, torch, torch.distributed as dist
dist.init_process_group("gloo")
source = stoker.sources.idx("images", "labels")
try:
    stoker.Loader(source, batch_size=4)
except stoker.SpecError as error:
    refusal = str(error)
loader = stoker.Loader(source, batch_size=4, shuffle=True, shard="auto", framework="torch")
seen, steps = torch.zeros(41), 0
for batch in loader:
    mine = torch.bincount(batch["label"][batch.valid], minlength=41)
    dist.all_reduce(mine)
    seen, steps = seen + mine, steps + 1
with open(f"rank{dist.get_rank()}", "w") as file:
    json.dump([refusal, seen.tolist(), steps, len(loader), loader.state_dict()], file)
dist.destroy_process_group()
""")
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    words = [sys.executable, "-m", *launcher, "--local-addr=127.0.0.1", "train.py"]
    subprocess.run(
        words, cwd=tmp_path, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=250
    )
    first, second = (json.loads((tmp_path / f"rank{rank}").read_text()) for rank in (0, 1))
    assert first == second
    refusal, seen, steps, announced, _ = first
    assert "one of several ranks (torch.distributed has 2)" in refusal
    assert (seen, steps, announced) == ([1] * 41, 6, 6)


@pytest.fixture
def small_cgroup():
    """The file through which a process joins a new cgroup of 400 MiB, inside this process's own."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    version_1 = "memory" in own
    parent = f"/sys/fs/cgroup/memory{own['memory']}" if version_1 else f"/sys/fs/cgroup{own.get('', '')}"
    group = Path(parent) / f"stoker-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"it needs the right to make a cgroup: {error}")
    try:
        limit = group / ("memory.limit_in_bytes" if version_1 else "memory.max")
        if not limit.exists() or len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("it needs the memory controller, and no swap")
        limit.write_text(str(400 << 20))
        yield group / "cgroup.procs"
    finally:
        command("stop", "--force")
        eventually(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def test_a_cgroups_limit_refuses_a_ring_and_explains_an_oom_kill(small_cgroup, tmp_path):
    numbers(tmp_path, 8)
    script = """
        import os, sys
        with open(sys.argv[1], "w") as file:
            file.write(str(os.getpid()))
        import numpy, stoker
        try:
            stoker.Loader(stoker.sources.idx("images"), {"image": [stoker.ops.resize(4096)]}, batch_size=8)
        except stoker.SpecError as error:
            print(error)
        def greedy():
            yield numpy.ones(1 << 30, "u1").sum()
        try:
            list(stoker.Loader(stoker.sources.python(greedy), batch_size=1))
        except stoker.QueueKilled as error:
            print(error.reason, error)
    """
    out, _ = run_script(script, small_cgroup, cwd=tmp_path)
    assert "4 batches of 128.1 MiB does not fit in memory" in out
    assert "within the cgroup's limit of 400.0 MiB" in out
    assert "out_of_memory queue killed: worker 0" in out
    assert re.search(r"killed by the cgroup's OOM killer, having used 3\d\d\.\d MiB, on sample 0", out)


@pytest.mark.parametrize("sizes", [(10, 10, 3), (10,)])
def test_uneven_parts_and_a_skipped_sample_leave_the_ranks_equal_steps(photos, tmp_path, sizes):
    for part, size in enumerate(sizes):
        (tmp_path / f"parts/part{part}").mkdir(parents=True)
        for index in range(size):
            os.link(photos / "ant/00.jpg", tmp_path / f"parts/part{part}/{index}.jpg")
    (tmp_path / "parts/part0/1.jpg").unlink()
    (tmp_path / "parts/part0/1.jpg").touch()
    source, chain = sources.image_folder(tmp_path / "parts"), {"image": [ops.decode_image()]}
    valid = 0
    for rank in (0, 1):
        loader = stoker.Loader(source, chain, batch_size=4, shard=(rank, 2), on_error="skip")
        announced = len(loader)
        batches = list(loader)
        assert len(batches) == announced == -(-sum(sizes) // 8)
        valid += sum(batch.valid.sum() for batch in batches)
    assert valid == sum(sizes) - 1


@pytest.mark.slow
def test_workers_memory_does_not_grow_over_an_epoch_of_two_million_paths(tmp_path):
    for folder in ("files", "classes"):
        (tmp_path / folder).mkdir()
    for index in range(1000):
        (tmp_path / f"files/{index}.jpg").touch()
    for label in range(2000):
        (tmp_path / f"classes/n{label:04}").symlink_to(tmp_path / "files")
    loader = stoker.Loader(
        sources.image_folder(tmp_path / "classes"), batch_size=1000, shuffle=True, workers=4
    )
    for batch in loader:
        if batch.step == 100:
            early = max(worker["memory_bytes"] for worker in loader.stats()["workers"])
    assert batch.step == 1999
    assert max(worker["memory_bytes"] for worker in loader.stats()["workers"]) < early + 2**18
