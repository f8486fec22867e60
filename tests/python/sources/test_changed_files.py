"""A file that changes under an open loader gives an error that names it, and never a wrong batch."""

import gzip
import io
import os
import resource
import tarfile
import threading

import numpy as np
import pytest
from shard_support import overwrite
from support import kill_daemon, run_script

import stoker
from stoker import ops, sources

ROWS = 256
OLD = (np.arange(ROWS * 256) % 251).astype("u1").reshape(ROWS, 256)
NEW = 255 - OLD


def write_npy(path, rows):
    with path.open("wb") as file:
        np.save(file, rows)
    return sources.npy({"x": path}), "x"


def write_npz(path, rows):
    with path.open("wb") as file:
        np.savez(file, x=rows)
    return sources.npy(path), "x"


def write_tokens(path, rows):
    rows.astype("<u2").tofile(path)
    return sources.tokens(path, 256, file_dtype="uint16"), "tokens"


def write_idx(path, rows):
    path.write_bytes(np.array([0x802, *rows.shape], ">i4").tobytes() + rows.tobytes())
    return sources.idx(path), "image"


def write_tar(path, rows):
    with tarfile.open(path, "w") as tar:
        for id, row in enumerate(rows):
            member = tarfile.TarInfo(f"{id}.bin")
            member.size = len(row)
            tar.addfile(member, io.BytesIO(row.tobytes()))
    return sources.webdataset(path), "bin"


def write_mix(path, rows):
    source, field = write_npy(path, rows)
    return sources.mix([source], [1], len(rows)), field


WRITERS = [write_npy, write_npz, write_tokens, write_idx, write_tar, write_mix]


def rewrite(path, write):
    write(path, NEW)


def rewrite_and_restore_the_time(path, write):
    before = path.stat()
    write(path, NEW)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_100_bytes(path, _):
    os.truncate(path, path.stat().st_size - 100)


def cut_to_nothing(path, _):
    os.truncate(path, 0)


def append(path, _):
    overwrite(path, path.stat().st_size, bytes(512))


def rename_and_rewrite(path, write):
    write(path.rename(path.with_name("moved")), NEW)


def open_idle(source, chain=None, **options):
    """Returns a loader that has read nothing yet."""
    return stoker.Loader(source, chain, **{"batch_size": ROWS, "workers": 1, "sampler": [], **options})


def fetch_all(loader, field):
    return [list(row) for row in loader.fetch(range(ROWS))[field]]


@pytest.mark.parametrize("write", WRITERS)
def test_a_change_is_an_error_that_names_the_file_and_is_not_skipped(write, tmp_path, caplog):
    path = tmp_path / "data"
    for change in (
        rewrite,
        rewrite_and_restore_the_time,
        cut_100_bytes,
        cut_to_nothing,
        append,
        rename_and_rewrite,
    ):
        print(change.__name__)
        source, field = write(path, OLD)
        with open_idle(source, on_error="skip", max_errors=ROWS) as loader:
            assert sorted(fetch_all(loader, field)) == sorted(OLD.tolist())
            change(path, write)
            with pytest.raises(stoker.QueueKilled, match=rf"{path} has .* since it was opened") as caught:
                fetch_all(loader, field)
        assert (caught.value.reason, caught.value.sample) == ("sample_error", None)
    assert "skipped" not in caplog.text


@pytest.mark.parametrize(
    ("write", "change"), [(write_npy, cut_to_nothing), (write_tokens, rewrite), (write_tar, append)]
)
def test_a_change_is_noticed_under_a_python_op(write, change, tmp_path):
    source, field = write(path := tmp_path / "data", OLD)
    with open_idle(
        source, {field: [ops.python(lambda row: row)]}, on_error="skip", max_errors=ROWS
    ) as loader:
        assert fetch_all(loader, field) == OLD.tolist()
        change(path, write)
        with pytest.raises(stoker.QueueKilled, match=rf"{path} has .* since it was opened"):
            fetch_all(loader, field)


def test_a_change_of_the_labels_alone_is_noticed(tmp_path):
    write_idx(tmp_path / "images", OLD)
    (labels := tmp_path / "labels").write_bytes(np.array([0x801, ROWS], ">i4").tobytes() + bytes(ROWS))
    with open_idle(sources.idx(tmp_path / "images", labels)) as loader:
        cut_100_bytes(labels, None)
        with pytest.raises(stoker.QueueKilled, match=f"{labels} has shrunk from 264 to 164 bytes"):
            loader.fetch([255])


@pytest.mark.parametrize("write", WRITERS)
def test_what_leaves_the_open_file_intact_ends_no_run(write, tmp_path):
    source, field = write(path := tmp_path / "data", OLD)
    with open_idle(source) as loader:
        first = fetch_all(loader, field)
        for harmless in (
            path.touch,
            lambda: path.chmod(0o600),
            lambda: os.link(path, tmp_path / "link"),
            lambda: write(path, OLD),
            lambda: path.rename(tmp_path / "moved"),
            lambda: write(path, NEW),
            lambda: path.replace(tmp_path / "moved"),
        ):
            harmless()
            assert fetch_all(loader, field) == first


