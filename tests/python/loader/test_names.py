import os
import signal
from pathlib import Path

import numpy as np
import pytest
from cli_support import write_tar
from shard_support import load, names
from support import computed, kill_daemon, numbers, status

import stoker
from stoker import ops, sources


@pytest.mark.parametrize(
    "options",
    [{}, {"ops": {"image": [ops.python(bytes)]}}, {"collate": list, "start_method": "fork"}],
    ids=["native", "with a Python op", "forked"],
)
def test_each_batchs_ids_name_its_files(options, photos):
    paths = list(map(str, sorted(photos.glob("*/*"))))
    with load(sources.image_folder(photos), batch_size=8, **options) as loader:
        for step, _ in enumerate(loader):
            assert loader.names(np.arange(8) + 8 * step) == paths[8 * step :][:8]
        assert step == 2


def test_the_members_of_a_shared_queue_get_their_own_answers(photos):
    options = {"batch_size": 8, "shuffle": True, "share": "both", "share_count": 2}
    source = sources.image_folder(photos)
    with load(source, **options) as first, load(source, **options) as second:
        for one, other in zip(first, second, strict=True):
            assert [Path(name).read_bytes() for name in first.names(one.ids)] == one["image"]
            assert Path(*second.names(other.ids[-1:])).read_bytes() == other["image"][-1]


def test_a_sample_without_a_file_has_its_key_or_its_row(tmp_path):
    shard = sources.webdataset(write_tar(tmp_path / "a.tar", {"x/b.cls": b"1", "caf\udce9.cls": b"2"}))
    assert names(shard) == ["x/b", "caf\udce9"]
    assert names(sources.mix([sources.subset(shard, [0])], [1], 2)) == ["x/b", "x/b"]
    with load(numbers(tmp_path, 10_000)) as loader:
        assert loader.names(range(10_000)) == [f"{tmp_path}/images, row {id}" for id in range(10_000)]
        assert loader.names([]) == []


def test_a_wrong_id_and_a_python_dataset_are_refused_and_the_loader_goes_on(tmp_path):
    with load(numbers(tmp_path, 4)) as loader:
        for id in (4, -1):
            with pytest.raises(stoker.SpecError, match=f"there is no sample {id}; the ids are 0 to 3"):
                loader.names([0, id])
    with load(computed(3, int)) as loader:
        with pytest.raises(stoker.SpecError, match="a Python dataset have no names"):
            loader.names([0])
        assert len(list(loader)) == 1


@pytest.mark.parametrize("restarts", [0, 1])
def test_the_loss_of_the_daemon_is_healed_or_raised(restarts, photos):
    with load(sources.image_folder(photos), restarts=restarts) as loader:
        kill_daemon()
        if restarts:
            assert loader.names([0]) == [str(photos / "ant/00.jpg")]
        else:
            with pytest.raises(stoker.QueueKilled, match="died"):
                loader.names([0])


@pytest.mark.parametrize("method", ["names", "fetch"])
def test_booleans_are_not_taken_for_ids(method, photos):
    with load(sources.image_folder(photos)) as loader, pytest.raises(stoker.SpecError, match="not booleans"):
        getattr(loader, method)(next(iter(loader))["label"] == 1)


@pytest.mark.slow
def test_a_stopped_daemon_ends_the_wait(photos):
    with load(sources.image_folder(photos), timeout=1) as loader:
        daemon = status()["pid"]
        os.kill(daemon, signal.SIGSTOP)
        try:
            with pytest.raises(stoker.QueueKilled, match="has given no names"):
                loader.names([0])
        finally:
            os.kill(daemon, signal.SIGCONT)
