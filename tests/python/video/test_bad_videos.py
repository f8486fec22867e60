"""A video that is cut, damaged or hostile is a bad sample with its name."""

import os
import random

import numpy as np
import pytest
from support import command, memory_kib, run_script
from video_support import X264, clips_at, error_of, ffmpeg, numbers_in, probe, rows_of, table_of, write_video

import stoker
from stoker import ops, sources

WHOLE = {"video": [ops.decode_video(40, start="first")]}
KINDS = {
    "plain.mp4": f"{X264} -g 10",
    "header_first.mp4": f"{X264} -g 10 -movflags faststart",
    "fragments.mp4": f"{X264} -g 10 -movflags frag_keyframe+empty_moov",
    "h264.mkv": f"{X264} -g 10",
    "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuv420p -g 10 -cpu-used 4",
    "hevc.mp4": "-c:v libx265 -pix_fmt yuv420p -x265-params log-level=none:pools=none:keyint=10",
    "av1.mp4": "-c:v libaom-av1 -pix_fmt yuv420p -g 10 -cpu-used 8",
    "mpeg4.avi": "-c:v mpeg4 -g 10",
}


def complaint_about(path, chains=WHOLE):
    error = error_of(sources.files({"video": path}), chains)
    assert f"({path})" in error
    return error


@pytest.mark.parametrize("name", KINDS)
def test_a_cut_video_is_a_bad_sample_even_if_the_clip_is_whole(tmp_path, name):
    path = write_video(tmp_path / name, 40, KINDS[name])
    data = path.read_bytes()
    packet = probe(path, "packet=pos,size")["packets"][25]
    for end in 40, int(packet["pos"]), int(packet["pos"]) + int(packet["size"]) // 2:
        path.write_bytes(data[:end])
        assert "damaged or cut short" in complaint_about(
            path, {"video": [ops.decode_video(1, start="first")]}
        ), end


def damage_packet(path, number):
    packet = probe(path, "packet=pos,size")["packets"][number]
    data, start, size = bytearray(path.read_bytes()), int(packet["pos"]), int(packet["size"])
    data[start + 12 : start + size] = b"\xff" * (size - 12)
    path.write_bytes(data)


def test_damage_spoils_only_the_clips_that_depend_on_it(tmp_path):
    path = write_video(tmp_path / "video.mp4", 40, f"{X264} -g 10 -sc_threshold 0")
    damage_packet(path, 20)
    assert [numbers_in(row["video"]) for row in clips_at(path, [0.6, 1.2], 2)] == [[15, 16], [30, 31]]
    with pytest.raises(stoker.QueueKilled, match=r"video\.mp4: the video is damaged at packet 20 of 40"):
        clips_at(path, [1.0], 2)


def test_check_decodes_every_frame(tmp_path):
    for name in "good", "bad":
        path = write_video(tmp_path / "class" / f"{name}.mp4", 40, f"{X264} -g 10 -sc_threshold 0")
    damage_packet(path, 30)
    done = command("check", tmp_path)
    assert done.returncode == 1
    assert "bad.mp4" in done.stdout
    assert "damaged at packet 30" in done.stdout
    assert "good.mp4" not in done.stdout


@pytest.mark.parametrize("at", [None, "time"])
def test_random_damage_gives_one_stream_at_any_worker_count(tmp_path, at, seed, caplog):
    rng = random.Random(seed)
    paths = []
    for name, options in {**KINDS, "h264.ts": KINDS["plain.mp4"]}.items():
        paths.append(write_video(tmp_path / name, 30, options))
        whole = paths[-1].read_bytes()
        for copy in range(8):
            data = bytearray(whole)
            for _ in range(rng.choice([1, 3, 20])):
                data[rng.randrange(len(data))] = rng.randrange(256)
            paths.append(tmp_path / f"{copy}-{name}")
            paths[-1].write_bytes(data)
    table = table_of(tmp_path, [{"video": path, "time": rng.random()} for path in paths for _ in range(4)])
    chains = {"video": [ops.read_file(), ops.decode_video(3, 2, at=at), ops.resize((32, 32))]}
    options = {"batch_size": 4, "seed": seed, "on_error": "skip", "max_errors": 1000}
    one, three = ([row["video"] for row in rows_of(table, chains, workers=n, **options)] for n in (1, 3))
    assert "skipped" in caplog.text
    assert [paths[i // 4].name for i in range(len(one)) if not np.array_equal(one[i], three[i])] == []


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "the file is empty, not MP4"),
        (b"<html><body>Not found</body></html>", "the file is HTML or XML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
    ],
)
def test_a_file_that_is_no_video_is_described(tmp_path, data, complaint):
    (tmp_path / "video.mp4").write_bytes(data)
    assert complaint in complaint_about(tmp_path / "video.mp4")


