"""Resuming after a batch that failed or was left to Python, and the batches of ranks that split a model."""

import json
import os

import pytest
from loader_kinds import accelerator, ids
from resume_support import as_torch, rest
from support import run_script
from torch_support import Mapped, assert_same, data, loader_maker

from stoker.torch import prepare

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.mark.parametrize("iterable", [False, True], ids=["map-style", "iterable"])
@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_that_failed_comes_first_after_a_resume(tmp_path, workers, iterable):
    def get(index):
        if index == 9 and not (tmp_path / "repaired").exists():
            raise OSError("the network is down")
        return index

    class Streamed(data.IterableDataset):
        def __iter__(self):
            return map(get, range(20))

    make = loader_maker()
    for wrap in (lambda loader: loader, prepare):
        (tmp_path / "repaired").unlink(missing_ok=True)
        loader, resumed = (
            wrap(make(Streamed() if iterable else Mapped(20, get), workers, batch_size=4)) for _ in range(2)
        )
        with pytest.raises(OSError, match="the network is down"):
            list(loader)
        (tmp_path / "repaired").touch()
        assert rest(resumed, loader.state_dict()) == list(range(8, 20))


def test_a_batch_that_the_trainer_has_gone_past_does_not_come_again():
    loader = as_torch(Mapped(20, lambda index: 1 // (index != 1) * index))
    batches = iter(loader)
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert ids(next(batches)) == [4, 5, 6, 7]
    assert rest(loader, loader.state_dict()) == list(range(8, 20))


def test_a_prepared_folder_with_a_file_that_only_pillow_reads_resumes_with_the_same_draws(photos):
    vision = pytest.importorskip("torchvision")
    pytest.importorskip("PIL.Image").effect_noise((40, 40), 60).save(photos / "ant/05.jpg", "PCX")
    steps = vision.transforms.Compose([vision.transforms.RandomCrop(8), vision.transforms.ToTensor()])

    def loader():
        return prepare(as_torch(vision.datasets.ImageFolder(photos, steps), num_workers=1), accelerator())

    unbroken, resumed = loader(), loader()
    batches, states = zip(
        *((batch, unbroken.state_dict()) for _ in range(2) for batch in unbroken), strict=True
    )
    resumed.load_state_dict(states[2])
    assert_same((*resumed, *resumed), batches[3:])
    # Hugging Face's Trainer resumes with no state, by an epoch and a count of batches.
    counted = loader()
    counted.set_epoch(1)
    counted._skip(2)
    assert_same(tuple(counted), batches[8:])


@pytest.fixture
def deepspeed_config(monkeypatch):
    """The settings that every Accelerator has for DeepSpeed, which is itself not run."""
    accelerate = pytest.importorskip("accelerate")
    config = {"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": 0}}
    plugin = accelerate.DeepSpeedPlugin(hf_ds_config=config)
    monkeypatch.setattr(accelerate.state.AcceleratorState, "deepspeed_plugin", plugin)
    return plugin.deepspeed_config


def test_ranks_that_deepspeed_splits_tensors_among_get_the_same_batches(deepspeed_config):
    deepspeed_config["tensor_parallel"] = {"autotp_size": 2}
    shares = [list(map(ids, prepare(as_torch(range(8)), accelerator(rank, 4)))) for rank in range(4)]
    assert shares == [[[0, 1, 2, 3]]] * 2 + [[[4, 5, 6, 7]]] * 2


def test_the_first_prepared_loader_gives_deepspeed_its_batch_size(deepspeed_config):
    for size in (4, 8):
        prepare(loader_maker()(range(8), 0, batch_size=size), accelerator())
    assert deepspeed_config["train_micro_batch_size_per_gpu"] == 4


def test_ranks_in_one_tensor_parallel_group_of_a_device_mesh_get_the_same_batches(tmp_path):
    pytest.importorskip("torch", "2.5")
    script = """
        import json, os, pathlib, sys, numpy, torch.distributed, stoker.torch
        from torch.distributed.device_mesh import init_device_mesh

        folder = pathlib.Path(sys.argv[1])
        numpy.save(folder / "numbers.npy", numpy.arange(8))
        children = []
        while len(children) < 3 and (child := os.fork()):
            children.append(child)
        rank = len(children)
        source = stoker.sources.npy(folder / "numbers.npy")
        native = stoker.Loader(source, batch_size=2, shard="auto", workers=1)
        prepared = stoker.torch.prepare(stoker.torch.DataLoader(range(8), batch_size=2))
        torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=4)
        len(native)
        # Lightning's ModelParallelStrategy makes this mesh.
        init_device_mesh("cpu", (2, 2), mesh_dim_names=("data_parallel", "tensor_parallel"))
        rows = [[batch["data"].tolist() for batch in native], [batch.tolist() for batch in prepared]]
        everyone = [None] * 4
        torch.distributed.all_gather_object(everyone, rows)
        if rank == 3:
            print(json.dumps(everyone), flush=True)
            for child in children:
                os.waitpid(child, 0)
        torch.distributed.destroy_process_group()
    """
    out, _ = run_script(script, tmp_path, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    first, second = [[0, 1], [4, 5]], [[2, 3], [6, 7]]
    assert json.loads(out.splitlines()[-1]) == [[first] * 2] * 2 + [[second] * 2] * 2
