import json
import os
import re
import shutil
import signal
import subprocess
import termios
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from cli_support import Terminal
from support import PROGRAM, command, computed, eventually, numbers, status

import stoker
from stoker import ops, sources

NASTY = b'a\x1b[31m"\\\n\xff\xe7\x8c\xab'


@contextmanager
def training(loader, step=0.0):
    """Reads epoch after epoch on a thread, taking `step` seconds for each batch."""

    def train():
        with suppress(stoker.Error):
            while True:
                for _ in loader:
                    time.sleep(step)

    thread = threading.Thread(target=train)
    thread.start()
    try:
        yield
    finally:
        loader.close()
        thread.join()


def settled(loader, bottleneck):
    """Returns the queue's status, once some work has been measured and it names that bottleneck."""

    def look():
        stats = loader.stats()
        return sum(stats["seconds"].values()) > 1 and stats["bottleneck"] == bottleneck and stats

    return eventually(look)


def nap(value):
    time.sleep(0.02)
    return value


def spin(value):
    sum(range(500_000))
    return value


@pytest.mark.parametrize(
    ("read", "chain", "step", "bottleneck", "words"),
    [
        (int, [], 0.3, "trainer", "The trainer is the bottleneck"),
        (nap, [ops.python(int)], 0, "storage", "Storage is the bottleneck"),
        (spin, [], 0, "read", "The dataset's own code is the bottleneck"),
        (int, [ops.python(int), ops.python(nap)], 0, "ops", "The op python(nap) is the bottleneck"),
    ],
)
def test_status_names_a_slow_trainer_read_or_op(read, chain, step, bottleneck, words):
    loader = stoker.Loader(computed(1000, read), {"data": chain} if chain else None, batch_size=4, workers=2)
    with training(loader, step):
        stats = settled(loader, bottleneck)
        assert stats["diagnosis"].startswith(words)
        assert sum(stats["fractions"].values()) == pytest.approx(1)
        eventually(lambda: words in command("status").stdout)


@pytest.mark.parametrize(
    ("side", "last", "bottleneck", "words"),
    [(1500, ops.center_crop(1499), "decode", "Decoding"), (8, ops.resize(1500), "ops", "The op resize")],
)
def test_status_tells_native_decoding_from_ops(tmp_path, side, last, bottleneck, words):
    image = pytest.importorskip("PIL.Image")
    (tmp_path / "a").mkdir()
    image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)).save(
        tmp_path / "a/0.jpg", progressive=True
    )
    loader = stoker.Loader(
        sources.image_folder(tmp_path), {"image": [ops.decode_image(), last]}, batch_size=1, workers=1
    )
    with training(loader):
        assert settled(loader, bottleneck)["diagnosis"].startswith(words)


@pytest.fixture
def stalled(tmp_path):
    """A loader whose two workers both wait for files with awful names, which never come."""
    folder = os.fsencode(tmp_path) + b"/" + NASTY
    paths = [folder + b"/c/" + NASTY * 4 + b"%d.jpg" % index for index in range(40)]
    os.makedirs(folder + b"/c")
    for path in paths:
        Path(os.fsdecode(path)).write_bytes(b"x")
    loader = stoker.Loader(
        sources.image_folder(folder), batch_size=1, workers=2, capacity=2, share=os.fsdecode(NASTY)
    )
    eventually(lambda: loader.stats()["ready"] == 2)
    for path in paths:
        os.remove(path)
        os.mkfifo(path)
    with training(loader):
        eventually(lambda: all(worker["sample_seconds"] >= 0.3 for worker in loader.stats()["workers"]))
        yield loader


def test_status_answers_while_every_worker_is_stalled_and_names_stay_text(stalled):
    stats = settled(stalled, "storage")
    assert sorted(worker["sample"] for worker in stats["workers"]) == [2, 3]
    assert all(worker["memory_bytes"] > 0 and worker["activity"] == "read" for worker in stats["workers"])
    assert [worker["id"] for worker in stats["workers"]] == [0, 1]
    assert stats.keys() == status()["queues"][0].keys()
    text = command("status").stdout
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count('a\\x1b[31m"\\\\x0a\\xff猫') == 2 + 2 * 5


