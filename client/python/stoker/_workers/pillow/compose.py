"""Runs torchvision's Compose on one input, with quicker steps where there are any.

The transforms themselves are not patched, so they stay as they are for TorchScript and for other callers.
"""

import functools
import sys
import threading
from collections.abc import Sequence
from typing import Any

from .deferred_tensor import DeferredTensor, materialized
from .draws import Draws, as_float32
from .escape_analysis import collation, goes_straight_to_collation
from .policies import apply_policy
from .step_checks import checked
from .steps import STEPS, V1_STEPS, Step
from .stock import has_global_hooks, is_from_a_library, is_stock, is_untouched, package_of
from .tensors import CHANGE_VALUES, MAKE_TENSORS, defer_tensor
from .v2_dispatch import direct_step

Plan = tuple[str, Step | None]
"""The name of a stock transform, and the quicker step for it if there is one."""

_NO_PLAN: Plan = ("", None)
_plans: dict[type, tuple[tuple[Any, ...], Plan]] = {}
"""Maps a class to the members that it had when its plan was made, and to that plan."""
_per_thread = threading.local()


def _run_nested(transform: Any, value: Any, draws: Draws) -> Any:
    return _run(transform.transforms, value, draws) if type(transform.transforms) is list else NotImplemented


def _random_apply(includes_p: bool, transform: Any, value: Any, draws: Draws) -> Any:
    if type(transform.p) not in (int, float) or type(transform.transforms) is not list:
        return NotImplemented
    draw, limit = draws.uniform(), as_float32(transform.p)
    applies = draw <= limit if includes_p else draw < limit
    return _run(transform.transforms, value, draws) if applies else value


def _step_for(kind: type) -> Step | None:
    if not kind.__module__.startswith("torchvision."):
        return None
    is_v2 = ".v2." in kind.__module__
    if step := (STEPS if is_v2 else V1_STEPS).get(kind.__name__):
        return checked(step, kind)
    if kind.__name__ == "Compose":
        return _run_nested
    if kind.__name__ == "RandomApply":
        return functools.partial(_random_apply, not is_v2)
    if kind.__name__ in ("AutoAugment", "RandAugment", "TrivialAugmentWide"):
        return checked(apply_policy, kind) if is_v2 else apply_policy
    return direct_step(kind) if is_v2 else None


def _plan_for(transform: Any) -> Plan:
    kind = type(transform)
    known = _plans.get(kind)
    if known is None and not is_from_a_library(kind):
        return _NO_PLAN
    # A program may replace a method at any time.
    members = tuple(kind.__dict__.values())
    if known is None or known[0] != members:
        known = _plans[kind] = members, (kind.__name__, _step_for(kind)) if is_stock(kind) else _NO_PLAN
    return known[1] if known[1] is not _NO_PLAN and is_untouched(transform) else _NO_PLAN


def _run(transforms: Sequence[Any], value: Any, draws: Draws) -> Any:
    """Applies the transforms in turn. The result may be a DeferredTensor."""
    position = 0
    while position < len(transforms):
        transform = transforms[position]
        name, step = _plan_for(transform)
        result: Any = NotImplemented
        end = position + 1
        if name in MAKE_TENSORS:
            while end < len(transforms) and _plan_for(transforms[end])[0] in CHANGE_VALUES:
                end += 1
            result = defer_tensor(transforms[position:end], value) or NotImplemented
        elif step is not None:
            result = step(transform, value, draws)
        if result is NotImplemented:
            result, end = transform(materialized(value)), position + 1
        value, position = result, end
    return value


def patch_transforms(module: Any) -> None:
    """Replaces `Compose.__call__` in the module of either version of the transforms."""
    stock_call = module.Compose.__call__
    if package_of(stock_call) not in ("torch", "torchvision"):
        return
    torch = sys.modules["torch"]
    is_compiling = getattr(torch.compiler, "is_compiling", bool)

    def run(compose: Any, value: Any) -> Any:
        if is_compiling() or _plan_for(compose)[0] != "Compose":
            return stock_call(compose, value)
        transforms = compose.transforms
        if (
            type(transforms) is not list
            or has_global_hooks()
            or torch.get_default_dtype() is not torch.float32
        ):
            return stock_call(compose, value)
        if (draws := _per_thread.__dict__.get("draws")) is None:
            draws = _per_thread.draws = Draws()
        result = _run(transforms, value, draws)
        if type(result) is DeferredTensor:
            # The frame in between is that of call_v1 or call_v2.
            if not goes_straight_to_collation(compose, sys._getframe(2)):
                return result.make()
            # The decoding is then charged to this sample, and a crash or a stall in it names the sample.
            result.pixels.compute()
            collation.has_met_deferred = True
        return result

    arrays = (torch.Tensor, sys.modules["numpy"].ndarray)

    def call_v1(compose: Any, img: Any) -> Any:
        # v1's quicker steps are all for images, and even the search for them would slow a small tensor.
        if type(img) in arrays:
            steps = compose.transforms
            if type(steps) is not list or not steps or type(steps[0]).__name__ != "ToPILImage":
                return stock_call(compose, img)
        return run(compose, img)

    def call_v2(compose: Any, *inputs: Any, **keywords: Any) -> Any:
        if len(inputs) != 1 or keywords:
            return stock_call(compose, *inputs, **keywords)
        return run(compose, inputs[0])

    is_v1 = module.__name__ == "torchvision.transforms"
    module.Compose.__call__ = functools.wraps(stock_call)(call_v1 if is_v1 else call_v2)
