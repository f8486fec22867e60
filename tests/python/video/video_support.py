"""Makes videos whose frames show their own numbers, and decodes videos with the ffmpeg command."""

import json
import shutil
import subprocess

import numpy as np
import pytest

import stoker
from stoker import ops, sources

BITS = 8
X264 = "-c:v libx264 -preset fast -pix_fmt yuv420p"


def ffmpeg(*arguments, program="ffmpeg", given=None):
    """Runs the command, and returns what it prints. An argument that is text is split into words."""
    if not shutil.which(program):
        pytest.skip("it needs the ffmpeg command")
    words = [word for each in arguments for word in (each.split() if isinstance(each, str) else [str(each)])]
    done = subprocess.run([program, "-v", "error", *words], input=given or b"", capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def numbered_frames(count, height=64, width=96):
    """The top quarter of each frame has its number as bars. Below that, colours move slowly to the left."""
    coarse = np.random.default_rng(0).integers(
        0, 256, (height // 4 + 1, (width + count) // 4 + 1, 3), np.uint8
    )
    scene = coarse.repeat(4, 0).repeat(4, 1)
    frames = np.stack([scene[:height, number : number + width] for number in range(count)])
    bits = np.arange(count)[:, None] >> (np.arange(width) * BITS // width) & 1
    frames[:, : height // 4] = 255 * bits[:, None, :, None]
    return frames


def numbers_in(clip):
    height, width = clip.shape[1:3]
    bars = clip[:, height // 8, (np.arange(BITS) * 2 + 1) * width // (2 * BITS), 1] > 127
    return (bars @ (1 << np.arange(BITS))).tolist()


def write_video(path, count=60, options=X264, size=(64, 96), rate=25):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[1]}x{size[0]} -r {rate} -i -"
    ffmpeg("-y", source, options, "-threads 1", path, given=numbered_frames(count, *size).tobytes())
    return path


def decoded_by_ffmpeg(path, shape, options=""):
    """Returns all frames of a sequential decode, with libswscale's accurate conversion."""
    scale = "scale=flags=bicubic+accurate_rnd+full_chroma_int+bitexact:in_h_chr_pos=128:in_v_chr_pos=128"
    is_420 = probe(path, "stream=pix_fmt")["streams"][0]["pix_fmt"].count("420")
    scale = scale if is_420 else scale.split(":in_h")[0]
    output = f"-fps_mode passthrough -vf {scale},format=rgb24 -f rawvideo -"
    return np.frombuffer(ffmpeg("-flags +bitexact -i", path, options, output), np.uint8).reshape(-1, *shape)


def probe(path, entries, stream="v:0"):
    return json.loads(
        ffmpeg(f"-select_streams {stream} -of json -show_entries", entries, path, program="ffprobe")
    )


def rows_of(source, chains, **options):
    """Returns a copy of each row of one pass, as a dict."""
    with stoker.Loader(source, chains, **{"batch_size": 1, "workers": 1, **options}) as loader:
        return [
            {name: np.array(batch[name][row]) for name in batch}
            for batch in loader
            for row in range(len(batch.ids))
        ]


def clips_of(path, *chain, count=1, **options):
    """Returns `count` clips of one video, each with its own draws, and their lengths."""
    source = sources.subset(sources.files({"video": path}), [0] * count)
    rows = rows_of(source, {"video": list(chain)}, **options)
    return [row["video"] for row in rows], [int(row["video_length"]) for row in rows]


def all_frames(path, most=400):
    (clip,), (length,) = clips_of(path, ops.decode_video(most, start="first"))
    return clip[:length]


def table_of(folder, rows):
    (folder / "rows.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    return sources.jsonl(folder / "rows.jsonl")


def clips_at(path, times, frames, **options):
    """Returns a row for each time or list of times."""
    table = table_of(path.parent, [{"video": path, "time": time} for time in times])
    return rows_of(table, {"video": [ops.read_file(), ops.decode_video(frames, at="time", **options)]})


def error_of(source, chains, **options):
    with pytest.raises(stoker.QueueKilled) as raised:
        rows_of(source, chains, **options)
    return str(raised.value)
