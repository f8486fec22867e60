"""The streams and saved states of each release. Users' experiments and checkpoints rest on them."""

import json
from pathlib import Path

import pytest
from released_loaders import CASES, EPOCHS, SAVED_AFTER, digest, record

RECORDINGS = [
    pytest.param(CASES[name], recording, id=f"{path.stem}-{name}")
    for path in sorted((Path(__file__).parents[1] / "released").glob("*.json"))
    for name, recording in json.loads(path.read_text()).items()
]


def test_every_kind_of_state_is_recorded():
    orders = {each.values[1]["state"]["order"] for each in RECORDINGS}
    assert orders == {"plan", "sampler", "lanes", "torch", "prepared"}


@pytest.mark.parametrize(("make", "recording"), RECORDINGS)
def test_a_seed_gives_the_released_stream(tmp_path, make, recording):
    assert record(make(tmp_path))["epochs"] == recording["epochs"]


@pytest.mark.parametrize(("make", "recording"), RECORDINGS)
def test_a_released_state_gives_the_rest_of_the_released_stream(tmp_path, make, recording):
    epoch, step = SAVED_AFTER
    expected = [digests.split() for digests in recording["epochs"][epoch:]]
    del expected[0][: step + 1]
    loader = make(tmp_path)
    loader.load_state_dict(recording["state"])
    assert [[digest(batch) for batch in loader] for _ in range(epoch, EPOCHS)] == expected
