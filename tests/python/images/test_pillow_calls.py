"""Pillow's calls give the same results in a worker that runs them natively as in one that does not."""

import concurrent.futures
import gc
import io
import logging
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from image_support import Image, encoded, natively_run, photo, real_files, results_of
from PIL import ImageFile, ImageFilter, JpegImagePlugin
from pillow_programs import Program, digest, observe, sample_files
from torch_support import Mapped

import stoker

FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]


@pytest.fixture
def seed():
    """It is fixed unless it is asked for, since a new program may meet a bug of Pillow's own."""
    return int(os.environ.get("STOKER_TEST_SEED") or 0)


def compare(count, get):
    """Returns the results, which must be equal, and the names of the calls that ran natively."""
    ours, explanation = results_of(count, get, native=True)
    theirs, _ = results_of(count, get, native=False)
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        assert our == their, f"sample {index}"
    return ours, natively_run(explanation)


def jpeg(width=300, height=220, **options):
    return encoded(photo(np.random.default_rng(0), width, height), **{"quality": 95, **options})


def test_random_programs_observe_the_same(seed, tmp_path):
    files = sample_files(seed)
    count = int(os.environ.get("STOKER_TEST_PROGRAMS", "1500"))
    _, native = compare(count, lambda index: Program(seed + index, files, tmp_path).run())
    calls = ["crop", "transpose", "point", "histogram", "blend", "gaussian_blur", "filter"]
    assert native >= {"decoding JPEG", "convert RGB to HSV", *(f"{call} RGB" for call in calls)}
    assert native >= {f"resize RGB with {name}" for name in FILTERS}
    assert native >= {f"transform RGB with {name}" for name in ("nearest", "bilinear", "bicubic")}


def test_random_programs_observe_the_same_on_real_files(seed, tmp_path):
    paths = real_files(*(f"formats/{kind}/*" for kind in ("bmp", "gif", "jpeg", "png", "tiff", "webp")))
    files = [path.read_bytes() for path in paths if path.stat().st_size < 100_000]
    _, native = compare(600, lambda index: Program(seed + index, files, tmp_path).run())
    assert "decoding JPEG" in native


@pytest.mark.parametrize(("mode", "target"), [("RGB", "HSV"), ("HSV", "RGB"), ("RGB", "L")])
def test_every_colour_converts_as_in_pillow(mode, target):
    def convert(part):
        colours = np.arange(part << 20, (part + 1) << 20, dtype="<u4").view(np.uint8).reshape(-1, 4)[:, :3]
        return digest(Image.frombytes(mode, (1024, 1024), colours.tobytes()).convert(target).tobytes())

    assert compare(16, convert)[1] == {f"convert {mode} to {target}"}


def outcome_of_loading(data):
    try:
        image = Image.open(io.BytesIO(data)).convert("RGB")
    except Exception as error:
        return type(error).__name__, str(error).partition("<")[0]
    # An error from here on would reach the trainer, and fail the test.
    return "loaded", observe(image.crop((40, 100, 200, 210))), observe(image)


