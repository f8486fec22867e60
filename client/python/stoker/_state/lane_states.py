"""Keeps the states that an iterable's lanes have sent with their batches, for restarts and resumes."""

import functools
import json
import pickle
from collections import deque
from collections.abc import Callable
from typing import Any

from .._shared.errors import SpecError, Warnings, summary
from .._shared.iterables.state import LaneState
from .plain import from_plain, to_plain

_KEPT = 4
"""A loader may have taken a few batches that it has not handed out yet, so a lane's last states are kept."""


@functools.lru_cache(maxsize=64)
def _plain_text(data: bytes) -> str:
    return json.dumps(to_plain(pickle.loads(data), exact=True))


class LaneStates:
    """The latest states of `lanes` lanes. Positions count the lanes' turns, as in order/lane_order.hpp."""

    def __init__(self, lanes: int) -> None:
        self._states: list[deque[LaneState]] = [deque(maxlen=_KEPT) for _ in range(lanes)]
        self.warnings = Warnings()

    def add(self, state: LaneState | None, send: Callable[[int, bytes], Any] | None = None) -> None:
        """Keeps the state, and has `send` put it into the lane's later tickets."""
        if state is None:
            return
        states = self._states[state.lane]
        if not state.data:
            states.clear()
        # A lane that is read again gives its earlier states again.
        while states and (states[-1].epoch != state.epoch or states[-1].step >= state.step):
            states.pop()
        if state.data:
            states.append(state)
        if send:
            send(state.lane, _payload(state))

    def at(self, epoch: int | None, position: int) -> list[LaneState | None]:
        """Returns each lane's latest state up to the position. With no epoch, that of any epoch counts."""
        found: list[LaneState | None] = []
        for lane, states in enumerate(self._states):
            steps = len(range(lane, position, len(self._states)))
            usable = (
                state for state in reversed(states) if epoch in (None, state.epoch) and state.step <= steps
            )
            found.append(next(usable, None))
        return found

    def payloads(self, position: int) -> list[bytes]:
        """Returns what each lane's tickets must carry to go on from the position."""
        return [_payload(state) for state in self.at(None, position)]

    def save(self, epoch: int, position: int) -> str | None:
        """Returns the states at the position as JSON text, or None if there are none."""
        try:
            saved = [
                [state.lane, state.step, state.ended, _plain_text(state.data)]
                for state in self.at(epoch, position)
                if state
            ]
        except Exception as error:
            problem = f"the iterable's state_dict cannot be saved ({summary(error)})"
            self.warnings.log("plain", f"{problem}, so a resume reads it again from its start")
            return None
        return json.dumps({"epoch": epoch, "position": position, "states": saved}) if saved else None

    def load(self, text: str | None) -> int:
        """Replaces the states by those that `save` gave, and returns their position. Raises SpecError."""
        loaded: list[deque[LaneState]] = [deque(maxlen=_KEPT) for _ in self._states]
        try:
            saved = json.loads(text) if text else {"position": 0, "states": []}
            for lane, step, ended, plain in saved["states"]:
                data = pickle.dumps(from_plain(json.loads(plain)))
                loaded[lane].append(LaneState(lane, int(saved["epoch"]), int(step), bool(ended), data))
            position = int(saved["position"])
        except Exception as error:
            raise SpecError(f"the iterable's part of the saved state is damaged: {summary(error)}") from error
        self._states = loaded
        return position


def _payload(state: LaneState | None) -> bytes:
    return pickle.dumps(tuple(state)) if state and state.data else b""
