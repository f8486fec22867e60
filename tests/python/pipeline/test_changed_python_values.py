"""A value that Python changes on its way into a batch gets one warning that says where and what to do."""

import numpy as np
import pytest
from support import computed

import stoker
from stoker import ops, sources

LARGE = 2**53 + 1


def batches(values, chains=None, **options):
    """Returns two batches, each of which has all the values."""
    source = computed(2 * len(values), lambda i: {"x": values[i % len(values)]})
    return [
        batch["x"] for batch in stoker.Loader(source, chains, batch_size=len(values), workers=1, **options)
    ]


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([0.5, LARGE], f"has the integer {LARGE}, which becomes {LARGE - 1}"),
        ([-1, 2**63 + 1], f"has the integer {2**63 + 1}"),
        ([[1, 2], [LARGE, 0.5]], f"has the integer {LARGE}"),
        ([[[0.5]], [[LARGE]]], f"has the integer {LARGE}"),
        ([np.array([1], "u8"), np.array([LARGE], "i8")], f"has the integer {LARGE}"),
        ([np.ma.array([1, 2]), np.ma.array([1, 2], mask=[0, 1])], "is a masked array"),
    ],
)
def test_collating_warns_of_what_numpy_loses(caplog, values, text):
    batches(values)
    (message,) = caplog.messages
    assert f"in sample 1, sample['x'] {text}" in message


@pytest.mark.parametrize("chains", [None, {"x": [ops.cast("float32")]}])
def test_a_palette_image_gets_a_warning(caplog, chains):
    batches([pytest.importorskip("PIL.Image").new("P", (2, 2))], chains)
    (message,) = caplog.messages
    assert (
        'is a palette image, and comes as indices without their colours: give its convert("RGB")' in message
    )


def test_values_that_keep_their_worth_get_no_warning(caplog):
    sample = {"a": [2**60, 0.5], "b": [1e300, np.nan, np.inf], "c": np.ma.array([1.0]), "d": LARGE}
    assert batches([sample, sample])[0]["d"].tolist() == [LARGE] * 2
    assert not caplog.text


def test_bfloat16_among_other_dtypes_keeps_its_values_and_numbers_among_text_stay_numbers():
    torch = pytest.importorskip("torch")
    first = {"mixed": torch.tensor([1.5], dtype=torch.bfloat16), "text": np.array(1)}
    batch = batches([first, {"mixed": torch.tensor([2.25]), "text": "one"}])[0]
    assert (batch["mixed"].tolist(), batch["text"]) == ([[1.5], [2.25]], [1, "one"])


@pytest.mark.parametrize("native", [True, False])
def test_jax_warns_of_each_field_that_it_narrows_with_a_loss(tmp_path, caplog, native):
    pytest.importorskip("jax")
    arrays = {"id": np.array([1, 2**40] * 2), "time": np.full(4, 1.7e9 + 1), "small": np.arange(4.0)}
    np.savez(tmp_path / "arrays", **arrays)
    rows = computed(4, lambda i: {name: array[i] for name, array in arrays.items()})
    list(
        stoker.Loader(sources.npy(tmp_path / "arrays.npz") if native else rows, batch_size=2, framework="jax")
    )
    ids, times = sorted(caplog.messages)
    assert "id" in ids.split(" from ")[0] and f"{2**40} at [1] becomes 0" in ids
    assert "1700000001.0 at [0] becomes 1700000000.0" in times and "jax_enable_x64" in times


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_data_iter_warns_of_labels_that_float32_cannot_hold_but_not_of_rounded_fractions(caplog, framework):
    pytest.importorskip(framework)
    source = computed(4, lambda i: (0.1, 20_000_000 + i))
    with stoker.Loader(source, batch_size=2, workers=1, framework=framework) as loader:
        list(stoker.DataIter(loader))
    (message,) = caplog.messages
    assert (
        "the label from int64 to float32, and 20000001 at [1] becomes 20000000.0: pass dtype=None" in message
    )


@pytest.mark.parametrize("in_worker", [False, True])
def test_from_generator_warns_once_for_each_field(caplog, in_worker):
    loader = stoker.from_generator(capacity=2, use_multiprocess=in_worker, framework="numpy")
    samples = [(0.5, np.ma.array([1], mask=True), 1, 1), (LARGE, np.array([2]), "two", 2.5)] * 2
    loader.set_sample_generator(lambda: iter(samples), batch_size=2)
    list(loader), list(loader)
    starts = ["0 of the generator's batch has the integer", "1 of the generator's batch is a masked", "2 of"]
    assert all(f"field {start}" in message for start, message in zip(starts, caplog.messages, strict=True))
