"""Calls a v2 transform's own methods on one image or tensor, without v2's search for inputs."""

import sys
from typing import Any

from .deferred_tensor import DeferredTensor, materialized
from .draws import Draws
from .steps import Step, happens, is_rgb_image


def _keep_pure_tensor(transform: Any, value: Any, draws: Draws) -> Any:
    is_pure = type(value) is DeferredTensor and value.table.tensor_class is sys.modules["torch"].Tensor
    return value if is_pure else NotImplemented


def direct_step(kind: Any) -> Step | None:
    """Returns None unless the class has one of v2's two stock `forward`s, with the public methods."""
    if kind.__name__ == "ToPureTensor":
        return _keep_pure_tensor
    module, tensor = sys.modules["torchvision.transforms.v2._transform"], sys.modules["torch"].Tensor
    is_random = kind.forward is module._RandomApplyTransform.forward
    if not (is_random or kind.forward is module.Transform.forward) or not hasattr(kind, "make_params"):
        return None
    checks_nothing = kind.check_inputs is module.Transform.check_inputs

    def run(transform: Any, value: Any, draws: Draws) -> Any:
        is_usual = type(value) in (tensor, DeferredTensor) or is_rgb_image(value)
        if not is_usual or (is_random and type(transform.p) not in (int, float)):
            return NotImplemented
        if not checks_nothing:
            transform.check_inputs([value := materialized(value)])
        if is_random and not happens(transform, draws):
            return value
        inputs = [materialized(value)]
        needed = transform._needs_transform_list(inputs)[0]
        parameters = transform.make_params(inputs if needed else [])
        return transform.transform(inputs[0], parameters) if needed else inputs[0]

    return run
