"""An HTTP server on loopback that spoils a few replies after SIGUSR1, and comes back after SIGKILL."""

import collections
import os
import random
import signal
import socket
import socketserver
import threading

from processes import run_in_named_child
from remote_support import Handler

SPOILT_REPLIES = [
    lambda request: request.reply(503),
    lambda request: request.reply(429),
    lambda request: request.serve(cut=random.randrange(3000)),
    lambda request: request.serve(most=1 + random.randrange(3000)),
    lambda request: request.stall(after=random.choice([None, 100])),
    lambda request: request.connection.shutdown(socket.SHUT_RDWR),
]


class FailingServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener, files):
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket, self.files = listener, files
        self.requests, self.spoilt = collections.deque(maxlen=1), collections.deque(maxlen=4)

    def behave(self, request):
        try:
            reply = self.spoilt.pop()
        except IndexError:
            reply = Handler.serve
        reply(request)


def serve(listener, files):
    server = FailingServer(listener, files)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while signal.sigwait([signal.SIGUSR1]):
        server.spoilt.extend(random.choices(SPOILT_REPLIES, k=random.randint(1, 4)))


def start_server(files):
    """Serves the mapping of names to bytes until this process ends, and returns the server's URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:

        def keep_running():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            while True:
                os.waitpid(run_in_named_child("soak-server", lambda: serve(listener, files)), 0)

        run_in_named_child("soak-restarter", keep_running)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"
