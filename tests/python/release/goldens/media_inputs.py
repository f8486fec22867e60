"""Writes the audio and the videos that the pinned loaders and spec files read. Their values never change."""

import shutil
import struct
import subprocess

import numpy as np
import pytest

from .inputs import write

CLIPS = 10
HEIGHT, WIDTH = 16, 24


def chunk(name, *parts):
    """Returns a chunk of RIFF, the container of both WAV and AVI."""
    contents = b"".join(parts)
    return name + struct.pack("<I", len(contents)) + contents


def wav(index, rate, channels):
    """Returns a sawtooth with noise, so that no band of a spectrogram is nearly empty."""
    time, channel = np.indices((900 + 170 * index, channels), np.int64)
    values = time * (300 + 90 * index + 500 * channel) % 16000 + (time + index) ** 3 % 8191 - 12000
    form = struct.pack("<HHIIHH", 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    return chunk(b"RIFF", b"WAVE", chunk(b"fmt ", form), chunk(b"data", values.astype("<i2").tobytes()))


def sounds(folder, rates=(16000,), channels=1):
    for index in range(CLIPS):
        write(folder / f"sounds/{index}.wav", wav(index, rates[index % len(rates)], channels))
    return folder / "sounds"


def avi(index, form=b"I420"):
    """Returns an uncompressed video of 25 frames a second, in YUV 4:2:0 or with the form "RGBA"."""
    bits = {b"I420": 12, b"RGBA": 32}[form]
    count, size = 5 + 4 * index, HEIGHT * WIDTH * bits // 8
    at = np.arange(size)
    frames = [40 + (at * at // 7 + 37 * number + 11 * index) % 173 for number in range(count)]
    main = struct.pack("<10I16x", 40000, 0, 0, 0x10, count, 0, 1, size, WIDTH, HEIGHT)
    stream = struct.pack("<4s4s12x7I8x", b"vids", form, 1, 25, 0, count, size, 0, 0)
    picture = struct.pack("<3I2H4sI16x", 40, WIDTH, HEIGHT, 1, bits, form, size)
    track = chunk(b"LIST", b"strl", chunk(b"strh", stream), chunk(b"strf", picture))
    entries = (struct.pack("<4s3I", b"00dc", 0x10, 4 + number * (8 + size), size) for number in range(count))
    return chunk(
        b"RIFF",
        b"AVI ",
        chunk(b"LIST", b"hdrl", chunk(b"avih", main), track),
        chunk(b"LIST", b"movi", *(chunk(b"00dc", frame.astype("u1").tobytes()) for frame in frames)),
        chunk(b"idx1", *entries),
    )


def videos(folder, form=b"I420"):
    """Writes a folder for each of two classes. The shortest video has 5 frames, and the longest 41."""
    for index in range(CLIPS):
        write(folder / f"videos/{'ab'[index % 2]}/{index}.avi", avi(index, form))
    return folder / "videos"


def movie(folder):
    """Writes H.264 with a sound track. Both are lossless, so every encoder's file has the same values."""
    if not shutil.which("ffmpeg"):
        pytest.skip("it needs the ffmpeg command")
    frames, sound = write(folder / "frames.avi", avi(9)), write(folder / "sound.wav", wav(0, 16000, 2))
    codecs = ["-c:v", "libx264", "-qp", "0", "-g", "8", "-c:a", "alac"]
    arguments = ["-nostdin", "-v", "error", "-i", frames, "-i", sound, *codecs, folder / "movie.mp4"]
    subprocess.run(["ffmpeg", *arguments], check=True)
    return folder / "movie.mp4"
