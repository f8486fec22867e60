"""A replacement for torch.utils.data.DataLoader, and what trainers need of either loader."""

from ._loader import DataLoader
from ._prepare import prepare
from ._trainer import TrainerMixin

__all__ = ["DataLoader", "TrainerMixin", "prepare"]
