"""Clips have exactly the frames of a sequential decode, in every kind of file."""

import struct

import numpy as np
import pytest
from media_support import outside_files
from video_support import (
    X264,
    all_frames,
    clips_at,
    clips_of,
    decoded_by_ffmpeg,
    ffmpeg,
    numbered_frames,
    numbers_in,
    probe,
    write_video,
)

from stoker import ops

B_FRAMES = "-x264-params keyint=12:scenecut=0:bframes=3:b-adapt=0"
X265 = (
    "-c:v libx265 -pix_fmt yuv420p -x265-params log-level=none:pools=none:keyint=12:min-keyint=12:b-adapt=0"
)
KINDS = {
    "b_frames.mp4": f"{X264} {B_FRAMES}",
    "open_groups.mp4": f"{X264} {B_FRAMES}:open-gop=1:keyint=10",
    "open_groups.mkv": f"{X264} {B_FRAMES}:open-gop=1:keyint=10",
    "open_groups.ts": f"{X264} {B_FRAMES}:open-gop=1:keyint=10",
    "intra_refresh.mp4": f"{X264} -x264-params keyint=10:intra-refresh=1:bframes=0:ref=1:scenecut=0",
    "short_groups.mp4": f"{X264} -g 2",
    "fragments.mp4": f"{X264} {B_FRAMES} -movflags frag_keyframe+empty_moov",
    "late_start.mp4": f"{X264} {B_FRAMES} -output_ts_offset 7.3",
    "variable_rate.mkv": f"{X264} {B_FRAMES} -vf setpts=(N+N*N/20)/25/TB -fps_mode vfr",
    "no_cues.mkv": f"{X264} {B_FRAMES} -live 1",
    "interlaced.ts": f"{X264} {B_FRAMES}:tff=1",
    "ten_bits.mp4": f"{X264} {B_FRAMES} -pix_fmt yuv420p10le",
    "422.mov": f"{X264} {B_FRAMES} -pix_fmt yuv422p",
    "444.mp4": f"{X264} {B_FRAMES} -pix_fmt yuv444p",
    "rgb.mkv": "-c:v libx264rgb -g 12",
    "h264.avi": f"{X264} {B_FRAMES}",
    "h264.flv": f"{X264} {B_FRAMES}",
    "hevc.mp4": f"{X265}:open-gop=1",
    "hevc_layers.mp4": f"{X265}:temporal-layers=1",
    "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuv420p -g 20 -cpu-used 4",
    "odd_size.webm": "-c:v libvpx-vp9 -pix_fmt yuv420p -g 20 -cpu-used 4 -vf crop=95:63:0:0",
    "vp8.webm": "-c:v libvpx -pix_fmt yuv420p -g 20",
    "av1.mp4": "-c:v libaom-av1 -pix_fmt yuv420p -g 20 -cpu-used 8",
    "xvid_packed.avi": "-c:v libxvid -g 12 -bf 2 -q:v 3",
    "mpeg4.mp4": "-c:v mpeg4 -g 12 -bf 2 -q:v 3",
    "mpeg2.mpg": "-c:v mpeg2video -g 12 -bf 2 -q:v 3",
    "mjpeg.avi": "-c:v mjpeg -q:v 3",
    "theora.ogv": "-c:v libtheora -pix_fmt yuv420p -g 12 -q:v 8",
    "wmv2.wmv": "-c:v wmv2 -g 12 -q:v 3",
}


def assert_near(frames, expected):
    assert frames.shape == expected.shape
    difference = int((np.maximum(frames, expected) - np.minimum(frames, expected)).max())
    assert difference <= 3


def check_clips(path, numbers, seed):
    """Checks a whole video against ffmpeg and the numbers that it must show, and then clips against that."""
    whole = all_frames(path)
    assert numbers_in(whole) == list(numbers)
    assert_near(whole, decoded_by_ffmpeg(path, whole.shape[1:]))
    for frames, stride in (1, 1), (4, 3), (3, 17):
        clips, _ = clips_of(path, ops.decode_video(frames, stride), count=60, seed=seed, batch_size=10)
        for clip in clips:
            first = list(numbers).index(numbers_in(clip)[0])
            assert np.array_equal(clip, whole[first::stride][:frames]), (first, stride)


@pytest.mark.parametrize("name", KINDS)
def test_clips_have_the_frames_of_a_sequential_decode(tmp_path, name, seed):
    # Xvid's encoder never gives out the frames that it holds at the end.
    check_clips(write_video(tmp_path / name, 60, KINDS[name]), range(58 if "xvid" in name else 60), seed)


def test_an_edit_list_hides_the_frames_before_its_start(tmp_path, seed):
    whole = write_video(tmp_path / "whole.mp4", 60, KINDS["b_frames.mp4"])
    ffmpeg("-ss 0.68 -i", whole, "-c copy", tmp_path / "trimmed.mp4")
    check_clips(tmp_path / "trimmed.mp4", range(17, 60), seed)


@pytest.mark.parametrize("name", ["open_groups.mp4", "hevc.mp4"])
@pytest.mark.parametrize("container", ["mp4", "mkv"])
def test_a_video_that_is_trimmed_at_an_open_group_lacks_the_frames_before_it(tmp_path, name, container, seed):
    trimmed = tmp_path / f"trimmed.{container}"
    ffmpeg("-ss 0.6 -i", write_video(tmp_path / name, 60, KINDS[name]), "-c copy", trimmed)
    numbers = numbers_in(decoded_by_ffmpeg(trimmed, (64, 96, 3)))
    assert numbers[0] >= 10
    check_clips(trimmed, range(numbers[0], 60), seed)


