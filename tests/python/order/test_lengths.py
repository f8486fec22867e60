"""How batch_by finds the lengths of samples, and when it takes them from the cache directory."""

import json
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from length_support import assert_full_batches, one_epoch, open_by, table
from speech_support import audio_file, noise
from support import command, computed

import stoker
from stoker import ops, sources

FRAMES = [400 + index * 7919 % 5000 for index in range(30)]
DECODE = {"audio": [ops.decode_audio()]}
BY_AUDIO = {"length": "audio", "max_total": 12000}


@pytest.fixture
def clips(tmp_path):
    """A folder of clips with those numbers of frames, and a manifest beside it."""
    folder = tmp_path / "clips"
    folder.mkdir()
    for index, frames in enumerate(FRAMES):
        (folder / f"{index:02}.wav").write_bytes(audio_file(noise(frames)))
    rows = [f"{folder}/{index:02}.wav,{frames}\n" for index, frames in enumerate(FRAMES)]
    (tmp_path / "manifest.csv").write_text("audio,frames\n" + "".join(rows))
    return folder


def files(clips):
    return sources.files({"audio": f"{clips}/*.wav"})


def manifest(clips):
    return sources.csv(clips.parent / "manifest.csv", fields=["audio", "frames"])


def cached():
    return [
        file for file in json.loads(command("cache", "--json").stdout)["files"] if file["kind"] == "lengths"
    ]


def error_of(source, chains=None, **options):
    with pytest.raises(stoker.SpecError) as caught:
        open_by(source, chains, **options)
    return str(caught.value)


