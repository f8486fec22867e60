"""Distributed training with torch alone."""

import torch
from recorder import record

torch.distributed.init_process_group("gloo")
torch.manual_seed(3)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
rows = torch.arange(80.0)[:, None]
sampler = torch.utils.data.DistributedSampler(rows)
loader = torch.utils.data.DataLoader(rows, 2, sampler=sampler, num_workers=2)
for epoch in range(2):
    sampler.set_epoch(epoch)
    for batch in loader:
        model(batch).sum().backward()
        record(batch.tolist())
torch.distributed.destroy_process_group()
