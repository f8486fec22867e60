"""Watches the ranks of a training program that knows nothing of the test, and halts them at a chosen step."""

import json
import os
import signal
import subprocess
import sys
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

from support import eventually

import stoker

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def rows(batch):
    """Returns each sample's id with a checksum of its augmented pixels."""
    return [[int(id), zlib.crc32(image.numpy())] for id, image in zip(batch.ids, batch["image"], strict=True)]


def record_batch(position, rows):
    """Records a rank's part of the batch at a position.

    It runs in the rank. If the test has asked for a halt at this position, it then waits to be killed.
    """
    folder = Path(os.environ["WATCH_FOLDER"])
    with (folder / f"{os.getpid()}.steps").open("a") as file:
        print(json.dumps([position, int(os.environ["RANK"]), rows]), file=file)
    if json.loads((folder / "halt").read_text()) == position:
        if train := sys.modules.get("ray.train"):
            train.get_all_reported_checkpoints()  # It waits until Ray has taken the last one.
        (folder / f"{os.getpid()}.halted").touch()
        while True:
            signal.pause()


def watch_loaders():
    """Makes every loader of this process record its batches. Call it in a rank."""
    plain = stoker.Loader.__iter__

    def recording(loader):
        for batch in plain(loader):
            record_batch([batch.epoch, batch.step], rows(batch))
            yield batch

    stoker.Loader.__iter__ = recording


class Watch:
    """Launches the ranks from the test, and reads what they have recorded."""

    def __init__(self, folder):
        self.folder = folder
        self.launchers = []
        folder.mkdir()
        self.halt_at(None)

    def halt_at(self, position):
        (self.folder / "halt").write_text(json.dumps(position))

    def launch(self, words, **variables):
        path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
        variables |= {"WATCH_FOLDER": str(self.folder), "PYTHONPATH": path, "GLOO_SOCKET_IFNAME": "lo"}
        launcher = subprocess.Popen(list(map(str, words)), env=os.environ | variables)
        self.launchers.append(launcher)
        return launcher

    def halted(self, count):
        """Waits until `count` ranks have halted, and returns their pids."""

        def marks():
            assert not any(launcher.poll() for launcher in self.launchers), "a launcher failed"
            found = list(self.folder.glob("*.halted"))
            return len(found) == count and found

        return [int(mark.stem) for mark in eventually(marks, seconds=300)]

    def take(self):
        """Returns each position and its global batch since the last call, in order."""
        files = list(self.folder.glob("*.steps"))
        shares = sorted(json.loads(line) for file in files for line in file.read_text().splitlines())
        for file in (*files, *self.folder.glob("*.halted")):
            file.unlink()
        batches = {}
        for position, _, share in shares:
            batches.setdefault(tuple(position), []).extend(share)
        return list(batches.items())


@contextmanager
def watching(folder):
    watch = Watch(folder)
    try:
        yield watch
    finally:
        for mark in folder.glob("*.halted"):
            with suppress(ProcessLookupError):
                os.kill(int(mark.stem), signal.SIGKILL)
        for launcher in watch.launchers:
            launcher.terminate()
            launcher.wait(timeout=60)