@pytest.mark.parametrize("in_python", [[], [ops.python(np.copy)]], ids=["native", "python"])
def test_a_length_is_that_of_the_field_after_its_ops(clips, in_python):
    for chain, field, lengths in [
        ([], "audio", FRAMES),
        ([ops.log_mel(rate=16000)], "audio", [1 + frames // 160 for frames in FRAMES]),
        ([ops.pad_sequence(multiple=1000)], "audio", [-(-frames // 1000) * 1000 for frames in FRAMES]),
        ([ops.pad_sequence(6000)], "audio_length", FRAMES),
    ]:
        chains = {"audio": [ops.decode_audio(), *in_python, *chain]}
        options = {"length": field, "max_total": 3 * max(lengths), "workers": 3, "start_method": "fork"}
        assert_full_batches(one_epoch(files(clips), chains, **options), lengths, 3 * max(lengths))


def test_a_padded_batch_has_at_most_max_total_values(clips):
    chains = {"audio": [ops.read_file(), ops.decode_audio(), ops.pad_sequence(multiple=512)]}
    with open_by(manifest(clips), chains, **BY_AUDIO) as loader:
        assert 10000 < max(batch["audio"].size for batch in loader) <= 12000


def list_and_text(index):
    return ([0] * FRAMES[index], "é" * index)


class Threaded:
    """A dataset that starts a thread when it is unpickled, so that its template cannot fork."""

    def __len__(self):
        return len(FRAMES)

    def __getitem__(self, index):
        return list_and_text(index)

    def __reduce__(self):
        return Threaded.with_thread, ()

    @staticmethod
    def with_thread():
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        return Threaded()


def test_a_python_dataset_is_measured_by_position_or_by_a_field_that_an_op_makes():
    assert_full_batches(one_epoch(sources.python(Threaded()), length=0, max_total=12000), FRAMES, 12000)
    source = computed(30, list_and_text)
    in_bytes = [2 * index for index in range(30)]
    assert_full_batches(one_epoch(source, length=1, max_total=99, workers=2), in_bytes, 99)
    source = computed(30, lambda index: {"text": "x" * index})
    chains = {"size": [ops.python(len, inputs=["text"])]}
    assert_full_batches(one_epoch(source, chains, length="size", start_method="fork"), range(30), 200)
    assert cached() == []


def test_only_the_field_that_gives_the_length_is_read(clips):
    for path in clips.iterdir():
        path.unlink()
    for last in ops.decode_audio(), ops.python(len):
        with open_by(
            manifest(clips), {"audio": [ops.read_file(), last]}, length="frames", max_total=6000
        ) as loader:
            assert len(loader) > 10
    assert len(cached()) >= 1


def overwrite_unnoticed(path, contents):
    """Changes a file's bytes, but not its inode, size or modification time."""
    before = path.stat()
    path.write_bytes(contents.ljust(before.st_size, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("collate", [None, list], ids=["native", "python"])
def test_a_resume_reads_no_sample_that_it_has_had(clips, collate):
    options = {**BY_AUDIO, "start_method": "fork"}
    with open_by(files(clips), DECODE, **options) as loader:
        batches = iter(loader)
        had = [id for _ in range(3) for id in next(batches).ids]
        state = loader.state_dict()
        rest = [batch.ids.tolist() for batch in batches]
    if collate:
        options["collate"] = collate
        open_by(files(clips), DECODE, **options).close()
    for id in had:
        overwrite_unnoticed(clips / f"{id:02}.wav", b"no longer audio")
    with open_by(files(clips), DECODE, **options) as loader:
        loader.load_state_dict(state)
        assert [len(batch if collate else batch.ids) for batch in loader] == list(map(len, rest))


@pytest.mark.parametrize("listed", [False, True], ids=["folder", "manifest"])
def test_cached_lengths_give_way_to_a_changed_file_and_to_other_ops(clips, listed):
    source, read = (manifest(clips), [ops.read_file()]) if listed else (files(clips), [])
    chains = {"audio": [*read, ops.decode_audio()]}
    assert_full_batches(one_epoch(source, chains, **BY_AUDIO), FRAMES, 12000)
    [before] = cached()
    inode = Path(before["path"]).stat().st_ino
    assert_full_batches(one_epoch(source, chains, length="audio", max_total=7000, seed=5), FRAMES, 7000)
    assert Path(before["path"]).stat().st_ino == inode
    assert "max_total is only 5000" in error_of(source, chains, length="audio", max_total=5000)

    (clips / "00.wav").write_bytes(audio_file(noise(5900)))
    lengths = [5900, *FRAMES[1:]]
    assert_full_batches(one_epoch(source, chains, **BY_AUDIO), lengths, 12000)
    chains = {"audio": [*read, ops.decode_audio(rate=32000)]}
    assert_full_batches(one_epoch(source, chains, **BY_AUDIO), [2 * each for each in lengths], 12000)


def test_tokens_are_counted_once_for_each_tokenizer(tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    texts = ["ab-cd " * (1 + index * 7 % 20) for index in range(40)]
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    source, path = sources.jsonl(tmp_path / "texts.jsonl"), tmp_path / "tokenizer.json"
    options = {"length": "text", "max_total": 120, "workers": 2}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
    for split in tokenizers.pre_tokenizers.WhitespaceSplit(), tokenizers.pre_tokenizers.Whitespace():
        tokenizer.pre_tokenizer = split
        tokenizer.save(str(path))
        lengths = [len(tokenizer.encode(text).ids) for text in texts]
        assert_full_batches(one_epoch(source, {"text": [ops.tokenize(path)]}, **options), lengths, 120)
    inodes = {Path(file["path"]).stat().st_ino for file in cached()}
    open_by(source, {"text": [ops.tokenize(path)]}, **options).close()
    assert {Path(file["path"]).stat().st_ino for file in cached()} == inodes


def test_cached_lengths_give_way_to_a_changed_table(tmp_path):
    lengths = np.ones(200_000)
    for value in 1, 7:
        lengths[123_457] = value
        with open_by(table(tmp_path, lengths), max_total=200_000) as loader:
            assert len(loader) == (1 if value == 1 else 2)


@pytest.mark.parametrize(
    ("length", "words"),
    [
        (200.5, "is 200.5, and max_total is only 200"),
        (-1, "is -1, but must be a finite number from 0 up"),
        (np.nan, "is nan, but must be"),
        (np.inf, "is inf, but must be"),
    ],
)
def test_an_impossible_length_is_refused_with_its_sample(tmp_path, length, words):
    message = error_of(table(tmp_path, [1, 200, length, 3, length]), workers=2, on_error="skip")
    assert 'the length of "duration" in sample 2' in message
    assert words in message


def test_a_sample_that_cannot_be_measured_is_named(clips):
    (clips / "07.wav").write_bytes(b"not audio")
    assert "cannot measure sample 7 (" in (message := error_of(files(clips), DECODE, **BY_AUDIO))
    assert "07.wav" in message
    for function, words in [
        (lambda index: {"duration": 1 // (index - 4) % 9}, "sample 4: ZeroDivisionError"),
        (lambda index: {"duration": None}, "must be a number or a sequence, not a NoneType"),
        (lambda index: {"text": ""}, 'no field "duration"; a sample has "text"'),
        (
            lambda index: {"duration": 1 if index < 5 else os.kill(os.getpid(), signal.SIGKILL)},
            "sample 5: the process that read it was killed by signal 9",
        ),
    ]:
        assert words in error_of(computed(9, function), workers=2, start_method="fork")


@pytest.mark.slow
def test_a_sample_that_never_ends_is_named(clips):
    (clips / "07.wav").unlink()
    os.mkfifo(clips / "07.wav")
    message = error_of(
        manifest(clips), {"audio": [ops.read_file()]}, length="audio", max_total=1e6, timeout=1
    )
    assert "cannot measure sample 7" in message
    assert "Raise timeout" in message


def test_a_skipped_sample_never_takes_a_batch_over_its_total(clips, seed):
    shortest = int(np.argmin(FRAMES))
    good = (clips / f"{shortest:02}.wav").read_bytes()
    chains = {"audio": [ops.read_file(), ops.decode_audio(), ops.pad_sequence()]}
    options = {"max_total": 6000, "on_error": "skip", "seed": seed}
    (clips / f"{shortest:02}.wav").unlink()
    # The first finds the sample bad while measuring, and the second only when it loads it.
    for field in "audio", "frames":
        with open_by(manifest(clips), chains, length=field, **options) as loader:
            for _ in range(4):
                batches = [(batch["audio"].size, int(batch.valid.sum())) for batch in loader]
                assert max(size for size, _ in batches) <= 6000
                assert sum(rows for _, rows in batches) == len(FRAMES) - 1
    assert "cannot measure" in error_of(manifest(clips), chains, length="audio", max_total=6000)
    (clips / f"{shortest:02}.wav").write_bytes(good)
    assert_full_batches(one_epoch(manifest(clips), chains, length="audio", **options), FRAMES, 6000)
