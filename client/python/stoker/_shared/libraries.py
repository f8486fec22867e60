"""Recognises libraries and their objects without importing them."""

import os
import random
import sys
from typing import Any

import numpy as np


def imported(name: str) -> Any:
    """Returns the module, or None if it has not been imported or another thread is still importing it."""
    module = sys.modules.get(name)
    return None if getattr(getattr(module, "__spec__", None), "_initializing", False) else module


def is_from(value: Any, *packages: str) -> bool:
    """Returns whether one of the packages defines the value's class or a base of it."""
    return any(str(kind.__module__).partition(".")[0] in packages for kind in type(value).__mro__)


def is_installed(path: str) -> bool:
    """Returns whether the file belongs to an installed package, and so is not the user's own code."""
    return "/site-packages/" in path or "/dist-packages/" in path


def is_library(path: str) -> bool:
    """Returns whether the file belongs to an installed package or to the standard library."""
    return is_installed(path) or path.startswith(os.path.dirname(os.__file__) + os.sep)


def global_generators() -> dict[int, tuple[Any, str]]:
    """Maps the id of each random generator that workers seed to its module and its name there."""
    homes = [(random, "_inst"), (np.random.mtrand, "_rand"), (imported("torch"), "default_generator")]
    return {id(getattr(module, name)): (module, name) for module, name in homes if module}


def is_plain_tensor(value: Any, torch: Any) -> bool:
    """Returns whether the value is a dense CPU tensor, with nothing attached that a copy would lose."""
    dense = type(value) is torch.Tensor and value.is_cpu and value.layout is torch.strided
    return dense and not (value.requires_grad or value.is_quantized or value.is_nested or value.__dict__)
