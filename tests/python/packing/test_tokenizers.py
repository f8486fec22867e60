"""tokenize and pack give each kind of tokenizer's own ids."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from cli_support import spec_file
from packing_support import texts, train_tokenizer, write_lines
from shard_support import load, read
from support import command, computed, refusal, run_script
from table_support import read_error

import stoker
from stoker import ops, sources

CORPUS = ["", *texts(20)]
NEWER_TOKENIZERS = Path(__file__).parents[3] / "build" / "tokenizers-1"


@pytest.fixture
def lines(tmp_path):
    return sources.jsonl(write_lines(tmp_path, "text", CORPUS, key="text"))


@pytest.fixture
def trained(tmp_path):
    """A tokenizer that adds a first token. Like many on the Hub, its file also pads and truncates."""
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = train_tokenizer(CORPUS)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<start> $A", special_tokens=[("<start>", 0)]
    )
    saved = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    saved.enable_truncation(4)
    saved.enable_padding(length=500)
    saved.save(str(tmp_path / "tokenizer.json"))
    return tokenizer


def tokenized(source, tokenizer, **options):
    return [row["text"] for row in read(source, {"text": [ops.tokenize(tokenizer)]}, **options)]


def test_a_file_a_folder_and_an_object_of_tokenizers_neither_pad_nor_truncate(lines, trained, tmp_path):
    expected = [trained.encode(text).ids for text in CORPUS]
    assert max(map(len, expected)) > 4
    loaded = type(trained).from_file(str(tmp_path / "tokenizer.json"))
    for tokenizer in tmp_path / "tokenizer.json", str(tmp_path), loaded:
        assert tokenized(lines, tokenizer, workers=2) == expected
    assert loaded.truncation["max_length"] == 4


def test_tokenizers_1_gives_the_same_ids(trained, tmp_path):
    if not NEWER_TOKENIZERS.exists():
        pytest.skip("it needs tokenizers 1 in build/, where scripts/test puts it")
    [path] = write_lines(tmp_path, "text", CORPUS, key="text")
    out, _ = run_script(
        """
        import sys
        sys.path.insert(0, sys.argv[1])
        import stoker, tokenizers
        loaded = tokenizers.Tokenizer.from_file(sys.argv[2])
        for tokenizer in sys.argv[2], loaded, loaded.compile():
            chain = {"text": [stoker.ops.tokenize(tokenizer)]}
            [batch] = stoker.Loader(stoker.sources.jsonl(sys.argv[3]), chain, batch_size=99, workers=1)
            print([ids.tolist() for ids in batch["text"]])
        """,
        NEWER_TOKENIZERS,
        tmp_path / "tokenizer.json",
        path,
    )
    assert out.splitlines() == [str([trained.encode(text).ids for text in CORPUS])] * 3


def test_a_tokenizer_of_transformers_gives_what_calling_it_does(lines, trained, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    transformers = pytest.importorskip("transformers")
    for splits in False, True:
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=trained, split_special_tokens=splits
        )
        expected = tokenizer(CORPUS)["input_ids"]
        # This leaves its settings in the tokenizer.
        tokenizer(CORPUS, truncation=True, max_length=3)
        assert tokenized(lines, tokenizer) == expected


def test_tiktoken_takes_special_tokens_for_ordinary_text(lines):
    tiktoken = pytest.importorskip("tiktoken")
    ranks = {**{bytes([byte]): byte for byte in range(256)}, b"th": 256, b"the": 257}
    encoding = tiktoken.Encoding(
        "own", pat_str=r"\S+|\s+", mergeable_ranks=ranks, special_tokens={"<end>": 258}
    )
    assert tokenized(lines, encoding) == [encoding.encode_ordinary(text) for text in CORPUS]


def test_gigatoken_works_by_itself_and_inside_a_function(lines):
    gigatoken = pytest.importorskip("gigatoken")
    tokenizer = gigatoken.Tokenizer(train_tokenizer(CORPUS))
    expected = [tokenizer.encode(text).tolist() for text in CORPUS]
    assert tokenized(lines, tokenizer) == expected
    assert tokenized(lines, lambda text: tokenizer.encode(text)[::-1]) == [ids[::-1] for ids in expected]


def test_a_function_may_return_ids_in_any_usual_form(lines):
    for function in (
        lambda text: text.encode(),
        lambda text: iter(text.encode()),
        lambda text: np.frombuffer(text.encode(), "u1"),
        lambda text: {"input_ids": list(text.encode())},
    ):
        assert tokenized(lines, function) == [list(text.encode()) for text in CORPUS]


def test_special_tokens_go_around_the_whole_of_joined_fields(trained, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"q": "the", "a": "model"}')
    expected = [*trained.encode("the").ids, *trained.encode("model").ids[1:], 1]
    trained.post_processor = type(trained.post_processor)(
        "<start> $A <end>", special_tokens=[("<start>", 0), ("<end>", 1)]
    )
    packed = sources.pack(sources.jsonl(tmp_path / "a.jsonl"), len(expected), ["q", "a"], trained)
    [row] = read(sources.stream(packed, repeat=False))
    assert (row["tokens"], row["field_ids"][-1]) == (expected, 2)


def test_a_tokenizer_keeps_its_settings_and_its_method_encode_comes_before_a_call(lines, trained):
    trained.encode_special_tokens = True
    assert tokenized(lines, trained) == [trained.encode(text).ids for text in CORPUS]

    class Both:
        def encode(self, text):
            return [1]

        def __call__(self, text):
            return [2]

    assert tokenized(lines, Both()) == [[1]] * len(CORPUS)


def test_a_file_that_is_rewritten_during_a_run_changes_nothing(lines, trained, tmp_path):
    with load(lines, {"text": [ops.tokenize(tmp_path)]}, sampler=[1]) as loader:
        (tmp_path / "tokenizer.json").write_text("{}")
        assert loader.fetch([2])["text"][0].tolist() == trained.encode(CORPUS[2]).ids


def test_tokenize_works_among_python_ops_and_before_padding():
    chain = [ops.python(str.upper), ops.tokenize(str.encode), ops.pad_sequence()]
    with load(computed(3, lambda index: {"text": "a" * index}), {"text": chain}, workers=2) as loader:
        [batch] = loader
    assert batch["text"].tolist() == [[0, 0], [65, 0], [65, 65]]
    assert batch["text_length"].tolist() == [0, 1, 2]


def test_a_spec_file_names_a_tokenizer_by_its_path(trained, tmp_path):
    [path] = write_lines(tmp_path, "text", CORPUS, key="text")
    source = {"kind": "pack", "source": {"kind": "jsonl", "paths": path}, "length": 16}
    spec = spec_file(tmp_path, {**source, "tokenizer": tmp_path / "tokenizer.json"})
    shown = command("peek", spec)
    assert shown.returncode == 0, shown.stderr
    assert "segment_ids" in shown.stdout
    assert command("check", spec).returncode == 0


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("[-1]", "whole numbers from 0"),
        ("text.split()", "not ['bad']"),
        ("[[1]]", "not [[1]]"),
    ],
)
def test_a_text_that_the_tokenizer_fails_on_is_one_bad_sample(tmp_path, result, complaint):
    source = sources.jsonl(write_lines(tmp_path, "text", ["a", "bad", "c"], key="text"))
    tokenizer = eval(f"lambda text: {result} if text == 'bad' else text.encode()")
    packed = sources.stream(sources.pack(source, 2, tokenizer=tokenizer), lanes=1, repeat=False)
    for error in read_error(packed), read_error(source, ops={"text": [ops.tokenize(tokenizer)]}):
        assert "line 2): the tokenizer fails on it" in error
        assert complaint in error
    assert [row["tokens"] for row in read(packed, on_error="skip", max_errors=1)] == [[97, 99]]


def test_a_tokenizer_that_crashes_or_hangs_kills_the_queue(tmp_path):
    source = sources.jsonl(write_lines(tmp_path, "text", ["bad"], key="text"))
    crashing = sources.pack(source, 2, tokenizer=lambda text: os._exit(7) if text == "bad" else [1])
    with (
        load(crashing) as loader,
        pytest.raises(stoker.QueueKilled, match=r"tokenizer has died twice.*code 7"),
    ):
        next(iter(loader))
    hanging = sources.pack(source, 2, tokenizer=lambda text: time.sleep(1000) if text == "bad" else [1])
    with load(hanging, timeout=1) as loader, pytest.raises(stoker.QueueKilled, match="1 s"):
        next(iter(loader))


def test_what_is_no_tokenizer_is_refused_when_the_loader_opens(lines, tmp_path):
    pytest.importorskip("tokenizers")
    assert "cannot read gpt2" in refusal(sources.pack(lines, 8, tokenizer="gpt2"))
    (tmp_path / "vocab.json").write_text('{"a": 1}')
    assert "cannot be read as a tokenizer.json" in refusal(
        lines, ops={"text": [ops.tokenize(tmp_path / "vocab.json")]}
    )
    with pytest.raises(stoker.SpecError, match="not a int"):
        ops.tokenize(5)
    lock = threading.Lock()
    with pytest.raises(stoker.SpecError, match="cannot be pickled"):
        ops.tokenize(lambda text: lock and [])
