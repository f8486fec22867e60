"""DataLoader(pin_memory=True), against a fake of CUDA."""

import pytest
from fake_cuda import settle
from support import in_ring
from torch_support import Mapped, Streamed, assert_same, torch

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def pinning(dataset, **options):
    return stoker.torch.DataLoader(dataset, **{"num_workers": 1, "pin_memory": True, **options})


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("kind", [Mapped, Streamed])
def test_batches_are_pinned_where_they_lie_and_their_slots_come_back(gpu, kind, persistent):
    dataset = kind(60, lambda i: {"x": torch.full((3,), i), "name": str(i)})
    expected = list(pinning(dataset, batch_size=2, pin_memory=False))
    loader = pinning(dataset, batch_size=2, persistent_workers=persistent)
    for _ in range(2):
        for ours, theirs in zip(loader, expected, strict=True):
            assert_same(ours, theirs)
            assert gpu.covers(ours["x"].data_ptr(), ours["x"].nbytes)
            settle()
    # Each ring has 10 slots, and workers that do not persist get a new ring for each pass.
    assert len(gpu.registered) <= (10 if persistent else 20)


def test_a_native_folder_is_pinned_too(gpu, photos):
    vision = pytest.importorskip("torchvision")
    steps = vision.transforms.Compose([vision.transforms.CenterCrop(8), vision.transforms.ToTensor()])
    loader = pinning(vision.datasets.ImageFolder(photos, steps), batch_size=2)
    for images, labels in loader:
        assert gpu.covers(images.data_ptr(), images.nbytes) and gpu.covers(labels.data_ptr(), labels.nbytes)
        settle()
    assert [queue.folder is not None for queue in loader._stoker_workers._idle.values()] == [True]


def test_a_slot_stays_leased_under_the_users_copy_of_a_dropped_batch(gpu):
    loader = pinning(range(100), batch_size=2)
    with gpu.busy():
        copies = [gpu.start(batch[1:]) for batch in loader]
        assert sum(not copy.done for copy in copies) == 5
    settle()
    gpu.finish(copies)
    assert [copy.target.item() for copy in copies] == list(range(1, 100, 2))


def test_a_batch_that_outlives_its_loader_stays_pinned_until_its_copy_is_done(gpu):
    gpu.quick = False
    batches = iter(pinning(range(100), batch_size=2))
    dropped = gpu.start(next(batches))
    held = next(batches)
    del batches
    settle()
    assert dropped.target.tolist() == [0, 1]
    assert len(gpu.pinned) == 1
    last = gpu.start(held)
    assert not last.done
    del held
    settle()
    assert last.target.tolist() == [2, 3]
    assert not gpu.pinned


def test_a_failed_registration_leaves_the_pinning_to_torch(gpu, caplog):
    gpu.pin_limit = 0
    values = []
    for batch in pinning(range(20), batch_size=2):
        assert not in_ring(batch.data_ptr())
        values += gpu.start(batch).target.tolist()
    assert values == list(range(20))
    assert caplog.text.count("CUDA cannot pin") == 1


def test_nothing_is_pinned_unless_it_is_asked_for(gpu):
    assert len(list(pinning(range(4), pin_memory=False))) == 4
    assert gpu.devices == gpu.registered == []
