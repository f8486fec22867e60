"""Where a loader is, and that as a saved state. Every later release must load what this one saves."""

from __future__ import annotations

import copy
import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch.utils.data import IterableDataset

from ..._client import LoaderLock
from ..._shared.errors import Error, SpecError, summary, warn
from ..._shared.iterables import copy_for_trial
from ..._state.provenance import Evidence, last_ids
from ..._state.value_digest import batch_digest
from ..._trainer.epochs import STATE_VERSION, check_state
from .plain import from_plain, to_plain
from .replay import FIRST_READS, Record
from .sampler_rng_state import SamplerRngState, States

_MISFITS = (AttributeError, LookupError, RuntimeError, TypeError, ValueError, zlib.error)


class Seeds(NamedTuple):
    base: int
    passes: int
    """How many have begun with this base seed. Only persistent workers have several."""


class Progress:
    """Follows a loader's newest pass. It does not refer to the loader, and a copy of it starts afresh."""

    def __init__(self) -> None:
        self.lock = LoaderLock()
        """The lock that the loader and all its iterators share."""
        self.epoch = -1
        """Of the newest pass."""
        self.seeds = Seeds(0, 0)
        self.is_prepared = False
        """Whether the loader is a prepared one, whose passes depend on nothing that came before them."""
        self.first_batch: tuple[int, str] | None = None
        """An iterable's newest epoch and the digest of its first batch, which a state saves as Evidence."""
        self._record: Record | None = None
        self._restored = False
        """Whether the seeds come from a saved state. So does `_saved`, unless that was between passes."""
        self._saved: Record | None = None
        self._given: States = {}
        self._sampler_epochs: list[int | None] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, ()

    def restored_seeds(self, loader: Any) -> Seeds | None:
        """For a new iterator, unless it is to draw its own."""
        carried = self._restored and loader.persistent_workers and self.seeds.passes > 0
        return self.seeds if carried or self._resumes(SamplerRngState(loader)) else None

    def begin(self, loader: Any) -> Record:
        """The record of the pass that begins. If it has reads, the pass is a restored one."""
        origins = SamplerRngState(loader)
        if self._saved is not None and self._resumes(origins):
            origins.set_states(self._given)
            # An earlier iterator that was never asked for a batch keeps a record of its own.
            record = copy.deepcopy(self._saved)
            if (epoch := _other_dataset_epoch(origins, record.samplers)) is not None:
                warn(
                    f"the saved state is from the dataset's epoch {epoch}, but it is at epoch "
                    f"{origins.dataset_epoch}, so the rest of this pass may repeat some samples and leave "
                    f"out others: call dataset.set_epoch({epoch}) before you iterate"
                )
        else:
            self._restored = False
            self.epoch += 1
            try:
                record = Record(origins.save_samplers())
            except Exception as error:
                record = Record(Error(f"the sampler's state cannot be saved: {summary(error)}"))
        self._record = record
        return record

    @property
    def place(self) -> int:
        return self._record.place if self._record else 0

    @property
    def keys(self) -> Any:
        return self._record.keys if self._record else None

    def note_first_batch(self, batch: Any) -> None:
        self.first_batch = (self.epoch, batch_digest(batch))

    def aim(self, loader: Any, epoch: int, place: int, seed: int, evidence: Evidence) -> None:
        """The next pass is as if restored to there, and draws from `seed`. Its sampler must not draw."""
        origins = SamplerRngState(loader)
        self.is_prepared = True
        self.epoch = epoch
        self.seeds = Seeds(seed, 1)
        self._record = self._saved = Record(origins.save_samplers(), place, place + 1, {}, seed)
        self._record.last_ids = evidence.last_ids
        self._restored = True
        self._given = {}
        self._sampler_epochs = origins.epochs()

    def _resumes(self, origins: SamplerRngState) -> bool:
        record = self._record
        if not self._restored or record is None or record.asked:
            return False
        # After set_epoch with another epoch, the user wants that epoch and not the rest of this one.
        return record is not self._saved or origins.epochs() == self._sampler_epochs

    def save(self, loader: Any) -> dict[str, Any]:
        origins = SamplerRngState(loader)
        record = self._record
        if record is None or record.ended:
            try:
                record = Record(origins.save_samplers())
            except TypeError as error:
                raise Error(f"the sampler's state cannot be saved: {error}") from error
        if isinstance(record.samplers, Exception):
            raise Error(*record.samplers.args)
        ids = record.last_ids if record.keys is None else last_ids(record.place, record.keys)
        samplers = copy.deepcopy(record.samplers)
        samplers[0]["provenance"] = loader._stoker_provenance.save(Evidence(self.first_batch, ids))
        return {
            "version": STATE_VERSION,
            **_identity(loader),
            "epoch": self.epoch if record.reads else self.epoch + 1,
            "place": record.place,
            "reads": record.reads,
            # As text, because many readers of JSON round large numbers.
            "base_seed": str(self.seeds.base),
            "pipe_seed": str(record.pipe_seed),
            "passes": self.seeds.passes,
            "generators": _plain_states(origins.states(origins.given)),
            # As text, because torch.distributed.checkpoint loads only the keys that a new loader's state has.
            "samplers": json.dumps(samplers),
            "draws": json.dumps({read: _plain_states(states) for read, states in record.draws.items()}),
        }

    def restore(self, loader: Any, state: Any, strict: bool) -> None:
        check_state(state, _identity(loader))
        origins = SamplerRngState(loader)
        try:
            seeds = Seeds(_whole(state["base_seed"]), _whole(state["passes"]))
            given = _states(state["generators"])
            draws = {_whole(read): _states(states) for read, states in json.loads(state["draws"]).items()}
            samplers = [dict(own) for own in json.loads(state["samplers"])]
            reads, pipe_seed = _whole(state["reads"]), _whole(state["pipe_seed"])
            if len(samplers) != len(origins.samplers) or set(given) != set(origins.given):
                raise ValueError("its loader had other samplers or generators")
            provenance = samplers[0].pop("provenance", None)
            with origins.undisturbed():
                for states in (given, *draws.values()):
                    origins.set_states(states)
        except _MISFITS as error:
            raise _misfit(error) from error
        evidence = loader._stoker_provenance.check(
            provenance, state["place"] > 0, strict, lambda _: _first_batch(loader, state, samplers)
        )
        try:
            with origins.undisturbed():
                origins.restore_samplers(samplers)
        except _MISFITS as error:
            raise _misfit(error) from error
        origins.set_states(given)
        self.first_batch = evidence.first_batch
        self.epoch = state["epoch"] if reads else state["epoch"] - 1
        self.seeds = seeds
        self._record = self._saved = (
            Record(samplers, state["place"], reads, draws, pipe_seed, last_ids=evidence.last_ids)
            if reads
            else None
        )
        self._restored = True
        self._given = given
        self._sampler_epochs = origins.epochs()


