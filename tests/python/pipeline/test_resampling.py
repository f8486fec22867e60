"""decode_audio's options `rate` and `mono`."""

import os

import numpy as np
import pytest
from media_support import complaint, served
from speech_support import audio_file, noise, through
from support import refusal, run_script

from stoker import ops

RATES = [8000, 11025, 22050, 44100, 48000]


def tone(hertz, rate, frames):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(frames) / rate)


def test_a_resampled_tone_is_that_tone_at_the_new_rate(tmp_path):
    files = [audio_file(np.stack([tone(440, r, r), tone(3000, r, r)], 1), r) for r in RATES]
    expected = np.stack([tone(440, 16000, 16000), tone(3000, 16000, 16000)], 1)
    for clip in through(tmp_path, files, [ops.decode_audio(rate=16000)]):
        assert (clip.dtype, clip.shape) == (np.float32, (16000, 2))
        # The ends ring, since the tone starts and stops at once.
        np.testing.assert_allclose(clip[500:-500], expected[500:-500], rtol=0, atol=5e-4)
    assert through(tmp_path, files, [ops.decode_audio(rate=16000)], "image_rate") == [16000] * len(RATES)


def test_a_tone_that_the_new_rate_cannot_hold_is_removed(tmp_path):
    [clip] = through(tmp_path, [audio_file(tone(8100, 44100, 44100), 44100)], [ops.decode_audio(rate=16000)])
    assert np.abs(clip[500:-500]).max() < 1e-5


def test_a_resampled_clip_lasts_as_long_to_the_nearest_frame(tmp_path):
    cases = [(frames, rate) for frames in (0, 1, 2, 7, 1001, 30011) for rate in RATES]
    files = [audio_file(noise(frames), rate) for frames, rate in cases]
    for (frames, rate), clip in zip(cases, through(tmp_path, files, [ops.decode_audio(16000)]), strict=True):
        assert abs(len(clip) - frames * 16000 / rate) <= 0.5


def test_mono_is_the_mean_of_the_channels_and_a_clip_at_the_rate_keeps_its_values(tmp_path):
    clips = [noise(999, channels=channels) for channels in (1, 2, 6)]
    found = through(tmp_path, list(map(audio_file, clips)), [ops.decode_audio(rate=16000, mono=True)])
    assert np.array_equal(found[0], clips[0])
    for clip, mixed in zip(clips, found, strict=True):
        np.testing.assert_allclose(mixed, clip.mean(1, keepdims=True), rtol=0, atol=1e-7)


def test_the_bytes_depend_neither_on_earlier_clips_nor_on_the_newer_instructions(tmp_path, monkeypatch):
    files = [audio_file(noise(9000, rate, 2), rate) for rate in RATES]
    chain = [ops.decode_audio(rate=16000, mono=True), ops.log_mel()]
    first = [clip.tobytes() for clip in through(tmp_path, files, chain)]
    # These make the C library and soxr take the paths that they take on a CPU without AVX.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4,-AVX512F")
    monkeypatch.setenv("SOXR_USE_SIMD64", "0")
    assert [clip.tobytes() for clip in through(tmp_path, files[::-1], chain)] == first[::-1]


def test_absurd_rates_are_refused(tmp_path):
    chain = [ops.decode_audio(rate=16000)]
    assert "from 2 Hz to 16000 Hz" in complaint(tmp_path, audio_file(noise(50), 2), chain)
    assert "over the limit" in complaint(tmp_path, audio_file(noise(300_000), 16), chain)
    for rate in 0, 16.5, "16k":
        chains = {"image": [ops.decode_audio(rate)]}
        assert "decode_audio: rate must be" in refusal(served(tmp_path, [b""]), ops=chains)


def test_a_call_without_the_options_equals_that_of_a_release_which_lacked_them():
    assert ops.decode_audio()._options == {"op": "decode_audio"}


@pytest.mark.parametrize("start_method", [None, "spawn", "fork"])
def test_the_openmp_that_soxr_links_binds_no_process_to_one_cpu(tmp_path, start_method):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    script = """
        import os, pathlib, sys, stoker, support
        cpus = os.sched_getaffinity(0)
        options = {} if sys.argv[2] == "None" else {"collate": len, "start_method": sys.argv[2]}
        source = support.numbers(pathlib.Path(sys.argv[1]), 4)
        with stoker.Loader(source, batch_size=2, workers=1, **options) as loader:
            list(loader)
            print([os.sched_getaffinity(pid) == cpus for pid in (0, loader.stats()["workers"][0]["pid"])])
    """
    environment = {**os.environ, "OMP_PROC_BIND": "true", "PYTHONPATH": os.path.dirname(__file__) + "/.."}
    assert run_script(script, tmp_path, start_method, env=environment)[0] == "[True, True]\n"
