"""jsonl gives what Python's json does."""

import gzip
import json
import math

import pytest
from shard_support import load, read
from stream_support import first_ids, open_stream, take
from support import command, public_file, refusal
from table_support import read_error

import stoker
from stoker import sources

each_mode = pytest.mark.parametrize("streams", [False, True], ids=["indexed", "stream"])
ROWS = [{"id": 2**63 - 1 - n, "text": f"naïve\n\u2028\u0a0a 数据 🔥 {n}", "score": n / 3} for n in range(5)]


def write(folder, lines, name="data.jsonl"):
    (folder / name).write_text(
        "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    )
    return folder / name


def source_of(paths, streams, *arguments, **options):
    source = sources.jsonl(paths, *arguments, **options)
    return sources.stream(source, lanes=1, repeat=False) if streams else source


@each_mode
def test_the_public_file_agrees_with_json(streams):
    path = public_file("jsonl/gsm8k-test.jsonl")
    assert read(source_of(path, streams), batch_size=256) == [json.loads(line) for line in path.open()]


@each_mode
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, streams):
    pa = pytest.importorskip("pyarrow")
    lines = [json.dumps(row, ensure_ascii=False) for row in ROWS]
    clean = "\n".join(lines) + "\n"
    reordered = [json.dumps(dict(reversed(row.items())) if n % 2 else row) for n, row in enumerate(ROWS)]
    variants = [
        clean.encode("utf-8-sig"),
        ("\r\n".join(lines) + "\r\n").encode(),
        "\r".join(lines).encode(),
        ("\ufeff\n \t\n" + "\n\r\n\n".join(lines) + "\n\n ").encode(),
        "\n".join(f"  {line}\t" for line in reordered).encode(),
        "".join(f"\ufeff{line}\n" for line in lines).encode(),
        "\r\n".join(lines).encode("utf-16"),
        clean.encode("utf-16-be"),
        clean.encode("utf-32"),
        gzip.compress(clean[:40].encode()) + gzip.compress(clean[40:].encode()),
        pa.compress(clean.encode(), "zstd", asbytes=True),
    ]
    for number, data in enumerate(variants):
        (tmp_path / f"{number:02}.jsonl").write_bytes(data)
    assert read(source_of(tmp_path / "*.jsonl", streams)) == ROWS * len(variants)


@each_mode
def test_each_value_has_its_own_type(tmp_path, streams):
    lines = [
        {"hash": 1, "x": 1, "ok": True, "ids": [], "box": [[1.5, 2]], "tags": ["a"], "meta": {"n": -(2**63)}},
        {
            "hash": 2**64 - 1,
            "x": math.inf,
            "ok": False,
            "ids": [4, 5],
            "box": [],
            "tags": [],
            "meta": {"n": 2},
        },
    ]
    with load(source_of(write(tmp_path, lines), streams)) as loader:
        [batch] = loader
        assert {name: (dtype, shape) for name, dtype, shape in loader.fields} == {
            "box": ("float64", (None, None)),
            "hash": ("uint64", ()),
            "ids": ("int64", (None,)),
            "meta.n": ("int64", ()),
            "ok": ("bool", ()),
            "tags": ("bytes", (None, None)),
            "x": ("float64", ()),
        }
    for name in "hash", "x", "ok", "ids", "box":
        assert [value.tolist() for value in batch[name]] == [line[name] for line in lines]
    assert (batch["tags"], batch["meta.n"].tolist()) == ([[b"a"], []], [-(2**63), 2])


def test_a_key_reaches_through_a_list_of_objects(tmp_path):
    chat = {"messages": [{"role": "user", "content": "Hi"}, {"content": "Hello", "role": "bot"}]}
    path = write(tmp_path, [chat])
    assert read(sources.jsonl(path)) == [
        {"messages.content": [b"Hi", b"Hello"], "messages.role": [b"user", b"bot"]}
    ]
    assert "name a value inside them" in refusal(sources.jsonl(path, ["messages"]))
    assert 'has "mesages"; name messages' in refusal(sources.jsonl(path, ["mesages"]))


def test_an_index_sees_late_keys_and_fractions_and_a_stream_asks_for_dtypes(tmp_path):
    path = write(tmp_path, [{"x": 1}] * 2000 + [{"x": 2.5, "late": "here"}])
    assert read(sources.jsonl(path, missing={"late": ""}), batch_size=999)[-2:] == [
        {"x": 1.0, "late": ""},
        {"x": 2.5, "late": "here"},
    ]
    error = read_error(source_of(path, True), batch_size=3000)
    assert 'line 2001): its "x" has 2.5, but the field is int64 ()' in error
    assert "set dtypes" in error
    assert read(source_of(path, True, dtypes={"x": "float64"}), batch_size=999)[-1] == {"x": 2.5}
    assert 'has no field "y"' in refusal(sources.jsonl(path, dtypes={"y": "int64"}))


