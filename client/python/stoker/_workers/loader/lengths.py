"""Finds the lengths that batch_by sorts samples by, in a queue whose workers run Python."""

from collections.abc import Sized
from typing import Any

from ..._shared.errors import SpecError, flush_output, summary
from ..._worker import Opening, SampleOps, Source
from ..connections import InheritedConnections
from ..fields import as_list, fields_by_key
from ..seeding.global_generators import GlobalGenerators
from .batch_ops import BatchOpRunner
from .options import LoaderOptions


class FieldLengths:
    """Measures one field, and runs only the ops that it needs. `all_ops` has those of every field."""

    def __init__(
        self,
        field: str,
        options: LoaderOptions,
        opening: Opening,
        source: Source,
        all_ops: SampleOps,
        connections: InheritedConnections,
    ) -> None:
        entries = list(options.ops.items())
        chains = dict(entries[index] for index in all_ops.chains_behind(field))
        in_python = any(op.get("fn", as_list) is not as_list for chain in chains.values() for op in chain)
        self.native_source = None if in_python else options.source
        """The source's options if the field needs no Python. C++ then measures it, and caches the lengths."""
        self.source = source
        self.all_ops = all_ops
        self._field = field
        self._connections = connections
        if self.native_source is None:
            self._ops = SampleOps(opening, chains, BatchOpRunner([]).native, source, False)

    def start(self) -> None:
        """Runs in each process that measures."""
        self._connections.drop()
        self._generators = GlobalGenerators()

    def measure(self, id: int, key: int) -> float | tuple[str, bool]:
        """Returns the sample's length, or else an error's message and whether the sample is at fault."""
        try:
            self._generators = self._generators.updated()
            self._generators.seeder.seed(key)
            samples = [self._ops.apply(self.source.read(id), key)]
            # A sample that is padded by itself shows the length that pad_sequence rounds it up to.
            self._ops.pad(samples)
            return self._length_of(self._value_in(fields_by_key(samples[0])))
        except BaseException as error:
            is_bad_sample = isinstance(error, Exception) and not isinstance(error, MemoryError | SpecError)
            return summary(error), is_bad_sample
        finally:
            flush_output()

    def _value_in(self, fields: dict[Any, Any]) -> Any:
        for key, value in fields.items():
            if self._field in (key, str(key)):
                return value
        names = ", ".join(f'"{key}"' for key in fields)
        raise SpecError(f'batch_by: there is no field "{self._field}"; a sample has {names}')

    def _length_of(self, value: Any) -> float:
        if isinstance(value, str):
            return float(len(value.encode(errors="surrogateescape")))
        if isinstance(value, Sized) and getattr(value, "ndim", 1) > 0:
            return float(len(value))
        if not hasattr(value, "__float__"):
            raise TypeError(f'"{self._field}" must be a number or a sequence, not a {type(value).__name__}')
        return float(value)
