"""Where videos come from, how little of them is read, and that the stream never depends on any of that."""

import enum
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from cli_support import write_tar
from support import eventually, kill, memory_kib, refusal
from video_support import X264, all_frames, clips_of, numbers_in, rows_of, table_of, write_video

import stoker
from stoker import ops, sources

RECIPE = [ops.decode_video(4, 2), ops.random_resized_crop(32), ops.random_flip()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for index, extension in enumerate(["mp4", "MKV", "avi", "ts"] * 2):
        path = root / ["run", "walk"][index // 4] / f"{index}.{extension}"
        write_video(path, 20 + index, f"{X264} -g 6", size=(64, 80 + 16 * index))
    return root


def videos_in(folder):
    return sorted(folder.glob("*/*"))


def test_video_folder_labels_videos_by_their_folders(folder):
    chains = {"video": [ops.decode_video(40), ops.resize((16, 16))]}
    rows = rows_of(sources.video_folder(folder, classes=["walk", "run"]), chains)
    assert [(row["label"], row["video_length"]) for row in rows] == [(1 - i // 4, 20 + i) for i in range(8)]


def test_without_a_decoder_the_field_has_the_bytes(folder):
    chains = {"clip": [ops.field("video"), *RECIPE], "video": []}
    for ops_by_field in None, chains:
        with stoker.Loader(sources.video_folder(folder), ops_by_field, batch_size=8) as loader:
            files = next(iter(loader))["video"]
            assert [bytes(file) for file in files] == [path.read_bytes() for path in videos_in(folder)]


class Key(str, enum.Enum):
    VIDEO = "video"


def test_a_copy_of_a_field_whose_key_is_an_enumeration_has_the_bytes(folder):
    chains = {Key.VIDEO: RECIPE, "file": [ops.field(Key.VIDEO), ops.python(len)]}
    rows = rows_of(sources.video_folder(folder), chains)
    assert [row["file"] for row in rows] == [path.stat().st_size for path in videos_in(folder)]


def test_video_folder_says_what_it_leaves_out(tmp_path, folder, caplog):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "a.jpg").touch()
    assert "has no videos: they go in" in refusal(sources.video_folder(tmp_path))
    shutil.copy(videos_in(folder)[0], tmp_path / "run" / "a.mp4")
    (tmp_path / "run" / "b.mxf").touch()
    assert len(rows_of(sources.video_folder(tmp_path), {"video": RECIPE})) == 1
    assert "b.mxf is left out" in caplog.text
    # The folder's two lists are cached apart.
    with stoker.Loader(sources.image_folder(tmp_path), batch_size=1) as loader:
        assert loader.names([0]) == [str(tmp_path / "run" / "a.jpg")]


def test_every_kind_of_source_gives_the_same_clips(tmp_path, folder, seed):
    paths = videos_in(folder)
    write_tar(tmp_path / "shard.tar", {f"{i}.video": path.read_bytes() for i, path in enumerate(paths)})
    others = [
        (sources.files({"video": paths}), RECIPE),
        (table_of(tmp_path, [{"video": path} for path in paths]), [ops.read_file(), *RECIPE]),
        (sources.webdataset(tmp_path / "shard.tar"), RECIPE),
        (sources.video_folder(folder), [ops.python(bytes), *RECIPE]),
        (sources.video_folder(folder), [*RECIPE, ops.python(np.copy)]),
    ]
    expected = [row["video"] for row in rows_of(sources.video_folder(folder), {"video": RECIPE}, seed=seed)]
    for source, chain in others:
        assert np.array_equal(
            [row["video"] for row in rows_of(source, {"video": chain}, seed=seed)], expected
        )


def test_files_and_shards_can_be_mixed_and_streamed(tmp_path, folder):
    write_tar(tmp_path / "shard.tar", {"a.video": videos_in(folder)[0].read_bytes()})
    shard, files = (
        sources.webdataset(tmp_path / "shard.tar"),
        sources.files({"video": videos_in(folder)[1:3]}),
    )
    chains = {"video": [ops.decode_video(40), ops.resize((16, 16))]}
    for source, lengths in [
        (sources.mix([shard, files], [1, 2], 3), [20, 21, 22]),
        (sources.stream(files, repeat=False), [21, 22]),
        (sources.stream(shard, repeat=False), [20]),
    ]:
        assert sorted(row["video_length"] for row in rows_of(source, chains)) == lengths


def test_the_stream_depends_on_no_worker_index_fault_or_resume(folder, seed, monkeypatch):
    def start(**options):
        source = sources.subset(sources.video_folder(folder), list(range(8)) * 5)
        return stoker.Loader(source, {"video": RECIPE}, batch_size=4, shuffle=True, seed=seed, **options)

    def read(batches):
        return [batch["video"].tobytes() for batch in batches]

    with start(workers=1) as loader:
        expected = read(loader)
    assert list(Path(os.environ["STOKER_CACHE_DIR"]).glob("video-*"))
    with start(workers=3) as loader:
        assert read(loader) == expected
    with start(workers=2, restarts=2, capacity=2) as loader:
        batches = iter(loader)
        healed = read(itertools.islice(batches, 3))
        state = loader.state_dict()
        kill(loader.stats()["workers"][0]["pid"])
        assert healed + read(batches) == expected
        eventually(lambda: loader.stats()["restarts"] == 1)
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    with start(workers=2) as loader:
        loader.load_state_dict(state)
        assert read(loader) == expected[3:]


def test_a_damaged_index_is_made_again(folder):
    expected = all_frames(videos_in(folder)[0])
    (store,) = Path(os.environ["STOKER_CACHE_DIR"]).glob("video-*")
    data = bytearray(store.read_bytes())
    data[-300::7] = bytes(byte ^ 1 for byte in data[-300::7])
    store.write_bytes(data)
    assert np.array_equal(all_frames(videos_in(folder)[0]), expected)


def test_a_video_that_is_overwritten_gets_a_new_index(tmp_path):
    path = write_video(tmp_path / "video.mp4", 10)
    before = path.stat()
    assert len(all_frames(path)) == 10
    path.write_bytes(write_video(tmp_path / "other.mp4", 12).read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert numbers_in(all_frames(path)) == list(range(12))


@pytest.mark.parametrize("kind", ["folder", "read_file", "stream", "python"])
def test_only_the_parts_that_a_clip_needs_are_read(tmp_path, kind):
    path = write_video(
        tmp_path / "a" / "video.mp4", 250, f"{X264} -g 1 -qp 1 -vf noise=alls=40", size=(192, 256)
    )
    clip, folder = [ops.decode_video(2)], sources.video_folder(tmp_path)
    source, chain = {
        "folder": (folder, clip),
        "read_file": (table_of(tmp_path, [{"video": path}]), [ops.read_file(), *clip]),
        "stream": (sources.stream(folder, repeat=False), clip),
        "python": (folder, [*clip, ops.python(np.copy)]),
    }[kind]
    rows_of(source, {"video": chain})
    with stoker.Loader(source, {"video": chain}, batch_size=1, workers=1, capacity=1) as loader:
        next(iter(loader))
        pids = [worker["pid"] for worker in loader.stats()["workers"]]
        read = sum(int(Path(f"/proc/{pid}/io").read_text().split()[1]) for pid in pids)
        assert read < path.stat().st_size / 4


def test_a_video_may_be_larger_than_the_limit_on_whole_files(tmp_path):
    path = write_video(tmp_path / "video.mp4", 10)
    with path.open("ab") as file:
        file.write((2**31).to_bytes(4, "big") + b"free")
        file.truncate(file.tell() - 8 + 2**31)
    (clip,), _ = clips_of(path, ops.decode_video(2, start="center"))
    assert numbers_in(clip) == [4, 5]


@pytest.mark.parametrize("at", [None, "time"])
def test_memory_and_descriptors_are_flat_over_20000_clips(tmp_path, at):
    kinds = [
        write_video(tmp_path / name, 8, f"{X264} -g 2", size=(16, 16)) for name in ("a.mp4", "b.mkv", "c.ts")
    ]
    kinds[2].write_bytes(kinds[0].read_bytes()[:-100])
    paths = [shutil.copy(kinds[i % 2 if i else 2], tmp_path / f"{i}.video") for i in range(100)]
    table = table_of(tmp_path, [{"video": paths[i % 100], "time": i % 7 / 25} for i in range(2000)])
    chains = {"video": [ops.read_file(), ops.decode_video(2, at=at)]}
    options = {"batch_size": 50, "workers": 1, "shuffle": True, "on_error": "skip", "max_errors": 1000}
    usage = []
    with stoker.Loader(table, chains, **options) as loader:
        pid = loader.stats()["workers"][0]["pid"]
        for _ in range(11):
            assert sum(len(batch.ids) for batch in loader) == 2000
            usage.append((memory_kib(pid, "RssAnon"), len(os.listdir(f"/proc/{pid}/fd"))))
    # The heap is in KiB, and gains up to 3 MiB of gaps before it levels off. The worker may be in the middle
    # of a clip, with one more file open.
    assert usage[-1][0] - usage[0][0] < 6 * 1024, usage
    assert usage[-1][1] - usage[0][1] <= 1, usage
