"""docs/examples/train_ddp.py on two nodes, each an agent and a daemon on this host."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
from cluster_support import EXAMPLES, watching
from support import command, kill

torch = pytest.importorskip("torch")

RANK = f"""
import cluster_support, runpy
cluster_support.watch_loaders()
runpy.run_path({str(EXAMPLES / "train_ddp.py")!r}, run_name="__main__")
"""


@pytest.fixture
def nodes(tmp_path_factory):
    """The variables that give each of two nodes its daemon."""
    folders = [tmp_path_factory.mktemp("node") for _ in range(2)]
    nodes = [
        {"STOKER_SOCKET": f"{folder}/socket", "STOKER_CACHE_DIR": f"{folder}/cache"} for folder in folders
    ]
    yield nodes
    for node in nodes:
        command("stop", "--force", env=os.environ | node)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.mark.slow
def test_a_killed_run_on_two_nodes_resumes_on_one_with_the_same_batches(photos, nodes, tmp_path):
    with watching(tmp_path / "watch") as watch:

        def torchrun(nodes, ranks, checkpoint, *options):
            words = [sys.executable, "-m", "torch.distributed.run", *options]
            words += [f"--nnodes={len(nodes)}", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1"]
            words += ["--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{free_port()}"]
            words += ["--no-python", sys.executable, "-c", RANK, photos, tmp_path / checkpoint]
            words += ["--epochs=3", "--global-batch=4", "--save-every=2"]
            return [watch.launch(words, TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1", **node) for node in nodes]

        [agent] = torchrun(nodes[1:], 1, "unbroken.pt")
        assert agent.wait(timeout=300) == 0
        unbroken = watch.take()
        # Three epochs of 24 photos, each time augmented in another way.
        assert len({tuple(row) for _, batch in unbroken for row in batch}) == 72

        watch.halt_at([1, 3])
        agents = torchrun(nodes, 2, "broken.pt")
        ranks = watch.halted(4)
        assert watch.take() == unbroken[:10]
        daemons = [json.loads(command("status", "--json", env=os.environ | node).stdout) for node in nodes]
        for agent, daemon in zip(agents, daemons, strict=True):
            served = [consumer["pid"] for queue in daemon["queues"] for consumer in queue["consumers"]]
            assert [parent(pid) for pid in served] == [agent.pid] * 2
        for pid in (*(agent.pid for agent in agents), *ranks, *(daemon["pid"] for daemon in daemons)):
            kill(pid)
        for agent in agents:
            agent.wait()
            watch.launchers.remove(agent)

        watch.halt_at([2, 1])
        [agent] = torchrun(nodes[:1], 2, "broken.pt", "--max-restarts=1")
        ranks = watch.halted(2)
        assert watch.take() == unbroken[8:14]

        # This time the agent lives, and starts its ranks again.
        watch.halt_at(None)
        kill(ranks[0])
        assert agent.wait(timeout=300) == 0
        assert watch.take() == unbroken[12:]

    weights = [torch.load(tmp_path / name)["model"] for name in ("broken.pt", "unbroken.pt")]
    torch.testing.assert_close(*weights)
