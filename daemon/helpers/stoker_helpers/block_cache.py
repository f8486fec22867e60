"""Keeps decoded blocks in memory files, which all the workers of a queue map."""

import fcntl
import os
import threading
from collections import OrderedDict
from typing import Any


class DecodedBlock:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        """A thread holds it while it decodes the block."""
        self.descriptor: int | None = None
        self.pieces: list[Any] | None = None
        """The layout of the file. It is None until the block has been decoded."""
        self.users = 0
        """The number of requests that have acquired it from a BlockCache."""

    def share(self) -> int:
        """Opens the file anew, with a lock that lasts for as long as any descriptor or mapping of it does."""
        descriptor = os.open(f"/proc/self/fd/{self.descriptor}", os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return descriptor

    def is_mapped(self) -> bool:
        if self.descriptor is None:
            return False
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        return False

    def __del__(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)


class BlockCache:
    """Keeps the blocks that were asked for most recently, and any that a worker has mapped."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[str, DecodedBlock] = OrderedDict()
        self._lock = threading.Lock()

    def acquire(self, key: str, recent: int) -> DecodedBlock:
        """Returns the block, which is not evicted until `release`. Nor are the `recent` latest blocks.

        A new block takes over an evicted one's file, because new memory would cost more than the decoding.
        """
        with self._lock:
            if key not in self._blocks:
                block = DecodedBlock()
                for old_key, old in list(self._blocks.items())[:-recent]:
                    if old.users == 0 and not old.is_mapped():
                        del self._blocks[old_key]
                        if old.descriptor is not None:
                            block.descriptor, old.descriptor = old.descriptor, None
                            break
                self._blocks[key] = block
            self._blocks.move_to_end(key)
            self._blocks[key].users += 1
            return self._blocks[key]

    def release(self, block: DecodedBlock) -> None:
        with self._lock:
            block.users -= 1
