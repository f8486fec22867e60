"""The package as a user installs it: into a fresh environment, away from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from manual_support import blocks

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("origin", [pytest.param("wheel", marks=pytest.mark.slow), "git"])
def test_an_installed_package_runs_the_readmes_example(origin, tmp_path, fashion):
    if origin == "git" and not (ROOT / ".git").exists():
        pytest.skip("it needs a git checkout")
    # With these, ccache recognises the files of a clone.
    environment = {
        **os.environ,
        "TMPDIR": str(tmp_path),
        "CCACHE_BASEDIR": str(tmp_path if origin == "git" else ROOT),
    }

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(sys.executable, "-m", "venv", "env")
    # The same flags as the build that is under test, so that ccache has the objects.
    werror = "ON" if os.environ.get("CI") else "OFF"
    build = [
        "--config-settings=build-dir=build/package",
        f"--config-settings=cmake.define.STOKER_WERROR={werror}",
    ]
    if origin == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", *build, ROOT)
        run("env/bin/pip", "install", *tmp_path.glob("stoker-*.whl"))
    else:
        run("env/bin/pip", "install", *build, f"git+{ROOT.as_uri()}")

    example = next(block for block in blocks(ROOT / "README.md") if block.language == "python")
    assert run("env/bin/python", "-c", example.code) == example.output
    assert "no queue is open" in run("env/bin/stoker", "status")
    assert run("env/bin/stokerd", "--version").startswith("stokerd ")
    (package,) = tmp_path.glob("env/lib/python*/site-packages/stoker")
    assert (package / "py.typed").exists()
    (worker,) = package.glob("_worker.*.so")
    assert not re.search(r"jpeg|png|WebP|inflate", run("nm", "--dynamic", "--defined-only", worker))
