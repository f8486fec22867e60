"""The soak's Python datasets. Fresh workers import this module, so it imports little."""

import random

import numpy as np

import stoker


class Draws:
    """Its samples draw from the global generators, and have a field of varying length."""

    def __len__(self):
        return 2000

    def __getitem__(self, index):
        return {"noise": np.random.random(64), "tail": np.arange(random.randint(1, 40)), "index": index}


def add_noise(image):
    return image + np.random.randint(0, 9, image.shape, np.uint8)


def lane_of_draws():
    """It has no state, so it is run again from its start after a fault."""
    lane = stoker.current_lane()
    for index in range(lane.id, 800, lane.lanes):
        yield {"index": index, "noise": np.random.random(8)}


class CountingRows:
    next_row = 0

    def __iter__(self):
        lane = stoker.current_lane()
        while self.next_row < 500:
            self.next_row += 1
            yield {"row": np.array([lane.epoch, lane.id, self.next_row])}
        self.next_row = 0

    def state_dict(self):
        return {"next_row": self.next_row}

    def load_state_dict(self, state):
        self.next_row = state["next_row"]
