"""The names of the Python package that programs may rely on. Entries are added, and never changed or removed.

The tests fail for a public name or an argument that is not listed here, too.
"""

import inspect
import pickle
import pkgutil
import re

import pytest
from support import numbers, refusal

import stoker
from stoker import ops, sources

# Each entry is a function, a method or a constructor with its arguments. One star marks an argument that goes
# by keyword only, and three dots one that takes the remaining positional arguments.
SIGNATURES = """
Batch.to device non_blocking=False
DataIter loader data_name='data' label_name='softmax_label' dtype='float32'
DataIter.getdata
DataIter.getindex
DataIter.getlabel
DataIter.getpad
DataIter.iter_next
DataIter.next
DataIter.reset
Field name dtype shape
Lane id lanes epoch
Loader source ops=None *batch_size=None *shuffle=False *seed=0 *shuffle_block=None *last_batch='keep'
    *shard=None *sampler=None *batch_sampler=None *workers=None *capacity=None *timeout=300 *restarts=0
    *on_error='raise' *max_errors=0.01 *cache=None *share=None *share_count=1 *time_major=False
    *framework='numpy' *device=None *output=None *collate=None *share_timeout='auto' *start_method='spawn'
    *batch_ops=None *steps=None *batch_by=None
Loader.close
Loader.explain
Loader.fetch ids
Loader.load_state_dict state strict=True
Loader.names ids
Loader.sampler.set_epoch epoch
Loader.set_epoch epoch
Loader.state_dict
Loader.stats
QueueKilled message reason='stopped' pid=None signal=None sample=None traceback=None
Sparse indptr indices data shape
Sparse.to_scipy
Sparse.to_torch
TupleBatch.to device non_blocking=False
current_lane
from_generator feed_list=None capacity=None use_double_buffer=True iterable=True return_list=False
    use_multiprocess=False drop_last=True *timeout=60 *framework=None *seed=0
from_generator().set_batch_generator reader places=None
from_generator().set_sample_generator reader batch_size drop_last=True places=None
from_generator().set_sample_list_generator reader places=None
get_include
iter(torch.prepare(accelerator)).close
ops.as_list
ops.auto_augment policy='imagenet' interpolation='nearest' fill=None
ops.cast dtype
ops.center_crop size
ops.color_jitter brightness=None contrast=None saturation=None hue=None
ops.cutmix alpha=1.0 num_classes=None label_smoothing=0 image='image' label='label'
ops.decode_audio rate=None mono=False
ops.decode_image mode='RGB' exif=False draft=False
ops.decode_npy
ops.decode_video frames stride=1 fps=None start='random' at=None
ops.field field
ops.follow field fill=0 kind='mask' labels=None flip_pairs=None min_size=1
ops.gaussian_blur kernel_size sigma=(0.1,2.0)
ops.layout order
ops.log_mel n_fft=400 hop_length=160 n_mels=80 preset=None rate=None
ops.mixup alpha=1.0 num_classes=None label_smoothing=0 image='image' label='label'
ops.normalize mean std
ops.one_hot num_classes=None label_smoothing=0
ops.pad padding fill=0 padding_mode='constant'
ops.pad_sequence length=None value=0 truncate=False multiple=1
ops.plugin library **options
ops.python fn inputs=None outputs=None
ops.quantize scale zero_point dtype='int8'
ops.rand_augment num_ops=2 magnitude=9 num_magnitude_bins=31 interpolation=None fill=None config=None
ops.random_affine degrees translate=None scale=None shear=None interpolation='nearest' fill=0 center=None
ops.random_apply ops p=0.5
ops.random_choice ops p=None
ops.random_crop size padding=None pad_if_needed=False fill=0 padding_mode='constant'
ops.random_erasing p=0.5 scale=(0.02,0.33) ratio=(0.3,3.3) value=0
ops.random_flip p=0.5
ops.random_grayscale p=0.1
ops.random_resized_crop size scale=(0.08,1.0) ratio=(0.75,1.3333333333333333) interpolation='bilinear'
    antialias=True exact=False
ops.random_rotation degrees interpolation='nearest' expand=False center=None fill=0
ops.random_solarize threshold p=0.5
ops.random_vertical_flip p=0.5
ops.read_file root=None suffix=None
ops.reshape shape
ops.resize size interpolation='bilinear' max_size=None antialias=True exact=False
ops.scale_jitter target_size scale_range=(0.1,2.0) interpolation='bilinear' antialias=True exact=False
ops.tokenize tokenizer
ops.trivial_augment_wide num_magnitude_bins=31 interpolation='nearest' fill=None
sources.arrow paths fields=None *missing=None *buffer='1GiB'
sources.blend sources weights
sources.coco images annotations *crowd=True
sources.csv paths=None label=None columns=None *classes=None *delimiter=None *decimal=None *encoding=None
    *header_line=None *path=None *fields=None *dtypes=None *missing=None
sources.files paths *extensions=None *missing='error'
sources.filter source where
sources.idx images labels=None
sources.image_folder path classes=None
sources.jsonl paths fields=None *missing=None *dtypes=None *index=None
sources.libsvm path *width=None *zero_based=None
sources.mix sources weights samples
sources.npy path_or_mapping
sources.pack source length field='text' tokenizer=None eos=None overflow='split'
sources.parquet paths fields=None *missing=None *buffer='1GiB'
sources.plugin library **options
sources.python dataset lanes=None
sources.recordio path label_dtype='int64' *index=None
sources.stream source lanes=64 buffer='1GiB' repeat=True
sources.subset source ids
sources.tfrecord paths fields=None *missing=None *index=None
sources.tokens paths length=None stride=None file_dtype=None *documents=False
sources.video_folder path classes=None
sources.webdataset paths fields=None *missing=None *dtypes=None *index=None
torch.DataLoader dataset batch_size=1 shuffle=None sampler=None batch_sampler=None num_workers=0
    collate_fn=None pin_memory=False drop_last=False timeout=0 worker_init_fn=None
    multiprocessing_context=None generator=None *prefetch_factor=None *persistent_workers=False
    *pin_memory_device='' *in_order=True *native=True *restarts=0 *on_error='raise' *max_errors=0.01
torch.DataLoader.explain
torch.DataLoader.load_state_dict state strict=True
torch.DataLoader.state_dict
torch.TrainerMixin.get_eval_dataloader eval_dataset=None
torch.TrainerMixin.get_test_dataloader test_dataset
torch.TrainerMixin.get_train_dataloader
torch.TrainerMixin.train ...arguments **options
torch.install **options
torch.install().uninstall
torch.prepare loader accelerator=None
torch.prepare().load_state_dict state strict=True
torch.prepare().set_epoch epoch
torch.prepare().state_dict
torch.prepare(accelerator).load_state_dict state strict=True
torch.prepare(accelerator).set_epoch epoch
torch.prepare(accelerator).state_dict
"""

