"""Describes a loader for its saved states. client/src/order/provenance.hpp does the checking."""

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._client import check_provenance, write_provenance
from .._shared.errors import SpecError, warn
from .._shared.iterables.restarting import CannotCopy
from .._trainer.ranks import current_shard
from .description import Describer, Description, counts_ranks, describe_samplers, hints_in
from .value_digest import batch_digest

_NOT_STRICT = "To resume all the same, pass strict=False to load_state_dict, or set STOKER_STRICT_RESUME=0."


class Evidence(NamedTuple):
    """What a saved state records of the batches that a loader has delivered."""

    first_batch: tuple[int, str] | None = None
    """For an iterable, an epoch and the digest of its first batch."""
    last_ids: tuple[int, int] | None = None
    """For a sampler, a count of batches and the checksum of the ids in the last of them."""
    iterable: Any = None
    """An iterable's own state as JSON, if it has one. It holds only for the rank that saved it."""


class Provenance:
    """Describes a loader as it was made. A native source has no `dataset`. LoaderFacts explains the flags."""

    def __init__(
        self, dataset: Any, iterable: bool, samplers: Iterable[Any], *, resplits: bool, own_share: bool
    ) -> None:
        self._describer = Describer()
        if dataset is not None:
            self._describer.add(dataset, iterable)
        self._iterable = iterable
        self._hints = zlib.crc32(ascii(hints_in(dataset)).encode()) if iterable else 0
        self._samplers = {} if iterable else describe_samplers(samplers)
        self.resplits = resplits
        self.own_share = own_share

    def describe_dataset(self) -> Description:
        """Returns the description. The first call asks the dataset for its length, and then drops it."""
        return self._describer.finish()

    def save(self, evidence: Evidence) -> str:
        """Returns the provenance as JSON text."""
        facts = self._facts()
        text = write_provenance(facts, evidence.first_batch, evidence.last_ids)
        if evidence.iterable is None:
            return text
        return json.dumps({**json.loads(text), "iterable": [facts["process"], evidence.iterable]})

    def check(self, text: Any, begun: bool, strict: bool, first_batch: Callable[[int], Any]) -> Evidence:
        """Raises SpecError, or only warns unless `strict`, if this loader would not resume the state exactly.

        `begun` says that the state is from the middle of an epoch. `first_batch` reads an epoch's first batch
        from a copy of an iterable, or raises CannotCopy.
        """

        def digest(epoch: int) -> str | None:
            with contextlib.suppress(CannotCopy):
                return batch_digest(first_batch(epoch))
            return None

        facts = self._facts()
        problem, warnings, first, last_ids = check_provenance(facts, text or "", begun, digest)
        # Trainers call load_state_dict themselves, so their users need another way to turn `strict` off.
        strict = strict and os.environ.get("STOKER_STRICT_RESUME") != "0"
        if problem and strict:
            raise SpecError(f"{problem}. {_NOT_STRICT}")
        for message in filter(None, [*warnings, problem]):
            warn(message)
        iterable = None
        match json.loads(text or "{}").get("iterable"):
            case [[*process], own] if process == list(facts["process"]) and not problem:
                iterable = own
        return Evidence(first, last_ids, iterable) if strict else Evidence(iterable=iterable)

    def _facts(self) -> dict[str, Any]:
        process = (0, 1)
        # A loader that takes no share of its own works even where a launcher's variables name no rank.
        with contextlib.suppress(SpecError):
            process = current_shard()
        dataset, samplers = (
            [(path, value, counts_ranks(path)) for path, value in description.items()]
            for description in (self.describe_dataset(), self._samplers)
        )
        flags = {"iterable": self._iterable, "resplits": self.resplits, "own_share": self.own_share}
        return {"process": process, "dataset": dataset, "samplers": samplers, "hints": self._hints, **flags}
