"""What a Loader's `device` option means in each framework."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .._shared.errors import SpecError
from .._shared.frameworks import Convert, ToJax, converter

if TYPE_CHECKING:
    from .._gpu.cuda import Cuda


def resolve_device(framework: str, device: Any) -> tuple[Convert, Cuda | None]:
    """Returns the function that makes the framework's tensors, and the CUDA device to upload to, if any."""
    convert = converter(framework)
    if device is None:
        return convert, None
    if framework == "jax":
        return ToJax(_jax_device(device)), None
    if framework == "torch":
        return convert, _torch_device(device)
    if str(device) != "cpu":
        raise SpecError(
            f'device must be "cpu" with framework="{framework}", not {device!r}: '
            'choose "torch" or "jax", or move the batch in the training loop'
        )
    return convert, None


def _torch_device(given: Any) -> Cuda | None:
    import torch

    try:
        device = torch.device("cuda", given) if type(given) is int else torch.device(given)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SpecError(f'device must be "cpu", "cuda" or "cuda:N", not {given!r}')
    if device.type == "cpu":
        return None

    from .._gpu import cuda

    count = cuda.Cuda.count()
    if count == 0:
        raise SpecError(
            f'device is "{device}", but torch {torch.__version__} finds no CUDA device: '
            "check the driver, CUDA_VISIBLE_DEVICES, and that torch is a CUDA build"
        )
    if device.index is not None and device.index >= count:
        raise SpecError(f'device is "{device}", but the last CUDA device is cuda:{count - 1}')
    return cuda.Cuda(device.index)


def _jax_device(given: Any) -> Any:
    jax = sys.modules["jax"]
    if isinstance(given, jax.Device | jax.sharding.Sharding):
        return given
    platform, colon, index = str(given).partition(":")
    if not platform.isalpha() or (colon and not index.isdecimal()):
        raise SpecError(f'device must be a JAX device, a sharding or a name such as "cuda:0", not {given!r}')
    try:
        devices = jax.local_devices(backend=platform)
    except RuntimeError as error:
        raise SpecError(f"device is {given!r}, which JAX does not have: {error}") from None
    if int(index or 0) >= len(devices):
        raise SpecError(f"device is {given!r}, but JAX's last is {platform}:{len(devices) - 1}")
    return devices[int(index or 0)]