# Each entry is a module or an object, with those of its members that have no signature above.
ATTRIBUTES = """
stoker Batch DaemonUnavailable Error SpecError TupleBatch ops sources torch
Batch epoch ids step valid
DaemonUnavailable
DataIter __next__ batch_size dtype provide_data provide_label
DataIter.next() data index label pad
DataIter.provide_data[0] dtype layout name shape
Error
Field dtype name shape
Lane epoch id lanes
Loader __enter__ __exit__ __iter__ __len__ batch_sampler batch_size classes epoch fields sampler
Loader.sampler
QueueKilled pid reason sample signal traceback
Sparse data indices indptr shape
SpecError
TupleBatch epoch ids step valid
from_generator() __call__ __iter__
iter(Loader) __next__
iter(from_generator()) __next__
iter(torch.DataLoader) __next__
iter(torch.prepare(accelerator)) __next__
ops Op
ops.Op
sources Source
sources.Source
torch TrainerMixin
torch.DataLoader __iter__ max_errors native on_error restarts
torch.TrainerMixin
torch.install() __enter__ __exit__
torch.prepare() __iter__ __len__ batch_sampler batch_size dataset epoch sampler
torch.prepare(accelerator) __iter__ __len__ batch_size dataset epoch
"""

BASES = {
    stoker.Batch: [dict],
    stoker.DaemonUnavailable: [stoker.Error],
    stoker.Error: [Exception],
    stoker.Field: [tuple],
    stoker.Lane: [tuple],
    stoker.QueueKilled: [stoker.Error, RuntimeError],
    stoker.SpecError: [stoker.Error, ValueError],
    stoker.TupleBatch: [tuple],
}

