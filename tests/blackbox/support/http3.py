"""An HTTP/3 client on aioquic, which shares no code with weft's libraries. It has no thread:
packets move only while a test waits in one of its calls."""

import contextlib
import functools
import select
import ssl
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import pytest
from cryptography.hazmat.primitives.asymmetric import types as key_types
from hpack.hpack import encode_integer

from support.certificates import Certificate
from support.datagram_relay import loopback_socket
from support.waiting import PATIENCE
from support.weft import ROOT, run_weft

# Debian 12 has no aioquic, so scripts/test unpacks Debian 13's.
sys.path += [str(ROOT / "build/downloads" / folder)
             for folder in ("python3-aioquic/usr/lib/python3/dist-packages", "pylsqpack/src")]
# Its annotations use two names that Debian 12's cryptography does not have yet.
for _name in ("CertificateIssuerPublicKeyTypes", "PrivateKeyTypes"):
    vars(key_types).setdefault(_name, Any)

from aioquic.h3 import connection as h3, events as h3_events  # type: ignore  # noqa: E402
from aioquic.quic import configuration, connection, events  # type: ignore  # noqa: E402

Code = IntEnum("Code", "NO_ERROR GENERAL_PROTOCOL INTERNAL STREAM_CREATION CLOSED_CRITICAL_STREAM "
               "FRAME_UNEXPECTED FRAME EXCESSIVE_LOAD ID SETTINGS MISSING_SETTINGS REJECTED "
               "CANCELLED INCOMPLETE MESSAGE", start=0x100)

Fields = Sequence[tuple[str, str]]


@functools.cache
def has_http3() -> bool:
    return "with HTTP/3" in run_weft("--version").stdout


needs_http3 = pytest.mark.skipif(not has_http3(), reason="this build has no HTTP/3")


def request_fields(path: str = "/", method: str = "GET", *more: tuple[str, str]) -> Fields:
    return [(":method", method), (":scheme", "https"), (":authority", "localhost"),
            (":path", path), *more]


def _encoded(fields: Fields) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("latin-1")) for name, value in fields]


def _literal(first: int, bits: int, text: bytes) -> bytes:
    """A QPACK string, whose length starts in the last `bits` of the byte `first`."""
    length = encode_integer(len(text), bits)
    length[0] |= first
    return bytes(length) + text


