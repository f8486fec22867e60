"""Tells whether a library's function or transform will run that library's own code, and nothing else."""

import functools
import re
import sys
import types
from typing import Any

_TRUSTED = ("builtins", "stoker", "timm", "torch", "torchvision", "typing")
_FUNCTIONAL_MODULES = (
    "torchvision.transforms.functional",
    "torchvision.transforms._functional_pil",
    "torchvision.transforms._functional_tensor",
    "torchvision.transforms.v2.functional",
)
_CALL_PATH = re.compile("^__|call|forward")
_METHODS = frozenset(
    (
        *("forward", "get_params", "make_params", "transform", "_get_params", "_transform"),
        *("_augmentation_space", "_flatten_and_extract_image_or_video", "_get_random_item"),
        "_unflatten_and_insert_image_or_video",
    )
)


def package_of(function: Any) -> str:
    """Returns the package that a callable's code is from. A replacement may copy a name, but not this."""
    function = function.__func__ if isinstance(function, staticmethod | classmethod) else function
    is_plain = isinstance(function, types.FunctionType)
    module = function.__globals__.get("__name__", "") if is_plain else type(function).__module__
    return str(module).partition(".")[0]


def _has_only_library_code(namespace: Any) -> bool:
    # Libraries add methods to torch's Module, as Transformers does when it makes a model. A transform runs
    # only those through which it is called.
    is_base = namespace is sys.modules["torch.nn.modules.module"].Module
    members = [each for name, each in vars(namespace).items() if not is_base or _CALL_PATH.search(name)]
    return all(
        package_of(each) in _TRUSTED for each in members if callable(each) and not isinstance(each, type)
    )


@functools.cache
def _functionals_are_stock() -> bool:
    modules = [sys.modules[name] for name in _FUNCTIONAL_MODULES if name in sys.modules]
    return all(map(_has_only_library_code, modules))


def is_from_a_library(kind: type) -> bool:
    return str(kind.__module__).startswith(("torchvision.transforms.", "timm.data.transforms"))


def is_stock(kind: type) -> bool:
    """Returns whether the class is one of torchvision's or timm's transforms, with its code unchanged."""
    return (
        is_from_a_library(kind)
        and all(map(_has_only_library_code, kind.__mro__))
        and _functionals_are_stock()
    )


def has_global_hooks() -> bool:
    modules = sys.modules["torch.nn.modules.module"]
    return bool(modules._global_forward_hooks or modules._global_forward_pre_hooks)


def is_untouched(transform: Any) -> bool:
    """Returns whether the object has no hook, and no method of its own."""
    attributes = transform.__dict__
    hooked = attributes.get("_forward_hooks") or attributes.get("_forward_pre_hooks")
    return not hooked and attributes.keys().isdisjoint(_METHODS)
