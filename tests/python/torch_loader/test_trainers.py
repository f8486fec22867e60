"""Both loaders under the real Lightning, Trainer and Accelerate. The runs are in trainer_runs/."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from manual_support import write_example_data
from support import run_script
from trainer_support import need, offline  # noqa: F401

pytestmark = pytest.mark.slow

SAMPLES, BATCH, EPOCHS = 22, 3, 3
HERE = Path(__file__).parents[1]


class Runs:
    """Runs a script's two phases, each in new processes: one for each of the environments."""

    def __init__(self, script, folder, ranks, environments):
        self.folder, self.ranks = folder, ranks
        self.steps = math.ceil(SAMPLES / (BATCH * ranks))
        np.save(folder / "image.npy", np.random.default_rng(0).integers(0, 256, (SAMPLES, 8, 8, 1), np.uint8))
        np.save(folder / "label.npy", np.arange(SAMPLES))
        for phase in ("first", "resume"):
            command = [sys.executable, HERE / "trainer_runs" / script, folder, phase, str(ranks)]
            with (folder / "log").open("a") as log:
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                started = [subprocess.Popen(command, env=os.environ | own, **options) for own in environments]
            try:
                for process in started:
                    assert process.wait(timeout=900) == 0, self.log()
            finally:
                for process in started:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def __getitem__(self, name):
        """Returns what each rank wrote."""
        return [json.loads((self.folder / f"{name}.{rank}.json").read_text()) for rank in range(self.ranks)]

    def check_unbroken(self, kind, padding):
        """Checks that the ranks' rows cover the data, and are disjoint except for that many repeats."""
        run, orders = self[f"{kind}.unbroken"], []
        for start in range(0, EPOCHS * self.steps, self.steps):
            rows = [
                row for rank in run for batch in rank["batches"][start : start + self.steps] for row in batch
            ]
            assert (set(rows), len(rows)) == (set(range(SAMPLES)), SAMPLES + padding), kind
            orders.append(tuple(rows))
        assert len(set(orders)) == EPOCHS, kind
        # Padding comes with gathering, after which every rank has all rows.
        validated = run[0]["validated"] if padding else [row for rank in run for row in rank["validated"]]
        assert sorted(validated) == list(range(SAMPLES)), kind
        check_loaded_by_workers(run)

    def check_resumed(self, kind, position, done, exact=True):
        resumed = self[f"{kind}.{position}"]
        for ours, unbroken in zip(resumed, self[f"{kind}.unbroken"], strict=True):
            assert len(ours["batches"]) == EPOCHS * self.steps - done, (kind, position)
            if exact:
                assert ours["batches"] == unbroken["batches"][done:], (kind, position)
                assert ours["weights"] == unbroken["weights"], (kind, position)
        check_loaded_by_workers(resumed)

    def check_interrupted(self, kind):
        broken, unbroken = self[f"{kind}.interrupted"][0], self[f"{kind}.unbroken"][0]
        assert self.steps < len(broken["batches"]) <= 2 * self.steps, kind
        assert broken["weights"] != unbroken["weights"], kind


def check_loaded_by_workers(run):
    assert [rank["in_worker"] for rank in run] == [[1]] * len(run)


@pytest.mark.parametrize("ranks", [1, 2])
def test_lightning_shards_and_resumes_both_loaders(tmp_path, ranks):
    need("lightning")
    runs = Runs("under_lightning.py", tmp_path, ranks, [{}])
    for kind in ("Loader", "prepared", "plain"):
        runs.check_unbroken(kind, padding=0)
        runs.check_interrupted(kind)
        runs.check_resumed(kind, "mid_epoch", runs.steps + 2)
        runs.check_resumed(kind, "last_batch", runs.steps)
        for position in ("validated", "epoch_end"):
            runs.check_resumed(kind, position, runs.steps, exact=kind != "plain")

    for limited, whole in zip(runs["Loader.limited"], runs["Loader.unbroken"], strict=True):
        starts = range(0, EPOCHS * runs.steps, runs.steps)
        assert limited["batches"] == [batch for start in starts for batch in whole["batches"][start:][:2]]
    for shares in zip(*(rank["predicted"] for rank in runs["predict"]), strict=True):
        assert sorted(row for share in shares for batch in share for row in batch) == list(range(SAMPLES))
    for rank in runs["predict"]:
        assert "shard is not set" in rank["refusal"] if ranks > 1 else rank["refusal"] is None


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_trainer_and_accelerate_shard_and_resume_both_loaders(tmp_path, ranks):
    need("transformers", "accelerate")
    sizes = dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(ranks))
    environments = [{"RANK": str(rank), "LOCAL_RANK": str(rank), **sizes} for rank in range(ranks)]
    runs = Runs("under_transformers.py", tmp_path, ranks, environments if ranks > 1 else [{}])
    padding = -SAMPLES % (BATCH * ranks) if ranks > 1 else 0
    for kind in ("Loader", "DataLoader"):
        runs.check_unbroken(kind, padding)
        runs.check_interrupted(kind)
        runs.check_resumed(kind, "mid_epoch", runs.steps + 3)
        runs.check_resumed(kind, "epoch_end", runs.steps)
        assert runs[f"{kind}.unbroken"][-1]["validated"] == list(range(SAMPLES))

        runs.check_unbroken(f"accelerate-{kind}", padding)
        runs.check_resumed(f"accelerate-{kind}", "mid_epoch", runs.steps + 3)
        synced = [step % 3 == 0 or step == runs.steps for step in range(1, runs.steps + 1)]
        assert runs[f"accelerate-{kind}.unbroken"][0]["synced"] == synced * EPOCHS

    for rank in runs["others"]:
        assert rank["streamed"] == list(range(SAMPLES))
        size, *skips = rank["refusals"]
        assert "per_device_eval_batch_size makes batches of 3" in size
        assert ["register_for_checkpointing" in message for message in skips] == [True, True]
    assert runs.log().count("Accelerate replaces this loader") == ranks


def test_the_manuals_examples_print_what_it_says(tmp_path, monkeypatch):
    need("lightning", "transformers", "accelerate")
    write_example_data(tmp_path / "data")
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    page = HERE.parents[1] / "docs/guides/trainers.md"
    run_script((HERE / "trainer_runs/for_the_manual.py").read_text(), page)
