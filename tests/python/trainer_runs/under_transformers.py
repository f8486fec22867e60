"""Runs one rank of training under Hugging Face's Trainer, and then under Accelerate alone."""

import contextlib
import math

import accelerate
import torch
import transformers
from common import BATCH, EPOCHS, FOLDER, PHASE, RANKS, SAMPLES, Interrupted, Log, drop_in, loss_of, native

import stoker

# This is more batches than either ring can lease.
ACCUMULATED = 3
STEPS = math.ceil(SAMPLES / (BATCH * RANKS * ACCUMULATED))
LOADERS = {"Loader": native, "DataLoader": lambda **options: drop_in("labels", **options)}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(16, 1))
        self.seen = Log()

    def forward(self, image, labels, in_worker):
        if self.training:
            self.seen.add(labels, in_worker)
        output = self.layers(image.flatten(1) / 255)
        return {"loss": loss_of(output, labels), "logits": output}


class Trainer(stoker.torch.TrainerMixin, transformers.Trainer):
    pass


class Interrupter(transformers.TrainerCallback):
    def on_substep_end(self, args, state, control, **_):
        if state.global_step == STEPS + 1:
            raise Interrupted

    on_pre_optimizer_step = on_substep_end


def train(kind, name, step=None, **options):
    transformers.set_seed(1)
    model = Model()
    arguments = transformers.TrainingArguments(
        FOLDER / f"{kind}.{name}",
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
        gradient_accumulation_steps=ACCUMULATED,
        **{"num_train_epochs": EPOCHS} if kind == "Loader" else {"max_steps": EPOCHS * STEPS},
        learning_rate=0.05,
        save_steps=1,
        save_strategy="steps" if name == "interrupted" else "no",
        eval_strategy="steps",
        eval_steps=2,
        use_cpu=True,
        ddp_backend="gloo" if RANKS > 1 else None,
        report_to="none",
        disable_tqdm=True,
    )
    loader = LOADERS[kind](shuffle=True)
    trainer = Trainer(model, arguments, train_dataset=loader, eval_dataset={"held": validation}, **options)
    with contextlib.suppress(Interrupted):
        trainer.train(step and str(FOLDER / f"{kind}.interrupted/checkpoint-{step}"))
    predicted = trainer.predict(LOADERS[kind]()).label_ids.tolist() if name == "unbroken" else None
    model.seen.write(f"{kind}.{name}", arguments.process_index, model, validated=predicted)
    return trainer


def loop(kind, name):
    """Saves in the middle of an epoch, or resumes from there."""
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=ACCUMULATED)
    accelerate.utils.set_seed(1, device_specific=True)
    bare = Model()
    model, optimizer = accelerator.prepare(bare, torch.optim.SGD(bare.parameters(), lr=0.05, momentum=0.9))
    loader = stoker.torch.prepare(LOADERS[kind](shuffle=True), accelerator)
    accelerator.register_for_checkpointing(loader)
    checkpoint = FOLDER / f"accelerate-{kind}"
    if name == "mid_epoch":
        accelerator.load_state(checkpoint)
    synced, gathered = [], []
    for epoch in range(loader.epoch, EPOCHS):
        for index, batch in enumerate(loader):
            labels = batch["label" if kind == "Loader" else "labels"]
            with accelerator.accumulate(model):
                accelerator.backward(model(batch["image"], labels, batch["in_worker"])["loss"])
                optimizer.step()
                optimizer.zero_grad()
            synced.append(accelerator.sync_gradients)
            if epoch == EPOCHS - 1:
                gathered += accelerator.gather_for_metrics(labels).tolist()
            if (name, epoch, index) == ("unbroken", 1, ACCUMULATED - 1):
                accelerator.save_state(checkpoint)
    facts = {"validated": sorted(gathered), "synced": synced}
    bare.seen.write(f"accelerate-{kind}.{name}", accelerator.process_index, bare, **facts)
    return accelerator


class Counting(torch.utils.data.IterableDataset):
    def __len__(self):
        return SAMPLES

    def __iter__(self):
        return iter(range(SAMPLES))


def refusal(act):
    try:
        act()
    except (AttributeError, stoker.SpecError) as error:
        return str(error)


validation = native()
if PHASE == "first":
    for kind in LOADERS:
        train(kind, "unbroken")
        trainer = train(kind, "interrupted", callbacks=[Interrupter])
    refusals = [refusal(lambda: trainer.predict(stoker.torch.DataLoader(range(9), batch_size=BATCH + 1)))]
    for kind in LOADERS:
        accelerator = loop(kind, "unbroken")
    streamed = stoker.torch.prepare(stoker.torch.DataLoader(Counting(), batch_size=BATCH), accelerator)
    gathered = [row for batch in streamed for row in accelerator.gather_for_metrics(batch).tolist()]
    for loader in (streamed, stoker.torch.prepare(drop_in(), accelerator)):
        assert accelerator.prepare(loader) is loader
        refusals.append(refusal(lambda loader=loader: accelerator.skip_first_batches(loader, 1)))
    accelerator.prepare(drop_in())
    Log().write("others", accelerator.process_index, Model(), streamed=gathered, refusals=refusals)
else:
    for kind in LOADERS:
        train(kind, "mid_epoch", STEPS + 1)
        train(kind, "epoch_end", STEPS)
    for kind in LOADERS:
        loop(kind, "mid_epoch")
if RANKS > 1:
    torch.distributed.destroy_process_group()
