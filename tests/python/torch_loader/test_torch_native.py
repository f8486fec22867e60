"""When stoker.torch.DataLoader runs an ImageFolder on native ops, and that the result is torchvision's."""

from __future__ import annotations

import inspect
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import stoker

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
v1 = torchvision.transforms
v2 = pytest.importorskip("torchvision.transforms.v2")
Image = pytest.importorskip("PIL.Image")
ImageFolder = torchvision.datasets.ImageFolder

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NOTICE = "runs on native ops"

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def cropped(root: Path) -> Any:
    return ImageFolder(root, v1.Compose([v1.CenterCrop(16), v1.ToTensor()]))


def assert_as_torch(loader: Any, tolerance: float = 0, **options: Any) -> None:
    torch.manual_seed(1)
    ours = list(loader)
    torch.manual_seed(1)
    for our, their in zip(ours, torch.utils.data.DataLoader(loader.dataset, **options), strict=True):
        assert [type(our), *map(type, our)] == [type(their), *map(type, their)]
        torch.testing.assert_close(our[0], their[0], atol=tolerance, rtol=0)
        torch.testing.assert_close(our[1], their[1], atol=0, rtol=0)


@pytest.fixture
def root(photos: Path, tmp_path: Path) -> Path:
    """A copy of the photos that a test may change."""
    return Path(shutil.copytree(photos, tmp_path / "copy"))


