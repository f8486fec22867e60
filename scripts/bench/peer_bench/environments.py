"""Finds the Python environment that has a loader."""

from __future__ import annotations

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .catalog import BASELINE, LOADERS, STOKER

BUILD = Path(__file__).resolve().parents[3] / "build"
PEERS = BUILD / "peers"

_PROBE = """
import importlib, importlib.util, sys
try:
    found = importlib.util.find_spec(sys.argv[1])
except ModuleNotFoundError:
    found = None
if found:
    print(importlib.import_module("peer_bench.loaders." + sys.argv[2]).VERSION)
"""


@dataclass(frozen=True)
class Environment:
    python: Path
    variables: dict[str, str]
    version: str


class Unavailable(Exception):
    """Says why a loader cannot run."""


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def find(name: str) -> Environment:
    """Finds a loader's environment.

    Stoker runs in this interpreter. So may a peer, but the environments under build/peers are tried first.
    """
    loader = LOADERS[name]
    pythons = [*([] if name == STOKER else sorted(PEERS.glob("*/bin/python"))), Path(sys.executable)]
    reason = "not installed; scripts/bench/peers --install tries to install it"
    if name == BASELINE:
        pythons = list(BUILD.glob("baseline/bin/python"))
        reason = "not installed; scripts/bench/peers --install-baseline COMMIT builds it"
    for python in pythons:
        variables = dict(os.environ, NO_ALBUMENTATIONS_UPDATE="1")
        if loader.package == "spdl":
            # Its wheel does not look for FFmpeg in the environment that it is installed in.
            folders = [str(python.parents[1] / "lib"), variables.get("LD_LIBRARY_PATH", "")]
            variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
        command = [str(python), "-c", _PROBE, loader.package, loader.module]
        probe = subprocess.run(command, env=variables, capture_output=True, text=True)
        if probe.returncode != 0:
            reason = f"cannot be imported: {last_line(probe.stderr)}"
        elif probe.stdout:
            return Environment(python, variables, last_line(probe.stdout))
    raise Unavailable(reason)
