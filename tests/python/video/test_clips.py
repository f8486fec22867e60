"""Which frames make a clip, and what the other ops do with it."""

import numpy as np
import pytest
from support import computed, refusal
from video_support import (
    X264,
    all_frames,
    clips_at,
    clips_of,
    error_of,
    numbers_in,
    rows_of,
    table_of,
    write_video,
)

import stoker
from stoker import ops, sources

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """It has 50 frames at 25 a second."""
    return write_video(tmp_path_factory.mktemp("clips") / "video.mp4", 50, f"{X264} -g 10")


@pytest.mark.parametrize(
    ("options", "numbers", "length"),
    [
        ({"frames": 4, "stride": 3, "start": "first"}, [0, 3, 6, 9], 4),
        ({"frames": 4, "stride": 3, "start": "center"}, [20, 23, 26, 29], 4),
        ({"frames": 4, "start": "uniform"}, [0, 16, 33, 49], 4),
        ({"frames": 1, "start": "uniform"}, [24], 1),
        ({"frames": 52, "start": "uniform"}, [*range(50), 49, 49], 50),
        ({"frames": 5, "stride": 20}, [0, 20, 40, 49, 49], 3),
        ({"frames": 4, "fps": 10, "start": "first"}, [0, 2, 5, 7], 4),
        ({"frames": 4, "fps": 50, "start": "first"}, [0, 0, 1, 1], 4),
        ({"frames": 3, "fps": 5, "stride": 2, "start": "center"}, [14, 24, 34], 3),
        ({"frames": 4, "fps": 1}, [0, 25, 49, 49], 2),
    ],
)
def test_options_choose_the_frames_and_a_short_video_repeats_its_last(video, options, numbers, length):
    (clip,), lengths = clips_of(video, ops.decode_video(**options))
    assert (numbers_in(clip), lengths) == (numbers, [length])


@pytest.mark.parametrize("options", [{"stride": 15}, {"fps": 25 / 15}])
def test_a_random_clip_starts_at_any_frame_that_leaves_room(video, options, seed):
    clips, lengths = clips_of(video, ops.decode_video(4, **options), count=200, seed=seed)
    assert {tuple(numbers_in(clip)) for clip in clips} == {tuple(range(i, 50, 15)) for i in range(5)}
    assert set(lengths) == {4}


def test_fps_goes_by_time_where_the_frame_rate_varies(tmp_path):
    # The first ten frames last 0.04 s each, and the others 0.2 s.
    options = f"{X264} -vf setpts=(N+4*max(N-10\\,0))/25/TB -fps_mode vfr"
    (clip,), _ = clips_of(
        write_video(tmp_path / "v.mkv", 20, options), ops.decode_video(9, fps=10, start="first")
    )
    assert numbers_in(clip) == [0, 2, 5, 7, 10, 10, 11, 11, 12]


def test_at_gives_the_start_of_a_clip(video):
    rows = clips_at(video, [0.0, 0.4, 0.419, 1.84], 3, stride=2)
    assert [numbers_in(row["video"]) for row in rows] == [[0, 2, 4], [10, 12, 14], [10, 12, 14], [46, 48, 49]]
    assert [row["video_length"] for row in rows] == [3, 3, 3, 2]
    assert [row["time"] for row in rows] == [0.0, 0.4, 0.419, 1.84]


def test_at_gives_a_time_for_each_frame(video):
    rows = clips_at(video, [[1.0, 0.2, 0.2], [1.96, 0.0]], 3)
    assert [numbers_in(row["video"]) for row in rows] == [[25, 5, 5], [49, 0, 0]]
    assert [row["video_length"] for row in rows] == [3, 2]


def test_rounded_times_find_their_frames(tmp_path):
    path = write_video(tmp_path / "video.mkv", 90, f"{X264} -g 2", rate=30)
    rows = clips_at(path, (np.arange(90, dtype=np.float32) / 30).tolist(), 1)
    assert [numbers_in(row["video"])[0] for row in rows] == list(range(90))


