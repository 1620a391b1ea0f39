# mypy: disable-error-code="import"
"""HTTP/2 in either role, parsed by h2."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes

from .channel import Cut, End, Head, Part, Wire, as_cut
from .faults import Fault


class Stream:
    """Its window opens only as it is read, so a reader that pauses holds weft back."""

    def __init__(self, connection: "Http2", number: int) -> None:
        self._connection, self._codec, self._number = connection, connection.codec, number
        self._parts: asyncio.Queue[Part | Cut] = asyncio.Queue()
        self._trailers: dict[str, str] = {}
        self._cut: Cut | None = None

    async def send(self, part: Part) -> None:
        with as_cut(ProtocolError):
            if isinstance(part, bytes):
                await self._send_data(part)
            elif isinstance(part, Head):
                self._number = self._number or self._connection.enrol(self)
                self._codec.send_headers(self._number, part.fields.items())
            elif part.trailers:
                self._codec.send_headers(self._number, part.trailers.items(), end_stream=True)
            else:
                self._codec.end_stream(self._number)
        self._connection.flush()

    async def _send_data(self, data: bytes) -> None:
        while data:
            if self._cut:
                raise self._cut
            room = min(self._codec.local_flow_control_window(self._number),
                       self._codec.max_outbound_frame_size)
            if room > 0:
                self._codec.send_data(self._number, data[:room])
                data = data[room:]
            else:
                self._connection.flush()
                await self._connection.news.wait()

    async def receive(self) -> Part:
        part = await self._parts.get()
        if isinstance(part, Cut):
            raise part
        self._acknowledge(part)
        return part

    def _acknowledge(self, part: Part | Cut) -> None:
        if isinstance(part, bytes):
            self._codec.acknowledge_received_data(len(part), self._number)
            self._connection.flush()

    def abort(self) -> None:
        """Also lets go of a stream that has ended."""
        if self._connection.streams.pop(self._number, None):
            with contextlib.suppress(ProtocolError):
                self._codec.reset_stream(self._number, ErrorCodes.CANCEL)
            while not self._parts.empty():
                self._acknowledge(self._parts.get_nowait())
            self._connection.flush()

    def cut(self, cause: str) -> None:
        self._cut = Cut(cause)
        self._parts.put_nowait(self._cut)

    def take(self, event: Any) -> None:
        match event:
            case events.RequestReceived() | events.ResponseReceived():
                self._parts.put_nowait(Head(dict(event.headers)))
            case events.DataReceived():
                self._parts.put_nowait(event.data)
            case events.TrailersReceived():
                self._trailers = dict(event.headers)
            case events.StreamEnded():
                self._parts.put_nowait(End(self._trailers))
            case events.StreamReset():
                self.cut(f"the stream was reset with {event.error_code!r}")


class Http2:
    """A connection. It is a server's if it has `on_request`."""

    def __init__(self, wire: Wire, on_request: Callable[[Stream], object] | None = None) -> None:
        self._wire, self._on_request = wire, on_request
        self.streams: dict[int, Stream] = {}
        self.news = asyncio.Event()
        self.codec = H2Connection(H2Configuration(not on_request, header_encoding="ascii"))
        self.codec.initiate_connection()
        self.codec.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 1 << 19})
        self.codec.increment_flow_control_window(1 << 24)
        self.flush()

    def open(self) -> Stream:
        """The stream gets its number when its head is sent, since numbers must go out in order."""
        return Stream(self, 0)

    def enrol(self, stream: Stream) -> int:
        number: int = self.codec.get_next_available_stream_id()
        self.streams[number] = stream
        return number

    def flush(self) -> None:
        self._wire.write(self.codec.data_to_send())

    async def run(self) -> None:
        """Feeds the streams until the connection ends."""
        with contextlib.suppress(Cut):
            while data := await self._wire.read():
                self._feed(data)
        self.codec.close_connection()
        for stream in self.streams.values():
            stream.cut("the connection ended")
        self.news.set()

    def _feed(self, data: bytes) -> None:
        try:
            arrived = self.codec.receive_data(data)
        except ProtocolError as error:
            raise Fault(f"HTTP/2: {error!r}") from error
        for event in arrived:
            self._dispatch(event)
        self.flush()
        self.news.set()
        self.news.clear()

    def _dispatch(self, event: Any) -> None:
        if isinstance(event, events.ConnectionTerminated) and event.error_code:
            raise Fault(f"weft ended an HTTP/2 connection with {event.error_code!r}")
        if isinstance(event, events.RequestReceived) and self._on_request:
            self.streams[event.stream_id] = Stream(self, event.stream_id)
            self._on_request(self.streams[event.stream_id])
        if stream := self.streams.get(getattr(event, "stream_id", 0)):
            stream.take(event)
