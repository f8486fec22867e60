"""Pre-trains a small GPT on Parquet under torchrun, and resumes from a checkpoint on any number of ranks."""

import argparse
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

import stoker
from stoker import sources

WIDTH, HEADS, LAYERS = 64, 4, 2


class GPT(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, WIDTH)
        self.positions = nn.Embedding(length, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, vocabulary)

    def forward(self, tokens: Any, position_ids: Any, segment_ids: Any) -> Any:
        """Returns the loss. A token sees only the earlier ones of its own document."""
        allowed = (segment_ids[:, :, None] == segment_ids[:, None, :]).tril()
        hidden = self.tokens(tokens) + self.positions(position_ids)
        logits = self.head(self.layers(hidden, ~allowed.repeat_interleave(HEADS, 0)))
        # A document's first token cannot be predicted from the document before, and padding has no target.
        counts = position_ids[:, 1:] > 0
        return nn.functional.cross_entropy(logits[:, :-1][counts], tokens[:, 1:][counts])


def main(options: argparse.Namespace) -> None:
    dist.init_process_group("gloo")
    documents = sources.parquet(options.paths, fields=["text"])
    loader = stoker.Loader(
        sources.pack(documents, options.length, tokenizer=options.tokenizer, eos=options.eos),
        batch_size=options.global_batch // dist.get_world_size(),
        shuffle=True,
        steps=options.save_every,
        shard="auto",
        framework="torch",
    )
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(GPT(options.vocabulary, options.length))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
    if options.checkpoint.exists():
        saved = torch.load(options.checkpoint)
        for name, part in {"model": model, "optimizer": optimizer, "loader": loader}.items():
            part.load_state_dict(saved[name])

    for epoch in range(loader.epoch, options.steps // options.save_every):
        for batch in loader:
            loss = model(**batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        # Each rank has its own state. The list of them all resumes on any number of ranks.
        states = [None] * dist.get_world_size()
        dist.all_gather_object(states, loader.state_dict())
        if dist.get_rank() == 0:
            partial = options.checkpoint.with_suffix(".partial")
            torch.save(
                {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "loader": states}, partial
            )
            partial.replace(options.checkpoint)
            print(f"step {(epoch + 1) * options.save_every}: loss {loss.item():.4f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", help="Parquet files that have the column text: a folder, a glob or an address"
    )
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("checkpoint", type=Path, help="a file that every node can read")
    parser.add_argument("--vocabulary", type=int, default=50257, help="the default is GPT-2's")
    parser.add_argument("--eos", type=int, default=50256, help="the default is GPT-2's")
    parser.add_argument("--length", type=int, default=256)
    parser.add_argument("--global-batch", type=int, default=16, help="a multiple of the number of ranks")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    main(parser.parse_args())
