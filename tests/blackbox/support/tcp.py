"""Both ends of connections through a TCP listener, in the test's own hands."""

import contextlib
import json
import socket
import ssl
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support.waiting import PATIENCE, eventually
from support.weft import Config, Launcher, Weft


def read_exactly(peer: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        assert (piece := peer.recv(size - len(data))), f"closed after {len(data)} of {size} bytes"
        data += piece
    return bytes(data)


def read_to_end(peer: socket.socket) -> bytes:
    return b"".join(iter(lambda: peer.recv(1 << 20), b""))


def reset(peer: socket.socket) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def assert_reset(peer: socket.socket) -> None:
    with pytest.raises(ConnectionResetError):
        peer.recv(1)


def assert_joined(client: socket.socket, server: socket.socket) -> None:
    for sender, receiver in (client, server), (server, client):
        sender.sendall(b"ping")
        assert read_exactly(receiver, 4) == b"ping"


def client_hello(name: str | None) -> bytes:
    """In one record."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    output = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname=name).do_handshake()
    return output.read()


def in_records(hello: bytes, size: int) -> bytes:
    parts = (hello[start:start + size] for start in range(5, len(hello), size))
    return b"".join(hello[:3] + len(part).to_bytes(2, "big") + part for part in parts)


class Rig:
    """Its sockets are closed before weft is stopped."""

    def __init__(self, launch: Launcher, folder: Path, cleanups: contextlib.ExitStack) -> None:
        self._launch, self._log, self._cleanups = launch, folder / "access.log", cleanups
        self._servers: dict[str, socket.socket] = {}
        self.env: dict[str, str] = {}
        self.weft: Weft

    def keep(self, peer: Any) -> Any:
        peer.settimeout(PATIENCE)
        return self._cleanups.enter_context(peer)

    def listen(self, name: str = "db", path: Path | None = None) -> str:
        """Gives the address of a new server."""
        server = self._servers[name] = self.keep(
            socket.create_server(str(path), family=socket.AF_UNIX) if path
            else socket.create_server(("127.0.0.1", 0)))
        return f"unix:{path}" if path else f"127.0.0.1:{server.getsockname()[1]}"

    def start(self, listener: Config | None = None, db: Config | None = None, **more: Any) -> Weft:
        """The listener `front`, before the upstream `db`."""
        db = db or {}
        self.weft = self._launch.serve({
            "access_log": str(self._log),
            "listeners": [{"name": "front", "tcp": "db", **(listener or {})}],
            "upstreams": {"db": {"servers": db.get("servers") or self.listen(), **db}},
            **more}, env=self.env)
        return self.weft

    def connect(self, source: str = "127.0.0.1") -> Any:
        client = self.keep(socket.socket())
        client.bind((source, 0))
        # A refusal may be quicker than the call, and is then reported by it.
        client.connect(("127.0.0.1", self.weft.port))
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return client

    def assert_refused(self, first_bytes: bytes = b"") -> None:
        with pytest.raises(ConnectionResetError):
            client = self.connect()
            client.sendall(first_bytes)
            client.recv(1)

    def server(self, name: str) -> socket.socket:
        return self._servers[name]

    def accept(self, name: str = "db") -> Any:
        return self.keep(self._servers[name].accept()[0])

    def pair(self, name: str = "db") -> tuple[Any, Any]:
        client, server = self.connect(), self.accept(name)
        assert_joined(client, server)
        return client, server

    def logged(self, count: int = 1) -> list[dict[str, Any]]:
        eventually(lambda: self._log.read_text().count("\n") >= count, "the access log")
        return [json.loads(line) for line in self._log.read_text().splitlines()]


@pytest.fixture(name="rig")
def rig_fixture(launch: Launcher, tmp_path: Path) -> Iterator[Rig]:
    with contextlib.ExitStack() as cleanups:
        yield Rig(launch, tmp_path, cleanups)
