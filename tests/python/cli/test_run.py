"""`stoker run` with small commands. torch_loader/test_unedited_scripts.py runs real training code."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import PROGRAM, command

SHOW_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"


@pytest.mark.parametrize("before", [[], ["--restarts", "2", "--no-native"], ["--timeout=5", "--"]])
def test_the_command_gets_its_words_unchanged(before):
    words = ["--restarts", "x", "[1,2]", "", "--", "-h", "status", "a b"]
    result = command("run", *before, sys.executable, "-c", SHOW_ARGUMENTS, *words)
    assert (json.loads(result.stdout), result.stderr) == (words, "")


def test_the_exit_code_and_signals_pass_through():
    assert command("run", "sh", "-c", "exit 7").returncode == 7
    script = "trap 'exit 9' TERM; echo $$; while :; do sleep 0.01; done"
    with subprocess.Popen([PROGRAM, "run", "sh", "-c", script], stdout=subprocess.PIPE, text=True) as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 9


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        (["no-such-program"], 127, "cannot run no-such-program"),
        ([__file__], 126, "Permission denied"),
        ([], 2, "COMMAND is required"),
        (["--restarts", "-1", "true"], 2, "--restarts"),
        (["--timeout", "nan", "true"], 2, "--timeout"),
        (["--native", "true"], 2, "--native"),
    ],
)
def test_a_bad_command_line_is_refused(words, code, text):
    result = command("run", *words)
    assert (result.returncode, text in result.stderr) == (code, True), result.stderr


def test_python_starts_as_it_would_without_it(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    script = "import sys, sitecustomize as own; print(own, sys.path, {'numpy', 'stoker'} & set(sys.modules))"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    plain = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert plain.stdout.startswith("customised")
    assert command("run", sys.executable, "-c", script, env=environment).stdout == plain.stdout


@pytest.mark.parametrize("first_import", ["torch", "stoker.torch"])
def test_the_options_reach_the_loaders_of_a_child_process(first_import, photos, tmp_path):
    pytest.importorskip("torchvision")
    (tmp_path / "train.py").write_text(f"""
import {first_import}, time, torch, torchvision
folder = torchvision.datasets.ImageFolder({str(photos)!r}, torchvision.transforms.ToTensor())
next(iter(torch.utils.data.DataLoader(folder, num_workers=1)))
list(torch.utils.data.DataLoader([600], None, num_workers=1, collate_fn=time.sleep))
""")
    options = ["--no-native", "--restarts", "1", "--timeout", "0.5"]
    result = command("run", *options, "sh", "-c", f"{sys.executable} {tmp_path}/train.py; exit $?")
    assert result.returncode == 1
    assert "restart 1 of 1" in result.stderr and "timed out after 0.5 seconds" in result.stderr
    assert "native ops" not in result.stderr
