"""A state of another dataset, sampler or world size is refused with what differs, and no other state is."""

import json
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from loader_kinds import ids
from resume_support import (
    as_loader,
    as_prepared,
    as_torch,
    every_front_end,
    iterable_of,
    launch,
    lines,
    rest,
    state_after,
)
from torch_support import data, loader_maker, torch

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@every_front_end
def test_an_iterables_own_share_resumes_only_on_as_many_ranks(tmp_path, monkeypatch, make):
    path = lines(tmp_path / "all.txt", range(128))

    def on(rank, ranks):
        launch(monkeypatch, rank, ranks)
        torch.manual_seed(0)
        return make(iterable_of(path=path, rank=rank, of=ranks)(make))

    state = state_after(on(0, 2))
    assert state_after(on(1, 2)) == state
    assert rest(on(1, 2), state) == list(range(17, 128, 2))
    for rank in (0, 3):
        with pytest.raises(stoker.SpecError, match=r"world size was 2, and is 4|global_batch 8"):
            on(rank, 4).load_state_dict(state)


@pytest.mark.parametrize("make", [as_loader, as_torch])
def test_between_epochs_an_iterable_resumes_on_any_number_of_ranks(tmp_path, monkeypatch, make):
    path = lines(tmp_path / "all.txt", range(16))
    launch(monkeypatch, 0, 2)
    first = make(iterable_of(path=path, parts=2)(make))
    list(first)
    state = first.state_dict()
    launch(monkeypatch, 0, 4)
    assert rest(make(iterable_of(path=path, parts=4)(make)), state) == list(range(16))


@every_front_end
def test_an_iterable_is_known_by_its_data_and_not_by_settings_beside_the_point(tmp_path, make):
    state = state_after(make(iterable_of(path=lines(tmp_path / "a/train.txt", range(20)), log="1.log")(make)))
    for other in ("b/train.txt", "a/other.txt"):
        loader = make(iterable_of(path=lines(tmp_path / other, range(100, 120)), log="1.log")(make))
        with pytest.raises(stoker.SpecError, match=r"another dataset .*begins with another batch"):
            loader.load_state_dict(state)
    assert rest(loader, state, strict=False) == list(range(108, 120))
    moved = shutil.move(tmp_path / "a/train.txt", tmp_path / "moved.txt")
    assert rest(make(iterable_of(path=moved, log="2.log")(make)), state) == list(range(8, 20))


def test_an_iterable_in_torchs_workers_is_known_by_its_data(tmp_path):
    make = loader_maker()

    def loader(name, numbers):
        return make(iterable_of(path=lines(tmp_path / name, numbers))(as_torch), 1, batch_size=4)

    state = state_after(loader("a", range(20)))
    with pytest.raises(stoker.SpecError, match=r"dataset\.path has other contents"):
        loader("b", range(1, 21)).load_state_dict(state)
    assert rest(loader("c", range(20)), state) == list(range(8, 20))


def test_generators_are_known_by_their_function_and_arguments():
    def count(start):
        yield from range(start, start + 20)

    def squares():
        yield from (number * number for number in range(20))

    for first, other in ((count(0), count(1)), (lambda: count(0), squares)):
        with pytest.raises(stoker.SpecError, match="another dataset"):
            as_loader(other).load_state_dict(state_after(as_loader(first)))


