import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import command, computed

import stoker
from stoker import ops, sources

TRAINING_OPS = [ops.decode_image(), ops.random_resized_crop(48), ops.random_flip()]


@pytest.fixture
def large_photos(tmp_path):
    """12 JPEGs that are large enough to get a seek index."""
    for index in range(12):
        save_noise(tmp_path / "large" / "class" / f"{index:02}.jpg", index)
    return tmp_path / "large"


def save_noise(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(0, 256, (200, 240, 3), dtype=np.uint8)
    pytest.importorskip("PIL.Image").fromarray(noise).save(path, quality=90)


def stream(source, **options):
    with stoker.Loader(
        source, {"image": TRAINING_OPS}, batch_size=4, shuffle=True, workers=2, **options
    ) as loader:
        return [batch["image"].tobytes() for _ in range(3) for batch in loader]


def cache_files():
    return {file["kind"]: file for file in json.loads(command("cache", "--json").stdout)["files"]}


def test_the_stream_is_the_same_with_no_index_a_new_one_an_old_one_and_a_cache(large_photos, monkeypatch):
    source = sources.image_folder(large_photos)
    with monkeypatch.context() as patch:
        patch.setenv("STOKER_CACHE_SIZE", "0")
        expected = stream(source)
    assert cache_files() == {}

    assert stream(source) == expected
    size = cache_files()["seek"]["bytes"]
    assert 0 < size < 0.04 * sum(path.stat().st_size for path in large_photos.rglob("*.jpg"))
    assert stream(source) == expected
    assert cache_files()["seek"]["bytes"] == size

    assert stream(source, cache="500KB") == expected
    assert 400_000 < cache_files()["decoded"]["bytes"] <= 500_000
    assert stream(source, cache="1GiB") == expected
    assert stream(source, cache="1GiB") == expected
    assert 1 < cache_files()["decoded"]["bytes"] / (12 * 200 * 240 * 3) < 1.1


def test_a_file_rewritten_in_place_with_its_old_time_is_noticed(large_photos, tmp_path, monkeypatch):
    source = sources.image_folder(large_photos)
    before = stream(source, cache="1GiB")
    path = large_photos / "class" / "03.jpg"
    times = path.stat()
    save_noise(path, 99)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    after = stream(source, cache="1GiB")
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "fresh"))
    assert before != after == stream(source)


def test_bytes_from_a_python_dataset_get_the_index_and_the_cache(large_photos):
    paths = sorted(large_photos.rglob("*.jpg"))
    source = computed(12, lambda index: {"image": paths[index].read_bytes()})
    expected = stream(sources.image_folder(large_photos))
    command("cache", "clear")
    assert stream(source) == expected
    assert stream(source, cache="1GiB") == expected
    assert {kind: file["source"] for kind, file in cache_files().items()} == {
        "seek": "Computed of 12 samples",
        "decoded": "Computed of 12 samples",
    }


def test_clearing_the_cache_disturbs_no_running_job_and_no_other_file(large_photos):
    source = sources.image_folder(large_photos)
    expected = stream(source)
    mine = Path(os.environ["STOKER_CACHE_DIR"]) / "notes-0123456789abcdef"
    mine.write_text("mine\n" * 200)
    with stoker.Loader(source, {"image": TRAINING_OPS}, batch_size=4, shuffle=True, cache="1GiB") as loader:
        got = [batch["image"].tobytes() for batch in loader]
        listing = command("cache").stdout
        assert any(
            line.split()[0] == "decoded" and f"in use        {large_photos}" in line
            for line in listing.splitlines()
        )
        assert "running jobs hold on to" in command("cache", "clear").stdout
        assert {path.name for path in mine.parent.iterdir()} == {mine.name, "stokerd.log"}
        got += [batch["image"].tobytes() for _ in range(2) for batch in loader]
    assert got == expected


@pytest.mark.parametrize("cache", ["lots", 8, True, "-1GiB"])
def test_a_cache_that_is_no_size_is_refused(photos, cache):
    with pytest.raises(stoker.SpecError, match='cache must be a size such as "8GiB"'):
        stream(sources.image_folder(photos), cache=cache)


def test_a_cache_with_nothing_to_decode_is_refused(photos):
    for source in (sources.image_folder(photos), computed(4, float)):
        with pytest.raises(stoker.SpecError, match="no op is decode_image"):
            stoker.Loader(source, batch_size=2, cache="1GiB")


def test_a_budget_that_is_no_size_is_refused(photos, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "plenty")
    with pytest.raises(stoker.SpecError, match="STOKER_CACHE_SIZE must be a size"):
        stream(sources.image_folder(photos))
