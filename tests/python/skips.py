"""Under CI, this plug-in fails a test that skips because something that can be installed is missing."""

import os
import re

import pytest

NOT_INSTALLABLE = re.compile(
    "|".join(
        [
            "CUDA GPU",
            "STOKER_TEST_DATA",
            "two CPUs",
            "namespace",
            "cgroup",
            "memory controller",
            "filesystem",
            "git checkout",
            "needs root",
            "has another OpenMP",
            "this Paddle has no",
        ]
    )
)
"""The reasons that a skip may give there: they are about the machine, or about what a library has."""


def fail_needless_skip(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not NOT_INSTALLABLE.search(reason):
            report.outcome = "failed"
            report.longrepr = f"{reason}. CI allows no such skip: have scripts/test install what is missing."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_needless_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_needless_skip((yield))
