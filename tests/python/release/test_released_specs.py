"""The spec files that worked with a release still open and give batches. They are never changed."""

import json

import numpy as np
import pytest
from goldens import inputs, media_inputs, table_inputs
from goldens.record import RELEASED
from released_loaders import picture_folder
from support import command, numbers

SPECS = sorted(RELEASED.glob("*-specs/*.json"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A folder that has all the files which the specs name."""
    folder = tmp_path_factory.mktemp("data")
    for write in (
        picture_folder,
        inputs.annotations,
        inputs.arrays,
        inputs.csvs,
        inputs.json_lines,
        inputs.megatron,
        inputs.plugin,
        inputs.recordios,
        inputs.scenes,
        inputs.tfrecords,
        inputs.tokenizer,
        media_inputs.sounds,
        media_inputs.videos,
    ):
        write(folder)
    for encode in (table_inputs.parquet, table_inputs.arrow):
        table_inputs.tables(folder, encode)
    numbers(folder, 4)
    np.save(folder / "labels.npy", np.arange(4))
    (folder / "table.svm").write_text("0 1:0.5\n1 2:1\n")
    inputs.tars(folder)
    return folder


@pytest.mark.parametrize("spec", SPECS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_spec_gives_batches(data, spec):
    if "tars.index" in spec.read_text():
        command("index", "{0..2}.tar", "-o", "tars.index", cwd=data, check=True)
    peeked, checked = command("peek", spec, cwd=data), command("check", "--json", spec, cwd=data)
    assert peeked.returncode == 0, peeked.stderr
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert json.loads(checked.stdout)["checked"] > 0
