"""The streams and saved states of each release. Users' experiments and checkpoints rest on them."""

import numpy as np
import pytest
import released_loaders
from goldens.record import LOADER_CASES, recordings
from released_loaders import SAVED_AFTER, read, resume

RECORDINGS = recordings()
STREAMS = {
    (name, *recording["epochs"]): (release, name, recording) for release, name, recording in RECORDINGS
}
"""Releases that have recorded the same stream share one entry."""


def each_of(entries):
    cases = [
        pytest.param(LOADER_CASES[name], each, id=f"{release}-{name}") for release, name, each in entries
    ]
    return pytest.mark.parametrize(("make", "recording"), cases)


def assert_close(found, recording, tolerances):
    """Compares the probes of the batches that were read with those of the recording's last batches."""
    for name, tolerance in tolerances.items():
        values = found["values"][name]
        np.testing.assert_allclose(values, recording["values"][name][-len(values) :], rtol=0, atol=tolerance)


def test_every_kind_of_state_is_recorded():
    states = [recording["state"] for _, _, recording in RECORDINGS]
    orders = {state["order"] for state in states if isinstance(state, dict) and "order" in state}
    assert orders == {"plan", "batch_by", "sampler", "lanes", "stream", "torch", "prepared"}


def test_every_state_is_from_the_middle_of_an_epoch():
    epoch, step = SAVED_AFTER
    assert [name for _, name, each in RECORDINGS if len(each["epochs"][epoch].split()) <= step + 1] == []


@each_of(STREAMS.values())
def test_a_seed_gives_the_released_stream(tmp_path, make, recording):
    found = read(make(tmp_path), make.tolerances)
    assert found["epochs"] == recording["epochs"]
    assert_close(found, recording, make.tolerances)


@each_of(entry for entry in RECORDINGS if entry[1] == "op_decode_audio_at_another_rate")
def test_another_seed_fails_both_comparisons(tmp_path, monkeypatch, make, recording):
    monkeypatch.setattr(released_loaders, "SEED", 8)
    found = read(make(tmp_path), make.tolerances)
    assert found["epochs"] != recording["epochs"]
    with pytest.raises(AssertionError):
        assert_close(found, recording, make.tolerances)


@each_of(entry for entry in RECORDINGS if entry[2]["state"] is not None)
def test_a_released_state_gives_the_rest_of_the_released_stream(tmp_path, monkeypatch, make, recording):
    # The states were saved with two workers.
    monkeypatch.setattr(released_loaders, "WORKERS", 1)
    epoch, step = SAVED_AFTER
    expected = [digests.split() for digests in recording["epochs"][epoch:]]
    del expected[0][: step + 1]
    found = resume(make, tmp_path, recording["state"])
    assert [digests.split() for digests in found["epochs"]] == expected
    assert_close(found, recording, make.tolerances)


@each_of(entry for entry in RECORDINGS if "resumed" in entry[2])
def test_a_released_state_resumes_as_it_did_on_other_ranks_or_with_other_options(tmp_path, make, recording):
    for run in recording["resumed"]:
        assert resume(make, tmp_path, recording["state"], **run["changes"])["epochs"] == run["epochs"], run
