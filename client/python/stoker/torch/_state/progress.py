"""Tracks a DataLoader's position, and saves it. Every later release must load what this one saves."""

import copy
import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch.utils.data import IterableDataset

from ..._client import LoaderLock, checksum_keys, read_state, write_state
from ..._shared.errors import Error, SpecError, Warnings, summary, warn
from ..._shared.iterables.restarting import copy_for_trial
from ..._shared.iterables.state import IterableCheckpointer
from ..._state.lane_states import LaneStates
from ..._state.plain import from_plain, to_plain
from ..._state.provenance import Evidence
from ..._state.value_digest import batch_digest
from .replay import FIRST_READS, PassRecord
from .sampler_rng_state import SamplerRngState, States

_MISMATCH_ERRORS = (AttributeError, LookupError, RuntimeError, TypeError, ValueError, zlib.error)


class Seeds(NamedTuple):
    """The base seed that torch drew for the workers, and how many passes have begun with it."""

    base: int
    passes: int


class Progress:
    """Follows a loader's newest pass. It does not refer to the loader, and a copy of it starts afresh."""

    def __init__(self) -> None:
        self.lock = LoaderLock()
        """The lock that the loader and all its iterators share."""
        self.epoch = -1
        """The epoch of the newest pass."""
        self.seeds = Seeds(0, 0)
        self.is_prepared = False
        """Whether the loader is a prepared one, whose passes depend on nothing that came before them."""
        self.first_batch: tuple[int, str] | None = None
        """For an iterable, the newest epoch and the digest of its first batch."""
        self.record: PassRecord | None = None
        self.warnings = Warnings()
        self.checkpointer = IterableCheckpointer(self.warnings.log)
        """Takes the states of an iterable that is read in this process."""
        self._restored = False
        """Whether the seeds come from a saved state. `_saved` is its record, if it is from within a pass."""
        self._saved: PassRecord | None = None
        self._given: States = {}
        self._sampler_epochs: list[int | None] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, ()

    def restored_seeds(self, loader: Any) -> Seeds | None:
        """Returns the seeds that a new iterator must use, or None if it is to draw its own."""
        carried = self._restored and loader.persistent_workers and self.seeds.passes > 0
        return self.seeds if carried or self._resumes(SamplerRngState(loader)) else None

    def begin(self, loader: Any) -> PassRecord:
        """Begins a pass and returns its record, which already has reads if the pass is a restored one."""
        rng_state = SamplerRngState(loader)
        if self._saved is not None and self._resumes(rng_state):
            rng_state.set_states(self._given)
            # An earlier iterator that was never asked for a batch keeps a record of its own.
            record = copy.deepcopy(self._saved)
            if (epoch := _other_dataset_epoch(rng_state, record.samplers)) is not None:
                warn(
                    f"the saved state is from the dataset's epoch {epoch}, but it is at epoch "
                    f"{rng_state.dataset_epoch}, so the rest of this pass may repeat some samples and leave "
                    f"out others: call dataset.set_epoch({epoch}) before you iterate"
                )
        else:
            self._restored = False
            self.epoch += 1
            try:
                record = PassRecord(rng_state.save_samplers())
            except Exception as error:
                record = PassRecord(Error(f"the sampler's state cannot be saved: {summary(error)}"))
        if isinstance(loader.dataset, IterableDataset):
            record.lane_states = record.lane_states or lane_states_for(loader)
            record.lane_states.warnings = self.warnings
        self.record = record
        return record

    def note_first_batch(self, batch: Any) -> None:
        self.first_batch = (self.epoch, batch_digest(batch))

    def seek(
        self,
        loader: Any,
        epoch: int,
        position: int,
        seed: int,
        last_ids: tuple[int, int] | None,
        lane_states: LaneStates | None,
    ) -> None:
        """Makes a prepared loader's next pass start there and draw from `seed`. Its sampler must not draw."""
        rng_state = SamplerRngState(loader)
        self.is_prepared = True
        self.epoch = epoch
        self.seeds = Seeds(seed, 1)
        self.record = self._saved = PassRecord(rng_state.save_samplers(), position, position + 1, {}, seed)
        self.record.last_ids, self.record.lane_states = last_ids, lane_states
        self._restored = True
        self._given = {}
        self._sampler_epochs = rng_state.epochs()

    def _resumes(self, rng_state: SamplerRngState) -> bool:
        record = self.record
        if not self._restored or record is None or record.asked:
            return False
        # After set_epoch with another epoch, the user wants that epoch and not the rest of this one.
        return record is not self._saved or rng_state.epochs() == self._sampler_epochs

    def save(self, loader: Any) -> dict[str, Any]:
        """Returns the saved state. Raises Error if a sampler's own state cannot be written as JSON."""
        rng_state = SamplerRngState(loader)
        record = self.record
        if record is None or record.ended:
            try:
                record = PassRecord(rng_state.save_samplers())
            except TypeError as error:
                raise Error(f"the sampler's state cannot be saved: {error}") from error
        if isinstance(record.samplers, Exception):
            raise Error(*record.samplers.args)
        ids = record.last_ids if record.keys is None else checksum_keys(record.position, record.keys)
        samplers = copy.deepcopy(record.samplers)
        epoch = self.epoch if record.reads else self.epoch + 1
        own = record.lane_states.save(epoch, record.position) if record.lane_states else None
        samplers[0]["provenance"] = loader._stoker_provenance.save(Evidence(self.first_batch, ids, own))
        return {
            **json.loads(write_state(_identity(loader), epoch, record.position)),
            "reads": record.reads,
            # Seeds are text, because many readers of JSON round large numbers.
            "base_seed": str(self.seeds.base),
            "pipe_seed": str(record.pipe_seed),
            "passes": self.seeds.passes,
            "generators": _plain_states(rng_state.states(rng_state.given)),
            # These are text, because torch.distributed.checkpoint loads only the keys of a new state.
            "samplers": json.dumps(samplers),
            "draws": json.dumps({read: _plain_states(states) for read, states in record.draws.items()}),
        }

    def restore(self, loader: Any, state: Any, strict: bool) -> None:
        """Makes the next pass go on from a saved state. Raises SpecError if that does not fit the loader."""
        read_state(state, _identity(loader))
        rng_state = SamplerRngState(loader)
        try:
            seeds = Seeds(_non_negative_int(state["base_seed"]), _non_negative_int(state["passes"]))
            given = _states(state["generators"])
            draws = {
                _non_negative_int(read): _states(states)
                for read, states in json.loads(state["draws"]).items()
            }
            samplers = [dict(own) for own in json.loads(state["samplers"])]
            reads, pipe_seed = _non_negative_int(state["reads"]), _non_negative_int(state["pipe_seed"])
            if len(samplers) != len(rng_state.samplers) or set(given) != set(rng_state.given):
                raise ValueError("its loader had other samplers or generators")
            provenance = samplers[0].pop("provenance", None)
            with rng_state.preserved():
                for states in (given, *draws.values()):
                    rng_state.set_states(states)
        except _MISMATCH_ERRORS as error:
            raise _mismatch(error) from error
        evidence = loader._stoker_provenance.check(
            provenance, state["place"] > 0, strict, lambda _: _first_batch(loader, state, samplers)
        )
        lane_states = lane_states_for(loader, evidence.iterable)
        try:
            with rng_state.preserved():
                rng_state.restore_samplers(samplers)
        except _MISMATCH_ERRORS as error:
            raise _mismatch(error) from error
        rng_state.set_states(given)
        self.first_batch = evidence.first_batch
        self.epoch = state["epoch"] if reads else state["epoch"] - 1
        self.seeds = seeds
        self.record = self._saved = (
            PassRecord(
                samplers,
                state["place"],
                reads,
                draws,
                pipe_seed,
                last_ids=evidence.last_ids,
                lane_states=lane_states,
            )
            if reads
            else None
        )
        self._restored = True
        self._given = given
        self._sampler_epochs = rng_state.epochs()


