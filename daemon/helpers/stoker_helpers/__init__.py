"""The programs of the helper processes, which run Python libraries for native code.

The build embeds these modules in stokerd, so they may import only the standard library, each other, and the
library that they serve. That library is imported at its first use, so that its absence can be reported.
A module must import another as `from .name import ...`, by which stokerd finds the modules to send.
"""

import contextlib
import os
import resource
import socket
import sys

_CONTROL_SOCKET = 3


def main(module: str) -> None:
    """Gives that module's `serve_all` the socket of each new conversation, until the control socket ends."""
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("stoker-helper")
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    # Each block of a table that is held takes a descriptor.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    control = socket.socket(fileno=_CONTROL_SOCKET)
    control.setblocking(True)
    control.set_inheritable(False)
    sockets = iter(lambda: socket.recv_fds(control, 1, 1)[1], [])
    sys.modules[f"{__name__}.{module}"].serve_all(descriptors[0] for descriptors in sockets)
    os._exit(0)
