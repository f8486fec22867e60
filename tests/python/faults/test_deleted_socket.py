"""A cleaner of temporary files may delete the socket, its lock or their folder under a running daemon."""

import json
import shutil
import subprocess

import pytest
from support import PROGRAM, column, command, eventually, gone, numbers, status

import stoker


@pytest.fixture(params=["socket", "socket.lock", "socket socket.lock", "folder"])
def delete(request, tmp_path, monkeypatch):
    folder = tmp_path / "run"
    monkeypatch.setenv("STOKER_SOCKET", str(folder / "socket"))

    def delete():
        if request.param == "folder":
            return shutil.rmtree(folder)
        for name in request.param.split():
            (folder / name).unlink()

    yield delete
    command("stop", "--force")


def test_loaders_and_commands_still_reach_the_daemon(tmp_path, delete):
    source = numbers(tmp_path, 40)
    running = stoker.Loader(source, batch_size=4, workers=1)
    daemon = status()["pid"]
    delete()
    new = stoker.Loader(source, batch_size=4, workers=1)
    assert column(new, "label") == column(running, "label") == list(range(40))
    delete()
    assert (status()["pid"], len(status()["queues"])) == (daemon, 2)
    delete()
    assert [each["pid"] for each in json.loads(command("status", "--all", "--json").stdout)] == [daemon]
    delete()
    assert command("stop", "--force").stdout == f"stokerd stopped (pid {daemon})\n"
    eventually(lambda: gone(daemon))
    assert list((tmp_path / "run").iterdir()) == []


def test_a_second_daemon_does_not_replace_it(delete):
    command("start")
    daemon = status()["pid"]
    delete()
    second = subprocess.run([PROGRAM.with_name("stokerd"), "--background"], capture_output=True, text=True)
    assert "another daemon runs" in second.stderr
    assert status()["pid"] == daemon