def lane_states_for(loader: Any, saved: str | None = None) -> LaneStates:
    """Returns the states of the loader's lanes. Without workers, the trainer's process is the one lane."""
    states = LaneStates(loader.num_workers or 1)
    states.load(saved)
    return states


def _mismatch(error: Exception) -> SpecError:
    return SpecError(f"the saved state does not fit this loader: {summary(error)}")


def _other_dataset_epoch(rng_state: SamplerRngState, samplers: Any) -> int | None:
    """Returns the dataset's saved epoch if the dataset is at another, and otherwise None."""
    epoch: int | None = samplers[0].get("dataset_epoch")
    return None if rng_state.dataset_epoch in (None, epoch) else epoch


def with_own_dataset(loader: Any, epoch: int | None = None) -> Any:
    """Returns a copy of the loader whose passes leave the dataset alone, set to `epoch` if given."""
    trial = copy.copy(loader)
    # Workers have their own copies anyway.
    if loader.num_workers == 0 or epoch is not None:
        vars(trial)["dataset"] = copy_for_trial(loader.dataset)
    if epoch is not None:
        trial.dataset.set_epoch(epoch)
    return trial


def _first_batch(loader: Any, state: Mapping[str, Any], samplers: list[dict[str, Any]]) -> Any:
    """Returns the first batch of the state's pass, read by a copy of the loader with the same workers."""
    trial = with_own_dataset(loader, _other_dataset_epoch(SamplerRngState(loader), samplers))
    vars(trial).update(_stoker_progress=Progress(), _iterator=None)
    start = {**state, "place": 0, "reads": min(state["reads"], FIRST_READS), "samplers": json.dumps(samplers)}
    with SamplerRngState(loader).preserved():
        trial._stoker_progress.restore(trial, start, strict=True)
        return next(iter(trial), None)


def length(sized: Any) -> int | None:
    """Returns the length of a dataset or a loader, or None if it has none."""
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


def _non_negative_int(value: Any) -> int:
    number = int(value)
    if not 0 <= number < 2**63:
        raise ValueError(f"{value!r} is out of range")
    return number


def _plain_states(states: States) -> dict[str, Any]:
    return {name: to_plain(state) for name, state in states.items()}


def _states(plain: Mapping[str, Any]) -> States:
    return {name: from_plain(state) for name, state in plain.items()}
