"""Workers have the limits and priorities of their own job, whichever job started the daemon."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from support import PROGRAM, command, eventually, gone, status

import stoker

# This script prints its own limits and its worker's. For each line that it is sent, it reads a pass.
JOB = """
import json, os, subprocess, sys, stoker

def limits(pid):
    questions = "cat /proc/$0/limits /proc/$0/oom_score_adj; grep Umask /proc/$0/status; ionice -p $0"
    answers = subprocess.check_output(["sh", "-c", questions, str(pid)], text=True).splitlines()
    return [*answers, os.getpriority(os.PRIO_PROCESS, pid), os.sched_getscheduler(pid)]

loader = stoker.Loader(stoker.sources.python(range(100)), batch_size=10, workers=1)
print(json.dumps([limits(os.getpid()), limits(loader.stats()["workers"][0]["pid"])]), flush=True)
for _ in sys.stdin:
    print(sum(batch["data"].sum() for batch in loader), flush=True)
"""

RESTRICTIONS = {
    "nice": "nice -n 1",
    "hard rlimits": "prlimit --as=68719476736 --nofile=500",
    "soft rlimits": "prlimit --as=68719476736: --nofile=500: --stack=4194304:",
    "policy": "chrt --batch 0 ionice -c 2 -n 7 choom -n 1000 --",
}
EVERY_RESTRICTION = " ".join(RESTRICTIONS.values())
# Without its capabilities, root can no more loosen a limit than any other user can.
UNPRIVILEGED = "setpriv --bounding-set=-all --inh-caps=-all" if os.geteuid() == 0 else ""


@contextmanager
def running(prefix, *words, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*prefix.split(), *words], text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def start_job():
    """Starts a job, and returns it with its own limits and its worker's."""
    with ExitStack() as stack:

        def start(prefix, **options):
            job = stack.enter_context(running(prefix, sys.executable, "-c", JOB, **options))
            return job, *json.loads(job.stdout.readline() or pytest.fail(job.stderr.read()))

        yield start


def read_pass(job):
    print(file=job.stdin, flush=True)
    return int(job.stdout.readline())


@pytest.mark.parametrize(
    ("user", "restriction"),
    [("", EVERY_RESTRICTION), *((UNPRIVILEGED, each) for each in RESTRICTIONS.values())],
    ids=["this user", *RESTRICTIONS],
)
def test_each_jobs_workers_have_its_own_limits(start_job, user, restriction):
    first, restricted, of_first = start_job(f"{user} {restriction}", umask=0o077)
    second, free, of_second = start_job(user)
    third, _, of_third = start_job(f"{user} {restriction}", umask=0o077)
    assert restricted != free
    assert (of_first, of_second, of_third) == (restricted, free, restricted)
    assert [read_pass(job) for job in (first, second, third)] == [4950] * 3


def test_a_daemon_that_has_made_way_is_listed_until_its_last_queue_ends(start_job):
    first, *_ = start_job(f"{UNPRIVILEGED} {RESTRICTIONS['hard rlimits']}")
    old = status()["pid"]
    start_job(UNPRIVILEGED)
    new = status()["pid"]
    assert new != old
    assert {daemon["pid"] for daemon in json.loads(command("status", "--all", "--json").stdout)} == {old, new}
    first.kill()
    eventually(lambda: gone(old))
    assert status()["pid"] == new


def test_a_daemon_in_the_foreground_stays_and_names_the_limits_that_it_cannot_grant(caplog):
    with running(f"{UNPRIVILEGED} {RESTRICTIONS['hard rlimits']}", PROGRAM.with_name("stokerd")) as daemon:
        eventually(lambda: command("status").returncode == 0)
        with stoker.Loader(stoker.sources.python(range(4)), batch_size=4, workers=1):
            assert status()["pid"] == daemon.pid
        assert "tighter limits than this job has (ulimit -n, ulimit -v)" in caplog.text
