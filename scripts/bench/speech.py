"""Measures FLAC to 16 kHz log-mel spectrograms beside torchaudio and Transformers, in turns, on two cores."""

from __future__ import annotations

import argparse
import io
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import torchaudio
import transformers
from turns import parse_arguments, take_turns, under_stoker, under_torch

from stoker import ops, sources

RATE = 16_000
BATCH_SIZE = 16
CLIPS = 256
COPIES = 40
"""An epoch has each clip this often, so that torch's pause between epochs hardly counts."""
TEXT = (
    "A loader reads each file, decodes it, and hands the model a batch. While the model learns from that "
    "batch, the workers prepare the following ones, so that nobody has to wait. "
)


@dataclass
class Case:
    title: str
    rate: int
    channels: int
    whisper: bool


CASES = {
    "whisper": Case("16 kHz mono to Whisper's input", RATE, 1, whisper=True),
    "plain": Case("16 kHz mono, padded to the batch's longest", RATE, 1, whisper=False),
    "resampled": Case("48 kHz mono to Whisper's input", 48_000, 1, whisper=True),
    "stereo": Case("44.1 kHz stereo to Whisper's input", 44_100, 2, whisper=True),
}


def write_clips(folder: Path, case: Case, count: int) -> list[Path]:
    """Writes clips of 2 to 22 s. They have synthesised speech, and noise that makes them as large as real."""
    wav = subprocess.check_output(["espeak-ng", "--stdout", TEXT * 6])
    values, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    speech = torchaudio.functional.resample(torch.from_numpy(values), rate, case.rate).numpy()
    rng = np.random.default_rng(0)
    folder.mkdir()
    paths = [folder / f"{index:05}.flac" for index in range(count)]
    for path in paths:
        frames = int(rng.uniform(2, 22) * case.rate)
        start = rng.integers(len(speech) - frames)
        clip = speech[start : start + frames, None] * rng.uniform(0.3, 0.7, case.channels)
        soundfile.write(path, clip + rng.normal(0, 0.002, clip.shape), case.rate, "PCM_16")
    return paths


class Clips:
    """The peers' dataset. It decodes with soundfile, which is faster than torchaudio.load."""

    def __init__(self, paths: list[Path], case: Case, features: Callable[[Any], Any]) -> None:
        self.paths = paths
        self.resample = torchaudio.transforms.Resample(case.rate, RATE)
        self.features = features

    def __len__(self) -> int:
        return len(self.paths) * COPIES

    def __getitem__(self, index: int) -> Any:
        values = soundfile.read(self.paths[index % len(self.paths)], dtype="float32")[0]
        # This takes a fraction of the time of mean().
        mono = values if values.ndim == 1 else (values[:, 0] + values[:, 1]) / 2
        return self.features(self.resample(torch.from_numpy(mono)))


def torchaudio_features(whisper: bool) -> Callable[[Any], Any]:
    powers = torchaudio.transforms.MelSpectrogram(
        RATE, n_fft=400, hop_length=160, n_mels=80, norm="slaney", mel_scale="slaney"
    )

    def for_whisper(clip: Any) -> Any:
        padded = torch.nn.functional.pad(clip, (0, 30 * RATE - len(clip)))
        levels = powers(padded)[:, :-1].clamp_(min=1e-10).log10_()
        return levels.clamp_(min=levels.max() - 8).div_(4).add_(1)

    return for_whisper if whisper else lambda clip: powers(clip).clamp_(min=1e-10).log_().T


def transformers_features() -> Callable[[Any], Any]:
    extractor = transformers.WhisperFeatureExtractor()
    return lambda clip: extractor(clip.numpy(), sampling_rate=RATE, return_tensors="pt").input_features[0]


def compare(case: Case, paths: list[Path], rounds: int, seconds: float) -> None:
    features = {"torchaudio": torchaudio_features(case.whisper)}
    if case.whisper:
        features["Transformers"] = transformers_features()
    collate = None if case.whisper else partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    peers = [
        under_torch(name, Clips(paths, case, each), BATCH_SIZE, collate_fn=collate)
        for name, each in features.items()
    ]
    steps = [ops.log_mel(preset="whisper")] if case.whisper else [ops.log_mel(), ops.pad_sequence()]
    chains = {"audio": [ops.decode_audio(rate=RATE, mono=True), *steps]}
    with under_stoker("Stoker", sources.files({"audio": paths}), chains, batch_size=BATCH_SIZE) as ours:
        for peer in peers:
            # The resamplers treat the highest band differently, so the typical value is compared.
            difference = (peer.first_batch - ours.first_batch)[ours.first_batch != 0].abs().median()
            if difference > 1e-3:
                raise SystemExit(f"{case.title}: {peer.name} differs from Stoker by {difference}")
        take_turns(case.title, [ours, *peers], rounds, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="room for 1 GB of data")
    arguments = parse_arguments(parser, CASES, seconds=2.5)
    print(f"torch {torch.__version__}, torchaudio {torchaudio.__version__}, ", end="")
    print(f"Transformers {transformers.__version__}. Median (range) of {arguments.rounds} rounds.")
    for name in arguments.only:
        paths = write_clips(arguments.folder / name, CASES[name], CLIPS)
        compare(CASES[name], paths, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