PROTOCOLS = {"__call__", "__enter__", "__exit__", "__iter__", "__len__", "__next__"}
PACKAGES = ["stoker", "ops", "sources", "torch"]


def entries(text):
    return {name: rest for name, *rest in map(str.split, re.split(r"\n(?! )", text.strip()))}


def loader(folder):
    return stoker.Loader(numbers(folder, 4), batch_size=2, workers=1)


def torch_loader(**options):
    return stoker.torch.DataLoader([1], **options)


def accelerated_loader():
    return stoker.torch.prepare(torch_loader(), pytest.importorskip("accelerate").Accelerator(cpu=True))


def undone_installation():
    with stoker.torch.install() as installation:
        return installation


# Each function takes a scratch folder, and returns the module or the object that an entry stands for.
EXAMPLES = {
    "stoker": lambda _: stoker,
    "Batch": lambda _: stoker.Batch(),
    "DaemonUnavailable": lambda _: stoker.DaemonUnavailable(),
    "DataIter": lambda folder: stoker.DataIter(loader(folder)),
    "DataIter.next()": lambda folder: stoker.DataIter(loader(folder)).next(),
    "DataIter.provide_data[0]": lambda folder: stoker.DataIter(loader(folder)).provide_data[0],
    "Error": lambda _: stoker.Error(),
    "Field": lambda _: stoker.Field("x", None, ()),
    "Lane": lambda _: stoker.Lane(0, 1, 0),
    "Loader": loader,
    "Loader.sampler": lambda folder: loader(folder).sampler,
    "QueueKilled": lambda _: stoker.QueueKilled(""),
    "Sparse": lambda _: stoker.Sparse([0], [], [], (0, 1)),
    "SpecError": lambda _: stoker.SpecError(),
    "TupleBatch": lambda _: stoker.TupleBatch(),
    "from_generator()": lambda _: stoker.from_generator(capacity=1),
    "iter(Loader)": lambda folder: iter(loader(folder)),
    "iter(from_generator())": lambda _: iter(stoker.from_generator(capacity=1).set_batch_generator(list)),
    "iter(torch.DataLoader)": lambda _: iter(torch_loader(num_workers=1)),
    "iter(torch.prepare(accelerator))": lambda _: iter(accelerated_loader()),
    "ops": lambda _: ops,
    "ops.Op": lambda _: ops.random_flip(),
    "sources": lambda _: sources,
    "sources.Source": lambda folder: sources.image_folder(folder),
    "torch": lambda _: stoker.torch,
    "torch.DataLoader": lambda _: torch_loader(),
    "torch.TrainerMixin": lambda _: stoker.torch.TrainerMixin(),
    "torch.install()": lambda _: undone_installation(),
    "torch.prepare()": lambda _: stoker.torch.prepare(torch_loader()),
    "torch.prepare(accelerator)": lambda _: accelerated_loader(),
}


def example(name, folder):
    if "torch" in name:
        pytest.importorskip("torch")
    return EXAMPLES[name](folder)


def owner_of(name):
    return name.rpartition(".")[0] or "stoker"


