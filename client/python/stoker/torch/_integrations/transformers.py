"""Lets Hugging Face's Trainer read from Stoker's loaders."""

from __future__ import annotations

import copy
import functools
import json
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from torch.utils.data import BatchSampler, RandomSampler, SequentialSampler

from ..._shared.batch import Batch
from ..._shared.errors import SpecError, warn
from ..._state.rank_states import gather_states
from ..._trainer.loader import Loader
from .._trainer.installation import install_for
from .._trainer.loader import DataLoader
from .accelerated import AcceleratedLoader
from .prepare import accelerate

if TYPE_CHECKING:
    _Trainer = Any
else:
    _Trainer = object

_STREAM_STATE_FILE = "stoker_stream.json"


class TrainerMixin(_Trainer):
    """Makes Hugging Face's Trainer load through Stoker.

    List it first: `class Trainer(stoker.torch.TrainerMixin, transformers.Trainer)`. An ordinary dataset is
    loaded with the Trainer's own sampler, collator and `dataloader_*` arguments. A stoker.Loader or a
    stoker.torch.DataLoader may also take the place of any dataset.
    """

    _stoker_stream: AcceleratedLoader | None = None
    """The training loader if it reads a stream, whose position does not follow from the step count."""

    def get_train_dataloader(self) -> Any:
        """Prepares `train_dataset` if it is one of Stoker's loaders, and else asks the Trainer."""
        loader = self.train_dataset
        if not isinstance(loader, Loader | DataLoader):
            return install_for(super().get_train_dataloader())
        if isinstance(loader, Loader) and loader._options["last_batch"] == "rollover":
            raise SpecError('the Trainer needs epochs of equal length, so last_batch cannot be "rollover"')
        prepared = _prepared(
            self, _grouped_by_length(self, loader), self._train_batch_size, "per_device_train_batch_size"
        )
        self._stoker_stream = prepared if isinstance(loader, Loader) and loader._session.is_stream else None
        return prepared

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Prepares the given, named or default evaluation set if it is a loader, or asks the Trainer."""
        loader = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(loader, str):
            loader = self.eval_dataset[loader]
        if not isinstance(loader, Loader | DataLoader):
            return install_for(super().get_eval_dataloader(eval_dataset))
        return _for_evaluation(self, loader)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Prepares `test_dataset` if it is one of Stoker's loaders, and else asks the Trainer."""
        if not isinstance(test_dataset, Loader | DataLoader):
            return install_for(super().get_test_dataloader(test_dataset))
        return _for_evaluation(self, test_dataset)

    def train(self, *arguments: Any, **options: Any) -> Any:
        """Trains as the Trainer does. To resume, a loader skips ahead without reading samples if it can."""
        # To resume, the Trainer hands its loader to this function, and has no method to override for it.
        module: Any = import_module("transformers.trainer")
        original = module.skip_first_batches

        def skip_first_batches(loader: Any, num_batches: int = 0) -> Any:
            if not isinstance(loader, AcceleratedLoader):
                return install_for(original(loader, num_batches))
            loader._skip(num_batches)
            return loader

        module.skip_first_batches = skip_first_batches
        try:
            return super().train(*arguments, **options)
        finally:
            module.skip_first_batches = original

    def _save_rng_state(self, output_dir: str) -> None:
        # Unlike a callback, this runs on every rank before the checkpoint is complete.
        super()._save_rng_state(output_dir)
        if self._stoker_stream is not None:
            state = gather_states(self._stoker_stream.state_dict())
            if self.args.should_save:
                Path(output_dir, _STREAM_STATE_FILE).write_text(json.dumps(state))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self._stoker_stream is None or checkpoint is None or self.args.ignore_data_skip:
            return
        if (path := Path(checkpoint, _STREAM_STATE_FILE)).exists():
            self._stoker_stream.load_state_dict(json.loads(path.read_bytes()))


def _grouped_by_length(trainer: Any, loader: Loader | DataLoader[Any]) -> Loader | DataLoader[Any]:
    """Returns a loader with the Trainer's sampler if that is to group by length, and else the same loader."""
    strategy = getattr(trainer.args, "train_sampling_strategy", None)
    # Before version 5, Transformers had a flag for it.
    if getattr(trainer.args, "group_by_length", False):
        strategy = "group_by_length"
    if strategy not in ("group_by_length", "batch_rebalance"):
        return loader
    has_plain_order = isinstance(loader, DataLoader) and type(loader.sampler) in (
        RandomSampler,
        SequentialSampler,
    )
    if strategy != "group_by_length" or not has_plain_order or loader.batch_size is None:
        warn(f"{strategy} is ignored, since the loader has its own order: give the Trainer the dataset")
        return loader
    grouped: Any = copy.copy(loader)
    sampler = trainer._get_train_sampler(grouped.dataset)
    vars(grouped).update(
        sampler=sampler, batch_sampler=BatchSampler(sampler, grouped.batch_size, grouped.drop_last)
    )
    # The copy describes its new sampler at its first use.
    vars(grouped).pop("_stoker_provenance", None)
    return cast(DataLoader[Any], grouped)


def _for_evaluation(trainer: Any, loader: Loader | DataLoader[Any]) -> AcceleratedLoader:
    prepared = _prepared(trainer, loader, trainer.args.eval_batch_size, "per_device_eval_batch_size")
    # Every evaluation then has the same draws, also after a resume.
    prepared.set_epoch(0)
    return prepared


def _prepared(trainer: Any, loader: Loader | DataLoader[Any], size: int, option: str) -> AcceleratedLoader:
    # The Trainer weighs its losses, and counts its samples, by its own batch size.
    if loader.batch_size not in (None, size):
        raise SpecError(
            f"the loader has batch_size {loader.batch_size}, but {option} makes batches of {size}: "
            "set them to agree"
        )
    if not isinstance(loader, Loader) or loader._collates:
        return accelerate(loader, trainer.accelerator)
    trainer._set_signature_columns_if_needed()
    parameters = trainer._signature_columns if trainer.args.remove_unused_columns else None
    return accelerate(loader, trainer.accelerator, functools.partial(_as_inputs, parameters))


def _as_inputs(parameters: Collection[str] | None, batch: Any) -> Any:
    """Returns the fields that the Trainer's own collator would give a model with these parameters."""
    if not isinstance(batch, Batch):
        raise SpecError(
            "the Trainer needs batches with named fields: give samples that are dicts, and no output"
        )
    inputs = copy.copy(batch)
    if parameters is not None:
        for name in batch.keys() - parameters:
            del inputs[name]
    if "label" in inputs:
        inputs.setdefault("labels", inputs.pop("label"))
    return inputs
