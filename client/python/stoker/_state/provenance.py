"""What a saved state knows of the dataset, the sampler and the ranks that it came from.

A state holds this as JSON text inside a value that it has anyway, since torch.distributed.checkpoint refuses
a checkpoint that lacks one of a new loader's keys. A state without it is checked only by its other values.
"""

from __future__ import annotations

import contextlib
import json
import operator
import os
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._shared.errors import SpecError, warn
from .._shared.iterables import CannotCopy
from .._trainer.ranks import Shard, current_shard
from .description import Describer, Description, counts_ranks, describe_samplers, hints_in
from .value_digest import batch_digest

_NOT_STRICT = "To resume all the same, pass strict=False to load_state_dict, or set STOKER_STRICT_RESUME=0."
_KIND_PATHS = ("dataset.__class__", "dataset.__name__")
"""The parts of a description that name the class or the function of the dataset itself."""


class Evidence(NamedTuple):
    """Checksums of what a loader has delivered. Several ranks would differ, so they save none."""

    first_batch: tuple[int, str] | None = None
    """An iterable's: an epoch, and the digest of its first batch."""
    last_ids: tuple[int, int] | None = None
    """A sampler's: a count of batches, and the checksum of the ids in the last of them."""


def last_ids(batches: int, keys: Iterable[Any]) -> tuple[int, int] | None:
    """Makes Evidence.last_ids, or None unless the keys are ids. C++ loaders make the same checksum."""
    try:
        return batches, zlib.crc32(np.array(list(map(operator.index, keys)), "<i8").tobytes())
    except (TypeError, OverflowError):
        return None


def check_last_ids(saved: tuple[int, int] | None, batches: int, keys: Iterable[Any]) -> None:
    """Raises SpecError if the sampler, read again for `batches` batches, has not ended with the saved ids."""
    if saved is not None and saved[0] == batches and saved != last_ids(batches, keys):
        raise SpecError(
            f"the sampler gives other ids for batch {batches - 1} than it gave before the state was saved, "
            "so the rest of the epoch would repeat some samples and leave out others. Make its order depend "
            f"only on a seed and on set_epoch. {_NOT_STRICT}"
        )


