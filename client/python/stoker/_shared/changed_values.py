"""Finds the values that a cast or a conversion to an array changes, so that the user can be warned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import imported

_EXACT_IN_FLOAT64 = np.float64(2**53)


def first_change(before: NDArray[Any], after: NDArray[Any], least: float = 0) -> str | None:
    """Describes the first value that a cast has changed by at least `least`, if there is one."""
    with np.errstate(all="ignore"):
        # A cast back finds rounding, and a comparison finds a change of sign.
        restored = (after if before.dtype.kind == "c" else after.real).astype(before.dtype)
        changed = ((restored != before) | (after != before)) & ~(np.isnan(before) & np.isnan(after))
    if least and before.dtype.kind in "fc" and changed.any():
        changed &= ~(abs(np.where(changed, before, 0) - np.where(changed, after, 0)) < least)
    if not changed.any():
        return None
    index = np.unravel_index(changed.argmax(), changed.shape)
    where = f" at {list(map(int, index))}" if index else ""
    return f"{before[index].item()!r}{where} becomes {after[index].item()!r}"


def conversion_warning(value: Any, array: NDArray[Any]) -> str | None:
    """Says what was lost when NumPy made `array` from the value, in words that follow the value's name."""
    if isinstance(value, np.ma.MaskedArray) and value.recordmask.any():
        return (
            "is a masked array, whose mask is dropped, so the hidden values come as data: "
            "give its filled(...), and its mask as another field if you need that"
        )
    pillow = imported("PIL.Image")
    if pillow is not None and isinstance(value, pillow.Image) and value.mode in ("P", "PA"):
        return (
            "is a palette image, and comes as indices without their colours: "
            'give its convert("RGB"), or numpy.asarray(image) if you want the indices'
        )
    if isinstance(value, list | tuple):
        if array.ndim > 1:
            return next(filter(None, map(conversion_warning, value, array)), None)
        if array.dtype.kind in "SU" and any(isinstance(item, int | float | np.number) for item in value):
            return "mixes numbers with text, so the numbers become text: give them one type"
    return _rounded_integer(value, array)


def may_be_rounded(array: NDArray[Any]) -> NDArray[np.bool_]:
    """Returns True where a value is so large that float64 cannot hold every integer near it."""
    return np.greater_equal(abs(array), _EXACT_IN_FLOAT64)  # type: ignore[no-any-return]


def _rounded_integer(value: Any, array: NDArray[Any]) -> str | None:
    """Describes the first of the value's integers that the array has rounded, if there is one.

    That happens because NumPy's common type for int64 and floats, or for int64 and uint64, is float64.
    """
    if array.dtype not in (np.float64, np.complex128) or "int" not in str(getattr(value, "dtype", "int")):
        return None
    large = np.flatnonzero(may_be_rounded(array))
    if not large.size:
        return None
    items = value if isinstance(value, list | tuple) else np.asarray(value).reshape(-1)
    for index in large:
        exact, rounded = np.asarray(items[index]).item(), array.flat[index].item()
        if exact != rounded:
            return (
                f"has the integer {exact}, which becomes {rounded:.0f}, since only {array.dtype} can hold "
                "the values beside it: give all of them one integer type"
            )
    return None
