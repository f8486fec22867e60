"""The sources that are read in sequence."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._shared.errors import SpecError
from .._trainer.tokenizers import tokenizer_option
from ._source import Source, listed, native_options


def stream(source: Source, lanes: int = 64, buffer: str | int = "1GiB", repeat: bool = True) -> Source:
    """Reads shards in sequence, with no index, so that it starts at once on any amount of data.

    The loader's `shuffle` mixes the shards, and the samples within the buffer. Its `steps` sets an epoch's
    length. Any other native source can be a stream too, and is then read through its index.

    Args:
        source: Shards, `jsonl`, `parquet` or `arrow`, or a `filter`, a `pack` or a `blend` of those.
        lanes: The number of parts that the data is dealt into. Every world size must divide it.
        buffer: The memory for shuffling, over the lanes of all ranks together.
        repeat: Whether the stream is endless, so that no rank runs out before another. Otherwise an epoch has
            each sample once, and the ranks' numbers of batches differ.
    """
    inner = native_options(source, "stream takes a native source; give a Python iterable to sources.python")
    return Source({"kind": "stream", "source": inner, "lanes": lanes, "buffer": buffer, "repeat": repeat})


def blend(sources: Mapping[str, Source], weights: Mapping[str, float] | Sequence[float]) -> Source:
    """Streams rows from several native sources by weight. Each is used up before it repeats.

    It has the fields that all the sources have, and the field "source", which is each row's source's name.

    Args:
        sources: The sources by name. One that is not a `stream` is read as one.
        weights: Each source's share of the rows, by name or in the order of `sources`. A resumed run may
            change them.
    """
    if not isinstance(sources, Mapping):
        raise SpecError('blend takes a mapping from names to sources, such as {"web": ..., "code": ...}')
    refusal = "blend takes native sources; blend Python datasets in an iterable of your own"
    parts = {name: native_options(source, refusal) for name, source in sources.items()}
    given = listed(weights)
    if isinstance(given, list | tuple):
        if len(given) != len(parts):
            raise SpecError(f"blend has {len(parts)} sources, but {len(given)} weights")
        given = dict(zip(parts, given, strict=True))
    return Source({"kind": "blend", "sources": parts, "weights": given})


def pack(
    source: Source,
    length: int,
    field: str | Sequence[str] = "text",
    tokenizer: Any = None,
    eos: int | None = None,
    overflow: str = "split",
) -> Source:
    """Streams rows that are filled with the tokens of a source's documents.

    The fields "tokens", "position_ids" and "segment_ids" are int64 of shape (length,). Each document in a row
    is a segment, whose positions count from 0. Segments count from 1, and padding has the segment 0.

    Args:
        source: The documents. If it is not a `stream`, it is read as one.
        length: The number of tokens in a row.
        field: The field that has the text, or without a tokenizer the token ids. Several fields are joined,
            and "field_ids" then says which of them each token is from, counted from 1.
        tokenizer: A path, a tokenizer or a function, as in `ops.tokenize`.
        eos: The id of a token to add at the end of each document. It also pads.
        overflow: With "split", a document that does not fit goes on in the next row. "best_fit" splits none,
            but chooses those that fill a row best.
    """
    inner = native_options(source, "pack takes a native source, such as parquet or jsonl")
    options = {"field": field, "tokenizer": tokenizer_option(tokenizer), "eos": eos, "overflow": overflow}
    return Source({"kind": "pack", "source": inner, "length": length, **options})
