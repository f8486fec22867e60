"""The helper's end of a conversation. daemon/helpers/conversation.hpp describes the messages."""

import contextlib
import json
import os
import socket
import struct
from collections.abc import Callable, Sequence
from typing import Any

_SIZES = struct.Struct("=QQ")
_SMALL = 1 << 16


class Ended(BaseException):
    """The native end has closed the conversation. It is no Exception, so that it passes every handler."""


class Refusal(Exception):
    """An error whose text the user is shown as it is."""


class Conversation:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 19)
        self.descriptors: list[int] = []
        """The descriptors that have arrived. They are closed with the conversation."""

    def receive(self) -> tuple[Any, memoryview]:
        """Returns the next message's header and payload."""
        try:
            sizes, descriptors, _, _ = socket.recv_fds(self._socket, _SIZES.size, 2)
        except ConnectionError:
            raise Ended from None
        self.descriptors += descriptors
        header, payload = _SIZES.unpack(sizes + self._read(_SIZES.size - len(sizes)))
        both = memoryview(self._read(header + payload))
        return json.loads(bytes(both[:header])), both[header:]

    def send(self, header: Any, payload: Sequence[Any] = (), descriptor: int | None = None) -> None:
        """Sends a message whose payload is these buffers in turn."""
        # The native end's parser refuses the lone surrogates that an error's text may have.
        text = json.dumps(header, ensure_ascii=False).encode(errors="replace")
        # Joining many buffers spares system calls, but joining a few large ones would only copy them.
        if len(payload) > 64 or all(memoryview(each).nbytes <= _SMALL for each in payload):
            payload = [b"".join(payload)]
        size = sum(memoryview(each).nbytes for each in payload)
        start = _SIZES.pack(len(text), size) + text
        try:
            if descriptor is not None:
                start = start[socket.send_fds(self._socket, [start], [descriptor]) :]
            for piece in (start, *payload) if size > _SMALL else (start + payload[0],):
                if len(piece):
                    self._socket.sendall(piece)
        except ConnectionError:
            raise Ended from None

    def close(self) -> None:
        self._socket.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def _read(self, size: int) -> bytes:
        pieces = []
        while size > 0:
            try:
                pieces.append(self._socket.recv(size, socket.MSG_WAITALL))
            except ConnectionError:
                raise Ended from None
            if not pieces[-1]:
                raise Ended
            size -= len(pieces[-1])
        return b"".join(pieces)


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"


def run(serve: Callable[[Conversation], None], descriptor: int) -> None:
    """Serves one conversation, and reports any error to the other end."""
    with contextlib.closing(Conversation(descriptor)) as conversation, contextlib.suppress(Ended):
        try:
            serve(conversation)
        except Ended:
            raise
        # A panic in a library that is written in Rust is no Exception.
        except BaseException as error:
            conversation.send({"error": describe_error(error)})