class Provenance:
    """Describes one loader as it was made. `dataset` is None for a native source, which has a fingerprint.

    `resplits` says that the loader checks for itself whether a state can resume at another world size.
    `own_share` says that each rank may have been given a dataset of its own.
    """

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
        """The first call asks the dataset for its length, and then lets go of it."""
        return self._describer.finish()

    def save(self, evidence: Evidence) -> str:
        ranks = _shard()[1]
        saved: dict[str, Any] = {"dataset": self.describe_dataset(), "sampler": self._samplers}
        if not self.resplits:
            saved["ranks"] = ranks
        if self._iterable:
            saved["hints"] = self._hints
        if ranks == 1 and not self._has_distributed_sampler():
            saved.update(evidence._asdict())
        return json.dumps({key: value for key, value in saved.items() if value}, separators=(",", ":"))

    def check(
        self, text: Any, begun: bool, strict: bool, first_batch: Callable[[int], Any] | None = None
    ) -> Evidence:
        """Raises SpecError, or warns unless `strict`, if this loader would not resume the state exactly.

        `begun` says that the state is from the middle of an epoch. `first_batch` reads an epoch's first batch
        of an iterable, or raises CannotCopy.
        """
        try:
            saved = json.loads(text or "{}")
            evidence = Evidence(*(_pair(saved.get(name)) for name in Evidence._fields))
            saved["dataset"], saved["sampler"] = (
                dict(saved.get("dataset", {})),
                dict(saved.get("sampler", {})),
            )
        except (AttributeError, TypeError, ValueError):
            raise SpecError("the saved state must be what state_dict() gave") from None
        # Trainers call load_state_dict themselves, so their users need another way to say it.
        strict = strict and os.environ.get("STOKER_STRICT_RESUME") != "0"
        problem = (begun and self._other_order(saved)) or self._other_dataset(
            saved, begun, evidence, first_batch
        )
        if problem and strict:
            raise SpecError(f"{problem}. {_NOT_STRICT}")
        if problem:
            warn(problem)
        return evidence if strict else Evidence()

    def _has_distributed_sampler(self) -> bool:
        return any(counts_ranks(path) and value != "1" for path, value in self._samplers.items())

    def _other_order(self, saved: dict[str, Any]) -> str | None:
        then = {**saved["dataset"], **saved["sampler"], "the world size": saved.get("ranks")}
        now = {**self.describe_dataset(), **self._samplers, "the world size": _shard()[1]}
        if not self.resplits:
            counts = {
                path: value for path, value in now.items() if counts_ranks(path) or path == "the world size"
            }
            if differences := _differences(then, counts):
                return (
                    f"the saved state is from the middle of an epoch on other ranks ({differences}), so each "
                    "rank's share has changed and samples would be lost. Resume on as many ranks, or from "
                    "the end of an epoch"
                )
        samplers = {path: value for path, value in self._samplers.items() if not counts_ranks(path)}
        differences = _differences(then, samplers) if self._may_compare() else ""
        return f"the saved state is of another sampler ({differences})" if differences else None

    def _may_compare(self) -> bool:
        """Ranks that take their own shares may have a dataset each, and yet load the first rank's state."""
        return not self.own_share or _shard()[0] == 0 or self._has_distributed_sampler()

    def _other_dataset(
        self, saved: dict[str, Any], begun: bool, evidence: Evidence, first_batch: Callable[[int], Any] | None
    ) -> str | None:
        if not self._may_compare():
            return None
        own = {path: value for path, value in self.describe_dataset().items() if not counts_ranks(path)}
        if self._iterable and not begun:
            # The next pass starts afresh, so no setting can keep it from being whole.
            resized = saved.get("ranks", _shard()[1]) != _shard()[1]
            kinds = {path: value for path, value in own.items() if path in _KIND_PATHS}
            changes = "" if resized else _differences(saved["dataset"], own)
            if changes and not _differences(saved["dataset"], kinds):
                warn(f"the dataset has changed since the state was saved ({changes})")
            own = kinds
        differences = _differences(saved["dataset"], own)
        if self._iterable and begun and (differences or saved.get("hints", self._hints) != self._hints):
            differences = _judge_by_data(differences, evidence, first_batch)
        return f"the saved state is of another dataset ({differences})" if differences else None


def _judge_by_data(differences: str, evidence: Evidence, first_batch: Callable[[int], Any] | None) -> str:
    """The differences that count, for an iterable that is not quite as it was.

    Its settings may be beside the point, as the name of its log is. So its first batch decides, where the
    state has that and it can be read again.
    """
    if evidence.first_batch and first_batch:
        epoch, expected = evidence.first_batch
        with contextlib.suppress(CannotCopy):
            if batch_digest(first_batch(epoch)) != expected:
                return "; ".join(filter(None, [differences, "it begins with another batch"]))
            if differences:
                warn(
                    f"the dataset has changed since the state was saved ({differences}). It begins with the "
                    "same batch, so the loader resumes, but later batches may be others"
                )
            return ""
    if not differences:
        warn(
            "the dataset holds other paths, settings or code than when the state was saved. The loader "
            "resumes, which is exact only if the dataset gives the same samples as before"
        )
    return differences


def _shard() -> Shard:
    """A loader that takes no share of its own works even where a launcher's variables name no rank."""
    try:
        return current_shard()
    except SpecError:
        return 0, 1


def _pair(value: Any) -> Any:
    if value is None:
        return None
    count, checksum = value
    return operator.index(count), checksum


def _differences(then: Description, now: dict[str, Any]) -> str:
    """The first few, in words. A part that only one of them has is no difference."""
    texts = [
        f"{path} has other contents"
        if str(value).startswith("#")
        else f"{path} was {then[path]}, and is {value}"
        for path, value in now.items()
        if then.get(path) not in (None, value)
    ]
    return "; ".join(texts[:3])
