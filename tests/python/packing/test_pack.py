"""The rows of pack, unpacked, are the documents."""

import collections
import itertools
import json
import struct

import numpy as np
import pytest
from columnar_support import write
from packing_support import (
    EOS,
    documents,
    open_packed,
    segments_of,
    texts,
    tokens_of,
    train_tokenizer,
    write_lines,
)
from shard_support import read
from support import public_file, refusal
from table_support import read_error

import stoker
from stoker import ops, sources


def once(source, length, lanes=64, **options):
    return sources.stream(sources.pack(source, length, **options), lanes=lanes, repeat=False)


def test_split_rows_are_the_tokenizers_ids_of_every_document_once(tmp_path, seed):
    corpus = texts(400, seed)
    tokenizer = train_tokenizer(corpus)
    paths = [write(tmp_path, "parquet", {"text": corpus[n::3]}, rows=20, name=n) for n in range(3)]
    source = once(sources.parquet(paths), 64, tokenizer=tokenizer, eos=0)
    with open_packed(source, seed=seed, workers=2) as loader:
        batches = list(loader)
        assert loader.fields == [(name, "int64", (64,)) for name in ("tokens", "position_ids", "segment_ids")]
    unpacked = [[]]
    for segment in segments_of(batches):
        assert 0 not in segment[:-1]
        unpacked[-1] += segment
        if segment[-1] == 0:
            unpacked.append([])
    expected = [[*tokenizer.encode(text).ids, 0] for text in corpus]
    assert unpacked[:-1] != expected
    assert sorted(unpacked[:-1]) == sorted(expected)
    assert sum(len(batch.ids) for batch in batches) == -(-sum(map(len, expected)) // 64)


@pytest.mark.parametrize("length", [61, 200, 30000])
def test_best_fit_splits_no_document_and_pads_with_eos(tmp_path, length, seed):
    given = documents(1500, seed)
    source = once(
        sources.jsonl(write_lines(tmp_path, "ids", given, files=3)), length, eos=EOS, overflow="best_fit"
    )
    with open_packed(source, seed=seed) as loader:
        batches = list(loader)
    assert sorted(segments_of(batches)) == [[*document, EOS] for document in given]
    assert all((batch["tokens"][batch["segment_ids"] == 0] == EOS).all() for batch in batches)
    fewest = -(-sum(len(document) + 1 for document in given) // length)
    assert sum(len(batch.ids) for batch in batches) <= 1.06 * fewest


def test_best_fit_wastes_under_two_percent_of_gsm8k_and_marks_each_field(seed):
    path = public_file("jsonl/gsm8k-test.jsonl")
    lines = [json.loads(line) for line in path.open()]
    tokenizer = train_tokenizer([text for line in lines for text in line.values()], 8000)
    options = {"field": ["question", "answer"], "tokenizer": tokenizer, "eos": EOS, "overflow": "best_fit"}
    with open_packed(once(sources.jsonl(path), 1024, **options), seed=seed) as loader:
        batches = list(loader)
    assert np.mean(np.concatenate([batch["segment_ids"] for batch in batches]) == 0) < 0.02
    found = [
        [tokens[(segments == segment) & (fields == field)].tolist() for field in (1, 2)]
        for batch in batches
        for tokens, segments, fields in zip(
            batch["tokens"], batch["segment_ids"], batch["field_ids"], strict=True
        )
        for segment in range(1, segments.max() + 1)
    ]
    expected = [
        [tokenizer.encode(line["question"]).ids, [*tokenizer.encode(line["answer"]).ids, EOS]]
        for line in lines
    ]
    assert sorted(found) == sorted(expected)


def test_joined_fields_keep_their_marks_across_rows(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"q": [5, 6, 7, 8], "a": [9, 10]}\n{"q": [], "a": [11]}')
    source = once(sources.jsonl(tmp_path / "a.jsonl"), 5, lanes=1, field=["q", "a"], eos=EOS)
    assert read(source) == [
        {
            "tokens": [5, 6, 7, 8, 9],
            "position_ids": [0, 1, 2, 3, 4],
            "segment_ids": [1] * 5,
            "field_ids": [1, 1, 1, 1, 2],
        },
        {
            "tokens": [10, 1, 11, 1, 1],
            "position_ids": [0, 1, 0, 1, 0],
            "segment_ids": [1, 1, 2, 2, 0],
            "field_ids": [2, 2, 2, 2, 0],
        },
    ]


def test_an_endless_pack_of_little_data_repeats_it_evenly_past_a_bad_document(tmp_path):
    given = [[2, 3], [], [4], [5, -6]]
    source = sources.pack(sources.jsonl(write_lines(tmp_path, "ids", given)), 300)
    with open_packed(source, on_error="skip", max_errors=10**6, steps=2) as loader:
        counts = collections.Counter(tokens_of(loader))
    assert counts == {2: 800, 3: 800, 4: 800}


def test_a_blend_of_packs_weighs_by_tokens(tmp_path):
    long = sources.jsonl(write_lines(tmp_path, "long", [[2] * 500] * 10))
    short = sources.jsonl(write_lines(tmp_path, "short", [[3] * 5] * 10))
    blended = sources.blend({"long": sources.pack(long, 32), "short": sources.pack(short, 32)}, [1, 3])
    with open_packed(blended, batch_size=20, steps=10) as loader:
        batches = list(loader)
    assert tokens_of(batches).count(2) == pytest.approx(200 * 32 / 4, abs=3 * 32)
    for batch in batches:
        assert batch["source"] == [{2: "long", 3: "short"}[row[0]] for row in batch["tokens"]]


def test_ops_apply_to_packed_rows(tmp_path):
    source = once(sources.jsonl(write_lines(tmp_path, "ids", documents(30, 0))), 16)
    plain = read(source)
    chains = {
        "tokens": [ops.cast("int32")],
        "targets": [ops.field("tokens"), ops.python(lambda row: row[1:])],
    }
    assert read(source, chains, workers=2) == [{**row, "targets": row["tokens"][1:]} for row in plain]


def test_a_document_that_cannot_be_packed_is_named_or_skipped(tmp_path):
    [path] = write_lines(tmp_path, "ids", [[2, 3], [4] * 9, [2**32], [5]])
    assert 'line 2): it has 9 tokens, and overflow="best_fit" cannot fit' in read_error(
        once(sources.jsonl(path), 8, lanes=1, overflow="best_fit")
    )
    assert 'line 3): its "tokens": token ids must be from 0' in read_error(once(sources.jsonl(path), 8))
    with open_packed(
        once(sources.jsonl(path), 8, overflow="best_fit"), on_error="skip", max_errors=2
    ) as loader:
        assert sorted(segments_of(loader)) == [[2, 3], [5]]


@pytest.mark.parametrize("overflow", ["split", "best_fit"])
def test_documents_without_tokens_end_in_an_error(tmp_path, overflow):
    empty = sources.jsonl(write_lines(tmp_path, "empty", [[]] * 3), dtypes={"tokens": "int64"})
    with (
        open_packed(sources.pack(empty, 8, overflow=overflow)) as loader,
        pytest.raises(stoker.QueueKilled, match="no token"),
    ):
        next(iter(loader))


def test_options_that_do_not_suit_the_field_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a", "ids": [1], "score": [0.5]}')
    source = sources.jsonl(tmp_path / "a.jsonl")
    assert refusal(sources.pack(source, 8)).endswith("so it needs a tokenizer")
    assert refusal(sources.pack(source, 8, "ids", str.encode)).endswith("so it takes no tokenizer")
    assert "neither text nor" in refusal(sources.pack(source, 8, "score"))
    assert "name ids, score or text" in refusal(sources.pack(source, 8, "content"))
    assert "packed already" in refusal(sources.pack(sources.pack(source, 8, "ids"), 8))
    assert "eos must be" in refusal(sources.pack(source, 8, "ids", eos=-1))


def write_megatron(prefix, sequences, starts):
    sizes = [len(sequence) for sequence in sequences]
    prefix.with_suffix(".bin").write_bytes(np.concatenate(sequences).astype("u2").tobytes())
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, len(sequences), len(starts))
    offsets = 2 * np.cumsum([0, *sizes[:-1]])
    arrays = np.array(sizes, "i4"), offsets.astype("i8"), np.array(starts, "i8")
    prefix.with_suffix(".idx").write_bytes(header + b"".join(array.tobytes() for array in arrays))


def test_a_megatron_document_has_all_its_sequences(tmp_path):
    write_megatron(tmp_path / "a", [[5, 6], [7], [8, 9, 65535]], [0, 2, 2, 3])
    write_megatron(tmp_path / "b", [[10], [11]], [0])
    source = sources.tokens(tmp_path / "[ab].*", documents=True)
    assert [row["tokens"] for row in read(source)] == [[5, 6, 7], [], [8, 9, 65535], [10], [11]]
    assert [row["tokens"] for row in read(once(source, 5, lanes=1))] == [
        [5, 6, 7, 8, 9],
        [65535, 10, 11, 0, 0],
    ]

    write_megatron(tmp_path / "c", [[5], [6]], [0, 1])
    assert "do not cover its 2 sequences" in refusal(sources.tokens(tmp_path / "c", documents=True))
    write_megatron(tmp_path / "d", [[5], [6]], [0, 9, 2])
    assert "document 0): " in read_error(sources.tokens(tmp_path / "d", documents=True))
    assert "length cannot be used with documents" in refusal(
        sources.tokens(tmp_path / "a", 4, documents=True)
    )
    assert "length" in refusal(sources.tokens(tmp_path / "a"))
    np.save(tmp_path / "flat.npy", np.arange(9))
    assert "has no .idx" in refusal(sources.tokens(tmp_path / "flat.npy", documents=True))


def test_the_public_megatron_files_give_their_documents(seed):
    index = public_file("megatron/ag_news_prompt_inputs_document.idx")
    sizes = np.fromfile(index, "i4", 100, offset=34)
    expected = [
        part.tolist() for part in np.split(np.fromfile(index.with_suffix(".bin"), "i4"), sizes.cumsum()[:-1])
    ]
    with open_packed(
        once(sources.tokens(index, documents=True), 256, overflow="best_fit"), seed=seed
    ) as loader:
        assert sorted(segments_of(loader)) == sorted(expected)


@pytest.mark.parametrize(
    ("overflow", "expected"),
    [("split", [367, 238, 12, 771, 872, 872, 308, 522, 462]), ("best_fit", [496, 862, 585, 72, 797, 674])],
)
def test_the_rows_for_a_seed_never_change(tmp_path, overflow, expected):
    given = [[id] * (3 + id * 37 % 50) for id in range(2, 900)]
    source = sources.pack(sources.jsonl(write_lines(tmp_path, "ids", given, files=3)), 100, overflow=overflow)
    with open_packed(source, seed=1, batch_size=2) as loader:
        assert [segment[0] for segment in segments_of(itertools.islice(loader, 50, 51))] == expected
