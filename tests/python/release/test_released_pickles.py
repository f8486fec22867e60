"""What users pickled with a release loads, and behaves as the same object does if it is made anew."""

import copy
import pickle

import pytest
from goldens.record import PICKLE_CASES, RELEASED
from released_loaders import contents
from support import run_script

PICKLES = sorted(RELEASED.glob("*-pickles/*.pickle"))


def behaviour(name, value):
    if name in ("batch", "tuple_batch"):
        return contents([value, value.epoch, value.step, value.ids, value.valid])
    if name == "data_batch":
        return contents([value.data, value.label, value.pad])
    if name.startswith("generator"):
        return [contents(batch) for batch in value]
    if name.startswith("torch_loader"):
        return [value.state_dict(), [[batch.tolist() for batch in value] for _ in range(2)]]
    return value


def test_every_case_is_recorded():
    assert {path.stem for path in PICKLES} == set(PICKLE_CASES)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_pickle_loads_and_can_be_copied_and_pickled_again(path, tmp_path):
    if path.stem.startswith("torch"):
        pytest.importorskip("torch")
    made, loaded = PICKLE_CASES[path.stem](tmp_path), pickle.loads(path.read_bytes())
    # A pickle of a DataLoader keeps its generator, but not its count of passes.
    expected = behaviour(path.stem, copy.deepcopy(made) if path.stem == "torch_loader_used" else made)
    for value in (copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)), loaded):
        assert type(value) is type(made)
        assert behaviour(path.stem, value) == expected


@pytest.mark.parametrize("name", ["fields", "torch_loader_prepared_and_told"])
def test_a_released_pickle_loads_before_stoker_is_imported(name):
    if name.startswith("torch"):
        pytest.importorskip("torch")
    paths = [path for path in PICKLES if path.stem == name]
    run_script("import pickle, sys; [pickle.load(open(path, 'rb')) for path in sys.argv[1:]]", *paths)