def test_sound_alone_is_no_video(tmp_path):
    ffmpeg("-f lavfi -i sine=d=0.2", tmp_path / "sound.mp4")
    assert "the file has no video track" in complaint_about(tmp_path / "sound.mp4")


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    chains = {"video": [ops.read_file(), ops.decode_video(1)]}
    assert "not a regular file" in error_of(table_of(tmp_path, [{"video": tmp_path / "pipe.mp4"}]), chains)


def test_a_playlist_opens_nothing(tmp_path, server):
    # Opening the pipe would hang the worker.
    os.mkfifo(tmp_path / "pipe.ts")
    entries = "".join(f"#EXTINF:1,\n{target}\n" for target in (f"{server.url}/a.ts", tmp_path / "pipe.ts"))
    playlists = [
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n{entries}#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile pipe.ts\nfile {server.url}/a.ts\n",
    ]
    for playlist in playlists:
        (tmp_path / "video.mp4").write_text(playlist)
        assert "not MP4, MOV" in complaint_about(tmp_path / "video.mp4")
    assert not server.requests


def test_a_clip_over_the_limit_on_pixels_is_refused(tmp_path):
    path = write_video(tmp_path / "video.mp4", 1, size=(512, 1024))
    chains = {"video": [ops.decode_video(2049), ops.resize((8, 8))]}
    assert "over the limit of 1073741824 pixels" in complaint_about(path, chains)


def test_a_frame_over_the_limit_on_pixels_is_refused(tmp_path):
    path = write_video(tmp_path / "video.avi", 1, "-c:v mjpeg")
    data = bytearray(path.read_bytes())
    frame_header = data.index(b"\xff\xc0\x00\x11")
    data[frame_header + 5 : frame_header + 9] = 2 * (9000).to_bytes(2, "big")
    path.write_bytes(data)
    assert "none of the video's frames can be decoded" in complaint_about(path)


def test_a_damaged_count_of_packets_does_not_fill_the_memory(tmp_path, caplog):
    path = write_video(tmp_path / "video.mp4", 40, KINDS["fragments.mp4"])
    data = bytearray(path.read_bytes())
    flags = data.index(b"trun") + 4
    # With no flags, the packets of a fragment take no room in its header.
    data[flags : flags + 8] = bytes(4) + (80_000_000).to_bytes(4, "big")
    (tmp_path / "bad.mp4").write_bytes(data)
    source = sources.files({"video": tmp_path / "*.mp4"})
    with stoker.Loader(source, WHOLE, batch_size=2, workers=1, on_error="skip", max_errors=9) as loader:
        assert next(iter(loader)).valid.tolist() == [False, True]
        assert memory_kib(loader.stats()["workers"][0]["pid"], "VmHWM") < 500_000
    assert "bad.mp4): the file is damaged" in caplog.text


def test_ffmpeg_prints_nothing(tmp_path):
    path = write_video(tmp_path / "video.mp4", 40, f"{X264} -g 10")
    damage_packet(path, 20)
    script = """
        import sys, stoker
        chains = {"video": [stoker.ops.decode_video(40)]}
        try:
            list(stoker.Loader(stoker.sources.files({"video": sys.argv[1]}), chains, batch_size=1))
        except stoker.QueueKilled:
            print("killed")
    """
    assert run_script(script, path) == ("killed\n", "")