def pinned_signatures(owner):
    """Returns the arguments of the owner's own entries in SIGNATURES, by the members' names."""
    return {
        name.rpartition(".")[2]: arguments
        for name, arguments in entries(SIGNATURES).items()
        if owner_of(name) == owner
    }


def public_members(value):
    """Returns the public names that Stoker gives the value, and not those that it only inherits."""
    if inspect.ismodule(value):
        # A submodule can be imported even if its package does not import it.
        names = {*vars(value), *(module.name for module in pkgutil.iter_modules(value.__path__))}
    else:
        own = [kind for kind in type(value).__mro__ if kind.__module__.startswith("stoker")]
        names = set(getattr(value, "__dict__", ())).union(*map(vars, own))
    return {name for name in names if name[0] != "_" or name in PROTOCOLS}


def arguments_of(function):
    def described(parameter):
        marks = {parameter.KEYWORD_ONLY: "*", parameter.VAR_POSITIONAL: "...", parameter.VAR_KEYWORD: "**"}
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}".replace(" ", "")
        end = "/" if parameter.kind is parameter.POSITIONAL_ONLY else ""
        return marks.get(parameter.kind, "") + parameter.name + default + end

    return list(map(described, inspect.signature(function).parameters.values()))


def with_keywords_sorted(arguments):
    keywords = sorted(each for each in arguments if each.startswith("*"))
    return [each for each in arguments if each not in keywords] + keywords


def test_every_entry_is_checked():
    assert set(map(owner_of, entries(SIGNATURES))) <= entries(ATTRIBUTES).keys() == EXAMPLES.keys()


@pytest.mark.parametrize("owner", EXAMPLES)
def test_the_public_members_and_their_arguments_are_the_pinned_ones(owner, tmp_path):
    value, signatures = example(owner, tmp_path), pinned_signatures(owner)
    members = public_members(value)
    if owner == "torch.DataLoader":
        # Older versions of torch lack in_order.
        members -= {"in_order", *vars(pytest.importorskip("torch").utils.data.DataLoader([1]))}
    assert members == {*entries(ATTRIBUTES)[owner], *signatures}
    for name, pinned in signatures.items():
        assert with_keywords_sorted(arguments_of(getattr(value, name))) == with_keywords_sorted(pinned), name
    functions = {name for name in members if inspect.isfunction(inspect.getattr_static(value, name, None))}
    assert functions - PROTOCOLS <= signatures.keys()


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_exports_its_public_names(name, tmp_path):
    package = example(name, tmp_path)
    # `from stoker import *` must not import torch.
    assert set(package.__all__) - {"__version__"} == public_members(package) - {"torch"}
    assert isinstance(stoker.__version__, str)


@pytest.mark.parametrize("name", PACKAGES)
def test_a_pickle_of_a_public_name_refers_to_no_private_module(name, tmp_path):
    package = example(name, tmp_path)
    for value in filter(callable, map(vars(package).get, package.__all__)):
        assert value.__module__ == package.__name__
        assert pickle.loads(pickle.dumps(value)) is value


@pytest.mark.parametrize("kind", BASES, ids=lambda kind: kind.__name__)
def test_a_class_keeps_its_bases(kind):
    assert set(BASES[kind]) <= set(kind.__mro__)


def test_install_takes_the_pinned_options():
    pytest.importorskip("torch")
    with pytest.raises(stoker.SpecError, match=r"it takes native, restarts, on_error, max_errors, timeout$"):
        stoker.torch.install(unknown=1)


@pytest.mark.parametrize(
    ("option", "choices"),
    [("framework", "numpy, torch, jax or paddle"), ("start_method", '"fork", "spawn" or "forkserver"')],
)
def test_an_option_that_only_python_has_takes_the_pinned_choices(option, choices):
    assert f"{option} must be {choices}, not" in refusal(sources.python([1]), **{option: "unknown"})
