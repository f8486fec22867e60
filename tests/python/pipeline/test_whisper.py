"""Whisper's transcripts do not depend on who prepares its audio."""

import re
from pathlib import Path

import pytest
from media_support import served
from speech_support import SENTENCES, audio_file, spoken

import stoker
from stoker import ops

MODEL = Path(__file__).parents[3] / "build" / "whisper-tiny"


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


@pytest.mark.slow
def test_whisper_transcribes_what_it_does_through_its_own_feature_extractor(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    signal = pytest.importorskip("scipy.signal")
    if not (MODEL / "model.safetensors").exists():
        pytest.skip("it needs the weights that scripts/test --all fetches if STOKER_TEST_DATA is set")
    processor = transformers.WhisperProcessor.from_pretrained(MODEL, local_files_only=True)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL, local_files_only=True)

    def transcribe(features):
        tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=40)
        return processor.batch_decode(tokens, skip_special_tokens=True)

    speech = [spoken(text) for text in SENTENCES]
    clips = [signal.resample_poly(values, 16000, rate) for values, rate in speech]
    theirs = transcribe(processor(clips, sampling_rate=16000, return_tensors="pt").input_features)

    source = served(tmp_path, [audio_file(values, rate, "PCM_16", "FLAC") for values, rate in speech])
    chain = [ops.decode_audio(rate=16000, mono=True), ops.log_mel(preset="whisper")]
    with stoker.Loader(source, {"image": chain}, batch_size=2, framework="torch") as loader:
        ours = transcribe(torch.cat([batch["image"] for batch in loader]))

    print(ours)
    assert ours == theirs
    # The model mishears some of this robotic voice, but far from all.
    said = words(" ".join(SENTENCES))
    assert len(said & words(" ".join(ours))) > len(said) / 2
