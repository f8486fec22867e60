"""Ray Train on a local cluster, which is given no network but loopback."""

import os
import runpy
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from cluster_support import EXAMPLES, rows, watching
from support import column, kill, numbers, status

import stoker

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (find_spec("ray") and find_spec("torch")), reason="it needs ray and torch"),
]

DRIVER = """
import runpy, sys, ray
ray.init(
    address="local",
    num_cpus=2,
    num_gpus=0,
    resources={"TPU": 0},  # or else it may ask a cloud's metadata service about them
    include_dashboard=False,
    object_store_memory=100 << 20,
    runtime_env={"worker_process_setup_hook": "cluster_support.watch_loaders"},
    _node_ip_address="127.0.0.1",
)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture
def watch(tmp_path):
    with watching(tmp_path / "watch") as watch:
        yield watch


@pytest.fixture
def on_ray(watch):
    """Starts a program on a cluster of its own."""
    isolated = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    isolated += ["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]
    trial = subprocess.run([*isolated, "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        pytest.skip(f"it needs a network namespace to keep Ray in: {trial.stderr.strip()}")

    # The paths of Ray's sockets would be too long under tmp_path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file, Ray asks the clouds' metadata services where it runs, even with usage stats off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield lambda *words: watch.launch(
            [*isolated, sys.executable, "-c", DRIVER, *words],
            HOME=home,
            RAY_TMPDIR=home,
            RAY_USAGE_STATS_ENABLED="0",
            # On Linux too, this makes it take 127.0.0.1 as its address, without a probe for a route.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="0.1",
            RAY_worker_niceness="0",  # or else other tests starve them
        )


def test_the_example_resumes_after_a_ranks_death_on_the_same_daemon(on_ray, watch, photos, tmp_path):
    example = EXAMPLES / "train_ray.py"
    watch.halt_at([1, 3])
    driver = on_ray(example, photos, tmp_path / "storage", "--global-batch=4", "--save-every=2")
    ranks = watch.halted(2)
    before = watch.take()
    daemon = status()
    with stoker.Loader(numbers(tmp_path, 99), batch_size=1, capacity=2) as bystander:
        share = max(len(bystander.stats()["workers"]) // 2, 1)
        assert [len(queue["workers"]) for queue in daemon["queues"]] == [share, share]
        watch.halt_at(None)
        kill(ranks[0])
        assert driver.wait(timeout=300) == 0
        # One of the ranks started the daemon, and Ray has cleaned up after both.
        assert column(bystander, "label") == list(range(99))

    with runpy.run_path(str(example))["load"](photos, 4) as loader:
        unbroken = [((batch.epoch, batch.step), rows(batch)) for _ in range(2) for batch in loader]
    assert before == unbroken[:10]
    assert watch.take() == unbroken[8:]


PYTHON_SOURCES = """
import json, os, random, sys, tempfile
from pathlib import Path
import ray.train.torch, stoker.torch, torch
from cluster_support import record_batch
from torch.utils.data import DistributedSampler

class Noisy:
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return {"image": torch.tensor([index, random.getrandbits(40)]), "pid": os.getpid()}

def loaders():
    rank = ray.train.get_context().get_world_rank()
    options = {"num_workers": 1, "generator": torch.Generator().manual_seed(rank)}
    drop_in = stoker.torch.DataLoader(Noisy(), 2, sampler=DistributedSampler(Noisy()), **options)
    assert ray.train.torch.prepare_data_loader(drop_in, move_to_device=False) is drop_in
    options = {"shuffle": True, "shard": "auto", "framework": "torch"}
    return drop_in, stoker.Loader(stoker.sources.python(Noisy()), batch_size=2, **options)

def train():
    name = f"{ray.train.get_context().get_world_rank()}.json"
    pair, first = loaders(), 0
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as saved:
            first, *states = json.loads(Path(saved, name).read_text())
        for loader, state in zip(pair, states):
            loader.load_state_dict(state)
    for step, batches in enumerate(zip(*pair), first):
        assert not any(os.getpid() in batch["pid"] for batch in batches)
        record_batch([-1, step], batches[0]["image"].tolist())
        with tempfile.TemporaryDirectory() as saved:
            Path(saved, name).write_text(json.dumps([step + 1, *(loader.state_dict() for loader in pair)]))
            if step == 1:
                ray.train.report({}, ray.train.Checkpoint.from_directory(saved))

ray.train.torch.TorchTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2),
    run_config=ray.train.RunConfig(storage_path=sys.argv[1], failure_config=ray.train.FailureConfig(1)),
).fit()
"""


def test_a_python_source_and_the_torch_loader_are_sharded_and_resume(on_ray, watch, tmp_path):
    (tmp_path / "train.py").write_text(PYTHON_SOURCES)
    watch.halt_at([-1, 5])
    driver = on_ray(tmp_path / "train.py", tmp_path / "storage")
    ranks = watch.halted(2)
    whole = watch.take()
    watch.halt_at(None)
    kill(ranks[0])
    assert driver.wait(timeout=300) == 0

    # The torch loader's batches stand under epoch -1, and the other's under epoch 0.
    for epoch in (-1, 0):
        ids = [row[0] for position, batch in whole if position[0] == epoch for row in batch]
        assert sorted(ids) == list(range(24))
    assert watch.take() == [(position, batch) for position, batch in whole if position[1] >= 2]
