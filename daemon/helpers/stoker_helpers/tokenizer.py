"""Runs the user's tokenizer. daemon/helpers/tokenizer.cpp is the other end."""

import array
import functools
import itertools
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .conversation import Conversation, Ended, Refusal, describe_error, run

# Saved states depend on this text, so it must not change.
_PROBE = [
    "Stoker's loader isn't idle: 1234567 tokens, 3.14 GiB/s & UPPER-case too!",
    "def twice(x):\n\treturn  2 * x   # naïve café\r\n\n",
    "Größe, скорость, 数据加载器, 데이터, بيانات, 🔥",
    " ",
]


class Adapter(NamedTuple):
    """One interface to the tokenizers of several libraries."""

    encode: Callable[[list[str], bool], list[Any]]
    """Returns each text's ids. Its second argument says whether to add the tokenizer's special tokens."""
    vocabulary: Callable[[], Any]
    """Returns a value whose ascii() is the same only for the same vocabulary."""


def _adapt_tokenizers(tokenizer: Any) -> Adapter:
    # A tokenizer.json often has the padding and the truncation of its model, which would lose text here.
    if hasattr(tokenizer, "no_padding"):
        tokenizer.no_padding()
        tokenizer.no_truncation()
        encode_batch = getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)
    else:
        # From version 1.0 on, only a compiled tokenizer encodes.
        tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        encode_batch = functools.partial(tokenizer.encode_batch, padding=None, truncation=None)
    return Adapter(
        lambda texts, special: [each.ids for each in encode_batch(texts, add_special_tokens=special)],
        lambda: sorted(tokenizer.get_vocab().items()),
    )


def _adapt(tokenizer: Any) -> Adapter:
    libraries = {kind.__module__.partition(".")[0] for kind in type(tokenizer).__mro__}
    if "tokenizers" in libraries:
        return _adapt_tokenizers(tokenizer)
    if "transformers" in libraries:
        return Adapter(
            lambda texts, special: tokenizer(texts, add_special_tokens=special, verbose=False)["input_ids"],
            lambda: sorted(tokenizer.get_vocab().items()),
        )
    if "tiktoken" in libraries:
        return Adapter(
            lambda texts, _: [tokenizer.encode_ordinary(text) for text in texts],
            lambda: (tokenizer.n_vocab, tokenizer.token_byte_values()),
        )
    function = getattr(tokenizer, "encode", tokenizer)
    vocabulary = (lambda: getattr(tokenizer, "vocab", None)) if "gigatoken" in libraries else lambda: None
    return Adapter(lambda texts, _: [function(text) for text in texts], vocabulary)


def _parse_file(text: memoryview, path: str) -> Any:
    try:
        import tokenizers
    except ImportError:
        raise Refusal(
            f"tokenizer: reading {path} needs the package tokenizers, which {sys.executable} lacks: "
            "pip install tokenizers"
        ) from None
    try:
        return tokenizers.Tokenizer.from_str(str(text, "utf-8"))
    except Exception as error:
        raise Refusal(f"tokenizer: {path} cannot be read as a tokenizer.json: {error}") from None


def _load(contents: memoryview, path: str) -> Adapter:
    if path:
        return _adapt(_parse_file(contents, path))
    try:
        return _adapt(pickle.loads(contents))
    except Exception as error:
        raise Refusal(f"tokenizer cannot be loaded in another process: {describe_error(error)}") from None


def _as_uint32(ids: Any) -> Any:
    """Returns a buffer of the ids that a tokenizer has returned."""
    if type(ids) is not list:
        if getattr(ids, "dtype", None) == "uint32" and ids.ndim == 1 and ids.flags.c_contiguous:
            return ids
        ids = ids["input_ids"] if isinstance(ids, Mapping) else getattr(ids, "ids", ids)
        # array() would take bytes for its own memory, and text for no ids at all if it is empty.
        ids = [ids] if isinstance(ids, str) else ids.tolist() if hasattr(ids, "tolist") else list(ids)
    try:
        return array.array("I", ids)
    except (TypeError, OverflowError):
        raise Refusal(f"it must give whole numbers from 0 to 2**32 - 1, not {ascii(ids)[:60]}") from None


def _encode(adapter: Adapter, texts: list[Any], special: bool) -> list[Any]:
    """Returns a buffer of ids for each text, or the error that the text has caused."""
    try:
        results = adapter.encode([str(text, "utf-8") for text in texts], special)
        return [_as_uint32(ids) for ids in results]
    except (Ended, MemoryError):
        raise
    except BaseException as error:
        if len(texts) == 1:
            return [error]
    return [_encode(adapter, [text], special)[0] for text in texts]


def _identify(adapter: Adapter) -> bytes:
    results = _encode(adapter, [text.encode() for text in _PROBE], True)
    probed = [None if isinstance(ids, BaseException) else ids.tolist() for ids in results]
    return ascii((probed, adapter.vocabulary())).encode()


def _move_closing_tokens(adapter: Adapter, results: list[Any], step: int) -> None:
    """Moves the special tokens that end each document's first text to the end of its last."""
    [special], [plain] = (_encode(adapter, [b"a"], each) for each in (True, False))
    if isinstance(special, BaseException) or isinstance(plain, BaseException):
        return
    marked, bare = special.tolist(), plain.tolist()
    count = next(
        (size for size in range(len(marked)) if marked[: len(marked) - size][-len(bare) :] == bare), 0
    )
    for first in range(0, len(results) if count else 0, step):
        head, tail = results[first], results[first + step - 1]
        if not isinstance(head, BaseException) and not isinstance(tail, BaseException):
            results[first], results[first + step - 1] = head[:-count], tail + head[-count:]


def _answer(conversation: Conversation, adapter: Adapter) -> None:
    header, payload = conversation.receive()
    count, step = header["texts"], header["texts_per_document"]
    bounds = itertools.accumulate(payload[: 8 * count].cast("Q"), initial=8 * count)
    results: list[Any] = [payload[start:end] for start, end in itertools.pairwise(bounds)]
    for first in range(step):
        results[first::step] = _encode(adapter, results[first::step], first == 0)
    if step > 1:
        _move_closing_tokens(adapter, results, step)
    faults = [
        (index, describe_error(each)) for index, each in enumerate(results) if isinstance(each, BaseException)
    ]
    for index, _ in faults:
        results[index] = payload[:0]
    starts = array.array("Q", itertools.accumulate(map(len, results), initial=0))
    conversation.send({"faults": faults}, [starts, *results])


def _serve(conversation: Conversation) -> None:
    header, contents = conversation.receive()
    adapter = _load(contents, header["path"])
    conversation.send({}, [_identify(adapter)] if header["identify"] else [])
    while True:
        _answer(conversation, adapter)


def serve_all(sockets: Iterable[int]) -> None:
    for socket in sockets:
        run(_serve, socket)
