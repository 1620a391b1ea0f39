"""A bad network between one UDP client and a server on loopback."""

import heapq
import itertools
import random
import select
import socket
import threading
import time


def loopback_socket(host: str = "127.0.0.1") -> socket.socket:
    """Bound to a free UDP port, with room for a burst."""
    bound = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    bound.bind((host, 0))
    return bound


class DatagramRelay:
    """Clients send to `port`. In each direction, it drops the share `loss` of the datagrams, and
    holds each for `delay` seconds and up to `jitter` more, which reorders them. A test may change
    these at any time. The seed fixes the fate of the nth datagram of each direction."""

    def __init__(self, server_port: int, *, loss: float = 0, delay: float = 0, jitter: float = 0,
                 seed: int = 1) -> None:
        self.loss, self.delay, self.jitter = loss, delay, jitter
        self.drops_upstream = False  # all that the client sends
        self.dropped = self.reordered = self.bytes_to_client = 0
        self._server = ("127.0.0.1", server_port)
        self._client = ("127.0.0.1", 0)
        self._front, self._backs = loopback_socket(), [loopback_socket()]
        self.port: int = self._front.getsockname()[1]
        self._chances = [random.Random(2 * seed), random.Random(2 * seed + 1)]
        self._latest = [0.0, 0.0]
        self._held: list[tuple[float, int, bool, bytes]] = []
        self._order = itertools.count()
        self._is_open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def rebind(self, host: str = "127.0.0.1") -> None:
        """As a NAT does: the server sees a new address, and the old one is dead."""
        self._backs.append(loopback_socket(host))

    def close(self) -> None:
        self._is_open = False
        self._thread.join()
        for each in (self._front, *self._backs):
            each.close()

    def __enter__(self) -> "DatagramRelay":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _hold(self, data: bytes, upstream: bool) -> None:
        luck, spread = self._chances[upstream].random(), self._chances[upstream].random()
        if luck < self.loss or (upstream and self.drops_upstream):
            self.dropped += 1
            return
        due = time.monotonic() + self.delay + spread * self.jitter
        self.reordered += due < self._latest[upstream]
        self._latest[upstream] = max(due, self._latest[upstream])
        heapq.heappush(self._held, (due, next(self._order), upstream, data))

    def _deliver(self) -> None:
        while self._held and self._held[0][0] <= time.monotonic():
            _, _, upstream, data = heapq.heappop(self._held)
            if upstream:
                self._backs[-1].sendto(data, self._server)
            else:
                self.bytes_to_client += self._front.sendto(data, self._client)

    def _run(self) -> None:
        while self._is_open:
            wait = min(self._held[0][0] - time.monotonic(), 0.02) if self._held else 0.02
            for ready in select.select([self._front, self._backs[-1]], [], [], max(wait, 0))[0]:
                data, sender = ready.recvfrom(65535)
                if ready is self._front:
                    self._client = sender
                self._hold(data, upstream=ready is self._front)
            self._deliver()
