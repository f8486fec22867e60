"""Whether a field of a Python queue is a tensor or a list does not depend on which samples share a batch."""

import io
import wave

import numpy as np
import pytest
from media_support import served
from support import computed

import stoker
from stoker import ops, sources

LENGTHS = [4, 4, 6, 9, 5, 5, 4]
"""In batches of two, only the second has two lengths, and the last has one row."""


def clip(frames, channels=1):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, 8000, 0, "NONE", ""))
        writer.writeframes(np.arange(frames * channels, dtype="<i2").tobytes())
    return file.getvalue()


def columns(source, chains=None, field="image", **options):
    with stoker.Loader(source, chains, **{"batch_size": 2, "workers": 2, **options}) as loader:
        return [batch[field] for batch in loader]


def plain(batches):
    return [(type(rows), [row.tolist() for row in rows]) for rows in batches]


@pytest.mark.parametrize(
    "chains",
    [
        {"image": [ops.decode_audio(), ops.python(np.copy)]},
        {"image": [ops.decode_audio(), ops.python(np.copy), ops.cast("float32")]},
        {"image": [ops.python(bytes), ops.decode_audio()]},
        {"image": [ops.decode_audio()], "label": [ops.python(int)]},
    ],
)
def test_a_ragged_field_is_the_list_that_native_workers_give(tmp_path, caplog, chains):
    source = served(tmp_path, map(clip, LENGTHS))
    native = plain(columns(source, {"image": [ops.decode_audio()]}))
    assert [kind for kind, _ in native] == [list] * 4
    assert plain(columns(source, chains)) == native
    assert plain(columns(source, chains, sampler=[6])) == native[-1:]
    assert not caplog.text


@pytest.mark.parametrize("chain", [[], [ops.cast("float32")], [ops.python(np.copy)]])
def test_a_sources_ragged_field_stays_a_list(tmp_path, chain):
    lines = [f"{','.join(map(str, range(length)))} 1:1\n" for length in LENGTHS]
    (tmp_path / "rows").write_text("".join(lines))
    chains = {"label": chain, "features": [ops.python(lambda row: row)]}
    got = plain(columns(sources.libsvm(tmp_path / "rows"), chains, "label"))
    assert got == plain(columns(sources.libsvm(tmp_path / "rows"), field="label"))
    assert [kind for kind, _ in got] == [list] * 4


def test_a_python_op_that_gives_one_shape_stacks_even_where_it_changes_nothing(tmp_path):
    chains = {"image": [ops.decode_audio(), ops.python(lambda frames: frames[:4])]}
    batches = columns(served(tmp_path, map(clip, LENGTHS)), chains)
    assert [batch.shape for batch in batches] == [(2, 4, 1)] * 3 + [(1, 4, 1)]


def test_clips_that_all_have_one_length_are_stacked():
    batches = columns(computed(3, lambda _: {"image": clip(4)}), {"image": [ops.decode_audio()]})
    assert [batch.shape for batch in batches] == [(2, 4, 1), (1, 4, 1)]


@pytest.mark.parametrize("time_major", [False, True])
def test_a_field_that_has_been_a_list_stays_one(caplog, time_major):
    source = computed(5, lambda i: np.full((LENGTHS[2 + i], 3), i))
    expected = [(list, [[[i] * 3] * LENGTHS[2 + i] for i in ids]) for ids in ([0, 1], [2, 3], [4])]
    assert plain(columns(source, field="data", time_major=time_major)) == expected
    assert not caplog.text


def test_a_tensor_that_turns_into_a_list_gets_a_warning_whose_advice_works(caplog):
    source = computed(7, lambda i: np.arange(LENGTHS[i]))
    assert [type(rows) for rows in columns(source, field="data")] == [np.ndarray, list, list, list]
    (message,) = caplog.messages
    assert "sample['data'] comes as a list of tensors in the batch of step 1" in message
    assert "ops.as_list()" in message
    caplog.clear()
    assert [type(rows) for rows in columns(source, {"data": [ops.as_list()]}, "data")] == [list] * 4
    assert not caplog.text


def test_batches_of_equal_lengths_stack_whatever_has_been_fetched():
    source = computed(7, lambda i: np.arange(LENGTHS[i]))
    with stoker.Loader(source, batch_sampler=[[0, 1], [4, 5], [3]], workers=1) as loader:
        assert type(loader.fetch([0, 2])["data"]) is list
        assert [batch["data"].shape for batch in loader] == [(2, 4), (2, 5), (1, 9)]


def test_a_dtype_that_changes_and_a_none_among_numbers_get_a_warning_each(caplog):
    columns(computed(6, lambda i: {"x": [1, 2, 2.5][i // 2], "y": None if i == 3 else i}), field="x")
    assert len(caplog.messages) == 2
    assert "sample['y'] comes as a list of Python objects in the batch of step 1" in caplog.messages[0]
    assert "sample['x'] is float64 in the batch of step 2, but was int64" in caplog.messages[1]


def test_as_list_must_come_last():
    with pytest.raises(stoker.SpecError, match="put as_list last"):
        columns(computed(2, int), {"data": [ops.as_list(), ops.cast("int8")]})


@pytest.mark.parametrize("length", [None, 8])
def test_mono_and_stereo_clips_in_one_padded_batch_name_the_sample_and_a_remedy_that_works(tmp_path, length):
    source = served(tmp_path, [clip(4), clip(5), clip(6, channels=2)])

    def padded(function):
        chain = [ops.decode_audio(), ops.python(function), ops.pad_sequence(length)]
        return columns(source, {"image": chain}, batch_size=3)

    with pytest.raises(
        stoker.QueueKilled, match=r"00002\.jpg.* float32 \(2,\), but that of sample 0 .*00000\.jpg"
    ) as caught:
        padded(np.copy)
    assert caught.value.sample == 2
    assert "clip.mean(1, keepdims=True)" in str(caught.value)
    assert padded(lambda clip: clip.mean(1, keepdims=True))[0].shape == (3, length or 6, 1)


def test_a_sources_field_is_a_list_from_the_first_batch_though_only_its_last_sample_differs(tmp_path):
    (tmp_path / "rows").write_text("1,2 1:1\n" * 999 + "1,2,3 1:1\n")
    chains = {"features": [ops.python(lambda row: row)]}
    batches = columns(sources.libsvm(tmp_path / "rows"), chains, "label", batch_size=500)
    assert [type(rows) for rows in batches] == [list, list]