@pytest.mark.parametrize(
    ("time", "options", "complaint"),
    [
        (2.5, {}, "the time 2.5, but the video runs from 0 to 2 s"),
        (-0.1, {}, "the time -0.1, but"),
        (float("nan"), {}, "the time nan, but"),
        ([0.0, 0.1, 0.2], {}, "a list of up to 2, but it has the shape (3,)"),
        ([0.0, 0.1], {"stride": 2}, "leave out stride and fps"),
    ],
)
def test_a_time_that_does_not_fit_is_a_bad_sample(tmp_path, video, time, options, complaint):
    chains = {"video": [ops.read_file(), ops.decode_video(2, at="time", **options)]}
    error = error_of(table_of(tmp_path, [{"video": video, "time": time}]), chains)
    assert complaint in error
    assert str(video) in error


@pytest.mark.parametrize("step", [ops.cast("int64"), ops.python(np.floor)], ids=["native", "python"])
def test_at_takes_a_field_after_its_own_ops(tmp_path, video, step):
    table = table_of(tmp_path, [{"video": video, "time": 1.4}])
    (row,) = rows_of(table, {"video": [ops.read_file(), ops.decode_video(1, at="time")], "time": [step]})
    assert (numbers_in(row["video"]), row["time"]) == ([25], 1)


def test_at_takes_the_times_that_python_makes(tmp_path, video):
    clip = [ops.read_file(), ops.decode_video(2, at="times")]
    times = [ops.python(lambda time: [time - 0.2, time], inputs=["time"])]
    from_op = rows_of(table_of(tmp_path, [{"video": video, "time": 1.0}]), {"video": clip, "times": times})
    from_dataset = rows_of(computed(1, lambda _: {"video": str(video), "times": [0.8, 1.0]}), {"video": clip})
    assert [numbers_in(row["video"]) for row in from_op + from_dataset] == [[20, 25], [20, 25]]


@pytest.mark.parametrize(
    ("chain", "complaint"),
    [
        ([ops.decode_video(0)], "frames must be"),
        ([ops.decode_video(4097)], "frames must be"),
        ([ops.decode_video(2, 2, start="uniform")], "leave out stride and fps"),
        ([ops.decode_video(2, start="center", at="time")], "leave out start"),
        ([ops.decode_video(2, at="when")], 'no field "when"'),
        ([ops.decode_video(2, at="video")], "the name of another field"),
        ([ops.decode_video(2, at="name")], '"name" must have numbers'),
        ([ops.decode_image(), ops.layout("TCHW")], "for the clips of decode_video"),
    ],
)
def test_bad_options_are_refused(tmp_path, video, chain, complaint):
    table = table_of(tmp_path, [{"video": video, "time": 0.0, "name": "a"}])
    assert complaint in refusal(table, ops={"video": [ops.read_file(), *chain]})


def test_a_path_without_read_file_says_so(tmp_path, video):
    assert "put read_file first" in error_of(
        table_of(tmp_path, [{"video": video}]), {"video": [ops.decode_video(1)]}
    )


CHAINS = {
    "recipe": [ops.random_resized_crop(40), ops.random_flip(), ops.normalize(MEAN, STD)],
    "crops": [ops.random_crop(51, padding=3), ops.random_vertical_flip()],
    "colours": [ops.color_jitter(0.4, 0.4, 0.4, 0.1), ops.gaussian_blur(3), ops.random_grayscale(0.5)],
    "warps": [ops.random_rotation(30), ops.resize(32, exact=True)],
    "policy": [ops.rand_augment(), ops.normalize(MEAN, STD), ops.random_erasing(1.0)],
}


