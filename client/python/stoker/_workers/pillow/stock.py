"""Tells whether a transform will run its library's own code, and nothing else."""

import functools
import sys
import types
from typing import Any

_LIBRARIES = ("torch", "torchvision", "timm")
_FUNCTIONAL_MODULES = (
    "torchvision.transforms.functional",
    "torchvision.transforms._functional_pil",
    "torchvision.transforms._functional_tensor",
    "torchvision.transforms.v2.functional",
)
_METHODS = frozenset(("forward", "get_params", "make_params", "transform", "_get_params", "_transform"))


def _has_only_library_code(namespace: Any) -> bool:
    """A replaced function may pass for the original by its name, but not by its globals."""
    functions = (getattr(member, "__func__", member) for member in vars(namespace).values())
    homes = (
        each.__globals__.get("__name__", "") for each in functions if isinstance(each, types.FunctionType)
    )
    return all(home.partition(".")[0] in (*_LIBRARIES, "stoker", "typing") for home in homes)


@functools.cache
def _functionals_are_stock() -> bool:
    return all(
        _has_only_library_code(sys.modules[name]) for name in _FUNCTIONAL_MODULES if name in sys.modules
    )


def stock_name(kind: type) -> str:
    """Returns the name of one of torchvision's or timm's transforms, unless its code has been changed."""
    if not kind.__module__.startswith(("torchvision.transforms.", "timm.data.transforms")):
        return ""
    return (
        kind.__name__ if all(map(_has_only_library_code, kind.__mro__)) and _functionals_are_stock() else ""
    )


def has_global_hooks() -> bool:
    modules = sys.modules["torch.nn.modules.module"]
    return bool(modules._global_forward_hooks or modules._global_forward_pre_hooks)


def is_untouched(transform: Any) -> bool:
    """Returns whether the object has no hook, and no method of its own."""
    attributes = transform.__dict__
    hooked = attributes.get("_forward_hooks") or attributes.get("_forward_pre_hooks")
    return not hooked and attributes.keys().isdisjoint(_METHODS)
