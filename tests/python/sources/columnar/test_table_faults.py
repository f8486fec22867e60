"""Damaged Parquet and Arrow files, and faults of the process that runs pyarrow."""

import os
import signal
import subprocess
import sys

import pytest
from columnar_support import BLOCK_ROWS, bulky, each_format, each_mode, helpers_of, pa, pq, source_of, write
from shard_support import load, overwrite, read
from support import column, command, eventually, kill, refusal, start_script, status

import stoker
from stoker import sources


def helpers():
    return helpers_of(os.environ["STOKER_SOCKET"], "tables")


@each_format
@each_mode
def test_a_file_that_is_cut_short_is_named(tmp_path, format, streams):
    path = write(tmp_path, format, {"id": range(100)}, rows=10)
    whole = path.read_bytes()
    # Without its last 8 bytes, a file of Arrow's stream format ends after a whole batch.
    for size in 0, len(whole) // 2, len(whole) - 8:
        path.write_bytes(whole[:size])
        assert refusal(source_of(path, streams)).startswith(str(path))


def test_a_file_of_another_format_is_named(tmp_path):
    parquet, arrow = (write(tmp_path, format, {"id": [1]}) for format in ("parquet", "arrow"))
    assert refusal(sources.arrow(parquet)) == f"{parquet} is Parquet: read it with parquet"
    assert refusal(sources.parquet(arrow)) == f"{arrow} is Arrow: read it with arrow"
    parquet.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    assert "LFS" in refusal(sources.parquet(parquet))


@each_mode
def test_a_damaged_page_loses_its_row_group_or_the_rest_of_a_streams_file(tmp_path, streams, caplog):
    path = tmp_path / "damaged.parquet"
    table = pa.table(bulky(0, 3 * BLOCK_ROWS))
    pq.write_table(table, path, BLOCK_ROWS, compression="none", write_page_checksum=True)
    overwrite(path, path.stat().st_size // 2, b"damage")
    with pytest.raises(stoker.QueueKilled, match=f"{path} cannot be read: .*checksum"):
        read(source_of(path, streams))
    with load(source_of(path, streams), on_error="skip", max_errors=1000) as loader:
        ids = [id for batch in loader for id in batch["id"][batch.valid].tolist()]
    assert ids == [*range(BLOCK_ROWS), *([] if streams else range(2 * BLOCK_ROWS, 3 * BLOCK_ROWS))]
    assert "skipped" in caplog.text


@each_mode
def test_offsets_that_lead_outside_an_arrow_file_are_damage(tmp_path, streams):
    path = write(tmp_path, "arrow", {"text": ["abc", "defgh", "ij"]})
    offsets = b"".join(number.to_bytes(4, "little") for number in (0, 3, 8, 10))
    overwrite(path, path.read_bytes().index(offsets) + 4, b"\xff\xff\xff\x7f")
    with pytest.raises(stoker.QueueKilled, match=f"{path} cannot be read"):
        read(source_of(path, streams))


@each_format
def test_a_file_that_is_rewritten_while_it_is_open_is_an_error(tmp_path, format):
    path = write(tmp_path, format, bulky(0, 8 * BLOCK_ROWS), BLOCK_ROWS)
    with load(source_of(path, buffer="1MiB"), capacity=2, on_error="skip", max_errors=10**6) as loader:
        write(tmp_path, format, bulky(7, BLOCK_ROWS), BLOCK_ROWS)
        with pytest.raises(stoker.QueueKilled, match=f"{path} has shrunk"):
            list(loader)


@each_mode
def test_the_helper_survives_job_signals_and_is_replaced_if_it_dies(tmp_path, streams):
    path = write(tmp_path, "parquet", bulky(0, 12 * BLOCK_ROWS), BLOCK_ROWS)
    source = sources.parquet(path, buffer="1MiB")
    source = (
        sources.stream(sources.parquet(path), lanes=1, buffer="2MiB", repeat=False) if streams else source
    )
    ids = []
    with load(source, batch_size=16, capacity=2) as loader:
        [first] = helpers()
        for batch in loader:
            ids += batch["id"].tolist()
            if batch.step == 2:
                for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
                    os.kill(first, number)
            if batch.step == 16:
                assert helpers() == [first]
                kill(first)
    assert ids == list(range(12 * BLOCK_ROWS))
    eventually(lambda: not helpers())


@pytest.mark.parametrize("victim", ["trainer", "daemon"])
def test_no_helper_outlives_a_kill_even_if_it_is_stopped(tmp_path, victim):
    path = write(tmp_path, "parquet", {"id": range(10)})
    script = """
        import sys, stoker
        loader = stoker.Loader(stoker.sources.parquet(sys.argv[1]), batch_size=2)
        print(flush=True)
        sys.stdin.read()
    """
    with start_script(script, path, stdin=subprocess.PIPE) as trainer:
        trainer.stdout.readline()
        [helper] = helpers()
        os.kill(helper, signal.SIGSTOP)
        kill(trainer.pid if victim == "trainer" else status()["pid"])
        eventually(lambda: not helpers())
        trainer.kill()


def test_a_stopped_helper_ends_in_a_timeout(tmp_path):
    path = write(tmp_path, "parquet", bulky(0, 8 * BLOCK_ROWS), BLOCK_ROWS)
    with load(sources.parquet(path, buffer="1MiB"), capacity=2, timeout=1) as loader:
        os.kill(*helpers(), signal.SIGSTOP)
        with pytest.raises(stoker.QueueKilled, match=str(path)):
            column(loader, "id")


def test_without_pyarrow_or_python_the_error_says_what_to_install(tmp_path, monkeypatch):
    path = write(tmp_path, "parquet", {"id": [1]})
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S -E "$@"\n')
    bare.chmod(0o755)
    monkeypatch.setenv("STOKER_PYTHON", str(bare))
    assert "pip install 'stoker[arrow]'" in command("check", path).stderr
    monkeypatch.setenv("STOKER_PYTHON", str(tmp_path / "absent"))
    assert f"needs Python, but {tmp_path}/absent cannot be started" in command("check", path).stderr
    bare.write_text("#!/bin/sh\nexit 3\n")
    monkeypatch.setenv("STOKER_PYTHON", str(bare))
    assert "has died twice in a row: its process exited with code 3" in command("check", path).stderr
