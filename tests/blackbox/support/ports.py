"""Loopback ports that neither another run of the suite nor an outgoing connection will take."""

import itertools
import os
import socket
from pathlib import Path

_FIRST, _COUNT = 10000, 10000  # below the ephemeral range
_offsets = itertools.count(os.getpid() * 97)
_claims: list[socket.socket] = []


def free_port() -> int:
    """A port that nothing listens on. It is claimed until `release_ports`."""
    for offset in itertools.islice(_offsets, _COUNT):
        port = _FIRST + offset % _COUNT
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0weft-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise RuntimeError("no port is free")


def release_ports() -> None:
    while _claims:
        _claims.pop().close()


def is_listening(port: int) -> bool:
    """Asks the kernel instead of connecting, which would show in the server's metrics."""
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
        with table.open() as lines:
            rows = (line.split() for line in itertools.islice(lines, 1, None))
            listeners = itertools.takewhile(lambda row: row[3] == "0A", rows)  # they come first
            if any(row[1].endswith(f":{port:04X}") for row in listeners):
                return True
    return False


def has_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True
