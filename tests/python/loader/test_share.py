import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from support import (
    column,
    command,
    computed,
    eventually,
    kill,
    kill_daemon,
    numbers,
    run_script,
    start_script,
    status,
)

import stoker
from stoker import ops, sources

JOB = """
    import hashlib, json, os, random, signal, sys
    import numpy as np
    import stoker
    from stoker import ops, sources

    class Tag:
        def __init__(self, text):
            self.text = text

    class Noise:
        words = {"a", "b", "c", "d"}
        def __len__(self):
            return 24
        def __getitem__(self, i):
            return {"image": np.random.rand(5, 5), "tag": Tag(sorted(self.words)[random.randrange(4)])}

    kind, fault, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    if kind == "python":
        source, chains = sources.python(Noise()), {"image": [ops.python(lambda x: x * 2)]}
    else:
        source = sources.image_folder(kind)
        chains = {"image": [ops.decode_image(), ops.random_resized_crop(32)]}
    loader = stoker.Loader(source, chains, batch_size=2, shuffle=True, workers=2, capacity=4, **options)
    digest = hashlib.sha256()
    for epoch in range(3):
        for batch in loader:
            digest.update(batch.ids.tobytes() + batch["image"].tobytes())
            digest.update("".join(tag.text for tag in batch.get("tag", []) if type(tag) is Tag).encode())
            if fault == "write":
                batch["image"][...] = 0
            elif fault and (epoch, batch.step) == (0, 3):
                os.kill(os.getpid(), getattr(signal, fault))
    stats = loader.stats()
    print(json.dumps([digest.hexdigest(), stats["id"], stats["samples_loaded"]]))
"""


@pytest.mark.parametrize("fault", ["", "write", "SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("kind", ["native", "python"])
def test_four_processes_get_a_private_queues_bytes_whatever_one_of_them_does(photos, kind, fault):
    kind = photos if kind == "native" else kind
    private = json.loads(run_script(JOB, kind, "", "{}")[0])[0]
    # By default, a stalled member is dropped after a tenth of the timeout.
    options = json.dumps({"share": "sweep", "share_count": 4, "timeout": 40 if fault == "SIGSTOP" else 300})
    with ExitStack() as stack:
        jobs = [stack.enter_context(start_script(JOB, kind, each, options)) for each in [fault, "", "", ""]]
        for job in jobs:
            stack.callback(job.kill)
        others = [json.loads(job.communicate(timeout=120)[0]) for job in jobs[1:]]
        jobs[0].send_signal(signal.SIGCONT)
        out, err = jobs[0].communicate(timeout=120)
    assert [digest for digest, _, _ in others] == [private] * 3
    assert len({queue for _, queue, _ in others}) == 1
    assert all(3 * 24 <= loaded <= 3 * 24 + 4 * 2 for _, _, loaded in others)
    if fault != "SIGKILL":
        assert jobs[0].returncode == 0, err
        digest, queue, _ = json.loads(out)
        assert digest == private
        assert (queue != others[0][1]) == ("kept the others waiting" in err) == (fault == "SIGSTOP")


def shared(source, count=2, **options):
    return [
        stoker.Loader(source, **{"batch_size": 4, "share": "s", "share_count": count, **options})
        for _ in range(count)
    ]


def in_parallel(function, loaders):
    with ThreadPoolExecutor(len(loaders)) as pool:
        return list(pool.map(function, loaders))


def queue_ids(loaders):
    return {loader.stats()["id"] for loader in loaders}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"batch_size": 5}, "batch_size"),
        ({"ops": {"image": [ops.cast("float32")]}}, "ops"),
        ({"shard": (0, 2)}, "world size"),
    ],
)
def test_the_same_name_with_another_spec_is_refused(tmp_path, change, named):
    source = numbers(tmp_path, 20)
    with stoker.Loader(source, batch_size=4, share="s") as first:
        with pytest.raises(stoker.SpecError, match=f'share "s" is in use by queue 1, .* its {named}'):
            stoker.Loader(source, **{"batch_size": 4, "share": "s", **change})
        assert column(first, "label") == list(range(20))
    assert len(stoker.Loader(source, **{"batch_size": 4, "share": "s", **change})) > 0


