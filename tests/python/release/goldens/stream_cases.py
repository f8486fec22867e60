"""The pinned loaders of streams, blends and packed rows."""

import gzip

import pytest
from released_loaders import augmentation, case, loader, picture_folder

from stoker import ops, sources

from . import inputs
from .ranks import AllRanks

SMALL = {"lanes": 4, "buffer": "128KiB"}
"""With these options, a shard takes several windows, of which the first are smaller."""


def endless(source, chains=None, **options):
    return loader(source, chains, **{"shuffle": True, "steps": 5, **options})


def rows(folder, fields=("id",), **options):
    return sources.jsonl(inputs.json_lines(folder, **options), fields)


@case
def stream_of_webdataset(folder):
    shards = sources.webdataset(inputs.tars(folder), ["__key__", "ppm", "cls"])
    return endless(sources.stream(shards, **SMALL), {"ppm": augmentation()})


@case
def stream_of_tfrecord(folder):
    return endless(sources.stream(sources.tfrecord(inputs.tfrecords(folder), missing="drop"), lanes=2))


@case
def stream_of_recordio(folder):
    return endless(sources.stream(sources.recordio(inputs.recordios(folder)), **SMALL))


@case
def stream_of_jsonl(folder):
    return endless(sources.stream(rows(folder, count=900, files=5), **SMALL), batch_size=100)


@case
def stream_of_compressed_jsonl(folder):
    inputs.json_lines(folder, count=900)
    for path in list(folder.glob("*.jsonl")):
        inputs.write(path.with_suffix(".jsonl.gz"), gzip.compress(path.read_bytes()))
    return endless(sources.stream(sources.jsonl(folder / "*.gz", ["id"]), **SMALL), batch_size=100)


def table(count):
    """A stream's state does not depend on how its tables are encoded, so pyarrow may write them."""
    images = [{"image": {"bytes": b"%d" % index, "path": "none"}} for index in range(count)]
    return pytest.importorskip("pyarrow").Table.from_pylist(
        [inputs.row(index) | image for index, image in enumerate(images)]
    )


@case
def stream_of_parquet(folder):
    whole = table(600)
    for number in range(3):
        part = whole.slice(200 * number, 200)
        pytest.importorskip("pyarrow.parquet").write_table(part, folder / f"{number}.parquet", 70)
    return endless(sources.stream(sources.parquet(folder, missing={"score": -1.0}), **SMALL), batch_size=60)


@case
def stream_of_arrow(folder):
    whole = table(600)
    with pytest.importorskip("pyarrow").ipc.new_file(str(folder / "rows.arrow"), whole.schema) as writer:
        writer.write_table(whole, 70)
    fields = {"image": "image.bytes", "tokens": "tokens", "score": "score"}
    source = sources.arrow(folder / "rows.arrow", fields, missing="drop")
    return endless(sources.stream(source, **SMALL), batch_size=60)


@case
def stream_through_an_index(folder):
    return endless(sources.stream(sources.image_folder(picture_folder(folder))), {"image": augmentation()})


@case
def stream_with_the_defaults(folder):
    return endless(sources.stream(rows(folder, count=200)), batch_size=30)


@case
def stream_in_order(folder):
    return endless(sources.stream(rows(folder, files=5), lanes=2), shuffle=False)


@case
def stream_that_ends(folder):
    source = sources.stream(rows(folder, count=45), lanes=4, repeat=False)
    return endless(source, steps=None, shard=(1, 2), last_batch="pad")


@case
def stream_of_filter(folder):
    where = [("meta.kind", "!=", "b"), ("id", "not in", [3, 5])]
    return endless(sources.stream(sources.filter(rows(folder, ["id", "meta.kind"]), where), **SMALL))


@case
def stream_that_skips_bad_samples(folder):
    """Every fifth sample lacks its text, and the first three images are too small for the crop."""
    source = sources.stream(sources.webdataset(inputs.tars(folder), ["ppm", "txt"]), **SMALL)
    chains = {"ppm": [ops.decode_image(), ops.random_crop((33, 8))]}
    return endless(source, chains, on_error="skip", max_errors=100)


