"""Helpers for the tests of the command line."""

import contextlib
import fcntl
import io
import json
import os
import re
import select
import struct
import subprocess
import tarfile
import termios

import numpy as np
from support import PROGRAM, eventually


def spec_file(folder, source, **options):
    (folder / "spec.json").write_text(json.dumps({"source": source, "batch_size": 4, **options}, default=str))
    return folder / "spec.json"


def encoded(value, format="PNG"):
    """Returns the bytes of the file that Pillow, or else NumPy, makes of an array."""
    file = io.BytesIO()
    if format == "NPY":
        np.save(file, value)
    else:
        from PIL import Image

        Image.fromarray(value).save(file, format)
    return file.getvalue()


def write_tar(path, members):
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def help_pages(program, *words):
    """Maps each command, as a tuple of its words, to the long options that its --help lists."""
    text = subprocess.run([program, *words, "--help"], capture_output=True, text=True, check=True).stdout
    own, *rest = re.split(r"^subcommands:$", text, flags=re.MULTILINE | re.IGNORECASE)
    pages = {words: re.findall(r"^ {2,10}(?:-\w, *)?(--[\w-]+)", own, re.MULTILINE)}
    for child in re.findall(r"^  (\w\S*)", "".join(rest), re.MULTILINE):
        pages |= help_pages(program, *words, child)
    return pages


@contextlib.contextmanager
def running(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([PROGRAM, *arguments], **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal(contextlib.AbstractContextManager):
    """A pseudo-terminal of 80 columns. Give `device` to a process."""

    def __init__(self, rows=24):
        self.keyboard, self.device = os.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
        self.seen = b""

    def __exit__(self, *error):
        os.close(self.keyboard)
        os.close(self.device)

    def read(self):
        """Returns all that has been written to the terminal."""
        while select.select([self.keyboard], [], [], 0)[0]:
            self.seen += os.read(self.keyboard, 4096)
        return self.seen

    def wait_for(self, text):
        eventually(lambda: text in self.read())
