"""HTTP/1.1 in either role, parsed by h11."""

from collections.abc import Iterable

import h11

from .channel import Cut, End, Head, Part, Wire
from .faults import Fault


def _decode(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in fields}


def _head_event(head: dict[str, str]) -> h11.Event:
    fields = [(name, value) for name, value in head.items() if not name.startswith(":")]
    if ":status" in head:
        return h11.Response(status_code=int(head[":status"]), headers=fields)
    if head[":method"] != "GET" and "content-length" not in head:
        fields.append(("transfer-encoding", "chunked"))
    return h11.Request(method=head[":method"], target=head[":path"],
                       headers=[("host", head[":authority"]), *fields])


def _event(part: Part) -> h11.Event:
    if isinstance(part, Head):
        return _head_event(part.fields)
    if isinstance(part, End):
        return h11.EndOfMessage(headers=list(part.trailers.items()))
    return h11.Data(data=part)


def _part(event: object) -> Part:
    match event:
        case h11.Request(method=method, target=target, headers=fields):
            return Head(_decode([(b":method", method), (b":path", target), *fields]))
        case h11.Response(status_code=status, headers=fields):
            return Head({":status": str(status), **_decode(fields)})
        case h11.Data(data=data):
            return bytes(data)
        case h11.EndOfMessage(headers=fields):
            return End(_decode(fields))
        case h11.ConnectionClosed():
            raise Cut("the connection was closed")
    raise Fault(f"weft sent {event}, which nobody asked for")


class Http1:
    def __init__(self, wire: Wire, is_client: bool) -> None:
        self._wire = wire
        self._codec = h11.Connection(h11.CLIENT if is_client else h11.SERVER)

    async def send(self, part: Part) -> None:
        self._wire.write(self._codec.send(_event(part)) or b"")
        await self._wire.drain()

    async def receive(self) -> Part:
        try:
            while (event := self._codec.next_event()) is h11.NEED_DATA:
                self._codec.receive_data(await self._wire.read())
        except h11.RemoteProtocolError as error:
            _, has_ended = self._codec.trailing_data
            raise (Cut if has_ended else Fault)(f"HTTP/1: {error}") from error
        return _part(event)

    def abort(self) -> None:
        self._wire.drop()

    def reuse(self) -> bool:
        """Readies the connection for another exchange, if it can carry one."""
        if set(self._codec.states.values()) != {h11.DONE}:
            return False
        self._codec.start_next_cycle()
        return True