@case
def stream_with_batch_ops(folder):
    source = sources.stream(sources.recordio(inputs.recordios(folder)), **SMALL)
    return endless(source, {"image": augmentation()}, batch_ops=[ops.mixup(num_classes=3)], shard=(1, 2))


@case(resumed_with=[{"world_size": 1}, {"world_size": 4}])
def stream_on_all_ranks(folder, world_size=2):
    source = sources.stream(rows(folder, count=900, files=5), **SMALL)
    return AllRanks(source, world_size, shuffle=True, steps=5, batch_size=70)


@case(resumed_with=[{"world_size": 1}])
def stream_in_a_trainers_checkpoint(folder, world_size=2):
    """Lightning and Transformers store the states of all ranks in this form."""
    source = sources.stream(rows(folder), **SMALL)
    return AllRanks(source, world_size, lambda states: {"all_ranks": states}, shuffle=True, steps=5)


def corpora(folder, fields):
    return {
        "web": rows(folder, fields, name="web", count=60),
        "code": rows(folder, fields, name="code", count=9, files=1, first=100),
    }


@case(resumed_with=[{"weights": [1, 4]}, {"world_size": 1}])
def blend_on_all_ranks(folder, weights=(0.7, 0.3), world_size=2):
    source = sources.stream(sources.blend(corpora(folder, ["id"]), weights), **SMALL)
    return AllRanks(source, world_size, shuffle=True, steps=5)


@case
def blend_whose_source_ends(folder):
    parts = corpora(folder, ["id"])
    parts["code"] = sources.stream(parts["code"], repeat=False)
    parts["first"] = sources.subset(parts["web"], range(5))
    return endless(sources.blend(parts, {"web": 3, "code": 4, "first": 1}), batch_size=8)


@case
def blend_of_packs(folder):
    packs = {name: sources.pack(part, 12, eos=1) for name, part in corpora(folder, ["tokens"]).items()}
    return endless(sources.blend(packs, [2, 1]))


@case
def pack_of_blend(folder):
    return endless(sources.pack(sources.blend(corpora(folder, ["tokens"]), [2, 1]), 12, "tokens"))


def packed(folder, overflow, length, world_size):
    """There are more documents than best_fit looks at for one row."""
    documents = sources.stream(rows(folder, ["tokens"], count=1500), **SMALL)
    source = sources.pack(documents, length, eos=1, overflow=overflow)
    return AllRanks(source, world_size, shuffle=True, steps=5, batch_size=30)


@case(resumed_with=[{"world_size": 1}, {"world_size": 4}, {"length": 25}])
def pack_that_splits(folder, length=16, world_size=2):
    return packed(folder, "split", length, world_size)


@case(resumed_with=[{"world_size": 1}, {"world_size": 4}, {"length": 25}])
def pack_that_fits_best(folder, length=16, world_size=2):
    return packed(folder, "best_fit", length, world_size)


@case
def pack_of_documents_that_end(folder):
    documents = sources.tokens(inputs.megatron(folder), documents=True)
    return endless(sources.stream(sources.pack(documents, 16), lanes=2, repeat=False), steps=None)


@case
def pack_of_fields_with_a_tokenizer_file(folder):
    fields = ["text", "answer"]
    source = rows(folder, dict.fromkeys(fields, "text"))
    return endless(sources.pack(source, 24, fields, inputs.tokenizer(folder), eos=0, overflow="best_fit"))


@case
def pack_with_a_function(folder):
    return endless(sources.pack(rows(folder, ["text"]), 24, tokenizer=str.encode, eos=0))


@case
def pack_with_tiktoken(folder):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"th": 256, b"the": 257}
    options = {"pat_str": r"\S+|\s", "mergeable_ranks": ranks, "special_tokens": {}}
    encoding = pytest.importorskip("tiktoken").Encoding("bytes", **options)
    return endless(sources.pack(rows(folder, ["text"]), 24, tokenizer=encoding))
