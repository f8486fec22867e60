"""How FFmpeg is found and loaded, and how it gets along with the copies that other packages bring."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import numbers, refusal, run_script
from video_support import X264, error_of, ffmpeg, rows_of, write_video

import stoker
from stoker import ops, sources

ROOT = Path(__file__).parents[3]


def mapped_by_worker(loader):
    next(iter(loader))
    return Path(f"/proc/{loader.stats()['workers'][0]['pid']}/maps").read_text()


def test_only_a_queue_that_needs_ffmpeg_loads_it(tmp_path):
    source = sources.files({"video": write_video(tmp_path / "video.mp4", 2)})
    with stoker.Loader(source, batch_size=1) as loader:
        assert "libavcodec" not in mapped_by_worker(loader)
    with stoker.Loader(source, {"video": [ops.decode_video(1)]}, batch_size=1) as loader:
        assert "libavcodec" in mapped_by_worker(loader)


def test_without_ffmpeg_the_error_says_what_to_install(tmp_path, monkeypatch):
    video = sources.files({"video": write_video(tmp_path / "video.mp4", 2)})
    ffmpeg("-f lavfi -i sine=d=0.2", tmp_path / "sound.m4a")
    monkeypatch.setenv("STOKER_FFMPEG", str(tmp_path))
    advice = f"cannot be loaded from STOKER_FFMPEG={tmp_path}: install the package ffmpeg"
    for chain in [ops.decode_video(1)], [ops.decode_video(1), ops.python(abs)]:
        assert advice in refusal(video, ops={"video": chain})
    assert advice in error_of(sources.files(tmp_path / "sound.m4a"), {"data": [ops.decode_audio()]})
    assert len(rows_of(numbers(tmp_path, 3), None)) == 3


# The trainer and its forked workers use the other package before and after Stoker's decoder.
BESIDE_ANOTHER = """
    import sys
    import numpy as np
    {imports}
    import stoker
    from stoker import ops

    path = sys.argv[1]
    before = {read}

    def compare(clip):
        return np.abs(clip.astype(int) - {read}).mean()

    for start_method in "fork", "spawn":
        chains = dict(video=[ops.decode_video(10), ops.python(compare)])
        source = stoker.sources.files(dict(video=path))
        with stoker.Loader(source, chains, batch_size=1, workers=1, start_method=start_method) as loader:
            print(*(batch["video"][0] < 3 for _ in range(2) for batch in loader))
    print(np.array_equal(before, {read}))
"""
READERS = {
    "av": (
        "import av",
        "np.stack([each.to_ndarray(format='rgb24', threads=1) for each in av.open(path).decode(video=0)])",
    ),
    "torchcodec": (
        "from torchcodec.decoders import VideoDecoder",
        "VideoDecoder(path, dimension_order='NHWC')[:].numpy()",
    ),
}


@pytest.mark.parametrize("package", ["av", pytest.param("torchcodec", marks=pytest.mark.torchcodec)])
def test_it_works_beside_another_package_that_has_ffmpeg(tmp_path, package):
    pytest.importorskip(package)
    path = write_video(tmp_path / "video.mp4", 10, f"{X264} -pix_fmt yuv444p")
    imports, read = READERS[package]
    assert run_script(BESIDE_ANOTHER.format(imports=imports, read=read), path) == (
        "True True\nTrue True\nTrue\n",
        "",
    )


def test_the_table_of_offsets_agrees_with_the_headers_of_the_chosen_ffmpeg():
    libraries = Path(os.environ.get("STOKER_FFMPEG") or Path(sys.prefix, "lib"))
    # A folder that has no headers leaves the system's.
    flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{libraries.parent / 'include'}"]
    subprocess.run(["c++", *flags, ROOT / "daemon/codecs/ffmpeg/abi.cpp"], check=True)
