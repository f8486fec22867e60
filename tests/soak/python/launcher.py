"""Forks the soak's Python trainers, so that a new one need not import its libraries again.

Usage: launcher.py GROUP FOLDER. Standard input is a socket. Once the group's undisturbed runs are recorded,
the launcher sends the names of its loaders. It then answers each request for a trainer with a pid.
"""

import os
import socket
import sys
from pathlib import Path

import trainer
from groups import GROUPS
from processes import run_in_child


def start_orphan(body):
    """Runs the function in a process that the soak adopts, and returns its pid."""
    ours, theirs = socket.socketpair()
    with ours, theirs:

        def report_and_run():
            # Python forgets the signals that come during a fork, so the child gives its pid only now.
            theirs.send(b"%d" % os.getpid())
            ours.close()
            theirs.close()
            body()

        os.waitpid(run_in_child(lambda: run_in_child(report_and_run)), 0)
        return ours.recv(20)


def main():
    group, folder = GROUPS[sys.argv[1]], Path(sys.argv[2])
    # The trainers use the daemon that comes with the package.
    del os.environ["STOKER_DAEMON"]
    soak = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # The server is on loopback, so no proxy may be asked for it.
    os.environ["no_proxy"] = "*"
    loaders = group(folder)
    recordings = {name: trainer.record(make) for name, make in loaders.items()}
    trainer.handle_signals()
    soak.send("\n".join(loaders).encode())
    while request := soak.recv(4096).decode():
        name, journal, seed = request.split("\n")
        reader = trainer.Trainer(loaders[name], recordings[name], Path(journal), int(seed))
        soak.send(start_orphan(reader.run))


if __name__ == "__main__":
    main()
