"""stoker.DataIter, which replaces MXNet's contrib.io.DataLoaderIter."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from .._client import LoaderLock
from .._shared.changed_values import first_change
from .._shared.errors import Error, SpecError, Warnings
from .._shared.frameworks import dtype_name
from .._shared.libraries import imported
from .._trainer.handover import NO_COMMIT, BatchIterator, Offer, locked, offer_of
from .._trainer.loader import Loader


class _NameAndShape(NamedTuple):
    name: str
    shape: tuple[int, ...]


class DataDesc(_NameAndShape):
    """Describes the data or the label. It unpacks as (name, shape), with the batch size first."""

    dtype: Any
    layout = "NCHW"


@dataclass
class DataBatch:
    """A DataIter's batch. `data` and `label` are lists of one tensor, whose last `pad` rows are padding."""

    data: list[Any]
    label: list[Any]
    pad: int
    index: None = None


class DataIter(BatchIterator):
    """Gives the batches of a loader of (data, label) pairs as MXNet's DataLoaderIter does.

    It makes one pass, and another after each `reset`. A short batch is padded by repeating its rows.
    A batch may also be a mapping of two fields, of which the label is "label", or else the second.
    Both tensors stay in the loader's framework, and are cast to `dtype` unless that is None.
    """

    def __init__(
        self,
        loader: Iterable[Any],
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
    ) -> None:
        self._stoker_lock = LoaderLock()
        self._loader = loader
        self._pass: Iterator[Any] | None = None
        self._peeked: list[Any] = []
        self._current: DataBatch | None = None
        self.dtype = dtype
        self._warnings = Warnings()
        data, label = _pair(self._example())
        self.batch_size: int = getattr(loader, "batch_size", None) or data.shape[0]
        self.provide_data = [self._describe(data_name, data)]
        self.provide_label = [self._describe(label_name, label)]

    def _example(self) -> Any:
        """Returns a batch to take shapes from. If it is taken from a pass, `next` delivers it later."""
        if isinstance(self._loader, Loader) and self._loader.batch_size:
            # A fetch leaves the epoch to the user, but an iterable's loader refuses it.
            with suppress(SpecError):
                return self._loader.fetch([0])
        self._pass = iter(self._loader)
        with suppress(StopIteration):
            self._peeked.append(next(self._pass))
            return self._peeked[0]
        raise SpecError("DataIter takes its shapes from the first batch, and the loader has none")

    def _describe(self, name: str, tensor: Any) -> DataDesc:
        description = DataDesc(name, (self.batch_size, *tensor.shape[1:]))
        description.dtype = tensor.dtype if self.dtype is None else self.dtype
        return description

    @locked
    def reset(self) -> None:
        """Makes the next batch the first of the loader's next pass."""
        self._current = self._offer = None
        self._broken = False
        if not self._peeked:
            self._pass = None

    def iter_next(self) -> bool:
        """Moves to the next batch, for `getdata` and the like. Returns False at the end."""
        return next(self, None) is not None

    def _prepare(self) -> Offer:
        self._current = None
        if self._pass is None:
            self._pass = iter(self._loader)
        batch, commit = (self._peeked.pop(), NO_COMMIT) if self._peeked else offer_of(self._pass)
        data, label = _pair(batch)
        rows = data.shape[0]
        if not 0 < rows <= self.batch_size:
            raise Error(f"a batch has {rows} rows, and DataIter can pad only 1 to {self.batch_size}")
        pad = self.batch_size - rows + _padded_rows(batch)
        self._current = DataBatch([self._fit(data, "data")], [self._fit(label, "label")], pad)
        return self._current, commit

    def _fit(self, tensor: Any, name: str) -> Any:
        if (rows := tensor.shape[0]) < self.batch_size:
            tensor = tensor[np.arange(self.batch_size) % rows]
        if self.dtype is None:
            return tensor
        after = _cast(tensor, self.dtype)
        if name not in self._warnings and (change := _large_change(tensor, after)):
            self._warnings.log(
                name,
                f"DataIter casts the {name} from {dtype_name(tensor.dtype)} to {dtype_name(after.dtype)}, "
                f"and {change}: pass dtype=None to keep the loader's dtypes",
            )
        return after

    def next(self) -> DataBatch:
        """Returns the next batch. Raises StopIteration at the end of the pass."""
        return cast(DataBatch, next(self))

    def getdata(self) -> list[Any]:
        """Returns a list with the current batch's data tensor."""
        return self._batch().data

    def getlabel(self) -> list[Any]:
        """Returns a list with the current batch's label tensor."""
        return self._batch().label

    def getpad(self) -> int:
        """Returns the number of padding rows at the end of the current batch."""
        return self._batch().pad

    def getindex(self) -> None:
        """Returns None, as MXNet's DataLoaderIter does."""

    def _batch(self) -> DataBatch:
        if self._current is None:
            raise Error("there is no batch in hand: call iter_next first, or reset at the end of a pass")
        return self._current


def _pair(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        values = [batch[name] for name in sorted(batch, key=lambda name: name == "label")]
        found = f"the fields {list(batch)}"
    else:
        values = list(batch) if isinstance(batch, list | tuple) else [batch]
        found = f"{len(values)} values" if len(values) != 1 else "one value"
    if len(values) != 2:
        raise SpecError(f"DataIter needs batches of (data, label), but the loader's have {found}")
    return _tensor(values[0]), _tensor(values[1])


def _tensor(value: Any) -> Any:
    if hasattr(value, "shape"):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise SpecError("DataIter needs numbers, but a field has bytes, text or objects: decode it with ops")
    return array


def _padded_rows(batch: Any) -> int:
    """Returns the number of rows that the loader has put at the end as padding."""
    valid = getattr(batch, "valid", None)
    return 0 if valid is None or valid[-1] else len(valid) - len(np.trim_zeros(valid, "b"))


def _large_change(before: Any, after: Any) -> str | None:
    """Describes a value that the cast has changed by 1 or more. Rounding a fraction is expected."""
    with suppress(TypeError):
        if np.can_cast(dtype_name(before.dtype), dtype_name(after.dtype)):
            return None
    return first_change(_on_host(before), _on_host(after), least=1)


def _on_host(tensor: Any) -> Any:
    if dtype_name(tensor.dtype) == "bfloat16":
        tensor = _cast(tensor, "float32")
    torch = imported("torch")
    return tensor.numpy(force=True) if torch and isinstance(tensor, torch.Tensor) else np.asarray(tensor)


def _cast(tensor: Any, dtype: Any) -> Any:
    torch = imported("torch")
    if torch is not None and isinstance(tensor, torch.Tensor):
        return tensor.to(dtype if isinstance(dtype, torch.dtype) else getattr(torch, np.dtype(dtype).name))
    return tensor.astype(dtype)
