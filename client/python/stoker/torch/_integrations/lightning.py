"""Adapts load_state_dict to the way in which Lightning resumes a DataLoader."""

from collections.abc import Mapping
from typing import Any

from torch.utils.data import IterableDataset

from .._state.progress import length
from .._state.sampler_rng_state import SamplerRngState


def go_past_finished_pass(loader: Any, state: Mapping[str, Any]) -> None:
    """Moves a loader whose state is from the end of a pass on to the next epoch.

    A state from after a pass's last batch resumes with an empty pass, which Lightning would take for the
    whole of the next epoch. It counts batches, so it never reads a pass to its end.
    """
    steps = length(loader)
    if isinstance(loader.dataset, IterableDataset) or not steps or state["place"] < steps:
        return
    next(iter(loader), None)
    # Lightning tells the sampler its epoch only after the first pass has begun.
    rng_state = SamplerRngState(loader)
    for sampler, epoch in zip(rng_state.samplers, rng_state.epochs(), strict=True):
        if epoch is not None:
            sampler.set_epoch(epoch + 1)
