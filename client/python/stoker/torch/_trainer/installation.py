"""Makes torch's own DataLoader, and every subclass of it, iterate through Stoker."""

import functools
import json
import numbers
import os
import weakref
from dataclasses import dataclass, field
from typing import Any

import torch.utils.data
from torch.utils.data.dataloader import _BaseDataLoaderIter

from ..._client import MAX_ROWS, MAX_WORKERS, check_recovery, start_daemon
from ..._shared.errors import Error, SpecError, warn
from .._state.progress import Progress
from .._state.sampler_rng_state import SamplerRngState
from .iterator import LoaderIterator
from .options import Options
from .queues import QueuePool

_RUN_VARIABLE = "STOKER_RUN"
"""`stoker run` sets it to the options of `install`, as JSON."""


@dataclass
class _Adopted:
    """What Stoker keeps for one of torch's loaders. The loader's own attributes stay as they are."""

    queues: QueuePool = field(default_factory=QueuePool)
    progress: Progress = field(default_factory=Progress)
    is_left_to_torch: bool = False


_adopted: dict[int, _Adopted] = {}
_installations: list["Installation"] = []
_originals: dict[str, Any] = {}
"""torch's own methods, while Stoker's replace them."""


class Installation:
    """What `stoker.torch.install` returns. Leaving its `with` block undoes it."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options

    def uninstall(self) -> None:
        """Leaves later iterators to torch, or to an earlier installation. Existing iterators go on."""
        if self not in _installations:
            return
        _installations.remove(self)
        if not _installations:
            torch.utils.data.DataLoader._get_iterator = _originals["_get_iterator"]
            _BaseDataLoaderIter.__init__ = _originals["__init__"]

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *exception: object) -> None:
        self.uninstall()


def install(**options: Any) -> Installation:
    """Makes every torch DataLoader with workers, of any subclass, iterate through Stoker from now on.

    The options `native`, `restarts`, `on_error`, `max_errors` and `timeout` are those of Stoker's DataLoader,
    and replace each loader's own. A loader that Stoker cannot serve is left to torch, with a warning that
    says why. Call `uninstall` on the result to undo this, or use the result as a context manager.
    """
    if unknown := sorted(options.keys() - set(Options._fields)):
        raise SpecError(f"install has no option {unknown[0]}; it takes {', '.join(Options._fields)}")
    checked = Options(**options)
    check_recovery(checked.recovery())
    timeout: Any = checked.timeout
    if not isinstance(timeout, numbers.Real) or not float(timeout) >= 0:
        raise SpecError(f"timeout must be a number of seconds, or 0 for no limit, not {timeout!r}")
    if not _installations:
        _originals.update(
            _get_iterator=torch.utils.data.DataLoader._get_iterator, __init__=_BaseDataLoaderIter.__init__
        )
        torch.utils.data.DataLoader._get_iterator = _get_iterator
        _BaseDataLoaderIter.__init__ = _init_iterator
    _installations.append(Installation({**(installed_options() or {}), **options}))
    return _installations[-1]


def installed_options() -> dict[str, Any] | None:
    """Returns the options of the latest installation, or None if there is none."""
    return _installations[-1]._options if _installations else None


def install_under_stoker_run() -> None:
    if options := os.environ.get(_RUN_VARIABLE):
        install(**json.loads(options))


def _adopt(loader: Any) -> _Adopted:
    if id(loader) not in _adopted:
        _adopted[id(loader)] = _Adopted()
        finalizer: Any = weakref.finalize(loader, functools.partial(_adopted.pop, id(loader)))
        finalizer.atexit = False
    return _adopted[id(loader)]


def _leave_to_torch(loader: Any, why: object) -> None:
    adopted = _adopt(loader)
    if not adopted.is_left_to_torch:
        adopted.is_left_to_torch = True
        reason = str(why).partition("\n")[0]
        warn(f"the {type(loader).__name__} of {type(loader.dataset).__name__} is left to torch: {reason}")


def _check_can_serve(loader: Any, options: Options) -> None:
    """Raises the errors that can be found before the sampler is read."""
    if loader.num_workers > MAX_WORKERS:
        raise SpecError(f"it has {loader.num_workers} workers, and a queue has at most {MAX_WORKERS}")
    if (
        (size := getattr(loader.batch_sampler, "batch_size", None))
        and isinstance(size, int)
        and size > MAX_ROWS
    ):
        raise SpecError(f"its batches have {size} samples, and a queue's have at most {MAX_ROWS}")
    options.check(loader)
    start_daemon()


def _serve(loader: Any, given: dict[str, Any]) -> LoaderIterator | None:
    """Returns Stoker's iterator for one of torch's loaders, or None if the loader is left to torch."""
    if loader.num_workers == 0 or (adopted := _adopt(loader)).is_left_to_torch:
        return None
    options = Options(**{"timeout": loader.timeout, **given})
    rng_state = SamplerRngState(loader)
    before = rng_state.states(rng_state.names)
    try:
        _check_can_serve(loader, options)
        return adopted.progress.lock.call(
            LoaderIterator, loader, options, adopted.queues, adopted.progress, True
        )
    except Error as error:
        rng_state.set_states(before)
        _leave_to_torch(loader, error)
        return None


def _get_iterator(loader: Any) -> Any:
    """Replaces DataLoader._get_iterator."""
    iterator = _serve(loader, installed_options() or {}) if _installations else None
    return _originals["_get_iterator"](loader) if iterator is None else iterator


class _ServedDataLoader(torch.utils.data.DataLoader[Any]):
    def _get_iterator(self) -> Any:
        iterator = _serve(self, installed_options() or {})
        return super()._get_iterator() if iterator is None else iterator


def install_for(loader: Any) -> Any:
    """Does what `install` does for this loader, which Accelerate may have wrapped, and returns it."""
    inner = getattr(loader, "base_dataloader", loader)
    if type(inner) is torch.utils.data.DataLoader:
        inner.__class__ = _ServedDataLoader
    elif (
        isinstance(inner, torch.utils.data.DataLoader)
        and inner.num_workers
        and not (_installations or isinstance(inner, _ServedDataLoader))
    ):
        _leave_to_torch(inner, "it is of a class of its own, which needs stoker.torch.install()")
    return loader


def _init_iterator(iterator: Any, loader: Any) -> None:
    """Replaces the base constructor of all iterators, to notice those that Stoker was not asked for."""
    _originals["__init__"](iterator, loader)
    if _installations and loader.num_workers > 0 and not isinstance(iterator, LoaderIterator):
        _leave_to_torch(loader, f"it makes an iterator of its own, a {type(iterator).__name__}")
