"""What a collate returns keeps its type and its layout, and learns where it came from."""

import collections
import copy
import dataclasses
import gc
import pickle
import types
import weakref

import numpy as np
import pytest

import stoker
from stoker import sources

Pair = collections.namedtuple("Pair", "x other")


class Encoding(collections.UserDict):
    """Like a tokenizer's BatchEncoding, it offers its keys as attributes."""

    def __getattr__(self, name):
        try:
            return self.__dict__["data"][name]
        except KeyError:
            raise AttributeError(name) from None


class AttributeDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


@dataclasses.dataclass
class Record:
    x: np.ndarray


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    x: np.ndarray


@dataclasses.dataclass
class WithIds:
    ids: str


def collated(*makers):
    """Returns a batch of two rows from each maker. The very last row is padding."""

    def collate(samples):
        return makers[samples[0] // 2](np.array(samples))

    source = sources.python(range(2 * len(makers) - 1))
    return list(stoker.Loader(source, batch_size=2, last_batch="pad", collate=collate, workers=1))


def described(batch):
    return batch.epoch, batch.step, batch.ids[batch.valid].tolist()


def test_every_container_has_the_attributes_and_nothing_else_is_added_to_its_contents():
    kinds = [Encoding, collections.OrderedDict, AttributeDict, Record, types.SimpleNamespace]
    batches = collated(*[lambda x, kind=kind: kind(x=x) for kind in kinds])
    for step, (kind, batch) in enumerate(zip(kinds, batches, strict=True)):
        assert type(batch) is kind or isinstance(batch, types.SimpleNamespace)
        assert described(batch) == (0, step, list(range(9))[2 * step : 2 * step + 2])
        assert list(batch if step < 3 else vars(batch)) == ["x"]
    assert not hasattr(Record(1), "ids")


def test_containers_keep_the_attributes_through_a_copy_and_a_pickle():
    makers = {
        Encoding: lambda x: Encoding(x=x),
        collections.OrderedDict: lambda x: collections.OrderedDict(x=x),
        collections.defaultdict: lambda x: collections.defaultdict(list, x=x),
        types.SimpleNamespace: lambda x: types.SimpleNamespace(x=x),
        collections.deque: lambda x: collections.deque([x]),
        list: lambda x: [x],
    }
    for step, (kind, batch) in enumerate(zip(makers, collated(*makers.values()), strict=True)):
        for each in (batch, copy.copy(batch), pickle.loads(pickle.dumps(batch))):
            assert isinstance(each, kind)
            assert described(each) == (0, step, list(range(11))[2 * step : 2 * step + 2])
            x = (
                each[0]
                if kind in (list, collections.deque)
                else each["x"]
                if isinstance(each, dict)
                else each.x
            )
            assert x[0] == 2 * step


def test_a_class_with_only_slots_stays_that_class():
    kinds = {Pair: lambda x: Pair(x, None), Slotted: Slotted}
    for step, (kind, make) in enumerate(kinds.items()):
        batch = collated(*kinds.values())[step]
        assert type(batch) is kind
        assert described(batch) == (0, step, [0, 1, 2][2 * step : 2 * step + 2])
        del batch
        # One of these is likely to reuse the batch's memory.
        assert not any(hasattr(other, "ids") for other in [make(0) for _ in range(1000)])


@pytest.mark.parametrize("module", ["jax.tree_util", "torch.utils._pytree"])
def test_containers_are_still_trees_to_jax_and_torch(module):
    trees = pytest.importorskip(module)
    if not hasattr(trees, "register_pytree_node"):
        pytest.skip("this version cannot be told of other containers")
    makers = [lambda x: [x, [x]], lambda x: collections.defaultdict(list, x=x), lambda x: Pair(x, x)]
    for make, batch in zip(makers, collated(*makers), strict=True):
        lengths = trees.tree_map(len, batch)
        assert (type(lengths), lengths) == (type(make(2)), make(2))


class Stored:
    """Like a graph of PyTorch Geometric, it keeps its attributes in a mapping."""

    def __getattr__(self, name):
        try:
            return vars(self)["store"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name, value):
        vars(self).setdefault("store", {})[name] = value


def test_an_attribute_that_the_trainer_sets_overrides_the_loaders():
    (batch,) = collated(lambda _: Stored())
    assert batch.step == 0
    batch.step = "mine"
    assert batch.step == "mine"


def test_the_users_own_attributes_and_keys_are_kept():
    own, keyed, plain = collated(lambda x: WithIds("mine"), lambda x: Encoding(step="mine"), lambda x: x)
    assert (own.ids, own.step) == ("mine", 0)
    assert (keyed.step, keyed.ids.tolist(), dict(keyed)) == ("mine", [2, 3], {"step": "mine"})
    assert type(plain) is np.ndarray


def test_a_column_major_array_stays_so():
    (batch,) = collated(lambda _: np.arange(6).reshape(2, 3).T)
    assert (batch.flags.f_contiguous, batch.tolist()) == (True, [[0, 3], [1, 4], [2, 5]])


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("batch_size", [None, 1])
def test_tensors_and_arrays_have_the_strides_that_torchs_loader_gives(batch_size):
    torch = pytest.importorskip("torch")

    def collate(_):
        images = torch.arange(120.0).reshape(2, 3, 4, 5)
        return [
            images.contiguous(memory_format=torch.channels_last),
            images[:, :1].clone(memory_format=torch.channels_last),
            images.permute(3, 0, 2, 1).to(torch.bfloat16),
            torch.empty(0, 3).T,
            images[0, 0].T.clone().requires_grad_(),
            torch.nn.Parameter(images[0, 0].T.clone(), requires_grad=False),
            images[0, 0].numpy().T,
        ]

    ours, theirs = (
        next(iter(kind([0], batch_size=batch_size, num_workers=1, collate_fn=collate)))
        for kind in (stoker.torch.DataLoader, torch.utils.data.DataLoader)
    )
    assert ours.pop().strides == theirs.pop().strides
    for our, their in zip(ours, theirs, strict=True):
        assert (type(our), our.stride(), our.requires_grad) == (
            type(their),
            their.stride(),
            their.requires_grad,
        )
        assert torch.equal(our, their)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:Sparse")
def test_slices_and_conjugates_have_their_values_and_sparse_tensors_are_let_go():
    torch = pytest.importorskip("torch")

    def collate(_):
        square = torch.arange(12.0).reshape(3, 4)
        return [square.T[::2], square[0].expand(3, 4), (square * 1j).conj().T, square.to_sparse()]

    batch = next(iter(stoker.torch.DataLoader([0], num_workers=1, collate_fn=collate)))
    assert [each.to_dense().tolist() for each in batch] == [each.to_dense().tolist() for each in collate(0)]
    sparse = weakref.ref(batch.pop())
    gc.collect()
    assert sparse() is None
