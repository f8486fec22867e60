"""Helpers for the scripts that test_trainers.py runs. Each script takes a folder, a phase and its ranks."""

import json
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import torch

import stoker
from stoker import ops

FOLDER, PHASE, RANKS = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
SAMPLES, BATCH, EPOCHS = 22, 3, 3

cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Interrupted(Exception):
    pass


def in_worker():
    return Path("/proc/self/comm").read_text() == "stoker-worker\n"


def native(**options):
    """Returns a native loader in which each sample's label is its id."""
    source = stoker.sources.npy({name: FOLDER / f"{name}.npy" for name in ("image", "label")})
    chains = {
        "image": [ops.random_crop(4), ops.random_flip(), ops.cast("float32")],
        "in_worker": [ops.field("label"), ops.python(lambda _: np.int64(in_worker()))],
        "unused": [ops.field("label")],
        "label": [],
    }
    options = {"shard": "auto", "workers": 1, "capacity": 2, "framework": "torch", **options}
    return stoker.Loader(source, chains, batch_size=BATCH, **options)


class Noisy:
    def __init__(self, label):
        self.label = label

    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        return {"image": 255 * torch.rand(4, 4, 1), self.label: index, "in_worker": int(in_worker())}


def drop_in(label="label", **options):
    return stoker.torch.DataLoader(Noisy(label), batch_size=BATCH, num_workers=1, **options)


def loss_of(output, label):
    return torch.nn.functional.mse_loss(output[:, 0], label / SAMPLES)


class Log:
    """Records what one run trained on, and whether Stoker's workers loaded it."""

    def __init__(self):
        self.batches, self.in_worker = [], set()

    def add(self, label, in_worker):
        self.batches.append(label.tolist())
        self.in_worker.update(in_worker.tolist())

    def write(self, name, rank, model, **more):
        weights = torch.cat([parameter.detach().flatten() for parameter in model.parameters()]).tolist()
        facts = {"batches": self.batches, "in_worker": list(self.in_worker)}
        (FOLDER / f"{name}.{rank}.json").write_text(json.dumps({**facts, "weights": weights, **more}))