def test_promtool_accepts_the_metrics(stalled):
    text = command("metrics").stdout
    assert "\nstoker_up 1\n" in text
    assert '\nstoker_queue_samples_total{queue="1"} 2\n' in text
    assert r'share="a\\x1b[31m\"\\\\x0a\\xff猫"' in text
    promtool = shutil.which(
        "promtool", path=f"{Path(__file__).parents[3]}/build/tools/usr/bin:{os.environ['PATH']}"
    )
    if not promtool:
        pytest.skip("it needs promtool, which scripts/test fetches")
    checked = subprocess.run([promtool, "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_a_daemon_that_is_absent_or_silent_is_reported_as_such():
    assert [
        command(*each).returncode for each in (["metrics"], ["top"], ["kill", "1"], ["status", "--all"])
    ] == [3] * 4
    command("start")
    pid = status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        runs = [
            subprocess.Popen([PROGRAM, *each], **pipes)
            for each in (["metrics"], ["status"], ["status", "--all"])
        ]
        results = [run.communicate(timeout=60) for run in runs]
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [run.returncode for run in runs] == [1] * 3
    assert all(f"(pid {pid})" in err and "does not answer" in err for _, err in results)
    assert results[0][0].endswith("stoker_up 0\n")


def test_the_errors_of_closed_queues_are_kept_up_to_ten(tmp_path):
    with (
        stoker.Loader(computed(4, lambda i: {}[i]), batch_size=2) as loader,
        pytest.raises(stoker.QueueKilled),
    ):
        list(loader)
    assert "KeyError" in eventually(lambda: status()["errors"])[0]["error"]
    assert re.search(
        r"queue 1  failed .* python\n  queue killed: sample 0: KeyError", command("status").stdout
    )
    for index in range(11):
        with pytest.raises(stoker.SpecError):
            stoker.Loader(sources.idx(tmp_path / f"missing-{index}"), batch_size=1)
    eventually(lambda: not status()["queues"])
    assert sorted(error["queue"] for error in status()["errors"]) == list(range(3, 13))


def test_kill_ends_one_queue_and_no_other(tmp_path):
    source = numbers(tmp_path, 400)
    victim, other = (stoker.Loader(source, batch_size=1, capacity=2) for _ in range(2))
    assert command("kill", "1").returncode == 0
    with pytest.raises(stoker.QueueKilled, match="stoker kill") as raised:
        list(victim)
    assert raised.value.reason == "stopped"
    assert len(list(other)) == 400
    for name, words in [("1", "has ended already"), ("9", '"9"')]:
        result = command("kill", name)
        assert (result.returncode, result.stdout, words in result.stderr) == (1, "", True)


def test_status_of_all_finds_the_daemons_beside_this_one(monkeypatch):
    command("start")
    first = status()["pid"]
    monkeypatch.setenv("STOKER_SOCKET", os.environ["STOKER_SOCKET"] + "-2")
    command("start")
    try:
        assert [each["pid"] for each in json.loads(command("status", "--all", "--json").stdout)] == [
            first,
            status()["pid"],
        ]
        assert command("status", "--all").stdout.count("no queue is open") == 2
    finally:
        command("stop")
        monkeypatch.setenv("STOKER_SOCKET", os.environ["STOKER_SOCKET"].removesuffix("-2"))


def test_rings_past_the_daemons_cap_are_refused_when_they_open_or_grow(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_MAX_RING_MEMORY", "24MiB")
    np.save(tmp_path / "rows.npy", np.zeros((4, 1 << 20), np.uint8))

    def open_16_mib():
        return stoker.Loader(sources.npy(tmp_path / "rows.npy"), batch_size=4, capacity=4)

    with open_16_mib():
        assert status()["max_ring_bytes"] == 24 << 20
        with pytest.raises(
            stoker.SpecError, match=r"needs 16\.\d MiB, .* --max-ring-memory leaves it 7\.\d MiB"
        ):
            open_16_mib()
        with pytest.raises(stoker.QueueKilled, match="--max-ring-memory") as raised:
            list(stoker.Loader(computed(1, lambda i: np.zeros(10 << 20, np.uint8)), batch_size=1))
        assert raised.value.reason == "out_of_memory"
    assert len(list(open_16_mib())) == 1


class Top(Terminal):
    """`stoker top` on a terminal of 80 columns."""

    def __init__(self, rows, **environment):
        super().__init__(rows)
        self.modes = termios.tcgetattr(self.device)
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
        self.top = subprocess.Popen(
            [PROGRAM, "top", "--interval=0.1"], stdin=self.device, stdout=self.device, env=environment
        )

    def frame(self):
        """Returns the rows of a whole frame, without their colours."""
        frames = eventually(lambda: len(found := self.read().split(b"\x1b[1;1H")) > 2 and found)
        return re.split(r"\x1b\[\d+;1H", re.sub(r"\x1b\[(\d+m|K)", "", frames[-2].decode()))

    def __exit__(self, *error):
        self.top.kill()
        self.top.wait()
        super().__exit__(*error)


@pytest.mark.parametrize(
    ("leave", "rows", "colour"), [("q", 24, ""), (signal.SIGINT, 24, "1"), (signal.SIGTERM, 8, "")]
)
def test_top_fits_the_terminal_and_leaves_it_clean(stalled, leave, rows, colour):
    with Top(rows, NO_COLOR=colour) as terminal:
        frame = terminal.frame()
        assert len(frame) == rows
        assert all(row.isprintable() and len(row) + row.count("猫") <= 80 for row in frame)
        assert ("more lines" in frame[-1]) if rows == 8 else sum(".jpg" in row for row in frame) == 2
        assert (b"\x1b[1m" in terminal.seen) == (not colour)
        assert termios.tcgetattr(terminal.device) != terminal.modes
        os.write(terminal.keyboard, b"q") if leave == "q" else terminal.top.send_signal(leave)
        eventually(lambda: terminal.read().endswith(b"\x1b[?25h\x1b[?1049l"))
        assert terminal.top.wait(60) == 0
        assert termios.tcgetattr(terminal.device) == terminal.modes
    assert "\x1b" not in command("top").stdout
