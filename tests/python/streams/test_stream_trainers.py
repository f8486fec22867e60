"""A filtered stream on two ranks under torchrun. The runs are in trainer_runs/with_streams.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from stream_support import write_shards
from trainer_support import need, offline  # noqa: F401

from stoker import sources
from stoker.torch import DataLoader

SCRIPT = Path(__file__).parents[1] / "trainer_runs" / "with_streams.py"


@pytest.mark.parametrize(
    "trainer",
    [
        "torch",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("accelerate", "transformers", "lightning")),
    ],
)
def test_no_rank_waits_for_another_and_a_checkpoint_resumes_every_rank(tmp_path, trainer):
    need(trainer)
    # However these are dealt, one rank has fewer samples than the run needs, and the other has more.
    write_shards(tmp_path, [150, 12, 9, 15])
    for phase in "first", "resume":
        words = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
        ]
        words += [f"--master-port={os.environ['MASTER_PORT']}", SCRIPT, tmp_path, phase, trainer]
        run = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert run.returncode == 0, run.stderr
        assert "no saved state" not in run.stderr

    def seen(step, rank):
        return json.loads((tmp_path / f"seen-from-{step}.{rank}").read_text())

    for rank in range(2):
        batches = seen(0, rank)
        assert len(batches) == 12
        assert all(len(set(batch)) == 5 and all(id % 3 for id in batch) for batch in batches)
        assert (seen(4, rank), seen(6, rank)) == (batches[4:], batches[6:])
    assert set(seen(0, 0)[0]).isdisjoint(seen(0, 1)[0])


def test_a_data_loader_says_that_a_stream_needs_a_loader():
    with pytest.raises(TypeError, match=r"give a source of Stoker's to stoker\.Loader"):
        DataLoader(sources.stream(sources.webdataset("train.tar")), shuffle=True)
