"""HTTP/2 frame by frame, for either end of a connection. It keeps no stream state and obeys no
window by itself, so a test can break any rule."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import hpack

from support.http1 import Connection

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
END_STREAM = ACK = 1
END_HEADERS, PADDED, HAS_PRIORITY = 4, 8, 32

Kind = IntEnum("Kind", "DATA HEADERS PRIORITY RST_STREAM SETTINGS PUSH_PROMISE PING GOAWAY "
               "WINDOW_UPDATE CONTINUATION", start=0)
Code = IntEnum("Code", "NO_ERROR PROTOCOL INTERNAL FLOW_CONTROL SETTINGS_TIMEOUT STREAM_CLOSED "
               "FRAME_SIZE REFUSED_STREAM CANCEL COMPRESSION CONNECT CALM", start=0)
Setting = IntEnum("Setting", "TABLE_SIZE PUSH MAX_STREAMS WINDOW FRAME_SIZE LIST_SIZE")

Fields = Sequence[tuple[str, str]]


def _library_version() -> int:
    class Info(ctypes.Structure):
        _fields_ = [("age", ctypes.c_int), ("number", ctypes.c_int)]
    describe = ctypes.CDLL("libnghttp2.so.14").nghttp2_version
    describe.restype = ctypes.POINTER(Info)
    return int(describe(0).contents.number)


def _escalated_codes() -> set[Code]:
    """The stream errors for which nghttp2 ends the connection, as RFC 9113 5.4 allows."""
    version = _library_version()
    if version < 0x014300:
        return set()
    return {Code.FLOW_CONTROL, Code.PROTOCOL} if version < 0x014500 else {Code.FLOW_CONTROL}


_ESCALATED = _escalated_codes()


def frame(kind: int, stream: int, payload: bytes = b"", flags: int = 0) -> bytes:
    return struct.pack(">IBBI", len(payload), kind, flags, stream)[1:] + payload


def number(value: int) -> bytes:
    return struct.pack(">I", value)


def settings(values: dict[Setting, int]) -> bytes:
    return frame(Kind.SETTINGS, 0, b"".join(struct.pack(">HI", *pair) for pair in values.items()))


def request_fields(path: str = "/", method: str = "GET", *more: tuple[str, str]) -> Fields:
    return [(":method", method), (":scheme", "http"), (":authority", "weft.test"),
            (":path", path), *more]


def block(fields: Fields) -> bytes:
    """A header block that refers to no earlier one."""
    return hpack.Encoder().encode([(name, value, True) for name, value in fields], huffman=False)


def headers(stream: int, fields: Fields = request_fields(), end: bool = True) -> bytes:
    data = block(fields)
    parts = [data[at:at + 16384] for at in range(0, len(data), 16384)]
    return b"".join(
        frame(Kind.CONTINUATION if n else Kind.HEADERS, stream, part,
              (END_STREAM if end and n == 0 else 0) | (END_HEADERS if n == len(parts) - 1 else 0))
        for n, part in enumerate(parts))


def data(stream: int, body: bytes, end: bool = True) -> bytes:
    return frame(Kind.DATA, stream, body, END_STREAM if end else 0)


def reset(stream: int, code: int = Code.CANCEL) -> bytes:
    return frame(Kind.RST_STREAM, stream, number(code))


def answer(stream: int, body: bytes = b"ok") -> bytes:
    return headers(stream, [(":status", "200")], end=False) + data(stream, body)


@dataclass
class Stream:
    heads: list[dict[str, str]] = field(default_factory=list)
    never_indexed: set[str] = field(default_factory=set)
    body: bytearray = field(default_factory=bytearray)
    ended: bool = False
    reset: int | None = None
    credit: int = 0  # the sum of its WINDOW_UPDATEs

    @property
    def status(self) -> int:
        return int(self.heads[0][":status"])


class Peer:
    """Gathers what arrives in `streams`, where 0 is the connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.send = connection, connection.send
        self.streams: dict[int, Stream] = {}
        self.settings: dict[int, int] = {}
        self.goaway: int | None = None
        self.pongs = 0
        self._decoder = hpack.Decoder(max_header_list_size=1 << 20)
        self._block = b""

    def __getitem__(self, stream: int) -> Stream:
        return self.streams.setdefault(stream, Stream())

    def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._read_frame()

    def finish(self, stream: int) -> Stream:
        self.until(lambda: self[stream].ended or self[stream].reset is not None)
        return self[stream]

    def rejection(self, stream: int) -> int | None:
        """The code with which weft resets the stream or, if its nghttp2 must, the connection."""
        self.until(lambda: self[stream].reset is not None or self.goaway in _ESCALATED)
        return self.goaway if self[stream].reset is None else self[stream].reset

    def round_trip(self) -> None:
        expected = self.pongs + 1
        self.send(frame(Kind.PING, 0, bytes(8)))
        self.until(lambda: self.pongs == expected)

    def _read_frame(self) -> None:
        size, kind, flags, id = struct.unpack(">IBBI", b"\0" + self.connection.read_exactly(9))
        payload, stream = self.connection.read_exactly(size), self[id]
        if kind in (Kind.DATA, Kind.HEADERS):
            stream.ended |= bool(flags & END_STREAM)
        if kind == Kind.DATA:
            stream.body += payload
        elif kind in (Kind.HEADERS, Kind.CONTINUATION):
            self._block += payload
            if not flags & END_HEADERS:
                return self._read_frame()
            fields = self._decoder.decode(self._block)
            stream.heads.append(dict(fields))
            stream.never_indexed |= {pair[0] for pair in fields if not pair.indexable}
            self._block = b""
        elif kind == Kind.RST_STREAM and stream.reset is None:
            stream.reset = int.from_bytes(payload)
        elif kind == Kind.WINDOW_UPDATE:
            stream.credit += int.from_bytes(payload)
        elif kind == Kind.GOAWAY:
            self.goaway = int.from_bytes(payload[4:8])
        elif kind == Kind.PING:
            self.pongs += flags & ACK
        elif kind == Kind.SETTINGS and not flags & ACK:
            self.settings |= dict(struct.iter_unpack(">HI", payload))
            self.send(frame(Kind.SETTINGS, 0, flags=ACK))


def client(connection: Connection, values: dict[Setting, int] | None = None) -> Peer:
    peer = Peer(connection)
    peer.send(PREFACE + settings(values or {}))
    peer.until(lambda: peer.settings)
    return peer


def server(connection: Connection, values: dict[Setting, int] | None = None) -> Peer:
    assert connection.read_exactly(len(PREFACE)) == PREFACE
    peer = Peer(connection)
    peer.send(settings(values or {}))
    return peer
