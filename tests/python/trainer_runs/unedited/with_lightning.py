"""A Lightning module that makes its own loader."""

import lightning
import torch
from recorder import record


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.arange(40.0)[:, None], 2, shuffle=True, num_workers=2)

    def training_step(self, batch):
        record(batch.tolist())
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


lightning.seed_everything(3, workers=True)
lightning.Trainer(max_epochs=2, logger=False, enable_checkpointing=False).fit(Module())
