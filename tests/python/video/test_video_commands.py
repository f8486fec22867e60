"""The `stoker` command on videos."""

import numpy as np
import pytest
from cli_support import spec_file
from PIL import Image
from support import command
from video_support import all_frames, write_video


@pytest.mark.parametrize("order", ["THWC", "TCHW", "CTHW"])
def test_peek_draws_a_clip_as_a_strip_of_frames(tmp_path, order):
    path = write_video(tmp_path / "video.mp4", 9)
    chain = [
        {"op": "decode_video", "frames": 3, "stride": 4},
        {"op": "normalize", "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]},
        {"op": "layout", "order": order},
    ]
    spec = spec_file(tmp_path, {"kind": "files", "paths": {"video": path}}, ops={"video": chain})
    done = command("peek", spec, "-o", tmp_path / "strip.png")
    assert "video, as a strip of frames, with normalize undone" in done.stdout
    picture = np.array(Image.open(tmp_path / "strip.png"))
    margin = (len(picture) - 64) // 2
    for place, frame in enumerate(all_frames(path)[::4]):
        assert np.array_equal(picture[margin:-margin, margin + 98 * place :][:, :96], frame)


@pytest.mark.parametrize("data", ["videos", "videos/run", "videos/run/a.mp4", "linked"])
def test_commands_recognise_videos(tmp_path, data):
    write_video(tmp_path / "videos" / "run" / "a.mp4", 9)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "run").symlink_to(tmp_path / "videos" / "run")
    assert "uint8 (8, 128, 128, 3)" in command("peek", tmp_path / data).stdout
    assert "none is bad" in command("check", tmp_path / data).stdout
