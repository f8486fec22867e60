"""Runs torchvision's Compose on one image with quicker steps, and with less of v2's dispatch.

Only Compose itself is patched, so the transforms stay as they are for TorchScript and for other callers.
"""

import functools
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from . import steps
from .checks import check
from .deferred_tensor import DeferredTensor, made
from .draws import Draws, as_float32
from .handover import goes_straight_to_collation
from .probes import noise
from .steps import Step
from .stock import has_global_hooks, is_untouched, stock_name
from .tensors import CHANGE_VALUES, MAKE_TENSORS, defer_tensor

_PROBE_SIZES = ((37, 29), (37, 29), (40, 64), (150, 9))
_per_thread = threading.local()


def _is_rgb_image(value: Any) -> bool:
    """Transparency is left out, since Pillow's versions differ in how they pass it on."""
    is_pillows = type(value).__module__.startswith("PIL.") and hasattr(type(value), "_stoker_core")
    return is_pillows and value.mode == "RGB" and "transparency" not in value.info


def _label(transform: Any) -> str:
    return ("v2." if ".v2." in type(transform).__module__ else "") + type(transform).__name__


def _agrees(step: Step, transform: Any, draws: Draws) -> bool:
    """Compares the results and the draws, for a few seeds. It leaves torch's generator as it was."""
    generator = sys.modules["torch"].default_generator
    saved = generator.get_state()

    def outcome(seed: int, run: Callable[[Any], Any]) -> Any:
        image = sys.modules["PIL.Image"].Image()._new(noise("RGB", _PROBE_SIZES[seed]).copy())
        image.info["probe"] = seed
        generator.manual_seed(seed)
        result = run(image)
        return result and (
            result.size,
            result.mode,
            result.info,
            result.tobytes(),
            result is image,
            draws.uniform(),
        )

    try:
        for seed in range(len(_PROBE_SIZES)):
            ours = outcome(seed, lambda image: step(transform, image, draws))
            if ours is not None and ours != outcome(seed, transform):
                return False
    finally:
        generator.set_state(saved)
    return True


def _checked(step: Step) -> Step:
    usable: bool | None = None

    def run(transform: Any, value: Any, draws: Draws) -> Any:
        nonlocal usable
        if not _is_rgb_image(value):
            return None
        if usable is None:
            usable = check(_label(transform), lambda: _agrees(step, transform, draws), "torchvision")
        return step(transform, value, draws) if usable else None

    return run


def _run_nested(transform: Any, value: Any, draws: Draws) -> Any:
    return _run(transform.transforms, value, draws) if type(transform.transforms) is list else None


def _random_apply(includes_p: bool, transform: Any, value: Any, draws: Draws) -> Any:
    if type(transform.p) not in (int, float) or type(transform.transforms) is not list:
        return None
    draw, limit = draws.uniform(), as_float32(transform.p)
    applies = draw <= limit if includes_p else draw < limit
    return _run(transform.transforms, value, draws) if applies else value


def _direct_v2_step(kind: Any, v2: Any) -> Step | None:
    """Returns a step that skips the search for inputs, if the class has one of v2's two stock `forward`s."""
    module = v2._transform
    is_random = kind.forward is module._RandomApplyTransform.forward
    names = ("check_inputs", "make_params", "transform")
    if not (is_random or kind.forward is module.Transform.forward) or not all(
        hasattr(kind, n) for n in names
    ):
        return None
    checks_nothing = kind.check_inputs is module.Transform.check_inputs
    tensor = sys.modules["torch"].Tensor

    def run(transform: Any, value: Any, draws: Draws) -> Any:
        if not (type(value) in (tensor, DeferredTensor) or _is_rgb_image(value)):
            return None
        if is_random and type(transform.p) not in (int, float):
            return None
        if not checks_nothing:
            transform.check_inputs([value := made(value)])
        if is_random and not steps.happens(transform, draws):
            return value
        inputs = [made(value)]
        needed = transform._needs_transform_list(inputs)[0]
        parameters = transform.make_params(inputs if needed else [])
        return transform.transform(inputs[0], parameters) if needed else inputs[0]

    return run


def _keep_pure_tensor(transform: Any, value: Any, draws: Draws) -> Any:
    is_pure = type(value) is DeferredTensor and value.table.tensor_class is sys.modules["torch"].Tensor
    return value if is_pure else None


@functools.lru_cache(256)
def _plan_for(kind: Any) -> tuple[str, Step | None]:
    """Returns the class's name if it is stock, and the quicker step for it if there is one."""
    name = stock_name(kind)
    if not name or not kind.__module__.startswith("torchvision."):
        return name, None
    is_v2 = ".v2." in kind.__module__
    if step := (steps.STEPS if is_v2 else steps.V1_STEPS).get(name):
        return name, _checked(step)
    if name == "Compose":
        return name, _run_nested
    if name == "RandomApply":
        return name, functools.partial(_random_apply, not is_v2)
    if name == "ToPureTensor":
        return name, _keep_pure_tensor
    return name, _direct_v2_step(kind, sys.modules["torchvision.transforms.v2"]) if is_v2 else None


def _changes_values(transform: Any) -> bool:
    return _plan_for(transform.__class__)[0] in CHANGE_VALUES and is_untouched(transform)


def _run(transforms: Sequence[Any], value: Any, draws: Draws) -> Any:
    """Applies the transforms in turn. The result may be a DeferredTensor."""
    position = 0
    while position < len(transforms):
        transform = transforms[position]
        name, step = _plan_for(transform.__class__)
        result, end = None, position + 1
        if name in MAKE_TENSORS and is_untouched(transform):
            while end < len(transforms) and _changes_values(transforms[end]):
                end += 1
            result = defer_tensor(transforms[position:end], value)
        elif step is not None and is_untouched(transform):
            result = step(transform, value, draws)
        if result is None:
            result, end = transform(made(value)), position + 1
        value, position = result, end
    return value


def patch_transforms(module: Any) -> None:
    """Takes the module of either version of the transforms."""
    compose_class = module.Compose
    stock_call = compose_class.__call__
    torch = sys.modules["torch"]

    @functools.wraps(stock_call)
    def call(compose: Any, *inputs: Any, **keywords: Any) -> Any:
        usual = len(inputs) == 1 and not keywords and _plan_for(compose.__class__)[0] == "Compose"
        if not usual or type(compose.transforms) is not list or not is_untouched(compose):
            return stock_call(compose, *inputs, **keywords)
        if has_global_hooks() or torch.get_default_dtype() is not torch.float32:
            return stock_call(compose, *inputs)
        if (draws := _per_thread.__dict__.get("draws")) is None:
            draws = _per_thread.draws = Draws()
        result = _run(compose.transforms, inputs[0], draws)
        if type(result) is DeferredTensor:
            if not goes_straight_to_collation(compose, sys._getframe(1)):
                return result.make()
            # The decoding is then charged to this sample, and a crash or a stall in it names the sample.
            result.pixels.compute()
        return result

    compose_class.__call__ = call
