"""Trains on an image folder under torchrun, and resumes from its checkpoint on any number of ranks."""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import stoker
from stoker import ops, sources


def load(folder: Path, batch_size: int) -> stoker.Loader:
    recipe = [
        ops.decode_image(),
        ops.random_resized_crop(64),
        ops.random_flip(),
        ops.normalize(mean=0.45, std=0.225),
        ops.layout("CHW"),
    ]
    return stoker.Loader(
        sources.image_folder(folder),
        ops={"image": recipe},
        batch_size=batch_size,
        shuffle=True,
        shard="auto",
        last_batch="discard",
        framework="torch",
    )


def network(loader: stoker.Loader) -> nn.Module:
    outputs = len(loader.classes or ())
    return nn.Sequential(nn.Conv2d(3, 16, 8, stride=8), nn.ReLU(), nn.Flatten(), nn.Linear(1024, outputs))


def main(folder: Path, checkpoint: Path, epochs: int, global_batch: int, save_every: int) -> None:
    dist.init_process_group("gloo")
    loader = load(folder, global_batch // dist.get_world_size())
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(network(loader))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    for _ in range(loader.epoch, epochs):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            optimizer.step()

            if dist.get_rank() == 0 and (batch.step + 1) % save_every == 0:
                partial = checkpoint.with_suffix(".partial")
                torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
                partial.replace(checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkpoint", type=Path, help="a file that every node can read")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--global-batch", type=int, default=256, help="a multiple of the number of ranks")
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    main(**vars(parser.parse_args()))
