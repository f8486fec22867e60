"""Makes files that live in memory and have no name."""

import ctypes
import os
from typing import BinaryIO

from ..errors import Error


def memory_file(name: str) -> BinaryIO:
    """Calls the C library's memfd_create, since conda's Python is built without os.memfd_create."""
    close_on_exec = 1
    fd = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
    if fd < 0:
        raise Error(f"cannot make a file for the dataset: {os.strerror(ctypes.get_errno())}")
    return open(fd, "w+b")
