"""The server's side of FastCGI, for one request."""

import struct

from .channel import Cut, End, Head, Part, Wire

_END_REQUEST, _PARAMS, _STDIN, _STDOUT = 3, 4, 5, 6
_HEADER = struct.Struct(">BBHHBx")
_LARGEST_RECORD = 65535


def _take_length(data: bytes) -> tuple[int, bytes]:
    if data[0] < 0x80:
        return data[0], data[1:]
    return int.from_bytes(data[:4]) & 0x7fffffff, data[4:]


def _variables(data: bytes) -> dict[str, str]:
    variables = {}
    while data:
        name_size, data = _take_length(data)
        value_size, data = _take_length(data)
        variables[data[:name_size].decode()] = data[name_size:name_size + value_size].decode()
        data = data[name_size + value_size:]
    return variables


class FastCgi:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._unread = wire, bytearray()
        self._has_head = False

    async def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            if not (data := await self._wire.read()):
                raise Cut("the connection was closed")
            self._unread += data
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    async def _read_record(self, wanted: int) -> bytes:
        while True:
            _, kind, _, size, padding = _HEADER.unpack(await self._read(_HEADER.size))
            content = (await self._read(size + padding))[:size]
            if kind == wanted:
                return content

    async def receive(self) -> Part:
        if self._has_head:
            return await self._read_record(_STDIN) or End({})
        self._has_head, data = True, b""
        while more := await self._read_record(_PARAMS):
            data += more
        variables = _variables(data)
        return Head({":method": variables["REQUEST_METHOD"], ":path": variables["REQUEST_URI"],
                     "x-plan": variables["HTTP_X_PLAN"]})

    def _write(self, kind: int, content: bytes) -> None:
        self._wire.write(_HEADER.pack(1, kind, 1, len(content), 0) + content)

    async def send(self, part: Part) -> None:
        if isinstance(part, End):
            self._write(_STDOUT, b"")
            self._write(_END_REQUEST, bytes(8))
        elif isinstance(part, Head):
            lines = (f"{name.lstrip(':')}: {value}\n" for name, value in part.fields.items())
            self._write(_STDOUT, "".join(lines).encode() + b"\n")
        else:
            for at in range(0, len(part), _LARGEST_RECORD):
                self._write(_STDOUT, part[at:at + _LARGEST_RECORD])
        await self._wire.drain()

    def abort(self) -> None:
        self._wire.drop()
