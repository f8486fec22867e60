import contextlib
import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401
from support import command, gone

# A shell starts a background job with SIGINT ignored, and the tests' children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    """Removes the empty OpenMP files that dead processes have left in /dev/shm.

    Tests kill trainers. One that is killed while OpenMP creates its file leaves the file empty. The next
    process with that pid, such as a worker of torch's own loader, would then die of SIGBUS.
    """
    for mark in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_*_{os.getuid()}"):
        with contextlib.suppress(FileNotFoundError):
            if mark.stat().st_size == 0 and gone(mark.name.split("_")[-2]):
                mark.unlink()


def pytest_make_parametrize_id(val, argname):
    """Keeps file contents out of the tests' ids. Formats such as gzip and zip record the time of writing,
    and pytest-xdist runs nothing unless all its processes collect the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def private_daemon(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("daemon")
    monkeypatch.setenv("STOKER_SOCKET", str(folder / "socket"))
    monkeypatch.setenv("STOKER_CACHE_DIR", str(folder / "cache"))
    yield
    if (folder / "socket").exists():
        command("stop", "--force")


@pytest.fixture
def seed():
    seed = int(os.environ.get("STOKER_TEST_SEED") or random.SystemRandom().getrandbits(31))
    print(f"STOKER_TEST_SEED={seed}")
    return seed


@pytest.fixture
def photos(tmp_path):
    """A folder of 24 JPEGs of varied sizes, in 3 classes."""
    image = pytest.importorskip("PIL.Image")
    rng = np.random.default_rng(0)
    for index in range(24):
        path = tmp_path / "photos" / ["ant", "bee", "cat"][index // 8] / f"{index:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = image.fromarray(rng.integers(0, 256, (12, 12, 3), dtype=np.uint8))
        coarse.resize((70 + 5 * index, 160 - 3 * index)).save(path, quality=90)
    return tmp_path / "photos"


@pytest.fixture
def fashion():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.exists():
        pytest.skip("it needs Debian's dataset-fashion-mnist")
    return folder


@pytest.fixture
def gpu(monkeypatch):
    """A fake that replaces CUDA."""
    import fake_cuda

    with fake_cuda.installed(monkeypatch) as fake:
        yield fake


@pytest.fixture
def server(monkeypatch, tmp_path):
    """An HTTP server on loopback, which is also the endpoint of S3."""
    from remote_support import Server, isolate

    isolate(monkeypatch, tmp_path)
    with Server() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server
