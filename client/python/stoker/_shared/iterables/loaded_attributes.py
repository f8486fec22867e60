"""Stops an iterable from starting its later passes at the position that it loaded for one pass.

Many iterables store that position, and start from it whenever they are iterated. That is harmless where each
pass has a new copy of the dataset, but workers that persist would lose samples in every later epoch.
"""

import contextlib
import pickle
from typing import Any

from ..introspection import stored_attributes

_MISSING = object()


def _put(attributes: dict[str, Any], name: str, value: Any) -> None:
    if value is _MISSING:
        attributes.pop(name, None)
    else:
        attributes[name] = value


class LoadedAttributes:
    """Loads a state into the dataset, and notes which attributes of its `stages` that replaces."""

    def __init__(self, dataset: Any, stages: list[Any], state: Any) -> None:
        self._dataset = dataset
        earlier = list(map(stored_attributes, stages))
        dataset.load_state_dict(state)
        self._changes = [
            (stage, name, before.get(name, _MISSING), value)
            for stage, before in zip(stages, earlier, strict=True)
            for name, value in stored_attributes(stage).items()
            if before.get(name, _MISSING) is not value
        ]

    def forget_start(self) -> None:
        """Puts back the attributes that hold a position to start from.

        An attribute is taken for such a position if the pass has left it as it was loaded, and if it either
        is a count or has no effect on the dataset's state.
        """
        for stage, name, earlier, loaded in self._changes:
            attributes = vars(stage)
            if attributes.get(name, _MISSING) is not loaded:
                continue
            is_start = type(loaded) is int and not any(word in name.lower() for word in ("epoch", "seed"))
            with contextlib.suppress(Exception):
                state = pickle.dumps(self._dataset.state_dict())
                _put(attributes, name, earlier)
                is_start = is_start or state == pickle.dumps(self._dataset.state_dict())
            _put(attributes, name, earlier if is_start else loaded)
