"""The ops on text."""

from typing import Any

from .._trainer.tokenizers import tokenizer_option
from ._op import Op, make_op


def tokenize(tokenizer: Any) -> Op:
    """Turns text into the int64 ids of its tokens. A batch has a list of them, unless `pad_sequence` follows.

    Args:
        tokenizer: The path of a tokenizer.json, a tokenizer of tokenizers, Transformers, tiktoken or
            gigatoken, or any function from a text to its ids. It neither pads nor truncates.
    """
    return make_op("tokenize", tokenizer=tokenizer_option(tokenizer))