SCALE = v2.ToDtype(torch.float32, scale=True)
PIPELINES = {
    "to tensor": ([v1.CenterCrop(20), v1.ToTensor()], 0),
    "normalize": (
        [v1.CenterCrop((20, 9)), v1.RandomHorizontalFlip(1), v1.ToTensor(), v1.Normalize(MEAN, STD)],
        0,
    ),
    "nearest": ([v1.Resize((9, 14), v1.InterpolationMode.NEAREST), v1.PILToTensor()], 0),
    "evaluation": (
        [v1.Resize(32), v1.CenterCrop(28), v1.ToTensor(), v1.Normalize((0.5,), (0.5,))],
        4.01 / 255,
    ),
    "bicubic": ([v2.Resize(24, v2.InterpolationMode.BICUBIC), v2.CenterCrop(24), v2.ToImage()], 2),
    "v1 padding": ([v1.CenterCrop(8), v1.RandomCrop((14, 12), (1, 2, 3, 4), fill=9), v1.ToTensor()], 0),
    "v2 padding": ([v2.CenterCrop(8), v2.RandomCrop((14, 12), (1, 2, 3, 4), fill=9), v2.PILToTensor()], 0),
    "v2 on tensors": (
        [v2.ToImage(), v2.Resize((20, 20), antialias=True), SCALE, v2.Normalize(MEAN, STD)],
        2.01 / 255 / min(STD),
    ),
    "whole crop": ([v1.CenterCrop(16), v1.RandomResizedCrop(8, (1, 1), (1, 1)), v1.ToTensor()], 2.01 / 255),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_native_batches_are_torchvisions(name: str, photos: Path, caplog: pytest.LogCaptureFixture) -> None:
    transforms, tolerance = PIPELINES[name]
    dataset = ImageFolder(photos, v1.Compose(transforms))
    loader = stoker.torch.DataLoader(dataset, batch_size=5, shuffle=True, num_workers=2)
    for _ in range(2):
        assert_as_torch(loader, tolerance, batch_size=5, shuffle=True)
    assert [NOTICE in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("module", [v1, v2], ids=["v1", "v2"])
def test_every_geometry_transform_is_native_with_its_defaults(
    module: Any, photos: Path, caplog: pytest.LogCaptureFixture
) -> None:
    names = "Resize", "RandomResizedCrop", "RandomCrop", "CenterCrop"
    steps = [getattr(module, name)(16) for name in names]
    dataset = ImageFolder(
        photos, module.Compose([*steps, module.RandomHorizontalFlip(), module.PILToTensor()])
    )
    images, _ = next(iter(stoker.torch.DataLoader(dataset, batch_size=2, num_workers=1)))
    assert images.shape == (2, 3, 16, 16)
    assert NOTICE in caplog.text


@pytest.mark.parametrize(
    ("interpolation", "tolerance"),
    [("nearest", 0), ("nearest-exact", 0), ("bicubic", 2), (0, 0), (2, 2), (Image.Resampling.BICUBIC, 2)],
)
def test_an_interpolation_may_be_a_name_or_one_of_pillows_constants(
    interpolation: Any, tolerance: int, photos: Path, caplog: pytest.LogCaptureFixture
) -> None:
    takes_names = isinstance(v2.Resize(8, antialias=True).interpolation, str)
    if isinstance(interpolation, str) and not takes_names:
        interpolation = v2.InterpolationMode(interpolation)
    steps = [
        v2.Resize((20, 20), interpolation, antialias=True),
        v2.RandomResizedCrop(9, (1, 1), (1, 1), interpolation, antialias=True),
        v2.PILToTensor(),
    ]
    loader = stoker.torch.DataLoader(ImageFolder(photos, v2.Compose(steps)), batch_size=8, num_workers=1)
    assert_as_torch(loader, tolerance, batch_size=8)
    assert NOTICE in caplog.text


def test_native_batches_may_have_any_size(photos: Path, caplog: pytest.LogCaptureFixture) -> None:
    batches = [[3], list(range(24)) * 2, torch.tensor([5, 5, 1])]
    loader = stoker.torch.DataLoader(cropped(photos), batch_sampler=batches, num_workers=2)
    assert_as_torch(loader, batch_sampler=batches)
    assert [NOTICE in message for message in caplog.messages] == [True]


def test_native_draws_follow_torchs_seed_at_any_number_of_workers(photos: Path) -> None:
    dataset = ImageFolder(
        photos, v1.Compose([v1.RandomResizedCrop(16), v1.RandomHorizontalFlip(), v1.ToTensor()])
    )

    def run(workers: int, seed: int) -> Any:
        torch.manual_seed(seed)
        loader = stoker.torch.DataLoader(dataset, batch_size=24, num_workers=workers, persistent_workers=True)
        return torch.stack([images for _ in range(2) for images, _ in loader])

    first = run(1, 0)
    assert torch.equal(first, run(4, 0))
    assert not torch.equal(first, run(1, 1))
    assert not torch.equal(first[0], first[1])


def test_a_changed_transform_is_seen_on_the_next_pass(photos: Path) -> None:
    dataset = cropped(photos)
    loader = stoker.torch.DataLoader(dataset, batch_size=8, num_workers=2)
    assert_as_torch(loader, batch_size=8)
    dataset.transform.transforms[0].size = (8, 8)
    assert_as_torch(loader, batch_size=8)
    dataset.samples.reverse()
    assert_as_torch(loader, batch_size=8)


class MyCrop(v1.CenterCrop):
    pass


class MyFolder(ImageFolder):
    pass


def test_anything_not_known_exactly_runs_in_python(root: Path, caplog: pytest.LogCaptureFixture) -> None:
    workers = stoker.torch.DataLoader([])._stoker_workers

    def check(dataset: Any, native: bool = True, **options: Any) -> None:
        loader = stoker.torch.DataLoader(dataset, batch_size=7, num_workers=2, native=native, **options)
        loader._stoker_workers = workers
        assert_as_torch(loader, batch_size=7, **options)
        assert NOTICE not in caplog.text

    def changed(change: Callable[[Any], Any]) -> Any:
        dataset = cropped(root)
        change(dataset)
        return dataset

    check(cropped(root), native=False)
    check(cropped(root), collate_fn=lambda samples: torch.utils.data.default_collate(samples[:1]))
    check(torch.utils.data.Subset(cropped(root), [4, 2]))
    check(MyFolder(root, cropped(root).transform))
    for first in (
        MyCrop(16),
        v1.Resize((8, 8), v1.InterpolationMode.LANCZOS),
        lambda image: image.resize((8, 8)),
    ):
        check(ImageFolder(root, v1.Compose([first, v1.ToTensor()])))
    check(ImageFolder(root, v1.Compose([v1.ToTensor(), v1.Resize((8, 8))])))
    check(ImageFolder(root, v2.Compose([v2.ToImage(), v2.CenterCrop(8), v2.ToDtype(torch.float32)])))
    check(changed(lambda d: d.transform.transforms.extend([v1.Normalize(MEAN, STD)] * 2)))
    check(
        changed(lambda d: d.transform.transforms[0].register_forward_hook(lambda _, __, out: out.rotate(90)))
    )
    check(changed(lambda d: setattr(d, "target_transform", float)))
    check(changed(lambda d: setattr(d, "loader", lambda path: Image.open(path).convert("L"))))
    check(changed(lambda d: d.samples.pop()))
    check(changed(lambda d: d.samples.insert(0, d.samples.pop(1))))
    check(changed(lambda d: d.samples.append((d.samples.pop()[0], 0))))

    first = Path(cropped(root).samples[0][0])
    for name in ".hidden.jpg", "other.tif":
        Image.new("RGB", (20, 20)).save(first.with_name(name))
        check(cropped(root))
        first.with_name(name).unlink()
    transform = cropped(root).transform
    if "allow_empty" in inspect.signature(ImageFolder).parameters:
        (root / ".checkpoints").mkdir()
        check(ImageFolder(root, transform, allow_empty=True))


def test_python_takes_over_what_native_workers_cannot_read(
    root: Path, caplog: pytest.LogCaptureFixture
) -> None:
    dataset = cropped(root)
    sampler = [*range(12), -1, 3]
    assert_as_torch(
        stoker.torch.DataLoader(dataset, 2, sampler=sampler, num_workers=1), batch_size=2, sampler=sampler
    )

    Image.new("RGB", (20, 20), "red").save(dataset.samples[13][0], "PCX")
    loader = stoker.torch.DataLoader(dataset, batch_size=2, num_workers=1)
    assert_as_torch(loader, batch_size=2)
    assert caplog.text.count(NOTICE) == caplog.text.count("going on with") == 2

    Path(dataset.samples[13][0]).write_text("not an image")
    with pytest.raises(Image.UnidentifiedImageError, match="sample 13"):
        list(loader)


def test_images_of_unequal_size_fail_as_under_torch(photos: Path) -> None:
    dataset = ImageFolder(photos, v1.ToTensor())
    assert_as_torch(stoker.torch.DataLoader(dataset, num_workers=1))
    with pytest.raises(RuntimeError, match="equal size"):
        list(stoker.torch.DataLoader(dataset, batch_size=2, num_workers=1))
