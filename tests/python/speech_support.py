"""Helpers that make audio files, and synthesised speech."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from media_support import served

import stoker

soundfile = pytest.importorskip("soundfile")

SENTENCES = [
    "The weather is very nice today.",
    "Please open the window and close the door.",
    "Thank you very much for your help this morning.",
    "I would like to buy a new computer for my family.",
]


def audio_file(values, rate=16000, subtype="FLOAT", format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, values, rate, subtype, format=format)
    return file.getvalue()


def spoken(text):
    """Returns the float32 values and the rate of the text as espeak-ng says it."""
    if not shutil.which("espeak-ng"):
        pytest.skip("it needs espeak-ng")
    wav = subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text])
    return soundfile.read(io.BytesIO(wav), dtype="float32")


def noise(frames, seed=0, channels=None):
    shape = frames if channels is None else (frames, channels)
    return np.random.default_rng(seed).uniform(-0.5, 0.5, shape).astype(np.float32)


def through(folder, files, chain, field="image"):
    """Returns that field's value for each file, after the chain has run on the field "image"."""
    with stoker.Loader(served(folder, files), {"image": chain}, batch_size=4, workers=1) as loader:
        return [np.array(value) for batch in loader for value in batch[field]]
