"""Prepares a user's tokenizer for the helper processes that run it."""

import io
import os
import pickle
from typing import Any

import cloudpickle

from .._shared.errors import SpecError, summary


class _Pickle(bytes):
    def __repr__(self) -> str:
        return f"<a pickle of {len(self)} bytes>"


class _TokenizerPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        # gigatoken's tokenizers do not pickle, but keep the tokenizer.json that they were made from.
        if kind.__module__.startswith("gigatoken.") and (
            text := getattr(value, "__dict__", {}).get("_hf_json")
        ):
            return kind.from_json, (text,)
        # The pickle of a Tokenizer of tokenizers lacks this setting.
        if kind.__module__ == "tokenizers" and getattr(value, "encode_special_tokens", None) is True:
            return (
                pickle.loads,
                (pickle.dumps(value),),
                True,
                None,
                None,
                lambda copy, state: setattr(copy, "encode_special_tokens", state),
            )
        return super().reducer_override(value)


def tokenizer_option(tokenizer: Any) -> Any:
    """Returns what a spec has for a tokenizer: its path, or its pickle. Raises SpecError."""
    if tokenizer is None or isinstance(tokenizer, str | bytes | os.PathLike):
        return tokenizer
    if not callable(tokenizer) and not any(hasattr(tokenizer, name) for name in ("encode", "compile")):
        raise SpecError(
            f"tokenizer must be a path, a tokenizer or a function, not a {type(tokenizer).__name__}"
        )
    # Importing Transformers takes seconds, and its tokenizers leave the work to one of tokenizers. But only
    # a call tells that one of split_special_tokens.
    if hasattr(tokenizer, "backend_tokenizer") and not getattr(tokenizer, "split_special_tokens", False):
        tokenizer = tokenizer.backend_tokenizer
    file = io.BytesIO()
    try:
        _TokenizerPickler(file).dump(tokenizer)
    except Exception as error:
        raise SpecError(
            f"tokenizer cannot be pickled ({summary(error)}): give a function that loads it at its first call"
        ) from error
    return {"pickle": _Pickle(file.getvalue())}