@pytest.mark.parametrize("name", CHAINS)
def test_image_ops_treat_each_frame_as_an_image_with_the_same_draws(video, name, seed):
    clips, _ = clips_of(video, ops.decode_video(3, 9, start="first"), *CHAINS[name], count=8, seed=seed)
    for index, frame in enumerate(all_frames(video)[:27:9]):
        images = rows_of(
            computed(8, lambda _, frame=frame: {"video": frame}), {"video": CHAINS[name]}, seed=seed
        )
        assert all(np.array_equal(clip[index], row["video"]) for clip, row in zip(clips, images, strict=True))


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("name", ["recipe", "crops", "policy"])
def test_layouts_only_move_the_axes(video, name, early, seed):
    plain, _ = clips_of(video, ops.decode_video(5), *CHAINS[name], count=3, seed=seed)
    for order, axes in {"TCHW": (0, 3, 1, 2), "CTHW": (3, 0, 1, 2), "THWC": (0, 1, 2, 3)}.items():
        chain = [ops.layout(order), *CHAINS[name]] if early else [*CHAINS[name], ops.layout(order)]
        clips, _ = clips_of(video, ops.decode_video(5), *chain, count=3, seed=seed)
        assert np.array_equal(clips, [clip.transpose(axes) for clip in plain]), order


def test_native_ops_take_a_clip_from_a_python_op(video):
    chain = [ops.decode_video(4, start="first"), ops.python(lambda clip: clip[::-1]), ops.center_crop(32)]
    (clip,), lengths = clips_of(video, *chain, ops.layout("CTHW"))
    assert np.array_equal(clip, all_frames(video)[3::-1, 16:48, 32:64].transpose(3, 0, 1, 2))
    assert lengths == [4]


def test_torchvision_transforms_take_a_clip(video):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    flip = ops.python(v2.RandomHorizontalFlip(1.0))
    (clip,), _ = clips_of(
        video, ops.decode_video(2, start="first"), ops.layout("TCHW"), flip, ops.center_crop(32)
    )
    assert np.array_equal(clip, all_frames(video)[:2, 16:48, 63:31:-1].transpose(0, 3, 1, 2))


def test_boxes_follow_a_clip(tmp_path, video):
    table = table_of(tmp_path, [{"video": video, "boxes": [[8.0, 8.0, 24.0, 32.0]]}])
    clip = [ops.read_file(), ops.decode_video(2), ops.resize((32, 48)), ops.random_flip(1.0)]
    (row,) = rows_of(table, {"video": clip, "boxes": [ops.follow("video", kind="boxes")]})
    assert row["boxes"].tolist() == [[36, 4, 44, 16]]


@pytest.mark.parametrize("order", ["THWC", "TCHW", "CTHW"])
def test_cutmix_pastes_one_window_into_all_frames(tmp_path, order, seed):
    for label, colour in enumerate(["black", "white"]):
        write_video(tmp_path / str(label) / "video.mp4", 3, f"{X264} -vf drawbox=t=fill:c={colour}")
    chains = {"video": [ops.decode_video(3), ops.layout(order)]}
    rows = rows_of(
        sources.video_folder(tmp_path),
        chains,
        batch_size=2,
        batch_ops=[ops.cutmix(1.0, 2, image="video")],
        seed=seed,
    )
    white = rows[0]["video"].transpose([order.index(axis) for axis in "TCHW"]) > 127
    assert (white == white[0, 0]).all()
    assert white.mean() == pytest.approx(rows[0]["label"][1], abs=1e-6)


def test_batch_by_measures_the_real_frames(tmp_path):
    for count in (2, 9, 3, 8):
        write_video(tmp_path / f"{count}.mp4", count)
    by = {"length": "video_length", "max_total": 18}
    with stoker.Loader(
        sources.files({"video": tmp_path}), {"video": [ops.decode_video(9)]}, batch_by=by
    ) as loader:
        assert sorted(sorted(batch["video_length"].tolist()) for batch in loader) == [[2, 3], [8, 9]]
