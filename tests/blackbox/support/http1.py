"""HTTP/1 byte by byte, for either end of a connection. Reading is strict and repairs nothing."""

import socket
import ssl
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from support.waiting import PATIENCE

Fields = list[tuple[str, str]]

CHUNKED = "Transfer-Encoding: chunked"


def _bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def head(*lines: str) -> bytes:
    """Exactly these lines, and the empty one."""
    return "".join(f"{line}\r\n" for line in (*lines, "")).encode()


def _message(lines: tuple[str, ...], body: str | bytes | None) -> bytes:
    if body is None:
        return head(*lines)
    return head(*lines, f"Content-Length: {len(_bytes(body))}") + _bytes(body)


def request(start: str = "GET /", *fields: str, body: str | bytes | None = None,
            host: str = "weft.test") -> bytes:
    return _message((f"{start} HTTP/1.1", f"Host: {host}", *fields), body)


def response(status: int = 200, *fields: str, body: str | bytes | None = "ok") -> bytes:
    """With `body=None` it is only a head, and has no Content-Length of its own."""
    return _message((f"HTTP/1.1 {status} Reason", *fields), body)


def chunk(data: str | bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(_bytes(data)), _bytes(data))


def last_chunk(*trailers: str) -> bytes:
    return head("0", *trailers)


@dataclass
class Message:
    line: str
    fields: Fields
    body: bytes = b""
    trailers: Fields = field(default_factory=list)

    @property
    def is_response(self) -> bool:
        return self.line.startswith("HTTP/")

    @property
    def method(self) -> str:
        return self.line.split(" ")[0]

    @property
    def target(self) -> str:
        return self.line.split(" ")[1]

    @property
    def status(self) -> int:
        return int(self.line.split(" ")[1])

    @property
    def proxy_error(self) -> str | None:
        """The `error` parameter of Proxy-Status."""
        parameters = (part.strip() for part in (self.get("Proxy-Status") or "").split(";"))
        return next((p.removeprefix("error=") for p in parameters if p.startswith("error=")), None)

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def get(self, name: str) -> str | None:
        values = self.values(name)
        assert len(values) <= 1, f"{name} is repeated: {values}"
        return values[0] if values else None


class Connection:
    """Reads raise EOFError if the peer closes first, and TimeoutError if it stays silent."""

    def __init__(self, sock: socket.socket) -> None:
        sock.settimeout(PATIENCE)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = sock
        self._input = sock.makefile("rb")

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def send(self, data: str | bytes) -> None:
        self.socket.sendall(_bytes(data))

    def ask(self, data: bytes = request()) -> Message:
        """Sends a request and reads one response."""
        self.send(data)
        return self.read_head() if data.startswith(b"HEAD ") else self.read()

    def read(self) -> Message:
        return self.read_body(self.read_head())

    def read_head(self) -> Message:
        return Message(self._read_line(), self._read_fields())

    def read_body(self, message: Message) -> Message:
        message.body = b"".join(self.pieces(message))
        return message

    def pieces(self, message: Message) -> Iterator[bytes]:
        """The body of `message` as it arrives. Its trailers are set at the end."""
        if message.is_response and (message.status < 200 or message.status in (204, 304)):
            return
        length = message.get("Content-Length")
        if coding := message.get("Transfer-Encoding"):
            assert coding == "chunked" and length is None, f"ambiguous framing: {message}"
            while size := int(self._read_line(), 16):
                yield from self._read_pieces(size)
                assert self._read_line() == "", "a chunk is longer than it says"
            message.trailers = self._read_fields()
        elif length is not None:
            yield from self._read_pieces(int(length))
        elif message.is_response:
            yield from iter(lambda: self._input.read1(1 << 18), b"")

    def read_exactly(self, size: int) -> bytes:
        return b"".join(self._read_pieces(size))

    def read_until_closed(self) -> bytes:
        """All that comes before the peer closes or resets the connection."""
        rest = bytearray()
        try:
            while piece := self._input.read1(1 << 18):
                rest += piece
        except ConnectionResetError:
            pass
        return bytes(rest)

    def _read_pieces(self, size: int) -> Iterator[bytes]:
        while size:
            if not (piece := self._input.read1(min(size, 1 << 18))):
                raise EOFError(f"closed with {size} bytes to come")
            size -= len(piece)
            yield piece

    def _read_line(self) -> str:
        line = self._input.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"closed after {line!r}")
        assert line.endswith(b"\r\n"), f"a line ends in a bare LF: {line!r}"
        return line[:-2].decode(errors="surrogateescape")

    def _read_fields(self) -> Fields:
        pairs = (line.split(":", 1) for line in iter(self._read_line, ""))
        return [(name, value.strip(" \t")) for name, value in pairs]


def connect(port: int, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None,
            server_name: str = "localhost") -> Connection:
    sock = socket.create_connection((host, port), timeout=PATIENCE)
    return Connection(tls.wrap_socket(sock, server_hostname=server_name) if tls else sock)


def connect_unix(path: object) -> Connection:
    connection = Connection(socket.socket(socket.AF_UNIX))
    try:
        connection.socket.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection
