"""The datasets and functions that the pinned loaders run in their workers.

Saved states describe a dataset by its class, so the classes keep their names.
"""

import random

import numpy as np

import stoker


def paint(image, mask):
    """Draws from Python's and NumPy's global generators, and returns the fields "image" and "area"."""
    return np.where(mask == random.randrange(4), np.uint8(np.random.randint(256)), image), int(mask.sum())


def jitter(number):
    return 1000 * number + random.randrange(1000)


def add_draw(batch):
    return {**batch, "draw": np.array([random.randrange(1000), np.random.randint(1000)])}


def join(samples):
    return [token for sample in samples for token in sample["tokens"]]


class Sentences:
    def __len__(self):
        return 22

    def __getitem__(self, index):
        return {"tokens": np.arange(index, index + 1 + index * index % 7), "draw": random.randrange(1000)}


class PaddedSentences(Sentences):
    def __getitems__(self, indices):
        return [{"tokens": np.arange(index, index + 1 + max(indices))} for index in indices]


class Rows:
    """An iterable whose state has each kind of value that a saved state can hold."""

    row = 0
    total = 0

    def share(self):
        lane = stoker.current_lane()
        return lane.id, lane.lanes

    def __iter__(self):
        lane, lanes = self.share()
        while self.row < 14 - 5 * lane:
            self.row += 1
            self.total += self.row * lanes + lane
            yield self.row, self.total
        self.row = self.total = 0

    def state_dict(self):
        return {"row": (b"%d" % self.row, None), 1: [np.array([self.total], "<i4"), 0.5, "text"]}

    def load_state_dict(self, state):
        self.row, self.total = int(state["row"][0].decode()), state[1][0].item()
