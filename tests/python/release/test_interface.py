"""What programs may rely on. Entries are added here, and never changed or removed."""

import inspect
import json
import re
from importlib.util import find_spec

import pytest
from support import command, computed, numbers, status

import stoker
from stoker import ops, sources

SIGNATURES = """
Loader source ops=None *batch_size=None *shuffle=False *seed=0 *shuffle_block=None *last_batch='keep'
    *shard=None *sampler=None *batch_sampler=None *workers=None *capacity=None *timeout=300 *restarts=0
    *on_error='raise' *max_errors=0.01 *cache=None *share=None *share_count=1 *time_major=False
    *framework='numpy' *device=None *output=None *collate=None *share_timeout='auto' *start_method='spawn'
    *batch_ops=None *steps=None *batch_by=None
Loader.set_epoch self epoch
Loader.load_state_dict self state
Loader.fetch self ids
Loader.names self ids
DataIter loader data_name='data' label_name='softmax_label' dtype='float32'
current_lane
from_generator feed_list=None capacity=None use_double_buffer=True iterable=True return_list=False
    use_multiprocess=False drop_last=True *timeout=60 *framework=None *seed=0
torch.DataLoader dataset batch_size=1 shuffle=None sampler=None batch_sampler=None num_workers=0
    collate_fn=None pin_memory=False drop_last=False timeout=0 worker_init_fn=None
    multiprocessing_context=None generator=None *prefetch_factor=None *persistent_workers=False
    *pin_memory_device='' *in_order=True *native=True *restarts=0 *on_error='raise' *max_errors=0.01
torch.DataLoader.state_dict self
torch.DataLoader.load_state_dict self state
torch.DataLoader.explain self
torch.install
torch.prepare loader accelerator=None
Batch.to self device non_blocking=False
sources.blend sources weights
sources.coco images annotations *crowd=True
sources.csv paths=None label=None columns=None *classes=None *delimiter=None *decimal=None *encoding=None
    *header_line=None *path=None *fields=None *dtypes=None *missing=None
sources.files paths *extensions=None *missing='error'
sources.filter source where
sources.idx images labels=None
sources.image_folder path classes=None
sources.video_folder path classes=None
sources.libsvm path *width=None *zero_based=None
sources.mix sources weights samples
sources.npy path_or_mapping
sources.python dataset lanes=None
sources.recordio path label_dtype='int64' *index=None
sources.stream source lanes=64 buffer='1GiB' repeat=True
sources.subset source ids
sources.tfrecord paths fields=None *missing=None *index=None
sources.tokens paths length=None stride=None file_dtype=None *documents=False
sources.arrow paths fields=None *missing=None *buffer='1GiB'
sources.jsonl paths fields=None *missing=None *dtypes=None *index=None
sources.pack source length field='text' tokenizer=None eos=None overflow='split'
sources.parquet paths fields=None *missing=None *buffer='1GiB'
ops.tokenize tokenizer
sources.webdataset paths fields=None *missing=None *dtypes=None *index=None
ops.as_list
ops.cast dtype
ops.center_crop size
ops.decode_audio rate=None mono=False
ops.decode_video frames stride=1 fps=None start='random' at=None
ops.decode_image mode='RGB' exif=False draft=False
ops.decode_npy
ops.field field
ops.follow field fill=0 kind='mask' labels=None flip_pairs=None min_size=1
ops.layout order
ops.normalize mean std
ops.pad_sequence length=None value=0 truncate=False multiple=1
ops.python fn inputs=None outputs=None
ops.quantize scale zero_point dtype='int8'
ops.random_crop size padding=None pad_if_needed=False fill=0 padding_mode='constant'
ops.random_flip p=0.5
ops.random_resized_crop size scale=(0.08,1.0) ratio=(0.75,1.3333333333333333) interpolation='bilinear'
    antialias=True exact=False
ops.reshape shape
ops.auto_augment policy='imagenet' interpolation='nearest' fill=None
ops.color_jitter brightness=None contrast=None saturation=None hue=None
ops.cutmix alpha=1.0 num_classes=None label_smoothing=0 image='image' label='label'
ops.gaussian_blur kernel_size sigma=(0.1,2.0)
ops.log_mel n_fft=400 hop_length=160 n_mels=80 preset=None rate=None
ops.mixup alpha=1.0 num_classes=None label_smoothing=0 image='image' label='label'
ops.one_hot num_classes=None label_smoothing=0
ops.pad padding fill=0 padding_mode='constant'
ops.plugin library
ops.rand_augment num_ops=2 magnitude=9 num_magnitude_bins=31 interpolation=None fill=None config=None
ops.random_affine degrees translate=None scale=None shear=None interpolation='nearest' fill=0 center=None
ops.random_apply ops p=0.5
ops.random_choice ops p=None
ops.random_erasing p=0.5 scale=(0.02,0.33) ratio=(0.3,3.3) value=0
ops.random_grayscale p=0.1
ops.random_rotation degrees interpolation='nearest' expand=False center=None fill=0
ops.random_solarize threshold p=0.5
ops.random_vertical_flip p=0.5
ops.read_file root=None suffix=None
ops.scale_jitter target_size scale_range=(0.1,2.0) interpolation='bilinear' antialias=True exact=False
ops.trivial_augment_wide num_magnitude_bins=31 interpolation='nearest' fill=None
sources.plugin library
get_include
ops.resize size interpolation='bilinear' max_size=None antialias=True exact=False
"""

