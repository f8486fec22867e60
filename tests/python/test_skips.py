import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("source", "fails_under_ci"),
    [
        ("pytest.importorskip('absent_module')", True),
        ("def test_it(): pytest.skip('it needs groff')", True),
        ("def test_it(): pytest.skip('it needs a CUDA GPU')", False),
    ],
)
def test_under_ci_only_the_machine_excuses_a_skip(tmp_path, source, fails_under_ci):
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_other(): assert pytest\n{source}\n")
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parent),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    for ci in ("true", ""):
        command = [sys.executable, "-m", "pytest", "-p", "skips", tmp_path]
        result = subprocess.run(
            command, cwd=tmp_path, env={**environment, "CI": ci}, capture_output=True, text=True
        )
        expected = "CI allows no such skip" if ci and fails_under_ci else "1 skipped"
        assert expected in result.stdout