def _misfit(error: Exception) -> SpecError:
    return SpecError(f"the saved state does not fit this loader: {summary(error)}")


def _other_dataset_epoch(origins: SamplerRngState, samplers: Any) -> int | None:
    """The dataset's epoch in the saved samplers, if it is now at another."""
    epoch: int | None = samplers[0].get("dataset_epoch")
    return None if origins.dataset_epoch in (None, epoch) else epoch


def with_own_dataset(loader: Any, epoch: int | None = None) -> Any:
    """A copy of the loader, whose passes leave its dataset alone. With an epoch, its dataset is told that."""
    trial = copy.copy(loader)
    # Workers have their own copies anyway.
    if loader.num_workers == 0 or epoch is not None:
        vars(trial)["dataset"] = copy_for_trial(loader.dataset)
    if epoch is not None:
        trial.dataset.set_epoch(epoch)
    return trial


def _first_batch(loader: Any, state: Mapping[str, Any], samplers: list[dict[str, Any]]) -> Any:
    """The first batch of the state's pass, read through a copy of the loader that has the same workers."""
    trial = with_own_dataset(loader, _other_dataset_epoch(SamplerRngState(loader), samplers))
    vars(trial).update(_stoker_progress=Progress(), _iterator=None)
    start = {**state, "place": 0, "reads": min(state["reads"], FIRST_READS), "samplers": json.dumps(samplers)}
    with SamplerRngState(loader).undisturbed():
        trial._stoker_progress.restore(trial, start, strict=True)
        return next(iter(trial), None)


def length(sized: Any) -> int | None:
    """None for a dataset or a loader that has none."""
    try:
        return len(sized)
    except (TypeError, NotImplementedError):
        return None


def _identity(loader: Any) -> dict[str, Any]:
    batch_size = getattr(loader.batch_sampler, "batch_size", None)
    return {
        "order": "torch",
        "samples": length(loader.dataset),
        "batch_size": batch_size if isinstance(batch_size, int) else None,
        "lanes": loader.num_workers if isinstance(loader.dataset, IterableDataset) else None,
    }


def _whole(value: Any) -> int:
    number = int(value)
    if not 0 <= number < 2**63:
        raise ValueError(f"{value!r} is out of range")
    return number


def _plain_states(states: States) -> dict[str, Any]:
    return {name: to_plain(state) for name, state in states.items()}


def _states(plain: Mapping[str, Any]) -> States:
    return {name: from_plain(state) for name, state in plain.items()}
