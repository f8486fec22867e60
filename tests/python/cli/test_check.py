import contextlib
import json
import os
import re
import signal

import numpy as np
import pytest
from cli_support import Terminal, encoded, running, spec_file, write_tar
from support import command, eventually, kill, status

Image = pytest.importorskip("PIL.Image")


def check(*arguments):
    """Runs `stoker check`, and returns the bad samples by id."""
    result = command("check", "--json", *arguments)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["bad"] else 0), result.stderr
    assert report["checked"] == report["samples"]
    ids = [each["id"] for each in report["bad"]]
    assert ids == sorted(set(ids))
    return dict(zip(ids, report["bad"], strict=True))


def files(folder):
    return sorted(folder.glob("*/*"))


def pillow_refuses(path):
    try:
        with Image.open(path) as image:
            image.load()
    except OSError:
        return True
    return False


def block(path):
    """Replaces the file with a FIFO, so that reading it blocks."""
    path.unlink()
    os.mkfifo(path)


@contextlib.contextmanager
def reader_of(path):
    """Yields the pid of the only worker, while it waits for the blocked file."""

    def open_to_write():
        with contextlib.suppress(OSError):
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)

    file = eventually(open_to_write)
    try:
        yield next(queue for queue in status()["queues"] if queue["state"] == "running")["workers"][0]["pid"]
    finally:
        os.close(file)


def test_images_of_any_size_are_good(photos):
    for size in [(1, 1), (3000, 1), (1, 3000)]:
        Image.new("L", size).save(photos / f"cat/{size}.png")
    result = command("check", photos)
    assert (result.returncode, result.stdout, result.stderr) == (0, "checked 27 samples: none is bad\n", "")
    assert not [queue for queue in status()["queues"] if queue["workers"]]


@pytest.mark.parametrize("workers", ["1", "3"])
def test_the_bad_files_are_those_that_pillow_refuses(photos, seed, workers):
    rng = np.random.default_rng(seed)
    for path in rng.choice(files(photos), 10, replace=False):
        data = path.read_bytes()
        path.write_bytes([b"", b"<html>", data[:100], data[:-40]][rng.integers(4)])
    expected = {id: str(path) for id, path in enumerate(files(photos)) if pillow_refuses(path)}
    assert len(expected) == 10
    assert {id: each["name"] for id, each in check(photos, "--workers", workers).items()} == expected


def test_every_sample_may_be_bad(photos):
    for path in files(photos):
        path.write_bytes(b"no image")
    result = command("check", photos)
    *lines, summary = result.stdout.splitlines()
    assert (result.returncode, summary) == (1, "checked 24 samples: 24 are bad")
    assert [line.split(": ")[0] for line in lines] == [
        f"sample {id} ({path})" for id, path in enumerate(files(photos))
    ]


def test_every_bad_row_of_a_long_table_is_found(tmp_path, seed):
    missing = np.random.default_rng(seed).random(5000) < 0.3
    rows = [f"{id},{'' if gap else id % 2}" for id, gap in enumerate(missing)]
    (tmp_path / "table.csv").write_text("\n".join(["x,y", *rows]))
    source = {"kind": "csv", "path": tmp_path / "table.csv", "label": "y"}
    spec = spec_file(tmp_path, source, batch_size=256, on_error="skip", shard=[1, 2], last_batch="discard")
    assert list(check(spec)) == np.flatnonzero(missing).tolist()


def test_a_spec_adds_what_its_ops_refuse_to_damage_outside_its_crop(photos, tmp_path):
    last = files(photos)[-1]
    last.write_bytes(last.read_bytes()[:-40])
    small = [id for id, path in enumerate(files(photos)) if min(Image.open(path).size) < 80]
    ops = [{"op": "decode_image"}, {"op": "random_crop", "size": 80}, {"op": "center_crop", "size": 1}]
    bad = check(spec_file(tmp_path, {"kind": "image_folder", "path": photos}, ops={"image": ops}))
    assert small
    assert list(bad) == [*small, 23]


def test_a_spec_that_must_stack_its_images_blames_the_odd_sizes(tmp_path):
    odd = [0, 1, 17, 40, 41, 69]
    members = {
        f"{id:02}.png": encoded(np.zeros((5 + (id in odd) * id, 4 + (id in odd)), "u1")) for id in range(70)
    }
    source = {"kind": "webdataset", "paths": write_tar(tmp_path / "shard.tar", members)}
    ops = {"png": [{"op": "decode_image"}]}
    bad = check(spec_file(tmp_path, source, ops=ops))
    assert list(bad) == odd
    assert "(5, 4, 3)" in bad[0]["error"]
    assert check(spec_file(tmp_path, source, ops=ops, batch_size=1)) == {}


