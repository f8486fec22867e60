"""The benchmark's unedited pipelines give the batches of native=False, in every epoch."""

import numpy as np
import pytest
from image_support import Image, assert_same_natively, encoded, photo, real_files
from torch_support import data

pillow_pipelines = pytest.importorskip("pillow_pipelines")

each_pipeline = pytest.mark.parametrize("name", pillow_pipelines.PIPELINES)


def compare(name, folder, epochs, **options):
    if library := {"timm": "timm", "datasets": "datasets"}.get(name):
        pytest.importorskip(library)
    dataset = pillow_pipelines.PIPELINES[name](folder)
    if name == "cifar":
        dataset = data.Subset(dataset, range(400))
    native = assert_same_natively(
        dataset, epochs=epochs, batch_size=8, shuffle=True, num_workers=2, **options
    )
    assert any(each.endswith("Normalize of RGB") for each in native)
    assert ("RandomCrop" if name == "cifar" else "decoding JPEG") in native


def write_photos(folder):
    rng = np.random.default_rng(0)
    (folder / "class").mkdir()
    for index in range(16):
        image = photo(rng, *rng.integers(200, 400, 2), mode="L" if index == 0 else "RGB")
        (folder / f"class/{index}.jpg").write_bytes(encoded(image, quality=92, subsampling=index % 3))
    return folder


@each_pipeline
def test_a_pipeline_gives_the_same_batches(name, tmp_path):
    compare(name, write_photos(tmp_path), epochs=2)


def test_fresh_workers_give_them_too(tmp_path):
    compare("own-class", write_photos(tmp_path), epochs=2, multiprocessing_context="spawn")


def can_be_read(path):
    try:
        Image.open(path).convert("RGB")
    except (OSError, ValueError, SyntaxError):
        return False
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
@each_pipeline
def test_a_pipeline_gives_the_same_batches_on_real_images(name, tmp_path):
    formats = (f"formats/{kind}/*" for kind in ("bmp", "gif", "jpeg", "png", "tiff", "webp"))
    (tmp_path / "class").mkdir()
    for path in filter(can_be_read, real_files("photos/*", *formats)):
        # The datasets choose files by their endings, and Pillow goes by their contents.
        (tmp_path / f"class/{path.name}.png").symlink_to(path)
    compare(name, tmp_path, epochs=1 if name == "dino" else 2)
