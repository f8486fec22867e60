import bz2
import gzip
import json
import lzma

import numpy as np
import pytest
from support import column, command

import stoker
from stoker import sources


def read(paths):
    with stoker.Loader(sources.tokens(paths, 1, file_dtype="uint16"), batch_size=4096, workers=1) as loader:
        return [token for [token] in column(loader, "tokens")]


def test_paths_may_be_lists_globs_and_braces(tmp_path):
    for number in range(12):
        np.array([number], "uint16").tofile(tmp_path / f"part-{number:02}.bin")
    np.array([99], "uint16").tofile(odd := tmp_path / "odd[1]{a,b}.bin")
    assert read(tmp_path / "part-*.bin") == list(range(12))
    assert read(tmp_path / "part-{08..11}.bin") == [8, 9, 10, 11]
    assert read(f"{tmp_path}/part-{{1,0}}{{0..1}}.bin") == [10, 11, 0, 1]
    assert read([odd, tmp_path / "part-1?.bin"]) == [99, 10, 11]
    for paths, message in [
        (tmp_path / "none-*.bin", "no file matches"),
        (tmp_path / "part-{10..12}.bin", "part-12.bin"),
        (tmp_path / "part-{5..1}.bin", "counts down"),
        (tmp_path / "{0..99999999}", "more than the limit"),
        ([], "at least one"),
    ]:
        with pytest.raises(stoker.SpecError, match=message):
            read(paths)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_file_is_inflated_once_within_the_budget(tmp_path, monkeypatch, module):
    tokens = np.arange(20000, dtype="uint16")
    packed = module.compress(tokens.tobytes())
    (path := tmp_path / "tokens.bin").write_bytes(packed)
    with monkeypatch.context() as patch:
        patch.setenv("STOKER_CACHE_SIZE", "30KB")
        with pytest.raises(stoker.SpecError, match=r"no room for .*tokens\.bin.*STOKER_CACHE_SIZE"):
            read(path)

    def inflated():
        files = json.loads(command("cache", "--json").stdout)["files"]
        return [(tmp_path / file["path"]).stat().st_ino for file in files if file["kind"] == "inflated"]

    assert read(path) == tokens.tolist()
    [first] = inflated()
    assert read(path) == tokens.tolist()
    assert inflated() == [first]

    middle = len(packed) // 2
    for damaged in (
        packed[:middle],
        packed[:-3],
        packed[:middle] + bytes([packed[middle] ^ 1]) + packed[middle + 1 :],
    ):
        path.write_bytes(damaged)
        with pytest.raises(stoker.SpecError, match=r"tokens\.bin"):
            read(path)
