"""decode_audio on the formats that it leaves to FFmpeg."""

import numpy as np
import pytest
from video_support import error_of, ffmpeg, numbers_in, rows_of, write_video

from stoker import ops, sources

RATE = 48_000
TONES = f"-f lavfi -i aevalsrc=0.5*sin(2*PI*440*t)|0.25*sin(2*PI*1000*t):s={RATE}:d=1"
PICTURES = "-f lavfi -i testsrc=s=32x32:d=1"


def sound_of(path, **options):
    (row,) = rows_of(sources.files({"sound": path}), {"sound": [ops.decode_audio(**options)]})
    return row["sound"], row["sound_rate"]


def tones():
    seconds = np.arange(RATE)[:, None] / RATE
    return [0.5, 0.25] * np.sin(2 * np.pi * seconds * [440, 1000])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("aac.m4a", "-c:a aac -b:a 256k"),
        ("alac.m4a", "-c:a alac"),
        ("video.mp4", f"{PICTURES} -c:a aac -b:a 256k"),
        ("video.mov", f"{PICTURES} -c:a pcm_s24be"),
        ("video.webm", f"{PICTURES} -c:v libvpx -pix_fmt yuv420p -c:a libopus -b:a 256k"),
        ("video.mkv", f"{PICTURES} -c:a flac"),
        ("video.avi", f"{PICTURES} -c:a pcm_s16le"),
    ],
)
def test_a_track_has_its_samples_without_the_encoders_padding(tmp_path, name, options):
    ffmpeg(TONES, options, tmp_path / name)
    sound, rate = sound_of(tmp_path / name)
    assert (sound.shape, sound.dtype, rate) == ((RATE, 2), np.float32, RATE)
    # Being one sample late would give an error of 0.02.
    assert np.abs(sound - tones()).mean() < 0.005


@pytest.mark.parametrize(
    "name", ["sound.aac", "video.ts", "video.m2ts", "video.mpg", "video.flv", "video.ogv"]
)
def test_other_tracks_are_as_ffmpeg_decodes_them(tmp_path, name):
    ffmpeg(TONES, PICTURES if name.startswith("video") else "", tmp_path / name)
    expected = np.frombuffer(ffmpeg("-i", tmp_path / name, "-vn -f f32le -"), np.float32).reshape(-1, 2)
    sound, _ = sound_of(tmp_path / name)
    assert sound.shape == expected.shape
    assert np.abs(sound - expected).max() < 1e-3


def test_one_file_gives_a_clip_and_its_sound(tmp_path):
    ffmpeg("-i", write_video(tmp_path / "silent.mp4", 25), TONES, "-c:v copy", tmp_path / "video.mp4")
    chains = {
        "video": [ops.decode_video(3, start="center")],
        "sound": [ops.field("video"), ops.decode_audio(rate=16_000, mono=True)],
    }
    (row,) = rows_of(sources.files({"video": tmp_path / "video.mp4"}), chains)
    assert (numbers_in(row["video"]), row["sound"].shape) == ([11, 12, 13], (16_000, 1))
    assert "has no sound track" in error_of(sources.files({"video": tmp_path / "silent.mp4"}), chains)


@pytest.mark.parametrize(
    ("name", "options"), [("a.m4a", ""), ("b.m4a", "-movflags faststart"), ("c.aac", "")]
)
def test_a_cut_track_is_a_bad_sample(tmp_path, name, options):
    ffmpeg(TONES, options, tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:9000])
    assert "cut short" in error_of(sources.files(tmp_path / name), {"data": [ops.decode_audio()]})