def test_a_shards_members_are_decoded_by_their_extensions(tmp_path):
    good = {"seg.png": encoded(np.zeros((4, 4), "u1")), "npy": encoded(np.arange(3), "NPY"), "cls": b"1"}
    members = {f"{id}.{extension}": data for id in range(5) for extension, data in good.items()}
    members |= {"1.seg.png": b"?", "2.npy": b"?", "4.cls": b"?"}
    bad = check(write_tar(tmp_path / "shard.tar", members))
    assert list(bad) == [1, 2, 4]
    assert "shard.tar" in bad[1]["name"]


def test_a_sample_that_stalls_its_worker_is_bad_and_the_rest_are_checked(photos):
    block(files(photos)[3])
    files(photos)[20].write_bytes(b"")
    bad = check(photos, "--timeout=2", "--workers=1")
    assert {id: each["reason"] for id, each in bad.items()} == {3: "timeout", 20: "sample_error"}
    assert bad[3]["name"] == str(files(photos)[3])


def test_a_sample_is_bad_if_its_worker_dies_twice_but_not_once(photos, tmp_path):
    (tmp_path / "good").write_bytes(files(photos)[9].read_bytes())
    block(files(photos)[2])
    block(files(photos)[9])
    with running("check", photos, "--json", "--workers=1") as process:
        for _ in range(2):
            with reader_of(files(photos)[2]) as worker:
                kill(worker)
        with reader_of(files(photos)[9]) as worker:
            (tmp_path / "good").replace(files(photos)[9])
            kill(worker)
        report = json.loads(process.communicate(timeout=60)[0])
    assert report["checked"] == 24
    assert [(each["id"], each["reason"]) for each in report["bad"]] == [(2, "worker_died")]
    assert "SIGKILL" in report["bad"][0]["error"]


def test_a_check_that_is_stopped_says_how_far_it_came(photos):
    files(photos)[0].write_bytes(b"")
    block(files(photos)[23])
    with running("check", photos, "--workers=1") as process:
        assert process.stdout.readline().startswith("sample 0 ")
        command("stop", "--force")
        out, err = process.communicate(timeout=60)
    assert process.returncode == 1
    assert re.fullmatch(r"checked only \d+ of 24 samples: 1 is bad\n", out)
    assert "queue killed" in err


def test_a_name_stays_one_line_of_text(photos):
    with open(os.fsencode(photos) + b"/ant/\x1b[2J\n\xff): x.jpg", "wb"):
        pass
    assert check(photos)[0]["name"] == f"{photos}/ant/\\x1b[2J\n\\xff): x.jpg"
    line, _ = command("check", photos).stdout.splitlines()
    assert line.startswith(f"sample 0 ({photos}/ant/\\x1b[2J\\x0a\\xff): x.jpg): ")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_that_ctrl_c_takes_away(photos, no_color):
    files(photos)[0].write_bytes(b"")
    block(files(photos)[23])
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    with (
        Terminal() as terminal,
        running("check", photos, stdout=terminal.device, stderr=terminal.device, env=environment) as process,
    ):
        terminal.wait_for(b"of 24, 1 bad")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        eventually(lambda: terminal.read().endswith(b"\r\x1b[K"))
        assert (b"\x1b[31m" in terminal.read()) == (not no_color)
    eventually(lambda: not [queue for queue in status()["queues"] if queue["workers"]])


@pytest.mark.parametrize("name", ["check", "peek"])
def test_wrong_data_is_named(tmp_path, name):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "cut.json").write_text('{"source": ')
    for file, words in [("absent", "No such file"), ("notes.txt", "neither a spec"), ("cut.json", "line 1")]:
        result = command(name, tmp_path / file)
        assert (result.returncode, result.stdout) == (1, "")
        assert file in result.stderr
        assert words in result.stderr
    assert command(name).returncode == 2


@pytest.mark.parametrize("option", ["--workers=0", "--timeout=0", "--timeout=nan", "--timeout=soon"])
def test_a_wrong_option_is_named(tmp_path, option):
    result = command("check", tmp_path, option)
    assert result.returncode == 2
    assert option.split("=")[0] in result.stderr
