"""A tensor is written straight into its batch only where no code of the user's could see it."""

import functools

import numpy as np
import pytest
from image_support import Image, assert_same_natively, photo, read_all
from torch_support import data, torch

v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")


class Base:
    def __init__(self, transform=None):
        self.images = [photo(np.random.default_rng(index), 24, 20) for index in range(8)]
        self.labels = list(range(8))
        self.transform = transform or v1.Compose([v1.RandomHorizontalFlip(), v1.ToTensor()])

    def __len__(self):
        return 8


class Returns(Base):
    def __getitem__(self, index):
        return self.transform(self.images[index].convert("RGB")), self.labels[index]


class StoresThenReturns(Base):
    def __getitem__(self, index):
        image = self.images[index]
        if self.transform is not None:
            image = self.transform(image)
        if index > 100:
            return {"label": -1, "image": image}
        return {"label": self.labels[index] + 1, "image": image}


class HasUnusualLabel(Base):
    def __getitem__(self, index):
        return self.transform(self.images[index]), range(index, index + 2)


class StartsWithAnArray(Base):
    def __getitem__(self, index):
        if index % 4 == 0:
            return np.zeros((3, 20, 24), np.float32)
        return self.transform(self.images[index])


class Edits(Base):
    def __getitem__(self, index):
        image = self.transform(self.images[index])
        image[0] = 0
        return image


class Computes(Base):
    def __getitem__(self, index):
        return 2 * self.transform(self.images[index]), index


class Keeps(Base):
    def __getitem__(self, index):
        self.last = self.transform(self.images[index])
        return self.last, self.last.mean()


class LooksInALaterRound(Base):
    def __getitem__(self, index):
        image = None
        for _ in range(2):
            if image is not None:
                index = image.sum()
            image = self.transform(self.images[0])
        return image, index


class LooksThroughAClosure(Base):
    def __getitem__(self, index):
        def mean():
            return image.mean()

        image = self.transform(self.images[index])
        return image, mean()


class LooksThroughLocals(Base):
    def __getitem__(self, index):
        image = self.transform(self.images[index])
        return image, locals()["image"].mean()


class LooksInAContainer(Base):
    def __getitem__(self, index):
        return torch.stack([self.transform(self.images[index])])


class CallsThroughBuiltins(Base):
    def __getitem__(self, index):
        return sum(map(self.transform, self.images[:2]))


class Wraps(Returns):
    def __getitem__(self, index):
        return super().__getitem__(index)[0] + 1


class Caches(Returns):
    __getitem__ = functools.cache(Returns.__getitem__)


@pytest.fixture
def rows_written(monkeypatch, tmp_path):
    """Returns a function that counts the rows which forked workers have written directly."""
    from stoker._workers.pillow.deferred_tensor import DeferredTensor

    log, write = tmp_path / "rows", DeferredTensor.write_row
    log.touch()

    def logged(*arguments):
        with log.open("a") as file:
            file.write(".")
        write(*arguments)

    monkeypatch.setattr(DeferredTensor, "write_row", logged)
    return lambda: log.stat().st_size


@pytest.mark.parametrize("kind", [Returns, StoresThenReturns])
def test_a_tensor_that_is_only_returned_is_written_into_its_row(kind, rows_written):
    assert_same_natively(data.Subset(data.ConcatDataset([kind(), kind()]), range(2, 14)), batch_size=5)
    assert rows_written() == 12


@pytest.mark.parametrize(
    "kind",
    [
        Caches,
        CallsThroughBuiltins,
        Computes,
        Edits,
        HasUnusualLabel,
        Keeps,
        LooksInAContainer,
        LooksInALaterRound,
        LooksThroughAClosure,
        LooksThroughLocals,
        StartsWithAnArray,
        Wraps,
    ],
)
def test_a_tensor_that_code_could_see_is_a_real_one(kind, rows_written):
    assert "ToTensor of RGB" in assert_same_natively(kind(), batch_size=4)
    assert rows_written() == 0


@pytest.mark.parametrize("options", [{"batch_size": None}, {"batch_size": 4, "collate_fn": list}])
def test_any_other_collation_gets_real_tensors(options, rows_written):
    assert_same_natively(Returns(), **options)
    assert rows_written() == 0


def test_a_batch_may_mix_rows_that_were_erased_with_rows_that_were_not(rows_written):
    steps = [v2.PILToTensor(), v2.ToDtype(torch.float16, scale=True), v2.RandomErasing(), v2.ToPureTensor()]
    assert_same_natively(Returns(v2.Compose(steps)), batch_size=4, epochs=4)
    assert rows_written() < 32
    assert rows_written() > 0 or not hasattr(v2.Transform, "make_params")


def test_images_of_unequal_sizes_raise_torchs_error():
    dataset = Returns()
    dataset.images[2] = Image.new("RGB", (5, 6))
    with pytest.raises(
        RuntimeError, match=r"equal size, but got \[3, 20, 24\] at entry 0 and \[3, 6, 5\] at entry 2"
    ):
        read_all(dataset, True, batch_size=4)
