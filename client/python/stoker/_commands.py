"""The package's `stoker` and `stokerd` commands, which become the programs that it carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _client


def _run(name: str) -> NoReturn:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(_client.__file__).parent / "bin" / name, [name, *sys.argv[1:]])


def stoker() -> NoReturn:
    _run("stoker")


def stokerd() -> NoReturn:
    _run("stokerd")
