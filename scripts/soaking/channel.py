"""What clients and upstreams see of any protocol: heads, pieces of body, and trailers."""

import asyncio
import contextlib
import random
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

HOST = "127.0.0.1"


@dataclass
class Head:
    """Names are in lower case, and the first line is spelled as in HTTP/2."""
    fields: dict[str, str]


@dataclass
class End:
    trailers: dict[str, str]


Part = Head | bytes | End


class Cut(Exception):
    """A message broke off, in a way that its reader can see."""


class Channel(Protocol):
    """Sending and receiving raise Cut, or Fault if weft breaks the protocol."""

    async def send(self, part: Part) -> None: ...

    async def receive(self) -> Part: ...

    def abort(self) -> None: ...


@contextlib.contextmanager
def as_cut(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise Cut(repr(error)) from error


def drop(transport: asyncio.WriteTransport) -> None:
    """Ends a connection as the death of its process would: with a FIN or a reset, and no more."""
    if transport.is_closing():
        return
    with contextlib.suppress(OSError):
        linger = struct.pack("ii", random.getrandbits(1), 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    transport.abort()


class Wire:
    """The bytes of a connection, above any TLS."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self) -> bytes:
        with as_cut(OSError):
            return await self._reader.read(1 << 18)

    def write(self, data: bytes) -> None:
        if data and not self._writer.is_closing():
            self._writer.write(data)

    async def drain(self) -> None:
        with as_cut(OSError):
            await self._writer.drain()

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.close()

    def drop(self) -> None:
        drop(self._writer.transport)
