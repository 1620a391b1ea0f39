"""Thousands of idle or slow clients of one weft, on loopback."""

import resource
import socket
import ssl
import struct
from pathlib import Path

from support.waiting import PATIENCE


class Crowd:
    """Each member connects and sends `opening`. They leave by resets, which tie up no port."""

    def __init__(self, port: int, size: int, opening: bytes = b"") -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.members: list[socket.socket] = []
        for _ in range(size):
            self.members.append(member := socket.socket())
            member.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            member.settimeout(PATIENCE)
            member.connect(("127.0.0.1", port))
            member.sendall(opening)

    def __enter__(self) -> "Crowd":
        return self

    def __exit__(self, *_: object) -> None:
        for member in self.members:
            member.close()

    def send(self, data: bytes) -> None:
        for member in self.members:
            member.sendall(data)


def client_hello() -> bytes:
    output = ssl.MemoryBIO()
    tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), output, server_hostname="a.test")
    try:
        tls.do_handshake()
    except ssl.SSLWantReadError:
        pass
    return output.read()


def unsent_bytes(client: socket.socket) -> int:
    """What the kernel holds for that client at the server's end."""
    ends = [f"{port:04X}" for _, port in (client.getpeername(), client.getsockname())]
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return sum(int(row[4].split(":")[0], 16) for row in rows
               if [end[-4:] for end in row[1:3]] == ends)
