"""Fine-tunes a language model of Transformers on questions and answers, packed by best fit."""

import argparse
from collections.abc import Mapping
from typing import Any

import torch
import transformers

import stoker
from stoker import sources

ANSWER = 2
"""The value of field_ids for the second of the packed fields."""


def load(paths: str, tokenizer: Any, length: int, batch_size: int) -> stoker.Loader:
    packed = sources.pack(
        sources.jsonl(paths, fields=["question", "answer"]),
        length,
        field=["question", "answer"],
        tokenizer=tokenizer,
        eos=tokenizer.eos_token_id,
        overflow="best_fit",
    )
    return stoker.Loader(
        sources.stream(packed, repeat=False), batch_size=batch_size, shuffle=True, framework="torch"
    )


def loss_of(model: Any, batch: Mapping[str, Any]) -> Any:
    """Returns the loss on the answers. With no mask or cache, the positions tell the documents apart."""
    labels = batch["tokens"].masked_fill(batch["field_ids"] != ANSWER, -100)
    return model(batch["tokens"], position_ids=batch["position_ids"], labels=labels, use_cache=False).loss


def main(name: str, paths: str, length: int, batch_size: int, epochs: int, rate: float) -> None:
    loader = load(paths, transformers.AutoTokenizer.from_pretrained(name), length, batch_size)
    model = transformers.AutoModelForCausalLM.from_pretrained(name).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate)
    for epoch in range(epochs):
        losses = []
        for batch in loader:
            loss = loss_of(model, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: {len(losses)} steps, loss {sum(losses) / len(losses):.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="of a model on the Hugging Face Hub, or its folder")
    parser.add_argument("paths", help="JSON Lines with the keys question and answer")
    parser.add_argument("--length", type=int, default=1024)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=5e-5, help="the learning rate")
    main(**vars(parser.parse_args()))
