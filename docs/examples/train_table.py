"""Predicts clicks from a Parquet table of ids, categories and numbers.  Usage: train_table.py FILE

The columns are user (a 64-bit id), country (text), price (a float that may be null), day and clicked.
"""

import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

import stoker
from stoker import sources

COUNTRIES = {name: number for number, name in enumerate(["unknown", "BR", "DE", "IN", "US"])}
BUCKETS = 10_007
FIRST_TEST_DAY = 8


def load(path: str, comparison: str) -> stoker.Loader:
    table = sources.parquet(path, missing={"country": "unknown", "price": 0})
    days = sources.filter(table, [("day", comparison, FIRST_TEST_DAY)])
    return stoker.Loader(days, batch_size=512, shuffle=True, framework="torch")


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = nn.Embedding.from_pretrained(torch.zeros(BUCKETS, 1), freeze=False)
        self.countries = nn.Embedding(len(COUNTRIES), 1)
        self.price = nn.Linear(1, 1)

    def forward(self, batch: Mapping[str, Any]) -> Any:
        # The ids are exact, so their last digits are as good a hash as any.
        users = self.users(batch["user"] % BUCKETS)
        countries = self.countries(torch.tensor([COUNTRIES.get(name, 0) for name in batch["country"]]))
        return (users + countries + self.price(batch["price"].float()[:, None]))[:, 0]


def main(path: str) -> None:
    torch.manual_seed(0)
    model = Model()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    with load(path, "<") as loader:
        for _ in range(3):
            for batch in loader:
                optimizer.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(
                    model(batch), batch["clicked"].float()
                ).backward()
                optimizer.step()
    with load(path, ">=") as loader, torch.no_grad():
        right = torch.cat([(model(batch) > 0) == batch["clicked"] for batch in loader])
    print(f"test accuracy {right.float().mean():.3f} on {len(right)} rows")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
