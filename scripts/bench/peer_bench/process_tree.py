"""Reads the CPU time and memory of this process and all its descendants from /proc."""

from __future__ import annotations

import ctypes
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_GONE = (FileNotFoundError, ProcessLookupError)


def adopt_orphans() -> None:
    """Makes this process a subreaper, so that a daemon stays its descendant after detaching."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def _ticks_by_member() -> dict[int, int]:
    """Returns each process's CPU ticks, including those of its threads and of the children it has reaped."""
    children, ticks = defaultdict(list), {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(PermissionError, *_GONE):
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append(int(name))
            ticks[int(name)] = sum(map(int, fields[11:15]))
    members = [os.getpid()]
    for pid in members:
        members.extend(children[pid])
    return {pid: ticks[pid] for pid in members}


def cpu_seconds() -> float:
    return sum(_ticks_by_member().values()) / os.sysconf("SC_CLK_TCK")


def wait_until_idle(timeout: float = 3.0) -> None:
    """Returns when the processes use under a tenth of a core, or after `timeout` seconds."""
    interval = 0.25
    for _ in range(round(timeout / interval)):
        before = cpu_seconds()
        time.sleep(interval)
        if cpu_seconds() - before < interval / 10:
            return


@dataclass(frozen=True)
class Memory:
    pss: int
    unmapped: int
    """Shared memory that is held open but that no PSS shows, such as torch's batches in transit."""


def _mappings(pid: int) -> Iterator[tuple[str, tuple[int, int], int]]:
    """Lists the path, the (device, inode) and the PSS in bytes of each mapping."""
    path, file = "", (0, 0)
    for line in Path(f"/proc/{pid}/smaps").read_text(errors="replace").splitlines():
        words = line.split(maxsplit=5)
        if words[0] == "Pss:":
            yield path, file, int(words[1]) * 1024
        elif not words[0].endswith(":"):
            major, minor = (int(part, 16) for part in words[3].split(":"))
            path, file = "".join(words[5:]), (os.makedev(major, minor), int(words[4]))


def _open_segments(pid: int) -> Iterator[tuple[str, tuple[int, int], int]]:
    """Lists the path, the (device, inode) and the allocated bytes of each open file in shared memory."""
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(*_GONE):
            path = os.readlink(descriptor)
            if path.startswith(("/dev/shm/", "/memfd:")):
                status = descriptor.stat()
                yield path, (status.st_dev, status.st_ino), status.st_blocks * 512


def memory(dataset: tuple[str, ...]) -> Memory:
    """Returns the memory that the processes use.

    Files whose paths start with one of `dataset` are left out, since they are page cache whether they are
    mapped or read.
    """
    mapped: dict[tuple[int, int], int] = defaultdict(int)
    segments: dict[tuple[int, int], int] = {}
    for pid in _ticks_by_member():
        with suppress(*_GONE):
            for path, file, size in _mappings(pid):
                if not path.startswith(dataset):
                    mapped[file] += size
            segments |= {
                file: size for path, file, size in _open_segments(pid) if not path.startswith(dataset)
            }
    unmapped = sum(max(0, size - mapped[file]) for file, size in segments.items())
    return Memory(sum(mapped.values()), unmapped)
