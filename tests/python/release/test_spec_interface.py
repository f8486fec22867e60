"""The names that spec files may rely on. Entries are added, and never changed or removed.

The ops, the sources and their options are those of Python, as pipeline/test_definitions.py checks, and so
test_interface.py pins them. This file pins the loader's options, and the values that an option may choose
from. The tests fail for one that is not listed here, too.
"""

import json
import re
import subprocess

import pytest
from support import PROGRAM, command

OPTIONS = """version source ops batch_ops batch_size batch_by shuffle seed shuffle_block last_batch shard
    steps sampler batch_sampler workers capacity timeout restarts on_error max_errors cache time_major
    share share_count share_timeout"""
PRIVATE_OPTIONS = "python"

INTEGERS = "uint8 int8 uint16 int16 uint32 int32 uint64 int64"
PADDING_MODES = "constant edge reflect symmetric"
WARP_FILTERS = "nearest bilinear bicubic"
RESIZE_FILTERS = "nearest bilinear bicubic box hamming lanczos"
CHOICES = {
    "ops.auto_augment.interpolation": WARP_FILTERS,
    "ops.auto_augment.policy": "imagenet cifar10 svhn",
    "ops.cast.dtype": f"{INTEGERS} float16 bfloat16 float32 float64 bool",
    "ops.decode_image.mode": "RGB L RGBA unchanged",
    "ops.decode_video.start": "random center uniform first",
    "ops.follow.kind": "mask boxes keypoints labels",
    "ops.layout.order": "CHW HWC TCHW CTHW THWC",
    "ops.log_mel.preset": "whisper",
    "ops.pad.padding_mode": PADDING_MODES,
    "ops.quantize.dtype": "int8 uint8",
    "ops.rand_augment.interpolation": WARP_FILTERS,
    "ops.random_affine.interpolation": WARP_FILTERS,
    "ops.random_crop.padding_mode": PADDING_MODES,
    "ops.random_resized_crop.interpolation": RESIZE_FILTERS,
    "ops.random_rotation.interpolation": WARP_FILTERS,
    "ops.resize.interpolation": RESIZE_FILTERS,
    "ops.scale_jitter.interpolation": RESIZE_FILTERS,
    "ops.trivial_augment_wide.interpolation": WARP_FILTERS,
    "sources.files.missing": "error drop",
    "sources.pack.overflow": "split best_fit",
    "sources.recordio.label_dtype": "int64 int32 int16 int8 uint8 float32 float64",
    "sources.tokens.file_dtype": INTEGERS,
}


def offered_in_refusal(folder, **options):
    """Returns the alternatives that the error lists for a spec file which has one unknown name."""
    (folder / "rows.jsonl").write_text('{"x": 1}\n')
    spec = {"source": {"kind": "jsonl", "paths": "rows.jsonl"}, "batch_size": 1, **options}
    (folder / "spec.json").write_text(json.dumps(spec))
    error = command("peek", "spec.json", cwd=folder).stderr.strip()
    listed = re.search(r'(?:it takes|must be) (.*?)(?:, not "unknown")?$', error)
    assert listed, error
    return set(re.split(", | or ", listed[1]))


def test_a_spec_takes_the_pinned_options(tmp_path):
    assert offered_in_refusal(tmp_path, unknown=1) - set(PRIVATE_OPTIONS.split()) == set(OPTIONS.split())


@pytest.mark.parametrize(
    ("options", "pinned"),
    [
        ({"last_batch": "unknown"}, {"keep", "discard", "rollover", "pad"}),
        ({"on_error": "unknown"}, {"raise", "skip"}),
        ({"batch_size": None, "batch_by": {"unknown": 1}}, {"length", "max_total", "max_rows"}),
        (
            {
                "source": {
                    "kind": "filter",
                    "source": {"kind": "jsonl", "paths": "rows.jsonl"},
                    "where": [["x", "unknown", 1]],
                }
            },
            {"==", "!=", "<", "<=", ">", ">=", "in", "not in"},
        ),
    ],
    ids=["last_batch", "on_error", "batch_by", "where"],
)
def test_an_option_takes_the_pinned_words(tmp_path, options, pinned):
    assert offered_in_refusal(tmp_path, **options) == pinned


def test_the_ops_and_sources_have_the_pinned_choices():
    declared = json.loads(subprocess.check_output([PROGRAM.with_name("stokerd"), "--definitions"]))
    choices = {
        f"{group}.{definition['name']}.{parameter['name']}": set(parameter["choices"])
        for group in ("ops", "sources")
        for definition in declared[group]
        for parameter in definition["parameters"]
        if "choices" in parameter and not parameter["internal"]
    }
    assert choices == {name: set(words.split()) for name, words in CHOICES.items()}
