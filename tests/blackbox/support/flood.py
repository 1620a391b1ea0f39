"""A sender that never lets up, to see where back-pressure stops it."""

import contextlib
import threading

from support.http1 import Connection
from support.waiting import PATIENCE, settled

_BLOCK = bytes(1 << 16)


class Flood:
    """Sends `size` zeros from a thread, or as many as go before the connection fails."""

    def __init__(self, connection: Connection, size: int) -> None:
        self.sent = 0
        self._thread = threading.Thread(target=self._send, args=(connection, size), daemon=True)
        self._thread.start()

    def await_blocked(self) -> int:
        """Returns how many bytes went before that."""
        return settled(lambda: self.sent)

    def await_end(self) -> int:
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive(), f"still sending after {self.sent} bytes"
        return self.sent

    def _send(self, connection: Connection, size: int) -> None:
        with contextlib.suppress(OSError):
            while block := _BLOCK[:size - self.sent]:
                connection.send(block)
                self.sent += len(block)
