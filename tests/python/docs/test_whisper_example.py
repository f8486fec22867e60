"""docs/examples/train_whisper.py, on synthesised speech and a tiny model with random weights."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from speech_support import SENTENCES, audio_file, spoken

torch = pytest.importorskip("torch")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "train_whisper.py"
WORDS = ["<start>", "<end>", *sorted({word for text in SENTENCES for word in text.split()})]


@pytest.fixture
def manifest(tmp_path):
    """It lists a clip for each sentence, and then one that is too long and does not exist."""
    (tmp_path / "clips").mkdir()
    rows = []
    for index, text in enumerate(SENTENCES):
        values, rate = spoken(text)
        (tmp_path / f"clips/{index}.flac").write_bytes(audio_file(values, rate, "PCM_16", "FLAC"))
        rows.append({"audio": f"clips/{index}.flac", "duration": len(values) / rate, "text": text})
    rows.append({"audio": "clips/long.flac", "duration": 45.0, "text": SENTENCES[0]})
    (tmp_path / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "manifest.jsonl"


def word_tokenizer():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(WORDS)}))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.post_processor = tokenizers.processors.TemplateProcessing(
        "<start> $A <end>", special_tokens=[("<start>", 0), ("<end>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)


def test_each_row_has_a_clips_features_and_its_own_transcript(manifest):
    with runpy.run_path(str(EXAMPLE))["load"](manifest, word_tokenizer(), 80) as loader:
        [batch] = loader
    assert sorted(batch.ids.tolist()) == [0, 1, 2, 3]
    for row, id in enumerate(batch.ids.tolist()):
        tokens = [0, *map(WORDS.index, SENTENCES[id].split()), 1]
        assert batch["text"][row].tolist() == tokens + [-100] * (batch["text"].shape[1] - len(tokens))
        values, rate = spoken(SENTENCES[id])
        # Plain interpolation is a poor resampler, but shows the speech in the same place.
        clip = np.interp(np.arange(0, len(values), rate / 16000), np.arange(len(values)), values)
        expected = transformers.WhisperFeatureExtractor()(clip, sampling_rate=16000).input_features[0]
        assert np.abs(batch["audio"][row].cpu().numpy() - expected)[:40, :300].mean() < 0.05


def test_the_example_learns_the_transcripts(manifest, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 32}
    config = transformers.WhisperConfig(
        vocab_size=len(WORDS),
        d_model=32,
        **{f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()},
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos")},
        decoder_start_token_id=0,
        begin_suppress_tokens=None,
    )
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(tmp_path / "model")
    word_tokenizer().save_pretrained(tmp_path / "model")
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), str(manifest), str(tmp_path / "model"), "25", "0.02"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", capsys.readouterr().out)]
    assert len(losses) == 25
    assert losses[-1] < losses[0] / 3
