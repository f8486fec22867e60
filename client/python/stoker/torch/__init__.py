"""A replacement for torch.utils.data.DataLoader, and what trainers need of either loader."""

from .._shared.public_names import set_public_module as _set_public_module
from ._integrations import released_pickles as _released_pickles  # noqa: F401
from ._integrations.prepare import prepare
from ._integrations.transformers import TrainerMixin
from ._trainer.installation import install
from ._trainer.installation import install_under_stoker_run as _install_under_stoker_run
from ._trainer.loader import DataLoader

__all__ = ["DataLoader", "TrainerMixin", "install", "prepare"]

_set_public_module(globals())
_install_under_stoker_run()
