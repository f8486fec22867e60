"""Brings the states of all ranks of a stream together, for trainers that save only their first rank's."""

from collections.abc import Mapping
from typing import Any

from .._trainer.callers import is_saving_for_all_ranks
from .._trainer.ranks import process_group

_ALL_RANKS = "all_ranks"


def gather_states(state: dict[str, Any]) -> dict[str, Any]:
    """Joins the states of a stream's ranks, which must all call it. Any other state is returned as it is."""
    if state.get("order") != "stream" or state["world_size"] == 1 or not (group := process_group()):
        return state
    states: list[Any] = [None] * group.get_world_size()
    group.all_gather_object(states, state)
    # Ranks that split one model among them read the same lanes.
    return {_ALL_RANKS: list({each["rank"]: each for each in states}.values())}


def state_for_caller(state: dict[str, Any]) -> dict[str, Any]:
    """Gathers a stream's states if the caller is a trainer that will give this rank's to all ranks."""
    return gather_states(state) if state.get("order") == "stream" and is_saving_for_all_ranks() else state


def without_gathering(state: Any) -> Any:
    """Turns the result of `gather_states` into the list that a stream loads."""
    return state[_ALL_RANKS] if isinstance(state, Mapping) and _ALL_RANKS in state else state