def test_a_file_too_large_to_hash_survives_chmod_but_no_write(tmp_path):
    path = tmp_path / "data"

    def write_one_token():
        overwrite(path, 5000, b"\1")

    def write_the_start_and_restore_the_time():
        before = path.stat()
        overwrite(path, 0, b"\1")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    for change in (write_one_token, write_the_start_and_restore_the_time):
        with path.open("wb") as file:
            file.truncate(1 << 30)
        with open_idle(sources.tokens(path, 4, file_dtype="uint16")) as loader:
            path.chmod(0o600)
            assert loader.fetch([0])["tokens"].tolist() == [[0] * 4]
            change()
            with pytest.raises(stoker.QueueKilled, match=f"{path} has changed"):
                loader.fetch([0, 625])


def test_what_was_parsed_or_inflated_at_the_open_outlives_its_file(tmp_path):
    path = tmp_path / "data"
    for content, source, field in [
        (b"7,5\n", sources.csv(path), "features"),
        (gzip.compress(b"\7\5"), sources.tokens(path, 2, file_dtype="uint8"), "tokens"),
    ]:
        path.write_bytes(content)
        with open_idle(source) as loader:
            path.write_bytes(b"")
            assert loader.fetch([0])[field].tolist() == [[7, 5]]


def test_more_files_than_descriptors_are_all_watched(tmp_path):
    for id in range(300):
        np.full(4, id, "<u2").tofile(tmp_path / f"{id:03}.bin")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    out, _ = run_script(
        """
        import pathlib, sys, stoker
        folder = pathlib.Path(sys.argv[1])
        source = stoker.sources.tokens(folder / "*.bin", 4, file_dtype="uint16")
        with stoker.Loader(source, batch_size=300, workers=1, sampler=[]) as loader:
            (folder / "298.bin").touch()
            assert loader.fetch(range(300))["tokens"][:, 0].tolist() == list(range(300))
            (folder / "299.bin").write_bytes(bytes(8))
            try:
                loader.fetch([299])
            except stoker.QueueKilled as error:
                print(error)
        """,
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (min(128, hard),) * 2),
    )
    assert "299.bin has changed since it was opened" in out


def test_no_batch_is_wrong_whenever_the_file_is_saved_again(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = tmp_path / "data"
    for _ in range(8):
        source, field = write_npy(path, OLD)
        writer = threading.Thread(target=lambda: [write_npy(path, rows) for rows in (OLD, OLD, NEW)])
        start = rng.integers(40)
        with stoker.Loader(source, batch_size=8, workers=2, shuffle=True) as loader:
            batches = (batch for _ in iter(int, 1) for batch in loader)
            with pytest.raises(stoker.QueueKilled, match=f"{path} has"):
                for step, batch in enumerate(batches):
                    if step == start:
                        writer.start()
                    np.testing.assert_array_equal(batch[field], OLD[batch.ids])
        writer.join()


@pytest.mark.parametrize("chain", [None, {"tokens": [ops.python(abs)]}])
def test_healing_goes_on_over_a_touched_file_but_not_over_a_changed_one(chain, tmp_path):
    (path := tmp_path / "data").write_bytes(bytes(1 << 20))
    with open_idle(sources.tokens(path, 4, file_dtype="uint16"), chain, restarts=5) as loader:
        path.touch()
        kill_daemon()
        assert loader.fetch([625])["tokens"].tolist() == [[0] * 4]
        # The fingerprint of a file this large does not cover this byte.
        overwrite(path, 5000, b"\1")
        kill_daemon()
        with pytest.raises(stoker.QueueKilled, match=f"{path} is not as it was"):
            loader.fetch([625])


def test_a_worker_that_opens_the_source_for_itself_refuses_a_changed_file(tmp_path):
    (tmp_path / "threaded_op.py").write_text(
        "import threading\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "def same(value):\n"
        "    return value\n"
    )
    (tmp_path / "data").write_bytes(bytes(1 << 20))
    out, _ = run_script(
        """
        import stoker, threaded_op
        from support import kill, status
        source = stoker.sources.tokens("data", 4, file_dtype="uint16")
        chain = {"tokens": [stoker.ops.python(threaded_op.same)]}
        with stoker.Loader(source, chain, batch_size=1, workers=1, sampler=[], restarts=1) as loader:
            assert loader.fetch([625])["tokens"].tolist() == [[0] * 4]
            with open("data", "r+b") as file:
                file.seek(5000)
                file.write(b"1")
            kill(status()["queues"][0]["workers"][0]["pid"])
            try:
                print(loader.fetch([625])["tokens"])
            except stoker.QueueKilled as error:
                print(error)
        """,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))},
    )
    assert "data has changed since it was opened" in out
