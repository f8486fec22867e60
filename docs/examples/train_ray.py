"""Trains on an image folder under Ray Train, and goes on from the last checkpoint when a rank fails."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import ray.train.torch
import torch
from torch import nn

import stoker
from stoker import ops, sources


def load(folder: Path, batch_size: int) -> stoker.Loader:
    recipe = [
        ops.decode_image(),
        ops.random_resized_crop(64),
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


def train(config: dict[str, Any]) -> None:
    context = ray.train.get_context()
    loader = load(config["folder"], config["global_batch"] // context.get_world_size())
    model = ray.train.torch.prepare_model(network(loader))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as saved:
            for name, state in torch.load(Path(saved, "state.pt")).items():
                parts[name].load_state_dict(state)

    for _ in range(loader.epoch, config["epochs"]):
        for batch in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
            loss.backward()
            optimizer.step()

            if (batch.step + 1) % config["save_every"] == 0:
                with tempfile.TemporaryDirectory() as saved:
                    checkpoint = None
                    if context.get_world_rank() == 0:
                        states = {name: part.state_dict() for name, part in parts.items()}
                        torch.save(states, Path(saved, "state.pt"))
                        checkpoint = ray.train.Checkpoint.from_directory(saved)
                    ray.train.report({"loss": loss.item()}, checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    parser.add_argument("storage", type=Path, help="a folder for checkpoints that every node can write")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--global-batch", type=int, default=256, help="a multiple of the number of ranks")
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    arguments = parser.parse_args()
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config=vars(arguments),
        scaling_config=ray.train.ScalingConfig(num_workers=arguments.ranks),
        run_config=ray.train.RunConfig(
            storage_path=str(arguments.storage.absolute()),
            failure_config=ray.train.FailureConfig(max_failures=3),
        ),
    ).fit()
