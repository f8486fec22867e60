"""Trains under Lightning.

Lightning starts the other ranks itself by running this script again, and only after a loader has been made.
"""

import contextlib

import lightning
import torch
from common import EPOCHS, FOLDER, PHASE, RANKS, Interrupted, Log, drop_in, loss_of, native

import stoker

LOADERS = {
    "Loader": lambda: native(shuffle=True),
    "prepared": lambda: stoker.torch.prepare(drop_in(shuffle=True)),
    "plain": lambda: drop_in(shuffle=True, generator=torch.Generator().manual_seed(1)),
}


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 1)
        self.seen, self.validated = Log(), []

    def training_step(self, batch):
        self.seen.add(batch["label"], batch["in_worker"])
        return loss_of(self.layer(batch["image"].flatten(1) / 255), batch["label"])

    def on_validation_epoch_start(self):
        self.validated = []

    def validation_step(self, batch):
        self.validated += batch["label"][batch.valid].tolist()

    def predict_step(self, batch):
        return batch["label"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.05, momentum=0.9)


class Interrupter(lightning.Callback):
    """Saves at each kind of position that Lightning resumes from differently, and then stops the run."""

    def __init__(self, kind):
        self.kind = kind

    def save(self, trainer, position):
        trainer.save_checkpoint(FOLDER / f"{self.kind}.{position}.ckpt")

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        if trainer.current_epoch == 0 and trainer.is_last_batch:
            self.save(trainer, "last_batch")
        if (trainer.current_epoch, index) == (1, 1):
            self.save(trainer, "mid_epoch")
        if (trainer.current_epoch, index) == (1, 2):
            raise Interrupted

    def on_validation_end(self, trainer, module):
        if not trainer.sanity_checking:
            self.save(trainer, "validated")

    def on_train_epoch_end(self, trainer, module):
        self.save(trainer, "epoch_end")


def make_trainer(**options):
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    strategy = "ddp" if RANKS > 1 else "auto"
    return lightning.Trainer(accelerator="cpu", devices=RANKS, strategy=strategy, **quiet, **options)


def fit(kind, name, checkpoint=None, **options):
    lightning.seed_everything(1, verbose=False)
    if checkpoint:
        # A resumed run must not depend on the state of the global generator.
        torch.rand(1)
    model, loader = Model(), LOADERS[kind]()
    trainer = make_trainer(max_epochs=EPOCHS, accumulate_grad_batches=2, **options)
    with contextlib.suppress(Interrupted):
        trainer.fit(model, loader, validation, ckpt_path=checkpoint)
    model.seen.write(f"{kind}.{name}", trainer.global_rank, model, validated=model.validated)


validation = native(last_batch="pad")
if PHASE == "first":
    unsharded = native(shard=None)
    for kind in LOADERS:
        fit(kind, "unbroken")
        fit(kind, "interrupted", callbacks=[Interrupter(kind)])
    fit("Loader", "limited", limit_train_batches=2)
    trainer, model = make_trainer(), Model()
    loaders = [native(), stoker.torch.prepare(drop_in()), drop_in()]
    predicted = [trainer.predict(model, loader) for loader in loaders]
    refusal = None
    try:
        trainer.predict(model, unsharded)
    except stoker.SpecError as error:
        refusal = str(error)
    model.seen.write("predict", trainer.global_rank, model, predicted=predicted, refusal=refusal)
else:
    for kind in LOADERS:
        for position in ("mid_epoch", "last_batch", "validated", "epoch_end"):
            fit(kind, position, FOLDER / f"{kind}.{position}.ckpt")
if RANKS > 1:
    # The test takes the first rank's exit to mean that all ranks have finished.
    torch.distributed.barrier()
