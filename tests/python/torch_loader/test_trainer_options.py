"""Options of the Trainer and of Lightning that choose the order of a loader's samples."""

import pytest
from support import computed
from torch_support import Mapped, torch
from trainer_support import offline  # noqa: F401

import stoker
import stoker.torch


def trainer_for(dataset, **settings):
    transformers = pytest.importorskip("transformers")

    class Trainer(stoker.torch.TrainerMixin, transformers.Trainer):
        pass

    arguments = transformers.TrainingArguments("run", per_device_train_batch_size=4, use_cpu=True, **settings)
    return Trainer(torch.nn.Linear(1, 1), arguments, train_dataset=dataset)


def lengths(samples):
    return [len(sample["input_ids"]) for sample in samples]


def test_the_trainer_groups_the_batches_of_a_data_loader_by_length():
    dataset = [{"input_ids": [0] * (1 + index * 37 % 200)} for index in range(200)]
    loader = stoker.torch.DataLoader(dataset, 4, shuffle=True, num_workers=1, collate_fn=lengths)

    def padding(**settings):
        batches = list(trainer_for(loader, **settings).get_train_dataloader())
        assert sorted(size for batch in batches for size in batch) == list(range(1, 201))
        return sum(max(batch) - size for batch in batches for size in batch)

    assert padding(train_sampling_strategy="group_by_length") < padding() / 4


def test_the_trainer_warns_if_a_loader_keeps_its_own_order(caplog):
    loader = stoker.torch.DataLoader(Mapped(8, int), batch_sampler=[[0, 1, 2, 3]])
    trainer_for(loader, train_sampling_strategy="group_by_length").get_train_dataloader()
    assert "group_by_length is ignored" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("overfit_batches", [0, 1])
def test_lightning_overfits_one_batch_of_a_loader(overfit_batches, prepared):
    lightning = pytest.importorskip("lightning")
    seen = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def training_step(self, batch, index):
            if index == 0:
                seen.append(tuple(batch["data"].tolist()))
            return self.weight * batch["data"].sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    options = {"batch_size": 4, "shuffle": True, "framework": "torch", "start_method": "fork"}
    trainer = lightning.Trainer(
        max_epochs=3, overfit_batches=overfit_batches, logger=False, enable_checkpointing=False
    )
    drop_in = stoker.torch.DataLoader([{"data": float(row)} for row in range(40)], 4, shuffle=True)
    trainer.fit(
        Module(), stoker.torch.prepare(drop_in) if prepared else stoker.Loader(computed(40, float), **options)
    )
    assert (len(seen), len(set(seen))) == (3, 1 if overfit_batches else 3)
