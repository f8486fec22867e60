"""Runs the tests of images again under the other major versions of Pillow, which scripts/test installs."""

import os
import subprocess
import sys
from pathlib import Path

import PIL
import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("major", sorted({10, 11, 12, 13} - {int(PIL.__version__.partition(".")[0])}))
def test_the_results_are_those_of_each_version(major):
    folder = next((HERE.parents[2] / "build/pillows").glob(f"{major}.*"), None)
    if folder is None:
        pytest.skip(f"it needs Pillow {major} in build/pillows")
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    run = f"import PIL, pytest; assert PIL.__version__ == {folder.name!r}; raise SystemExit(pytest.main())"
    tests = [HERE / "test_pillow_calls.py", f"{HERE}/test_transforms.py::test_a_transform_gives_the_same[v1]"]
    chosen = ["-k", "not (every_colour or real_files or long_chain or keeps or spawn)"]
    command = [sys.executable, "-c", run, "-q", "-p", "no:cacheprovider", *chosen, *tests]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
