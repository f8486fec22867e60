import os
import shutil
import subprocess

import pytest
from cli_support import Terminal, help_pages
from support import PROGRAM, command

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source completion"),
    "zsh": (
        ["zsh", "-f", "-i"],
        "fpath=($PWD $fpath); autoload -U compinit; compinit -D -u; unsetopt auto_list",
    ),
    "fish": (["fish", "--no-config", "-i"], "source completion"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_script_has_every_command_and_option(shell):
    script = command("completion", shell).stdout
    for words, options in help_pages(PROGRAM).items():
        assert all(word in script for word in words)
        assert all((f"-l {name[2:]}" if shell == "fish" else name) in script for name in options)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_choices_and_paths(shell, tmp_path):
    if not shutil.which(shell) or not shutil.which("setsid"):
        pytest.skip(f"it needs {shell} and setsid")
    arguments, setup = SHELLS[shell]
    (tmp_path / ("_stoker" if shell == "zsh" else "completion")).write_text(
        command("completion", shell).stdout
    )
    (tmp_path / "my spec.json").touch()
    # The program is replaced by one that shows its arguments.
    (tmp_path / "stoker").write_text('#!/bin/sh\nIFS="|"; echo "ran <$*>"\n')
    (tmp_path / "stoker").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": tmp_path, "TERM": "vt100"}
    with Terminal() as terminal:
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.device)
        with subprocess.Popen(
            ["setsid", "-c", *arguments], cwd=tmp_path, env=environment, **streams
        ) as process:
            try:
                for keys, expected in [
                    (f"{setup}; stoker ready", "ready"),
                    ("stoker che\t--ti\t", "check|--timeout"),
                    ("stoker cache cl\t", "cache|clear"),
                    ("stoker completion z\t", "completion|zsh"),
                    ("stoker check --workers 2 my\t", "check|--workers|2|my spec.json"),
                    ("stoker peek x -o my\t", "peek|x|-o|my spec.json"),
                    ("stoker check --workers my\t", "check|--workers|my>"),
                    ("stoker stop my\t", "stop|my>"),
                ]:
                    os.write(terminal.keyboard, f"{keys}\n".encode())
                    terminal.wait_for(f"ran <{expected}".encode())
            finally:
                process.kill()


def test_an_unknown_shell_is_refused():
    result = command("completion", "csh")
    assert (result.returncode, result.stdout) == (2, "")
    assert "bash,zsh,fish" in result.stderr
