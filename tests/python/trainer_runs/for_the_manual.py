"""Runs the examples that are its arguments, after defining the names that they assume."""

import sys

import torch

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
    "epochs": 2,
}
assert len(sys.argv) > 4
for example in sys.argv[1:]:
    exec(example, names)
print("all ran")
