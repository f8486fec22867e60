import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_example_learns_fashion_mnist_in_one_epoch(framework, fashion):
    if find_spec(framework) is None:
        pytest.skip(f"{framework} is not installed")
    command = [sys.executable, EXAMPLES / f"train_{framework}.py", fashion, "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    [accuracy] = re.findall(r"test accuracy ([\d.]+)", result.stdout)
    assert float(accuracy) > 0.78
