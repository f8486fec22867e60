"""Measures training clips from H.264 videos beside torchcodec and decord, in turns, on two cores."""

import argparse
import contextlib
import os
import random
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torchcodec
from torchcodec.decoders import VideoDecoder
from torchvision.transforms import v2
from turns import parse_arguments, take_turns, under_stoker, under_torch

import stoker
from stoker import ops, sources

FRAMES = 16
STRIDE = 4
SPAN = (FRAMES - 1) * STRIDE + 1
BATCH_SIZE = 4
FILES = 128
"""A worker keeps far fewer videos open, so nearly every clip opens its file anew."""
COPIES = 40
"""An epoch has each file this often, so that torch's pause between epochs hardly counts."""
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

ReadClip = Callable[[Path, Callable[[int], int]], Any]
"""Gives a video's clip as uint8 TCHW. The function chooses among that many first frames."""


@dataclass
class Case:
    title: str
    size: str
    options: tuple[str, ...] = ()


CASES = {
    "small": Case("340 x 256, 10 s", "340x256"),
    "large": Case("720p, a keyframe every 60", "1280x720", ("-g", "60")),
    "robot": Case("640 x 480, a keyframe every 2", "640x480", ("-g", "2")),
}


def write_videos(folder: Path, case: Case, footage: list[Path]) -> list[Path]:
    """Encodes 300 frames of each piece of footage with x264's defaults, and copies those files."""
    folder.mkdir()
    paths = [folder / f"{number:03}.mp4" for number in range(FILES)]
    for piece, path in zip(footage, paths, strict=False):
        source = ["-stream_loop", "-1", "-i", str(piece), "-an", "-vf", "setpts=N/30/TB", "-r", "30"]
        encoding = [
            "-frames:v",
            "300",
            "-s",
            case.size,
            "-pix_fmt",
            "yuv420p",
            "-c:v",
            "libx264",
            *case.options,
        ]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "fatal", *source, *encoding, str(path)], check=True)
    for number in range(len(footage), FILES):
        shutil.copy(paths[number % len(footage)], paths[number])
    return paths


def read_with_torchcodec(seek_mode: str, path: Path, choose: Callable[[int], int]) -> Any:
    decoder = VideoDecoder(path, seek_mode=seek_mode, num_ffmpeg_threads=1)
    first = choose(len(decoder) - SPAN + 1)
    return decoder.get_frames_in_range(first, first + SPAN, STRIDE).data


def read_with_decord(path: Path, choose: Callable[[int], int]) -> Any:
    # decord must be imported after torch and torchcodec, or it takes over some of their symbols.
    import decord

    reader = decord.VideoReader(str(path), num_threads=1)
    first = choose(len(reader) - SPAN + 1)
    frames = reader.get_batch(list(range(first, first + SPAN, STRIDE)))
    return torch.from_dlpack(frames.to_dlpack()).permute(0, 3, 1, 2)


PEERS: dict[str, ReadClip] = {
    "torchcodec, exact": partial(read_with_torchcodec, "exact"),
    "torchcodec, approximate": partial(read_with_torchcodec, "approximate"),
    "decord": read_with_decord,
}


class Clips:
    def __init__(self, paths: list[Path], read: ReadClip) -> None:
        self._paths = paths
        self._read = read
        self._transform = v2.Compose(
            [
                v2.RandomResizedCrop(224),
                v2.RandomHorizontalFlip(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(MEAN, STD, inplace=True),
            ]
        )

    def __len__(self) -> int:
        return len(self._paths) * COPIES

    def __getitem__(self, index: int) -> Any:
        return self._transform(self._read(self._paths[index % len(self._paths)], random.randrange))


def check_agreement(paths: list[Path]) -> None:
    """Ends the program unless all read the same frames. They enlarge U and V in different ways."""
    chains = {"video": [ops.decode_video(FRAMES, STRIDE, start="center"), ops.layout("TCHW")]}
    with stoker.Loader(sources.files({"video": paths[0]}), chains, batch_size=1, framework="torch") as loader:
        ours = next(iter(loader))["video"][0].float()
    for name, read in PEERS.items():
        difference = (read(paths[0], lambda starts: (starts - 1) // 2) - ours).abs().mean()
        if difference > 2:
            raise SystemExit(f"{name} differs from Stoker by {difference:.1f} levels")


def compare(case: Case, paths: list[Path], rounds: int, seconds: float) -> None:
    check_agreement(paths)
    peers = [under_torch(name, Clips(paths, read), BATCH_SIZE, shuffle=True) for name, read in PEERS.items()]
    chain = [
        ops.decode_video(FRAMES, STRIDE),
        ops.random_resized_crop(224),
        ops.random_flip(),
        ops.normalize(MEAN, STD),
        ops.layout("TCHW"),
    ]
    source = sources.files({"video": paths})
    # This indexes every file.
    with stoker.Loader(source, {"video": [ops.decode_video(1, start="first")]}, batch_size=1) as loader:
        for _ in loader:
            pass
    with contextlib.ExitStack() as stack:
        start = partial(
            under_stoker, source=source, chains={"video": chain}, batch_size=BATCH_SIZE, shuffle=True
        )
        ours = stack.enter_context(start("Stoker"))
        with mock.patch.dict(os.environ, STOKER_CACHE_SIZE="0"):
            unindexed = stack.enter_context(start("Stoker, first visits"))
        take_turns(case.title, [ours, unindexed, *peers], rounds, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="room for 2 GB of data")
    parser.add_argument("footage", type=Path, nargs="+", help="videos of real scenes")
    arguments = parse_arguments(parser, CASES, seconds=8)
    print(f"torch {torch.__version__}, torchcodec {torchcodec.__version__}. ", end="")
    print(f"Median (range) of {arguments.rounds} rounds.")
    for name in arguments.only:
        paths = write_videos(arguments.folder / name, CASES[name], arguments.footage)
        compare(CASES[name], paths, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