@each_mode
@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"id": 1, "text": "cut', "it is not JSON at its byte 22"),
        ('{"id": 1, "text": "a"}{"id": 2}', "it is not JSON at its byte 22"),
        ('{"id": 1, "text": "a"}\0\0', "it is not JSON at its byte 22"),
        ("[1, 2]", "it is not a JSON object"),
        ('{"id": null, "text": "a"}', 'it has no "id", or a null there'),
        ('{"id": 1}', 'it has no "text"'),
        ('{"id": "7", "text": "a"}', 'its "id" has a text, but the field is int64'),
        ('{"id": [1], "text": "a"}', 'its "id" has a list'),
    ],
)
def test_a_bad_line_is_named_by_file_line_and_key(tmp_path, streams, line, complaint):
    path = write(tmp_path, [{"id": 0, "text": "a"}, "", line, {"id": 3, "text": "b"}])
    error = read_error(source_of(path, streams))
    assert f"{path} at byte 24" in error
    assert "line 3" in error
    assert complaint in error
    with load(source_of(path, streams), on_error="skip", max_errors=1) as loader:
        assert [id for batch in loader for id in batch["id"][batch.valid].tolist()] == [0, 3]


@each_mode
def test_missing_drops_or_fills_but_does_not_hide_a_broken_line(tmp_path, streams):
    lines = [{"id": 0, "text": "a"}, {"id": 1, "text": None}, {"id": 2}]
    path = write(tmp_path, lines)
    assert read(source_of(path, streams, missing="drop")) == lines[:1]
    assert [row["text"] for row in read(source_of(path, streams, missing={"text": "?"}))] == ["a", "?", "?"]
    assert "line 4" in read_error(
        source_of(write(tmp_path, [*lines, "{"], "broken"), streams, missing="drop")
    )


def test_text_that_is_not_utf8_and_files_of_other_kinds_are_refused(tmp_path):
    (tmp_path / "latin").write_bytes('{"text": "café", "id": 1}'.encode("latin-1"))
    assert 'line 1): its "text" is not UTF-8' in read_error(sources.jsonl(tmp_path / "latin"))
    assert read(sources.jsonl(tmp_path / "latin", ["id"])) == [{"id": 1}]
    (tmp_path / "list").write_text(json.dumps(ROWS))
    assert "starts with a JSON list" in refusal(sources.jsonl(tmp_path / "list"))
    (tmp_path / "indented").write_text(json.dumps(ROWS[0], indent=2))
    assert "no sample can be read" in refusal(sources.jsonl(tmp_path / "indented"))


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16")]
)
def test_a_resumed_stream_goes_on_exactly_and_still_counts_lines(tmp_path, encode, seed):
    lines = [json.dumps({"id": id, "text": "x" * 200}) for id in range(3000)]
    path = tmp_path / "data.jsonl"
    path.write_bytes(encode("\r\n\r\n".join([*lines, "{broken"])))
    source = sources.stream(sources.jsonl(path), lanes=2, buffer="64KiB", repeat=False)
    options = {"seed": seed, "on_error": "skip", "batch_size": 100}
    with open_stream(source, **options) as loader:
        before = take(loader, 14)
        state = loader.state_dict()
    with open_stream(source, **options) as loader:
        loader.load_state_dict(state)
        ids = before + take(loader)
    assert ids == first_ids(source, **options)
    assert sorted(ids) == list(range(3000))
    with open_stream(source, seed=seed) as loader, pytest.raises(stoker.QueueKilled, match="line 6001"):
        loader.load_state_dict(state)
        take(loader)


@each_mode
def test_files_on_a_server_read_like_local_ones(tmp_path, server, streams):
    data = write(tmp_path, ROWS).read_bytes()
    server.files.update({"0.jsonl": data, "1.jsonl": gzip.compress(data)})
    assert read(source_of(server.url + "/{0,1}.jsonl", streams)) == ROWS * 2


def test_stoker_index_and_names_work_on_lines(tmp_path):
    path = write(tmp_path, ROWS)
    assert command("index", path, "-o", tmp_path / "index").returncode == 0
    with load(sources.jsonl(path, index=tmp_path / "index")) as loader:
        assert loader.fetch([3])["id"].tolist() == [ROWS[3]["id"]]
        assert loader.names([0]) == [f"{path} at byte 0, line 1"]
