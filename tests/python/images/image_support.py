"""Helpers for the tests of native image calls. Importing this module skips them if a library is missing."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from torch_support import Mapped, assert_same, torch

import stoker

Image = pytest.importorskip("PIL.Image")


def photo(rng, width, height, mode="RGB"):
    """Returns an image with smooth areas, edges, flat areas and noise."""
    coarse = rng.integers(-80, 336, (1 + height // 9, 1 + width // 9, 4)).clip(0, 255).astype(np.uint8)
    levels = np.array([Image.fromarray(coarse[..., band]).resize((width, height)) for band in range(4)])
    levels[:, height // 2 :, width // 2 :] = rng.integers(
        0, 256, (4, height - height // 2, width - width // 2)
    )
    levels[:, : height // 4, : width // 4] = rng.choice([0, 255, 77])
    image = Image.merge("RGBA", [Image.fromarray(band) for band in levels])
    return image.convert("RGB").convert(mode) if mode != "RGBA" else image


def encoded(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def real_files(*patterns):
    """Returns the files of the real test data that match. Without that data, it skips the test."""
    folder = Path(os.environ.get("STOKER_TEST_DATA", "/nonexistent"))
    files = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if not files:
        pytest.skip("it needs the real images that STOKER_TEST_DATA points to")
    return files


def read_all(dataset, native, epochs=1, **options):
    """Returns the batches of a seeded loader, and its explanation."""
    options = {"num_workers": 1, "batch_size": None, **options}
    generator = torch.Generator().manual_seed(0)
    loader = stoker.torch.DataLoader(dataset, native=native, generator=generator, **options)
    return [batch for _ in range(epochs) for batch in loader], loader.explain()


def as_it_is(sample):
    return sample


def results_of(count, get, native):
    return read_all(Mapped(count, get), native, collate_fn=as_it_is)


def natively_run(explanation):
    """Returns the names of the calls that have run natively. No check may have failed."""
    assert "other results" not in explanation
    lines = [line for line in explanation.splitlines() if line.startswith("Natively, within that code: ")]
    return set(lines[0].partition(": ")[2].removesuffix(".").split(", ")) if lines else set()


def assert_same_natively(dataset, **options):
    """Compares all batches with those of native=False. Returns the names of the calls that ran natively."""
    ours, explanation = read_all(dataset, True, **options)
    theirs, plain = read_all(dataset, False, **options)
    assert theirs and not natively_run(plain)
    assert_same(ours, theirs)
    return natively_run(explanation)
