"""Lets pickles that the first release wrote load, by restoring the private module names that they use."""

import sys
from types import ModuleType
from typing import Any

from .._shared.batch import BatchInfo
from .._trainer.epochs import NextEpoch
from .._trainer.fields import Field
from .._workers.lane import Lane, current_lane
from .data_iter import DataBatch, DataDesc
from .from_generator import GeneratorLoader, from_generator


def alias(module: str, **names: Any) -> None:
    """Makes pickle find these objects in `stoker.<module>`, which need not exist."""
    name = f"stoker.{module}"
    vars(sys.modules.setdefault(name, ModuleType(name))).update(names)


class Attributes:
    """Receives the attributes of an object whose class is gone, for its owner's `__setstate__` to read."""


class _ReleasedGeneratorLoader(GeneratorLoader):
    def __setstate__(self, old: dict[str, Any]) -> None:
        options = {name: old[f"_{name}"] for name in ("capacity", "timeout", "framework", "seed")}
        new = from_generator(use_multiprocess=old["_in_worker"], **options)
        # Only a loader for the CPU could be pickled. `columns` has been loaded as the setter that chose it.
        if recipe := old["_recipe"]:
            sizes = (
                (recipe.rows, recipe.drop_last)
                if recipe.columns is GeneratorLoader.set_sample_generator
                else ()
            )
            recipe.columns(new, recipe.reader, *sizes, places="cpu")
        vars(self).update(vars(new), _passes=old["_passes"])
        self.__class__ = GeneratorLoader  # type: ignore[assignment]


alias("_batch", Origin=BatchInfo)
alias("_data_iter", DataBatch=DataBatch, DataDesc=DataDesc)
alias("_epochs", NextEpoch=NextEpoch)
alias("_frameworks", to_numpy=None, to_torch=None, to_jax=None, to_paddle=None)
alias("_from_generator", from_generator=from_generator, GeneratorLoader=_ReleasedGeneratorLoader)
alias(
    "_generator_recipe",
    Recipe=Attributes,
    columns_of_samples=GeneratorLoader.set_sample_generator,
    columns_of_sample_list=GeneratorLoader.set_sample_list_generator,
    columns_of_batch=GeneratorLoader.set_batch_generator,
)
alias("_lane", Lane=Lane, current_lane=current_lane)
alias("_loader", Field=Field)