@pytest.mark.parametrize("tolerant", [False, True])
def test_a_damaged_file_raises_pillows_error_inside_the_datasets_try(seed, monkeypatch, tolerant):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", tolerant)
    # Damage to a header can make an image huge.
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 200_000)
    files = [jpeg(), jpeg(subsampling=0, quality=30), jpeg(optimize=True, restart_marker_rows=1)]

    def load(index):
        rng = np.random.default_rng([seed, index])
        data = bytearray(files[index % 3])
        at = int(rng.integers(2, rng.choice([700, len(data)])))
        if index % 4 == 0:
            del data[at:]
        else:
            data[at : at + int(rng.integers(1, 3))] = rng.bytes(1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return outcome_of_loading(bytes(data))

    outcomes, native = compare(int(os.environ.get("STOKER_TEST_PROGRAMS", "600")), load)
    assert "decoding JPEG" in native
    assert sum(each[0] == "loaded" for each in outcomes) > 100
    assert any("image file is truncated" in str(each) for each in outcomes) != tolerant


def test_a_file_that_was_whole_is_refused_once_it_is_cut(tmp_path):
    data = jpeg()
    outcomes, _ = compare(3, lambda index: outcome_of_loading(data if index < 2 else data[:-900]))
    assert [each[0] for each in outcomes] == ["loaded", "loaded", "OSError"]


@pytest.mark.parametrize(("limit", "expected"), [(20_000, "DecompressionBombError"), (None, "loaded")])
def test_the_limit_on_pixels_keeps_its_meaning(monkeypatch, limit, expected):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    data = jpeg()
    assert compare(1, lambda _: outcome_of_loading(data))[0][0][0] == expected


def test_a_file_that_changes_after_loading_does_not_change_the_image(tmp_path):
    data, path = jpeg(), tmp_path / "image.jpg"

    def load(_):
        path.write_bytes(data)
        buffer = io.BytesIO(data)
        images = [Image.open(path).convert("RGB"), Image.open(buffer).convert("RGB")]
        path.write_bytes(b"gone")
        buffer.getbuffer()[1000:2000] = bytes(1000)
        return [digest(image.tobytes()) for image in images]

    assert compare(1, load)[0] == [2 * [digest(Image.open(io.BytesIO(data)).tobytes())]]


def test_a_datasets_own_threads_may_share_an_image():
    data = jpeg()

    def views(_):
        image = Image.open(io.BytesIO(data)).convert("RGB")

        def view(left):
            part = image.crop((left, 0, left + 90, 90)).resize((50, 50)).filter(ImageFilter.GaussianBlur(1))
            return digest(part.tobytes()), image.getpixel((left, 0)) if left == 60 else None

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            return list(pool.map(view, range(0, 200, 10)))

    assert "resize RGB with bicubic" in compare(30, views)[1]


def test_threads_may_read_one_damaged_image_at_once():
    whole = jpeg(1500, 1200)

    def read(_):
        image = Image.open(io.BytesIO(whole[: len(whole) * 9 // 10] + b"\xff\xd9")).convert("RGB")
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda _: image.copy().getextrema(), range(3)))

    assert "decoding JPEG" in compare(4, read)[1]


def test_a_long_chain_of_steps_does_not_overflow_the_stack():
    def flip(_):
        image = Image.open(io.BytesIO(jpeg(16, 16)))
        for _ in range(50_001):
            image = image.transpose(0)
        return observe(image)

    assert "transpose RGB" in compare(1, flip)[1]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def test_small_images_that_a_dataset_keeps_do_not_keep_all_their_large_sources():
    large = Image.new("RGB", (1000, 1000), "red")

    def keep(_):
        before = resident_megabytes()
        kept = [large.resize((8, 8)) for _ in range(250)]
        return resident_megabytes() - before, kept[-1].getpixel((0, 0))

    [(growth, pixel)], explanation = results_of(1, keep, native=True)
    assert natively_run(explanation) == {"resize RGB with bicubic"}
    assert pixel == (255, 0, 0)
    assert growth < 250, "the sources would take 1,000 MB"


def test_an_image_whose_pixels_were_accessed_is_freed_without_a_collection():
    data = encoded(Image.new("RGB", (2000, 1500), "white"))

    def look(_):
        gc.disable()
        before = resident_megabytes()
        return {Image.open(io.BytesIO(data)).load()[0, 0] for _ in range(30)}, resident_megabytes() - before

    [(colours, growth)], _ = results_of(1, look, native=True)
    assert colours == {(255, 255, 255)}
    assert growth < 100, "the images would take 360 MB"


def test_a_large_plain_image_is_not_copied_for_a_call_that_reads_little_of_it():
    large = Image.new("RGB", (1000, 1000), "red")

    def read(_):
        parts = [large.resize((50, 50), 2, (0, 0, 90, 90)), large.resize((50, 50), 0)]
        return [observe(part) for part in (*parts, large.transform((50, 50), 0, (1, 0.1, 0, 0, 1, 0), 2))]

    assert compare(1, read)[1] == set()


def test_replaced_methods_of_pillow_keep_running(monkeypatch):
    data, tobytes = jpeg(), Image.Image.tobytes
    monkeypatch.setattr(Image.Image, "filter", lambda image, kind, *, turn=90: image.rotate(turn))
    monkeypatch.setattr(Image.Image, "tobytes", lambda image, *options: tobytes(image, *options)[::-1])
    assert "decoding JPEG" in compare(1, lambda _: observe(Image.open(io.BytesIO(data)).filter(None)))[1]


def test_small_crops_that_a_dataset_keeps_do_not_keep_the_decoded_files():
    data = encoded(Image.new("RGB", (2000, 1500), "white"))

    def keep(_):
        before = resident_megabytes()
        images = (Image.open(io.BytesIO(data)) for _ in range(60))
        kept = [image.crop((left, 0, left + 32, 32)) for image in images for left in (0, 900)]
        return {int(np.asarray(crop).min()) for crop in kept}, resident_megabytes() - before

    [(levels, growth)], explanation = results_of(1, keep, native=True)
    assert "decoding JPEG" in natively_run(explanation)
    assert levels == {255}
    assert growth < 250, "the decoded files would take 720 MB"


@pytest.mark.parametrize(("call", "name"), [("resize", "resize RGB with bicubic"), ("blend", "blend RGB")])
def test_a_kernel_that_disagrees_is_switched_off_and_reported(monkeypatch, caplog, call, name):
    from stoker._workers.pillow import kernels

    right = getattr(kernels, call)
    monkeypatch.setattr(kernels, call, lambda pixels, *rest: right(pixels.mirror(), *rest))
    data = jpeg()

    def load(_):
        image = Image.open(io.BytesIO(data)).resize((64, 48))
        return observe(Image.blend(image, image.transpose(1), 0.3))

    with caplog.at_level(logging.WARNING, "stoker"):
        results, explanation = results_of(3, load, native=True)
    assert results == 3 * [load(0)]
    reason = f"Stoker's code for it gives other results than Pillow {Image.__version__}"
    assert f"Left to Pillow or torchvision: {name}, because {reason}." in explanation
    assert "decoding JPEG" in explanation.partition("Natively, within that code")[2].splitlines()[0]
    assert caplog.messages == [
        f"stoker: {name} does not run natively, because {reason}. The batches are not affected"
    ]


def test_explain_says_what_is_left_to_pillow_and_why():
    files = [jpeg(progressive=True), jpeg()]
    _, explanation = results_of(
        2, lambda i: Image.open(io.BytesIO(files[i])).convert("CMYK").size, native=True
    )
    assert "convert RGB to CMYK, because there is no kernel for that" in explanation
    assert "because they are progressive, damaged or of a rare kind" in explanation


def test_nothing_in_the_trainers_process_is_patched():
    def state():
        owners = [Image, Image.Image, JpegImagePlugin.JpegImageFile]
        members = [(name, each) for owner in owners for name, each in vars(owner).items() if name[:2] != "__"]
        codes = [(name, each.__code__) for name, each in members if hasattr(each, "__code__")]
        return sorted(vars(Image.Image)), codes, dict(JpegImagePlugin.MARKER), sys.getswitchinterval()

    data, before = jpeg(), state()
    assert "decoding JPEG" in compare(1, lambda _: observe(Image.open(io.BytesIO(data))))[1]
    list(stoker.torch.DataLoader(Mapped(1, lambda _: Image.open(io.BytesIO(data)).resize((3, 3)).size)))
    assert state() == before
    assert not hasattr(Image.Image, "_stoker_core")


def thumbnail_of(data):
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(data)).resize((20, 10)))


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_a_loaders_python_ops_run_natively_and_index_the_files(tmp_path, start_method):
    (tmp_path / "class").mkdir()
    (tmp_path / "class/image.jpg").write_bytes(data := jpeg())
    source, ops = stoker.sources.image_folder(tmp_path), {"image": [stoker.ops.python(thumbnail_of)]}
    with stoker.Loader(source, ops=ops, batch_size=1, workers=1, start_method=start_method) as loader:
        np.testing.assert_array_equal(next(iter(loader))["image"][0], thumbnail_of(data))
        assert natively_run(loader.explain()) == {"decoding JPEG", "resize RGB with bicubic"}
    assert len(list(Path(os.environ["STOKER_CACHE_DIR"]).glob("seek-*"))) == 1
