"""Checks the examples of the page that is its argument, after defining the names that they assume."""

import sys
from pathlib import Path

import torch
from manual_support import run_page

import stoker.torch  # noqa: F401

assert not {"accelerate", "lightning", "transformers"} & sys.modules.keys()

import lightning  # noqa: E402


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 3)

    def forward(self, image, labels):
        logits = self.layer(image.mean((2, 3)))
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net()

    def training_step(self, batch):
        return self.net(batch["image"], batch["label"])["loss"]

    validation_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


model = Net()
names = {
    "module": Module(),
    "model": model,
    "optimizer": torch.optim.SGD(model.parameters(), lr=0.1),
    "dataset": [{"image": torch.rand(3, 2, 2), "label": index % 3} for index in range(20)],
    "checkpoint": None,
}
if report := run_page(Path(sys.argv[1]), **names):
    sys.exit(report)
