"""Keeps an op or a source equal to its pickle from a release that had fewer options."""

import inspect
from collections.abc import Callable
from typing import Any


def non_default_options(function: Callable[..., Any], /, **options: Any) -> dict[str, Any]:
    """Returns the options that differ from the defaults of the function's arguments of the same names."""
    defaults = {name: argument.default for name, argument in inspect.signature(function).parameters.items()}
    return {
        name: value
        for name, value in options.items()
        if type(value) is not type(defaults[name]) or value != defaults[name]
    }