MEMBERS = """
Batch epoch ids step to valid
DaemonUnavailable
DataIter getdata getindex getlabel getpad iter_next next reset
Error
Field dtype name shape
Lane epoch id lanes
Loader classes close epoch explain fetch fields load_state_dict names set_epoch state_dict stats
QueueKilled
Sparse to_scipy to_torch
SpecError
TupleBatch epoch ids step to valid
ops.Op
sources.Source
torch.TrainerMixin get_eval_dataloader get_test_dataloader get_train_dataloader train
"""

COMMANDS = {
    "run": "--restarts --timeout --no-native",
    "start": "",
    "stop": "--force",
    "status": "--json --all",
    "top": "--interval",
    "metrics": "",
    "kill": "",
    "bench": "--workers --batch-size --seconds --json",
    "check": "--workers --timeout --json",
    "peek": "-o --output",
    "cache": "--json",
    "cache clear": "",
    "completion": "",
}


STATUS = {
    "daemon": "pid version socket max_ring_bytes queues errors",
    "queue": """id state source share progress capacity ready ring_bytes samples samples_loaded
        samples_per_second seconds fractions ops functions bottleneck diagnosis restarts error consumers
        workers""",
    "consumer": "pid samples samples_per_second waiting",
    "worker": "id pid sample sample_name sample_seconds activity memory_bytes",
}

REPORTS = {
    "bench": """samples_per_second workers capacity seconds batch_size seconds_per_sample client_cores
        worker_memory_bytes ring_bytes first_batch_seconds""",
    "cache file": "kind source path bytes last_used in_use",
}


def resolve(name):
    if name.startswith("torch"):
        pytest.importorskip("torch")
    found = stoker
    for step in name.split("."):
        found = getattr(found, step)
    return found


def described(parameter):
    star = "*" if parameter.kind is parameter.KEYWORD_ONLY else ""
    return (
        star
        + parameter.name
        + ("" if parameter.default is parameter.empty else f"={parameter.default!r}".replace(" ", ""))
    )


def entries(text):
    return [
        pytest.param(words[0], words[1:], id=words[0])
        for words in map(str.split, re.split(r"\n(?! )", text.strip()))
    ]


