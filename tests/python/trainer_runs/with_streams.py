"""Trains on a stream under one of several trainers, on two ranks that torchrun has started.

The phase "first" runs unbroken and saves checkpoints, and "resume" goes on from each of those.
"""

import json
import sys
from pathlib import Path

import torch

import stoker
from stoker import sources

FOLDER, PHASE, TRAINER = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
STEPS, EPOCHS, BATCH = 4, 3, 5
SAVED_STEPS = [4, 6]
"""One is the end of an epoch, and the other is within one."""
seen = []


def make_loader():
    shards = sources.webdataset(f"{FOLDER}/*.tar", {"label": "id", "third": "json:third"})
    source = sources.stream(sources.filter(shards, [("third", "!=", 0)]), lanes=4)
    options = {"shard": "auto", "workers": 1, "framework": "torch", "shuffle": True}
    return stoker.Loader(source, batch_size=BATCH, steps=STEPS, **options)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))

    def forward(self, labels):
        seen.append(labels.tolist())
        return {"loss": (self.weight * labels).mean()}


def under_torch(saved_step):
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")
    network, loader = torch.nn.parallel.DistributedDataParallel(Network()), make_loader()
    if saved_step:
        loader.load_state_dict(json.loads((FOLDER / f"{saved_step}.json").read_text()))
    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            network(batch["label"])["loss"].backward()
            states = [None] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(states, loader.state_dict())
            if not saved_step and torch.distributed.get_rank() == 0:
                (FOLDER / f"{len(seen)}.json").write_text(json.dumps(states))


def under_accelerate(saved_step):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    loader, network = stoker.torch.prepare(make_loader(), accelerator), accelerator.prepare(Network())
    accelerator.register_for_checkpointing(loader)
    if saved_step:
        accelerator.load_state(FOLDER / f"checkpoint-{saved_step}")
    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            accelerator.backward(network(batch["label"])["loss"])
            if not saved_step and len(seen) in SAVED_STEPS:
                accelerator.save_state(FOLDER / f"checkpoint-{len(seen)}")


def under_transformers(saved_step):
    import transformers

    class Trainer(stoker.torch.TrainerMixin, transformers.Trainer):
        pass

    saving = {"save_strategy": "no"} if saved_step else {"save_steps": 2}
    arguments = transformers.TrainingArguments(
        FOLDER,
        per_device_train_batch_size=BATCH,
        num_train_epochs=EPOCHS,
        use_cpu=True,
        report_to=[],
        **saving,
    )
    checkpoint = saved_step and str(FOLDER / f"checkpoint-{saved_step}")
    Trainer(Network(), arguments, train_dataset=make_loader()).train(resume_from_checkpoint=checkpoint)


def under_lightning(saved_step):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = Network()

        def training_step(self, batch):
            return self.network(batch["label"])["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    saving = {"dirpath": FOLDER, "filename": "{step}", "save_top_k": -1}
    savers = [lightning.pytorch.callbacks.ModelCheckpoint(**saving, every_n_train_steps=n) for n in (None, 6)]
    options = {"enable_checkpointing": False} if saved_step else {"callbacks": savers}
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, max_epochs=EPOCHS, logger=False, enable_progress_bar=False, **options
    )
    trainer.fit(Module(), make_loader(), ckpt_path=saved_step and FOLDER / f"step={saved_step}.ckpt")


if __name__ == "__main__":
    for step in SAVED_STEPS if PHASE == "resume" else [None]:
        seen.clear()
        globals()[f"under_{TRAINER}"](step)
        (FOLDER / f"seen-from-{step or 0}.{torch.distributed.get_rank()}").write_text(json.dumps(seen))
    torch.distributed.destroy_process_group()