def test_a_recording_that_starts_within_a_group_starts_at_its_first_keyframe(tmp_path, seed):
    whole = write_video(tmp_path / "whole.ts", 60, KINDS["b_frames.mp4"])
    fifth = int(probe(whole, "packet=pos")["packets"][5]["pos"])
    (tmp_path / "late.ts").write_bytes(whole.read_bytes()[fifth:])
    check_clips(tmp_path / "late.ts", range(12, 60), seed)


def test_frames_keep_their_order_where_the_container_has_lost_it(tmp_path, seed):
    bare = write_video(tmp_path / "bare.h264", 60, KINDS["b_frames.mp4"])
    ffmpeg("-i", bare, "-c copy -bsf:v setts=ts=N/25/TB", tmp_path / "wrapped.mp4")
    check_clips(tmp_path / "wrapped.mp4", range(60), seed)


def test_the_codecs_parameters_may_change_midway(tmp_path, seed):
    first = write_video(tmp_path / "first.flv", 60, f"{X264} -g 10 -frames:v 30 -coder cavlc -bf 0")
    second = write_video(
        tmp_path / "second.flv", 60, f"{X264} -g 10 -bf 0 -vf select=gte(n\\,30) -fps_mode vfr"
    )
    # An FLV file has a header of 13 bytes, and the codec's parameters come after that.
    (tmp_path / "both.flv").write_bytes(first.read_bytes() + second.read_bytes()[13:])
    check_clips(tmp_path / "both.flv", range(60), seed)


def test_frames_of_another_size_are_resized_to_the_first(tmp_path):
    small = write_video(tmp_path / "small.ts", 10)
    large = write_video(tmp_path / "large.ts", 10, f"{X264} -output_ts_offset 0.48", size=(128, 192))
    ffmpeg("-i", f"concat:{small}|{large}", "-c copy", tmp_path / "both.ts")
    whole = all_frames(tmp_path / "both.ts")
    assert whole.shape == (20, 64, 96, 3)
    assert numbers_in(whole) == 2 * list(range(10))


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda frames: np.rot90(frames, -1, (1, 2))),
        ((0, -1, 1, 0), lambda frames: np.rot90(frames, 1, (1, 2))),
        ((-1, 0, 0, -1), lambda frames: frames[:, ::-1, ::-1]),
        ((-1, 0, 0, 1), lambda frames: frames[:, :, ::-1]),
        ((0, 1, 1, 0), lambda frames: frames.swapaxes(1, 2)),
    ],
)
def test_a_rotated_video_is_upright(tmp_path, matrix, turn):
    plain = write_video(tmp_path / "plain.mp4", 5)
    data = bytearray(plain.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    turned = tmp_path / "turned.mp4"
    turned.write_bytes(data)
    whole = all_frames(turned)
    assert np.array_equal(whole, turn(all_frames(plain)))
    # ffmpeg turns a frame before it converts it, which changes a few values near the edges.
    assert_near(whole[:, 3:-3, 3:-3], decoded_by_ffmpeg(turned, whole.shape[1:])[:, 3:-3, 3:-3])
    (window,), _ = clips_of(turned, ops.decode_video(5), ops.center_crop((30, 42)))
    top, left = (whole.shape[1] - 30) // 2, (whole.shape[2] - 42) // 2
    assert np.array_equal(window, whole[:, top : top + 30, left : left + 42])


@pytest.mark.parametrize("bits", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("matrix", ["smpte170m", "bt709", "bt2020nc"])
def test_colours_follow_the_range_and_the_matrix(tmp_path, matrix, levels, bits):
    convert = f"scale=out_color_matrix={matrix.removesuffix('nc')}:out_range={levels}"
    options = f"-vf {convert} -pix_fmt {bits} -colorspace {matrix} -color_range {levels} -c:v libx264 -qp 0"
    path = write_video(tmp_path / "video.mp4", 4, options)
    whole = all_frames(path)
    assert_near(whole, decoded_by_ffmpeg(path, whole.shape[1:]))
    # The error of a wrong matrix or range would be the same in both decoders, but not in what was encoded.
    assert np.abs(whole[:, :12].astype(int) - numbered_frames(4)[:, :12]).max() <= 3


@pytest.mark.parametrize("index", range(11))
def test_public_videos_have_the_frames_of_a_sequential_decode(tmp_path, index, seed):
    name, data = sorted(outside_files("video").items())[index]
    path = tmp_path / name
    path.write_bytes(data)
    # Of this file's two videos, the larger is the best.
    stream = "v:1" if path.name == "nasa_13013.mp4" else "v:0"
    times = [float(frame["pts_time"]) for frame in probe(path, "frame=pts_time", stream)["frames"]]
    whole = all_frames(path, len(times) + 1)
    assert len(whole) == len(times)
    assert_near(whole, decoded_by_ffmpeg(path, whole.shape[1:], f"-map 0:{stream}"))
    chosen = np.random.default_rng(seed).integers(len(times), size=(20, 3))
    rows = clips_at(path, (np.array(times)[chosen] - times[0]).tolist(), 3)
    for row, frames in zip(rows, chosen, strict=True):
        assert np.array_equal(row["video"], whole[frames])
