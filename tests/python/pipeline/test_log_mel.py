"""log_mel gives what NumPy and Transformers give, and refuses audio that it would get wrong."""

import numpy as np
import pytest
from media_support import complaint, served
from speech_support import SENTENCES, audio_file, noise, spoken, through
from support import computed, refusal

import stoker
from stoker import ops

transformers = pytest.importorskip("transformers")


def reference(clip, rate=16000, n_fft=400, hop_length=160, n_mels=80):
    filters = transformers.audio_utils.mel_filter_bank(
        n_fft // 2 + 1, n_mels, 0, n_fft // 2 * rate / n_fft, rate, norm="slaney", mel_scale="slaney"
    )
    padded = np.pad(clip.astype(np.float64), n_fft // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft)[::hop_length]
    power = np.abs(np.fft.rfft(frames * np.hanning(n_fft + 1)[:-1])) ** 2
    return np.log(np.maximum(power @ filters, 1e-10))


@pytest.mark.parametrize(
    ("rate", "options"),
    [
        (16000, {}),
        (22050, {"n_fft": 1024, "hop_length": 256}),
        (8000, {"n_fft": 2 * 3 * 7 * 11, "hop_length": 500, "n_mels": 23}),
    ],
)
def test_the_default_is_the_natural_logarithm_of_slaneys_mel_powers(tmp_path, seed, rate, options):
    clips = [noise(frames, seed) for frames in (2, 150, 799, 800, 2560, 20011)]
    clips += [np.zeros(500, np.float32), np.sin(np.arange(3000, dtype=np.float32))]
    files = [audio_file(clip, rate) for clip in clips]
    found = through(tmp_path, files, [ops.decode_audio(rate=rate), ops.log_mel(**options)])
    for clip, mels in zip(clips, found, strict=True):
        expected = reference(clip, rate, **options)
        assert (mels.dtype, mels.shape) == (np.float32, expected.shape)
        np.testing.assert_allclose(mels, expected, rtol=0, atol=1e-5)


def test_an_odd_frame_puts_a_tone_in_the_same_band_as_an_even_one(tmp_path):
    files = [audio_file(np.sin(np.arange(1600) * 0.7))]
    odd, even = (through(tmp_path, files, [ops.decode_audio(16000), ops.log_mel(n)])[0] for n in (401, 400))
    assert (len(odd), len(even)) == (10, 11)
    assert odd[5].argmax() == even[5].argmax()
    assert odd[5].max() == pytest.approx(even[5].max(), abs=0.1)


def test_an_empty_clip_is_one_silent_frame(tmp_path):
    [mels] = through(tmp_path, [audio_file(noise(0))], [ops.decode_audio(16000), ops.log_mel()])
    np.testing.assert_allclose(mels, np.full((1, 80), np.log(1e-10)), rtol=1e-6)


@pytest.mark.parametrize("n_mels", [80, 128])
def test_the_whisper_preset_is_within_1e_4_of_transformers(tmp_path, caplog, n_mels):
    speech = [audio_file(*spoken(text)) for text in SENTENCES[:2]]
    clips = [clip[:, 0] for clip in through(tmp_path, speech, [ops.decode_audio(rate=16000)])]
    clips += [noise(frames) for frames in (1, 16001, 479_700, 479_900, 480_000, 500_000)]
    clips += [np.zeros(100, np.float32), noise(9000) * np.float32(1e-4)]
    chain = [ops.decode_audio(), ops.log_mel(n_mels=n_mels, preset="whisper")]
    found = np.stack(through(tmp_path, list(map(audio_file, clips)), chain))
    extractor = transformers.WhisperFeatureExtractor(feature_size=n_mels)
    expected = extractor(clips, sampling_rate=16000, return_tensors="np").input_features
    assert (found.dtype, found.shape) == (np.float32, (len(clips), n_mels, 3000))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    assert caplog.text.count("Whisper takes 30 s") == 1


def test_spectrograms_are_padded_and_report_their_shapes(tmp_path):
    source = served(tmp_path, [audio_file(noise(frames)) for frames in (1600, 4000)])
    decode = ops.decode_audio(rate=16000, mono=True)
    for chain, shape in [
        ([ops.log_mel(), ops.pad_sequence()], (None, 80)),
        ([ops.pad_sequence(4000), ops.log_mel()], (26, 80)),
        ([ops.log_mel(preset="whisper"), ops.cast("float16")], (80, 3000)),
    ]:
        with stoker.Loader(source, {"image": [decode, *chain]}, batch_size=2, workers=1) as loader:
            assert loader.fields[0].shape == shape
            batch = next(iter(loader))
        assert batch["image"].shape == (2, shape[0] or 26, shape[1])
        assert batch["image_rate"].tolist() == [16000, 16000]


@pytest.mark.parametrize("preset", [None, "whisper"])
def test_audio_from_python_gives_the_same_once_its_rate_is_stated(tmp_path, preset):
    clips = [noise(900 + 300 * index, index) for index in range(4)]
    native = through(tmp_path, map(audio_file, clips), [ops.decode_audio(16000), ops.log_mel(preset=preset)])
    source = computed(4, lambda index: {"audio": clips[index].astype(np.float64)})
    chain = [ops.log_mel(preset=preset, rate=16000), *([] if preset else [ops.as_list()])]
    with stoker.Loader(source, {"audio": chain}, batch_size=4, workers=1, start_method="fork") as loader:
        assert [mels.tobytes() for mels in next(iter(loader))["audio"]] == [each.tobytes() for each in native]


def test_the_rate_is_never_guessed_after_a_python_op(tmp_path):
    chain = [ops.decode_audio(rate=8000), ops.python(np.copy), ops.log_mel(preset="whisper")]
    assert "cannot know the sample rate" in complaint(tmp_path, audio_file(noise(999)), chain)


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ([ops.log_mel()], "put decode_audio before it"),
        ([ops.decode_audio(), ops.log_mel()], "needs one sample rate for all clips"),
        ([ops.decode_audio(8000), ops.log_mel(preset="whisper")], "16000 Hz, but the audio is at 8000 Hz"),
        ([ops.decode_audio(8000), ops.log_mel(rate=22050)], "22050 Hz, but the audio is at 8000 Hz"),
        ([ops.decode_audio(8000), ops.cast("int16"), ops.log_mel()], "floats from -1 to 1, not int16"),
        ([ops.decode_audio(8000), ops.log_mel(), ops.log_mel()], "takes one channel"),
        ([ops.decode_audio(), ops.log_mel(512, preset="whisper")], "n_fft must be 400"),
        ([ops.decode_audio(), ops.log_mel(n_mels=64, preset="whisper")], "n_mels must be 80 or 128"),
        ([ops.decode_audio(), ops.log_mel(preset="kaldi")], "preset must be whisper"),
    ],
)
def test_a_chain_that_cannot_be_right_is_refused_at_the_open(tmp_path, chain, words):
    assert words in refusal(served(tmp_path, [b""]), ops={"image": chain})


def test_a_clip_of_another_rate_or_with_two_channels_or_a_nan_is_a_bad_sample(tmp_path):
    chain = [ops.decode_audio(), ops.log_mel(preset="whisper")]
    assert "give decode_audio rate=16000" in complaint(tmp_path, audio_file(noise(999), 44100), chain)
    assert "give decode_audio mono=True" in complaint(tmp_path, audio_file(noise(999, channels=2)), chain)
    assert "infinite or NaN" in complaint(tmp_path, audio_file(np.array([0, np.nan, 0])), chain)


def test_bands_that_no_bin_reaches_give_a_warning(tmp_path, caplog):
    [mels] = through(tmp_path, [audio_file(noise(999))], [ops.decode_audio(16000), ops.log_mel(64)])
    silent = int((mels.max(0) < -23).sum())
    assert silent > 0
    assert f"{silent} of the 80 bands" in caplog.text
