"""Views a NumPy array as a framework's tensor. The tensor keeps the array alive, and so its slot."""

import importlib
import sys
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .changed_values import first_change
from .errors import SpecError, Warnings


class Convert(Protocol):
    def __call__(self, array: NDArray[Any], bfloat16: bool, field: str = "") -> Any:
        """Returns a tensor. `bfloat16` says how to read uint16, and `field` names the array in warnings."""


def dtype_name(dtype: Any) -> str:
    """Returns a name such as "float32", given that name or the dtype of any framework."""
    return str(np.dtype(dtype) if isinstance(dtype, type) else dtype).rpartition(".")[2]


def to_numpy(array: NDArray[Any], bfloat16: bool, field: str = "") -> Any:
    if not bfloat16:
        return array
    try:
        return array.view(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise SpecError("NumPy has no bfloat16: install ml_dtypes, or choose another framework") from None


def to_torch(array: NDArray[Any], bfloat16: bool, field: str = "") -> Any:
    torch = sys.modules.get("torch") or importlib.import_module("torch")
    return torch.from_numpy(array.view("int16")).view(torch.bfloat16) if bfloat16 else torch.from_numpy(array)


class ToJax:
    """Converts one loader's arrays. It warns once for each field that JAX changes by narrowing to 32 bits."""

    def __init__(self, device: Any = None) -> None:
        self._device = device
        self._warnings = Warnings()

    def __call__(self, array: NDArray[Any], bfloat16: bool, field: str = "") -> Any:
        jax = sys.modules["jax"]
        if array.itemsize >= 8 and field not in self._warnings:
            self._check(array, jax.dtypes.canonicalize_dtype(array.dtype), field)
        # On the CPU this shares aligned memory. Elsewhere JAX keeps the array until its copy is done.
        return jax.device_put(to_numpy(array, bfloat16), self._device)

    def _check(self, array: NDArray[Any], dtype: np.dtype[Any], field: str) -> None:
        if dtype == array.dtype:
            return
        with np.errstate(over="ignore"):
            change = first_change(array, array.astype(dtype))
        if change:
            self._warnings.log(
                field,
                f"JAX narrows {field or 'an array of the batch'} from {array.dtype} to {dtype}, and "
                f'{change}. Call jax.config.update("jax_enable_x64", True) to keep the values, or make them '
                f"{dtype} yourself, as ops.cast does",
            )


def to_paddle(array: NDArray[Any], bfloat16: bool, field: str = "") -> Any:
    paddle = sys.modules["paddle"]
    if bfloat16:
        return to_paddle(array.view("int16"), False).view(paddle.bfloat16)
    return paddle.utils.dlpack.from_dlpack(np.asarray(array, order="C").__dlpack__())


def converter(framework: str) -> Convert:
    """Imports the framework, and returns its converter. Raises SpecError if it is unknown or missing."""
    known: dict[str, Convert] = {"numpy": to_numpy, "torch": to_torch, "jax": ToJax(), "paddle": to_paddle}
    if not isinstance(framework, str) or framework not in known:
        raise SpecError(f"framework must be numpy, torch, jax or paddle, not {framework!r}")
    try:
        importlib.import_module(framework)
    except ImportError as error:
        raise SpecError(f"framework is {framework!r}, which cannot be imported: {error}") from error
    return known[framework]