@dataclass
class Response:
    stream: int
    interim: list[dict[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    trailers: dict[str, str] = field(default_factory=dict)
    ended: bool = False
    reset: int | None = None    # the code of the server's RESET_STREAM
    stopped: int | None = None  # and of its STOP_SENDING

    @property
    def status(self) -> int:
        return int(self.headers[":status"])


class _Http(h3.H3Connection):  # type: ignore
    """Adds what aioquic lacks: interim responses, and a record of each GOAWAY."""

    def __init__(self, quic: Any) -> None:
        super().__init__(quic)
        self.goaways: list[int] = []

    def _handle_control_frame(self, frame_type: int, frame_data: bytes) -> None:
        if frame_type == h3.FrameType.GOAWAY:
            self.goaways.append(h3.Buffer(data=frame_data).pull_uint_var())
        super()._handle_control_frame(frame_type, frame_data)

    def _handle_request_or_push_frame(self, *arguments: Any, **named: Any) -> Any:
        found = super()._handle_request_or_push_frame(*arguments, **named)
        for event in found:
            if dict(getattr(event, "headers", ())).get(b":status", b"").startswith(b"1"):
                self._stream[event.stream_id].headers_recv_state = h3.HeadersState.INITIAL
        return found

    def _check_content_length(self, stream: Any) -> None:
        """The answer to HEAD has a length and no body."""


class Client:
    """Connects at once, unless `waits` is false. It accepts any certificate. `options` are those
    of aioquic's QuicConfiguration, and `quic` is its QuicConnection."""

    def __init__(self, port: int, *, server_name: str = "localhost", host: str = "127.0.0.1",
                 identity: Certificate | None = None, waits: bool = True, **options: Any) -> None:
        settings = configuration.QuicConfiguration(**{
            "alpn_protocols": ["h3"], "server_name": server_name, "verify_mode": ssl.CERT_NONE,
            **options})
        if identity:
            settings.load_cert_chain(identity.cert, identity.key)
        self.tickets: list[Any] = []
        self.quic = connection.QuicConnection(configuration=settings,
                                              session_ticket_handler=self.tickets.append)
        self.socket = loopback_socket()
        self.responses: dict[int, Response] = {}
        self.handshake: Any = None  # aioquic's HandshakeCompleted
        self._server = (host, port)
        self.quic.connect(self._server, time.monotonic())
        self.http = _Http(self.quic)
        if waits:
            self.wait(lambda: self.handshake, "the handshake")

    @property
    def closed(self) -> Any:
        """None, or aioquic's ConnectionTerminated, with `error_code` and `reason_phrase`."""
        return self.quic._close_event

    @property
    def goaways(self) -> list[int]:
        return self.http.goaways

    def close(self) -> None:
        if self.socket.fileno() >= 0:
            self.quic.close(Code.NO_ERROR)
            self.flush()
            self.socket.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def move(self, host: str = "127.0.0.1") -> None:
        """Goes on from another address, with a new connection ID."""
        moved = loopback_socket(host)
        self.socket.close()
        self.socket = moved
        self.quic.change_connection_id()

    def stop_granting(self) -> None:
        """From now on, no stream's flow-control window opens further."""
        self.quic._write_stream_limits = lambda **_: None

    def resume_granting(self) -> None:
        del self.quic._write_stream_limits

    def start(self, fields: Fields = request_fields(), end: bool = True) -> Response:
        """Queues a request's head. The response fills in while the test waits."""
        stream = self.quic.get_next_available_stream_id()
        self.http.send_headers(stream, _encoded(fields), end_stream=end)
        return self.responses.setdefault(stream, Response(stream))

    def start_raw(self, frames: bytes, end: bool = True) -> Response:
        stream = self.quic.get_next_available_stream_id()
        self.quic.send_stream_data(stream, frames, end_stream=end)
        return self.responses.setdefault(stream, Response(stream))

    def start_literal(self, fields: Fields) -> Response:
        """For a head that aioquic would not encode: one that is malformed, or over 4 KiB."""
        section = b"".join(_literal(0x20, 3, name) + _literal(0, 7, value)
                           for name, value in _encoded(fields))
        return self.start_raw(h3.encode_frame(h3.FrameType.HEADERS, b"\0\0" + section))

    def send(self, response: Response, body: bytes, end: bool = True) -> None:
        self.http.send_data(response.stream, body, end_stream=end)

    def send_trailers(self, response: Response, fields: Fields) -> None:
        self.http.send_headers(response.stream, _encoded(fields), end_stream=True)

    def cancel(self, response: Response) -> None:
        self.quic.stop_stream(response.stream, Code.CANCELLED)
        self.quic.reset_stream(response.stream, Code.CANCELLED)
        self.flush()

    def finish(self, response: Response) -> Response:
        """Waits for its end, or its reset."""
        self.wait(lambda: response.ended or response.reset is not None, "the response")
        return response

    def ask(self, path: str = "/", method: str = "GET", *more: tuple[str, str],
            body: bytes | None = None) -> Response:
        response = self.start(request_fields(path, method, *more), end=body is None)
        if body is not None:
            self.send(response, body)
        return self.finish(response)

    def wait(self, probe: Callable[[], object], what: str = "the condition") -> None:
        """Moves packets until `probe` is true. Fails if the connection closes first."""
        give_up = time.monotonic() + PATIENCE
        self.flush()
        while not probe():
            assert not self.closed, f"closed before {what}: {self.closed}"
            assert time.monotonic() < give_up, f"gave up waiting for {what}"
            self.step()

    def flush(self) -> None:
        for data, address in self.quic.datagrams_to_send(time.monotonic()):
            self.socket.sendto(data, address)

    def step(self) -> None:
        """Takes what arrives within a moment, and sends what is due."""
        due = self.quic.get_timer() or float("inf")
        select.select([self.socket], [], [], min(max(due - time.monotonic(), 0), 0.02))
        self.socket.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            for _ in range(32):
                self.quic.receive_datagram(*self.socket.recvfrom(65535), time.monotonic())
        self.socket.setblocking(True)
        if (self.quic.get_timer() or float("inf")) <= time.monotonic():
            self.quic.handle_timer(time.monotonic())
        while event := self.quic.next_event():
            self._note(event)
        self.flush()

    def _note(self, event: Any) -> None:
        response = self.responses.get(getattr(event, "stream_id", -1))
        if isinstance(event, events.HandshakeCompleted):
            self.handshake = event
        elif response and isinstance(event, events.StreamReset):
            response.reset = event.error_code
        elif response and isinstance(event, events.StopSendingReceived):
            response.stopped = event.error_code
        for part in self.http.handle_event(event):
            self._add(self.responses[part.stream_id], part)
        if response and getattr(event, "end_stream", False):
            response.ended = True

    @staticmethod
    def _add(response: Response, part: Any) -> None:
        if isinstance(part, h3_events.DataReceived):
            response.body += part.data
            return
        fields = {name.decode(): value.decode("latin-1") for name, value in part.headers}
        if response.headers:
            response.trailers = fields
        elif fields[":status"].startswith("1"):
            response.interim.append(fields)
        else:
            response.headers = fields