@pytest.mark.parametrize(("name", "pinned"), entries(SIGNATURES))
def test_a_call_that_worked_still_does(name, pinned):
    """A star marks an argument that goes by keyword only."""
    now = [
        described(each)
        for each in inspect.signature(resolve(name)).parameters.values()
        if each.kind is not each.VAR_KEYWORD
    ]
    positional = [each for each in pinned if not each.startswith("*")]
    assert now[: len(positional)] == positional
    assert set(pinned) <= set(now)
    assert all("=" in each for each in set(now) - set(pinned))


@pytest.mark.parametrize(("name", "pinned"), entries(MEMBERS))
def test_a_class_has_its_members_and_no_other_is_public(name, pinned):
    own = [vars(kind) for kind in resolve(name).__mro__ if kind.__module__.startswith("stoker")]
    assert sorted({member for members in own for member in members if member[0] != "_"}) == pinned


def test_nothing_is_public_that_is_not_pinned():
    pinned = {entry.id for entry in entries(SIGNATURES) + entries(MEMBERS)}
    public = {
        f"{module.__name__}.{name}".removeprefix("stoker.")
        for module in (stoker, ops, sources, *([stoker.torch] if find_spec("torch") else []))
        for name in module.__all__
    }
    assert public - pinned == {"__version__", "ops", "sources"}
    assert {name for name in vars(stoker) if name[0] != "_"} - {"torch"} == set(stoker.__all__) - {
        "__version__"
    }


def test_what_calls_give_keeps_its_attributes(tmp_path):
    def lacks(value, names):
        return {name for name in names.split() if not hasattr(value, name)}

    loader = stoker.Loader(numbers(tmp_path, 4), batch_size=2)
    assert not lacks(loader, "batch_size batch_sampler sampler")
    assert not lacks(stoker.Sparse([0], [], [], (0, 1)), "indptr indices data shape")
    with pytest.raises(stoker.QueueKilled) as caught:
        list(stoker.Loader(computed(1, lambda i: 1 // i), batch_size=1))
    assert not lacks(caught.value, "reason pid signal sample traceback")
    assert not lacks(
        stoker.from_generator(capacity=1),
        "set_sample_generator set_sample_list_generator set_batch_generator",
    )
    batches = stoker.DataIter(loader)
    assert not lacks(batches, "batch_size provide_data provide_label")
    assert not lacks(batches.provide_data[0], "name shape dtype layout")
    assert not lacks(batches.next(), "data label pad")
    if find_spec("torch"):
        prepared = stoker.torch.prepare(stoker.torch.DataLoader([1]))
        with stoker.torch.install(
            native=True, restarts=0, on_error="raise", max_errors=1, timeout=0
        ) as installed:
            assert not lacks(installed, "uninstall")
        assert not lacks(prepared, "__len__ epoch set_epoch state_dict load_state_dict")


def test_bench_and_cache_keep_their_fields(photos):
    bench = json.loads(command("bench", photos, "--seconds", "0.1", "--json").stdout)
    assert bench.keys() >= set(REPORTS["bench"].split())
    assert bench["seconds_per_sample"].keys() >= {"cpu", "storage", "read", "decode", "ops"}
    cache = json.loads(command("cache", "--json").stdout)
    assert cache.keys() >= {"directory", "budget_bytes", "files"}
    assert cache["files"][0].keys() >= set(REPORTS["cache file"].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_options(name):
    result = command(*name.split(), "--help")
    assert f"Usage: stoker {name}" in result.stdout
    assert set(COMMANDS[name].split()) <= set(re.findall(r"--?[\w-]+", result.stdout))


def test_status_keeps_its_fields(tmp_path):
    with stoker.Loader(numbers(tmp_path, 4), batch_size=1):
        daemon = status()
    [queue] = daemon["queues"]
    found = {
        "daemon": daemon,
        "queue": queue,
        "consumer": queue["consumers"][0],
        "worker": queue["workers"][0],
    }
    assert {kind: set(STATUS[kind].split()) - found[kind].keys() for kind in STATUS} == {
        kind: set() for kind in STATUS
    }