def test_what_a_path_leads_to_decides_and_not_how_it_is_spelled(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        numbers(tmp_path / name, 8)
    monkeypatch.chdir(tmp_path / "a")
    first = stoker.Loader(sources.idx("./images"), batch_size=4, share="s", workers=1)
    monkeypatch.chdir(tmp_path / "b")
    second = stoker.Loader(sources.idx(tmp_path / "a/images"), batch_size=4, share="s", workers=2)
    monkeypatch.setenv("HOME", str(tmp_path))
    third = stoker.Loader(sources.idx("~/a/images"), batch_size=4, share="s")
    assert len(queue_ids([first, second, third])) == 1
    with pytest.raises(stoker.SpecError, match="its source"):
        stoker.Loader(sources.idx("./images"), batch_size=4, share="s")


def test_python_datasets_that_differ_in_a_value_or_in_code_are_refused():
    def scaled(factor):
        return computed(8, lambda i: (factor * i).sum())

    with stoker.Loader(scaled(np.ones(100_000)), batch_size=4, share="s") as first:
        assert len(queue_ids([first, stoker.Loader(scaled(np.ones(100_000)), batch_size=4, share="s")])) == 1
        for other in (scaled(np.arange(100_000.0)), computed(8, lambda i: i)):
            with pytest.raises(stoker.SpecError, match="its dataset"):
                stoker.Loader(other, batch_size=4, share="s")


def test_functions_of_one_name_are_told_apart():
    def times(factor):
        return ops.python(lambda x: x * factor)

    double, triple = times(2), times(3)
    with (
        stoker.Loader(computed(4, int), {"data": [double, triple, double]}, batch_size=4, share="s"),
        pytest.raises(stoker.SpecError, match="its ops"),
    ):
        stoker.Loader(computed(4, int), {"data": [double, triple, triple]}, batch_size=4, share="s")


VARIED = """
    import functools, sys, typing
    import stoker, torch

    T = typing.TypeVar("T")
    scale = int(sys.argv[1])
    sys.path += sys.argv[2:]

    @functools.lru_cache(maxsize=8)
    def scaled(i):
        return i * scale

    class Boxes(typing.Generic[T]):
        none = torch.zeros(0, 4)
        @functools.cached_property
        def offset(self):
            return len(self.none) + 1
        def __len__(self):
            return 4
        def __getitem__(self, i):
            return scaled(i) + self.offset

    try:
        loader = stoker.Loader(stoker.sources.python(Boxes()), batch_size=4, workers=1, share="s")
        print(loader.stats()["id"], loader.fetch([2])["data"], flush=True)
    except stoker.SpecError as error:
        print(error, flush=True)
    input()
"""


def test_one_script_shares_with_itself_and_a_refusal_names_what_differs(tmp_path):
    pytest.importorskip("torch")
    with ExitStack() as stack:

        def start(*arguments):
            job = stack.enter_context(start_script(VARIED, *arguments, stdin=subprocess.PIPE))
            stack.callback(job.kill)
            return job

        assert start(5).stdout.readline() == "1 [11]\n"
        same, scaled, elsewhere = start(5), start(6), start(5, tmp_path)
        assert same.stdout.readline() == "1 [11]\n"
        assert "global variable `scale`" in scaled.stdout.readline()
        assert "its sys.path" in elsewhere.stdout.readline()


def test_a_shared_dataset_cannot_depend_on_one_jobs_command_line():
    with pytest.raises(stoker.QueueKilled, match=r"cannot read sys\.argv"):
        list(stoker.Loader(computed(1, lambda i: len(sys.argv[1:])), batch_size=1, share="s"))


def test_loaders_that_one_thread_reads_in_turns_count_as_one_trainer():
    first, second = shared(computed(10**6, lambda i: time.sleep(0.02) or i), workers=1)
    turns = zip(first, second, strict=True)
    eventually(lambda: next(turns) and first.stats()["bottleneck"] == "storage")


def test_the_first_loaders_timeout_counts_for_all(tmp_path):
    source = numbers(tmp_path, 4)
    first = stoker.Loader(source, batch_size=4, share="s", share_count=3, timeout=6)
    hasty = stoker.Loader(source, batch_size=4, share="s", timeout=0.1)
    assert in_parallel(lambda loader: column(loader, "label"), [first, hasty]) == [[0, 1, 2, 3]] * 2


def test_each_rank_shares_with_the_same_rank_of_other_jobs(tmp_path):
    source = numbers(tmp_path, 8)
    ranks = [shared(source, shard=(rank, 2)) for rank in range(2)]
    assert [len(queue_ids(jobs)) for jobs in ranks] == [1, 1]
    assert [column(job, "label") for jobs in ranks for job in jobs] == [[0, 1, 2, 3]] * 2 + [[4, 5, 6, 7]] * 2


def test_the_first_batch_waits_for_share_count_but_not_for_ever(tmp_path, caplog):
    source = numbers(tmp_path, 8)
    first = stoker.Loader(source, batch_size=4, share="s", share_count=2)
    assert "waits for 2 loaders" in first.stats()["diagnosis"]
    assert first.fetch([5])["label"].tolist() == [5]
    assert first.stats()["ready"] == 0

    alone = stoker.Loader(source, batch_size=4, share="t", share_count=3, timeout=1)
    assert column(alone, "label") == list(range(8))
    eventually(
        lambda: alone.stats()
        and "has 1 of the 3 loaders that share_count waits for, and starts" in caplog.text
    )


def test_a_late_loader_gets_the_whole_stream_from_a_queue_of_its_own(tmp_path, caplog):
    source = numbers(tmp_path, 20)
    first = stoker.Loader(source, batch_size=4, share="s")
    next(iter(first))
    late = stoker.Loader(source, batch_size=4, share="s")
    assert "has begun" in caplog.text
    assert column(late, "label") == list(range(20))
    assert [each.stats()["share"] for each in (first, late)] == ["s", None]


def test_jobs_that_resume_break_off_and_fetch_alike_stay_together(tmp_path):
    source = numbers(tmp_path, 200)
    options = {"batch_size": 4, "shuffle": True, "capacity": 3}
    state = stoker.Loader(source, **options)
    state.set_epoch(5)

    def run(loader):
        kept = []
        for _ in range(3):
            for batch in loader:
                kept += [batch, loader.fetch([batch.step, 7])]
                if batch.step == 9:
                    break
        return column(kept, "label")

    loaders = []
    for _ in range(3):
        loaders.append(stoker.Loader(source, share="s", share_count=3, **options))
        loaders[-1].load_state_dict(state.state_dict())
    assert in_parallel(run, loaders) == [run(state)] * 3
    assert len(queue_ids(loaders)) == 1


def test_a_loader_that_goes_another_way_gets_a_queue_of_its_own(tmp_path, caplog):
    source = numbers(tmp_path, 40)
    first, second = shared(source, shuffle=True, capacity=2)
    private = stoker.Loader(source, batch_size=4, shuffle=True)
    expected = [column(private, "label"), column(private, "label")]
    second.set_epoch(1)
    assert in_parallel(lambda loader: column(loader, "label"), [first, second]) == expected
    assert "asked for other batches than the rest" in caplog.text
    assert len(queue_ids([first, second])) == 2


def test_a_loader_that_pauses_for_share_timeout_is_dropped_and_told_the_option(tmp_path, caplog):
    reader, pauser = shared(numbers(tmp_path, 40), capacity=2, share_timeout=0.2)
    assert column(reader, "label") == column(pauser, "label") == list(range(40))
    assert "kept the others waiting for 0.2 s (raise share_timeout" in caplog.text
    assert len(queue_ids([reader, pauser])) == 2


def test_without_a_share_timeout_a_loader_is_waited_for_past_every_other_deadline(tmp_path, caplog):
    source = numbers(tmp_path, 40)
    options = {"batch_size": 4, "share": "s", "share_count": 2, "capacity": 2, "timeout": 3}
    # Any member can ask for it, and not only the one that opens the queue.
    reader, pauser = stoker.Loader(source, **options), stoker.Loader(source, **options, share_timeout=None)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(column, reader, "label")
        eventually(lambda: "for a loader that does not read" in caplog.text)
        # The elapsed time is the fault that this test injects. A reader gives up on its workers 5 s after its
        # timeout.
        time.sleep(9)
        assert column(pauser, "label") == read.result() == list(range(40))
    assert len(queue_ids([reader, pauser])) == 1


def test_an_iterable_and_ragged_fields_are_shared_too(photos):
    def lane():
        yield from range(stoker.current_lane().id, 30, 2)

    private = column(stoker.Loader(sources.python(lane, lanes=2), batch_size=4), "data")
    loaders = shared(sources.python(lane, lanes=2))
    assert in_parallel(lambda loader: column(loader, "data"), loaders) == [private] * 2
    assert len(queue_ids(loaders)) == 1

    files = [path.read_bytes() for path in sorted(photos.glob("*/*"))]
    loaders = shared(sources.image_folder(photos), share="t")
    assert (
        in_parallel(lambda loader: [each for batch in loader for each in batch["image"]], loaders)
        == [files] * 2
    )


def test_large_batches_are_copied_whole_and_kept_ones_never_change(tmp_path):
    rows = np.random.default_rng(0).integers(0, 256, (12, 4_200_001), np.uint8)
    np.save(tmp_path / "rows.npy", rows)

    def read(loader):
        return [batch["data"] for batch in loader if batch.step != 2]

    for kept in in_parallel(read, shared(sources.npy(tmp_path / "rows.npy"), batch_size=2, capacity=2)):
        assert np.array_equal(np.concatenate(kept), np.delete(rows, [4, 5], 0))


def test_a_bad_sample_reaches_every_loader_after_the_batches_before_it():
    def read(loader):
        got = []
        with pytest.raises(stoker.QueueKilled, match=r"sample 9: .*ZeroDivisionError"):
            got.extend(batch["data"].tolist() for batch in loader)
        return got

    loaders = shared(computed(20, lambda i: i * (i - 9) // (i - 9)), 3)
    assert in_parallel(read, loaders) == [[[0, 1, 2, 3], [4, 5, 6, 7]]] * 3
    eventually(lambda: "ZeroDivisionError" in (status()["queues"][0]["error"] or ""))


@pytest.mark.parametrize("victim", ["worker", "daemon"])
def test_shared_loaders_heal(tmp_path, victim):
    loaders = shared(numbers(tmp_path, 400), restarts=1, capacity=2, workers=1)
    passes = [iter(loader) for loader in loaders]
    assert [next(each)["label"].tolist() for each in passes] == [[0, 1, 2, 3]] * 2
    kill_daemon() if victim == "daemon" else kill(loaders[0].stats()["workers"][0]["pid"])
    assert in_parallel(lambda rest: column(rest, "label"), passes) == [list(range(4, 400))] * 2
    assert len(queue_ids(loaders)) == (1 if victim == "worker" else 2)


def test_kill_ends_a_shared_queue_by_its_name_for_all(tmp_path):
    loaders = shared(numbers(tmp_path, 4000), capacity=2)
    assert command("kill", "s").stdout.startswith("killed queue 1")
    for loader in loaders:
        with pytest.raises(stoker.QueueKilled, match="stoker kill"):
            list(loader)


@pytest.mark.parametrize(
    "options",
    [
        {"share": ""},
        {"share": 3},
        {"share_count": 2},
        {"share": "s", "share_count": 0},
        {"share_timeout": 5},
        {"share": "s", "share_timeout": 0},
        {"share": "s", "share_timeout": "long"},
    ],
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(stoker.SpecError, match=list(options)[-1]):
        stoker.Loader(numbers(tmp_path, 4), batch_size=1, **options)