@pytest.fixture
def stream(tmp_path, monkeypatch):
    """Makes a streaming dataset of Hugging Face, which reads 20 numbers from a new file in a folder."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def make(folder, start=0):
        rows = (json.dumps({"data": number}) for number in range(start, start + 20))
        files = str(lines(tmp_path / folder / "train.jsonl", rows))
        options = {"split": "train", "streaming": True, "cache_dir": str(tmp_path / "cache")}
        return datasets.load_dataset("json", data_files=files, **options).map(dict)

    return make


def test_two_streaming_datasets_of_hugging_face_refuse_each_others_state(stream):
    state = state_after(as_torch(stream("a")))
    with pytest.raises(stoker.SpecError, match="another dataset"):
        as_torch(stream("b", 100)).load_state_dict(state)
    assert rest(as_torch(stream("c")), state) == list(range(8, 20))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_streaming_dataset_may_be_copied_but_not_shuffled_by_another_seed(stream, monkeypatch, ranks):
    launch(monkeypatch, 0, ranks)
    assert rest(as_torch(stream("b")), state_after(as_torch(stream("a")))) == list(range(8, 20))
    state = state_after(as_torch(stream("a").shuffle(seed=1)))
    with pytest.raises(stoker.SpecError, match="generator has other contents"):
        as_torch(stream("a").shuffle(seed=2)).load_state_dict(state)


def test_several_ranks_warn_of_files_of_the_same_names_in_another_folder(stream, monkeypatch, caplog):
    launch(monkeypatch, 0, 2)
    dataset = stream("english")
    first = as_torch(dataset)
    dataset.files_cache = {"token": "another in each process"}
    same = as_torch(dataset)
    state = state_after(first)
    same.load_state_dict(state)
    assert not caplog.text
    as_torch(stream("german", 100)).load_state_dict(state)
    assert "other paths, settings or code" in caplog.text


def test_a_dataset_may_be_told_its_epoch_after_the_state_is_loaded_but_not_never(stream, caplog):
    first, told, untold = (as_torch(stream(folder).shuffle(seed=1)) for folder in "abc")
    first.dataset.set_epoch(3)
    order = [row["data"] for row in first.dataset]
    state = state_after(first)
    told.load_state_dict(state)
    told.dataset.set_epoch(3)
    assert [number for batch in told for number in ids(batch)] == order[8:]
    assert not caplog.text
    rest(untold, state)
    assert "call dataset.set_epoch(3)" in caplog.text


def test_between_epochs_a_random_iterable_resumes_with_other_settings():
    class Shuffled(data.IterableDataset):
        def __init__(self, log):
            self.log = log

        def __iter__(self):
            return iter(torch.randperm(100).tolist())

    first = as_torch(Shuffled("1.log"))
    list(first)
    assert sorted(rest(as_torch(Shuffled("2.log")), first.state_dict())) == list(range(100))


def table(numbers):
    return pytest.importorskip("datasets").Dataset.from_dict({"data": list(range(99))}).select(numbers)


class Frame:
    def __init__(self, numbers):
        self.rows = pytest.importorskip("pandas").DataFrame({"data": numbers})
        self.cache = [random.random() for _ in numbers]
        self.started = random.random()

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows["data"][index]


MAP_STYLE = {
    "list": list,
    "array": np.array,
    "subset": lambda numbers: data.Subset(range(99), numbers),
    "nested": lambda numbers: data.ConcatDataset([data.Subset(range(99), numbers[:9]), numbers[9:]]),
    "tensors": lambda numbers: data.TensorDataset(torch.tensor(numbers, dtype=torch.float32)),
    "table": table,
    "frame": Frame,
}


@pytest.mark.parametrize("dataset", MAP_STYLE.values(), ids=MAP_STYLE)
@pytest.mark.parametrize("make", [as_torch, as_prepared])
def test_another_dataset_of_the_same_length_is_refused(make, dataset):
    numbers = list(range(0, 40, 2))
    state = state_after(make(dataset(numbers)))
    with pytest.raises(stoker.SpecError, match=r"another dataset \(dataset.* has other contents"):
        make(dataset([1, *numbers[1:]])).load_state_dict(state)
    assert rest(make(dataset(numbers)), state) == numbers[8:]


def test_a_loader_refuses_another_subset_and_takes_a_moved_list_of_files(caplog):
    def files(root, names):
        class Files:
            paths = None

            def __len__(self):
                return 20

            def __getitem__(self, index):
                return index

        dataset = Files()
        dataset.paths = [f"{root}/{name}.jpg" for name in names]
        return as_loader(dataset)

    state = state_after(files("/data", range(20)))
    other = files("/data", range(1, 21))
    with pytest.raises(stoker.SpecError, match=r"dataset\.paths has other contents.*strict=False"):
        other.load_state_dict(state)
    assert rest(files("/scratch/job", range(20)), state) == list(range(8, 20))
    assert not caplog.text
    assert rest(other, state, strict=False) == list(range(8, 20))
    assert "another dataset" in caplog.text


class Unseeded:
    def __init__(self, seed):
        self.order = random.Random(seed).sample(range(40), 40)

    def __len__(self):
        return 40

    def __iter__(self):
        return iter(self.order)


@every_front_end
def test_a_sampler_that_gives_other_ids_is_refused(make):
    state = state_after(make(range(40), sampler=Unseeded(1)))
    other = make(range(40), sampler=Unseeded(2))
    with pytest.raises(stoker.SpecError, match="the sampler gives other ids for batch 1"):
        rest(other, state)
    assert rest(other, state, strict=False) == Unseeded(2).order[8:]
    assert rest(make(range(40), sampler=Unseeded(1)), state) == Unseeded(1).order[8:]


@pytest.mark.parametrize("make", [as_loader, as_torch])
def test_a_distributed_sampler_resumes_on_any_rank_but_not_with_other_settings(make):
    def on(rank, ranks, seed=0):
        return make(range(64), sampler=data.DistributedSampler(range(64), ranks, rank, seed=seed))

    state = state_after(on(0, 2))
    assert rest(on(1, 2), state) == list(data.DistributedSampler(range(64), 2, 1))[8:]
    with pytest.raises(stoker.SpecError, match="num_replicas was 2, and is 4"):
        on(0, 4).load_state_dict(state)
    with pytest.raises(stoker.SpecError, match="seed was 0, and is 1"):
        on(0, 2, seed=1).load_state_dict(state)


def test_variables_that_name_no_rank_do_not_keep_a_state_from_being_saved(monkeypatch):
    launch(monkeypatch, -1, 1)
    assert rest(as_torch(range(20)), state_after(as_torch(range(20)))) == list(range(8, 20))


def test_a_variable_makes_a_refusal_a_warning_where_a_trainer_loads_the_state(monkeypatch, caplog):
    state = state_after(as_torch(range(20)))
    monkeypatch.setenv("STOKER_STRICT_RESUME", "0")
    assert rest(as_torch(range(100, 120)), state) == list(range(108, 120))
    assert "another dataset" in caplog.text


def test_another_iterable_that_takes_over_between_epochs_gives_a_warning(tmp_path, caplog):
    first, other = (as_torch(iterable_of(path=lines(tmp_path / name, range(8)))(as_torch)) for name in "ab")
    list(first)
    assert rest(other, first.state_dict()) == list(range(8))
    assert "dataset.path has other contents" in caplog.text


def test_a_shuffled_pass_is_refused_by_a_loader_in_order():
    with pytest.raises(stoker.SpecError, match="was RandomSampler, and is SequentialSampler"):
        as_torch(range(20)).load_state_dict(state_after(as_torch(range(20), shuffle=True)))


@every_front_end
def test_a_new_loader_asks_a_distributed_checkpoint_for_no_key_that_the_first_release_lacked(make):
    keys = {
        as_loader: "carry epoch fingerprint order position samples seed shuffle shuffle_block version",
        as_prepared: "epoch global_batch order place samples seed version",
        as_torch: "base_seed batch_size draws epoch fell_back generators lanes order passes pipe_seed place "
        "reads samplers samples version",
    }
    assert sorted(make(range(8)).state_dict()) == keys[make].split()


def on_front_end(make, kind):
    """Returns the class `kind`, made an IterableDataset if this kind of loader needs that."""
    return kind if make is as_loader else type(kind.__name__, (kind, data.IterableDataset), {})


@every_front_end
def test_looking_at_an_iterables_first_batch_does_not_move_it(make, caplog):
    class Advancing:
        def __init__(self, log):
            self.log, self.start = log, -100

        def __iter__(self):
            self.start += 100
            return iter(range(self.start, self.start + 20))

    dataset = on_front_end(make, Advancing)
    state, resumed = state_after(make(dataset("1.log"))), make(dataset("2.log"))
    assert rest(resumed, state) == list(range(8, 20))
    assert ids(next(iter(resumed))) == [100, 101, 102, 103]
    assert "the dataset has changed since the state was saved (dataset.log" in caplog.text


def test_an_iterable_that_can_be_read_only_once_is_known_by_its_settings():
    class Once(data.IterableDataset):
        def __init__(self, name):
            self.name, self.rows = name, (number for number in range(20))

        def __iter__(self):
            return self.rows

    state, other = state_after(as_torch(Once("a/train"))), as_torch(Once("test"))
    assert rest(as_torch(Once("b/train")), state) == list(range(8, 20))
    with pytest.raises(stoker.SpecError, match=r"dataset\.name has other contents"):
        other.load_state_dict(state)
    assert rest(other, state, strict=False) == list(range(8, 20))


class Wrapped:
    """A batch that is no container, and raises KeyError for an attribute that it lacks."""

    def __init__(self, rows):
        self.fields = {"data": torch.tensor(rows, dtype=torch.bfloat16)}

    def __getattr__(self, name):
        return self.fields[name]


@pytest.mark.parametrize("collate", [None, Wrapped])
@pytest.mark.parametrize("attribute", ["config", "shard_files"])
def test_an_iterable_is_refused_wherever_it_keeps_its_path(tmp_path, attribute, collate):
    class Configured(data.IterableDataset):
        def __iter__(self):
            return map(int, getattr(self, attribute).path.read_text().split())

    def loader(name, start):
        dataset = Configured()
        setattr(dataset, attribute, SimpleNamespace(path=lines(tmp_path / name, range(start, start + 20))))
        return as_torch(dataset, collate_fn=collate)

    state = state_after(loader("a", 0))
    loader("b", 0).load_state_dict(state)
    with pytest.raises(stoker.SpecError, match="begins with another batch"):
        loader("c", 100).load_state_dict(state)


def test_a_sampler_may_get_its_seed_from_its_own_state():
    class Stateful:
        def __init__(self, seed):
            self.seed = seed

        def __iter__(self):
            return iter(Unseeded(self.seed))

        def state_dict(self):
            return {"seed": self.seed}

        def load_state_dict(self, state):
            self.seed = state["seed"]

    state = state_after(as_torch(range(40), sampler=Stateful(1)))
    assert rest(as_torch(range(40), sampler=Stateful(2)), state) == Unseeded(1).order[8:]


@pytest.mark.parametrize("base", [object, list, data.IterableDataset])
def test_making_a_loader_runs_none_of_the_users_code(base):
    calls = []

    class Lazy(base):
        def __len__(self):
            return calls.append("__len__") or 3

        def __getitem__(self, index):
            calls.append("__getitem__")

        def __iter__(self):
            calls.append("__iter__")

        def __getattr__(self, name):
            calls.append(name)
            raise AttributeError(name)

    class Sampler:
        world_size = property(lambda _: calls.append("world_size"))

    dataset = Lazy()
    vars(dataset).update(rows=[1, 2, 3], dataset=Lazy(), tokenizer=Lazy(), buffer=torch.ones(3))
    as_torch(dataset, sampler=None if base is data.IterableDataset else Sampler())
    assert not calls
    assert dataset.buffer.resize_(1000).shape == (1000,)


def test_a_dataset_may_hold_a_tree_with_cycles():
    dataset = Frame(list(range(20)))
    dataset.tree = {}
    dataset.tree["children"] = [{"parent": dataset.tree} for _ in range(3)]
    assert rest(as_torch(dataset), state_after(as_torch(dataset))) == list(range(8, 20))


def test_a_subset_that_forwards_attributes_to_its_table_is_known_by_its_indices():
    class Forwarding(data.Subset):
        def __getattr__(self, name):
            return getattr(self.dataset, name)

    first, other = (as_torch(Forwarding(table(range(99)), range(start, start + 20))) for start in (0, 1))
    with pytest.raises(stoker.SpecError, match=r"dataset\.indices has other contents"):
        other.load_state_dict(state_after(first))
