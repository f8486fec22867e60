"""The commands that take a spec file take a stream too."""

import json

import pytest
from stream_support import write_shards
from support import command


@pytest.fixture
def spec(tmp_path):
    write_shards(tmp_path, [40] * 3)
    shards = {"kind": "webdataset", "paths": f"{tmp_path}/*.tar", "fields": ["id"]}
    source = {
        "kind": "blend",
        "sources": {"all": {"kind": "stream", "source": shards}},
        "weights": {"all": 1},
    }
    (tmp_path / "spec.json").write_text(json.dumps({"source": source, "batch_size": 8, "shuffle": True}))
    return tmp_path / "spec.json"


def test_peek_and_bench_read_an_endless_stream(spec):
    shown = command("peek", spec)
    assert "an endless stream on 64 lanes, in batches of 8" in shown.stdout, shown.stderr
    measured = command("bench", spec, "--seconds", "0.2", "--json")
    assert json.loads(measured.stdout)["samples_per_second"] > 0, measured.stderr


def test_check_reads_one_round_and_lists_the_bad_samples(spec, tmp_path):
    good = command("check", spec)
    assert (good.returncode, good.stdout) == (0, "checked 120 samples: none is bad\n"), good.stderr
    (tmp_path / "001.tar").write_bytes((tmp_path / "001.tar").read_bytes()[: 10 * 3072 + 600])
    damaged = command("check", spec, "--json")
    report = json.loads(damaged.stdout)
    assert (damaged.returncode, report["checked"]) == (1, 91)
    (finding,) = report["bad"]
    assert finding["name"] == f"the rest of {tmp_path}/001.tar"
    assert "at byte 30720: the file is cut short" in finding["error"]
