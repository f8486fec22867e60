"""Other people's training code gives torch's batches through Stoker, even if a worker is killed."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAM, eventually, kill, status
from trainer_support import need, offline  # noqa: F401

SCRIPTS = Path(__file__).parents[1] / "trainer_runs/unedited"


@pytest.fixture(autouse=True)
def images(photos, tmp_path):
    """A folder in which each image is a class of its own, so that labels tell the samples apart."""
    for photo in photos.glob("*/*"):
        (tmp_path / "images" / photo.stem).mkdir(parents=True)
        photo.rename(tmp_path / "images" / photo.stem / photo.name)


def train(command, folder, ranks=1, interfere=None):
    """Returns each rank's batches. `interfere` gets each rank's pid while it waits in its second step."""
    folder.mkdir()
    if interfere:
        (folder / "gate").touch()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        for rank in range(ranks if interfere else 0):
            waiting = folder / f"waiting.{rank}"
            eventually(
                lambda file=waiting: process.poll() is not None or (file.exists() and file.read_text()), 600
            )
            assert process.poll() is None, (folder / "log").read_text()
            interfere(int(waiting.read_text()))
        (folder / "gate").unlink(missing_ok=True)
        assert process.wait(600) == 0, (folder / "log").read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return [(folder / f"batches.{rank}").read_text().splitlines() for rank in range(ranks)]


def queues_of(trainer):
    return [
        queue for queue in status()["queues"] if [each["pid"] for each in queue["consumers"]] == [trainer]
    ]


def kill_a_worker(trainer):
    queue = max(queues_of(trainer), key=lambda queue: queue["samples"])
    assert (queue["state"], len(queue["workers"]), queue["samples"] > 0) == ("running", 2, True)
    kill(queue["workers"][0]["pid"])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("script", "packages"),
    [
        ("with_timm.py", "timm"),
        ("with_transformers.py", "transformers accelerate"),
        ("with_torchrun.py", "torch"),
        slow("with_transformers.py trl", "trl"),
        slow("with_lightning.py", "lightning"),
        slow("with_ultralytics.py", "ultralytics"),
    ],
)
def test_stoker_run_gives_torchs_batches_and_heals_a_killed_worker(script, packages, tmp_path):
    need(*packages.split())
    name, *arguments = script.split()
    ranks = 2 if "torchrun" in name else 1
    port = os.environ["MASTER_PORT"]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [sys.executable, *(launcher if ranks == 2 else []), SCRIPTS / name, *arguments]
    expected = train(command, tmp_path / "torch", ranks)
    assert len(expected[0]) >= 24
    assert (
        train([PROGRAM, "run", "--restarts", "1", *command], tmp_path / "stoker", ranks, kill_a_worker)
        == expected
    )
    log = (tmp_path / "stoker/log").read_text()
    assert (log.count("it is replaced"), log.count("stoker:")) == (ranks, ranks), log


@pytest.mark.parametrize(("trainer", "packages"), [("plain", "transformers accelerate"), slow("trl", "trl")])
def test_the_mixin_loads_an_ordinary_dataset_with_the_trainers_sampler_and_collator(
    trainer, packages, tmp_path
):
    need(*packages.split())
    command = [sys.executable, SCRIPTS / "with_transformers.py", trainer]
    served = []
    batches = train(
        [*command, "mixin"], tmp_path / "stoker", interfere=lambda pid: served.extend(queues_of(pid))
    )
    assert [len(queue["workers"]) for queue in served] == [2]
    assert batches == train(command, tmp_path / "torch")
