"""However an HTTP/2 connection ends, a slow reader gets the frames that were sent before."""

import signal
import socket
import time

import pytest

from support import http2
from support.certificates import secured
from support.http1 import Connection, request
from support.http2 import Code, Kind, Setting, answer, data, frame, headers, number, request_fields
from support.waiting import PATIENCE

SIZE = 300_000  # more than a reader's kernel takes, and less than weft's does
WIDE = {Setting.WINDOW: 1 << 30}
MORE = frame(Kind.WINDOW_UPDATE, 0, number(1 << 20))

# What the client sends once it has been answered, and the code of the GOAWAY that follows.
ENDINGS = {
    "idle": (b"", Code.NO_ERROR),
    "idle after a doze": (b"", Code.NO_ERROR),
    "drain": (b"", Code.NO_ERROR),
    "unfinished head": (frame(Kind.HEADERS, 3, b"\x82"), Code.NO_ERROR),
    "protocol error": (data(0, b"x"), Code.PROTOCOL),
    "the client's GOAWAY": (frame(Kind.GOAWAY, 0, bytes(8)), None),
}
TIMEOUTS = {"idle": {"keepalive": "50ms"}, "idle after a doze": {"keepalive": "700ms"},
            "unfinished head": {"head": "200ms"}}


def slow_client(weft, context=None):
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    sock.connect(("127.0.0.1", weft.port))
    if context:
        context.set_alpn_protocols(["h2"])
        sock = context.wrap_socket(sock, server_hostname="localhost")
    return Connection(sock)


def read_and_acknowledge(peer, size):
    """Opens the window as it goes, for as long as most of the rest is still with weft."""
    while len(peer[1].body) < size // 2:
        before = len(peer[1].body)
        peer.until(lambda: len(peer[1].body) > before)
        peer.send(MORE)
    return peer.finish(1)


@pytest.mark.parametrize("secure", [False, True], ids=["cleartext", "tls"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_slow_client_gets_its_whole_response(launch, authority, ending, secure):
    tls = secured(authority.localhost) if secure else {}
    weft = launch.serve({"listeners": [{"timeouts": TIMEOUTS.get(ending, {}), **tls}],
                         "routes": [{"origin": True}]})
    last_words, code = ENDINGS[ending]
    with slow_client(weft, authority.client_context() if secure else None) as connection:
        peer = http2.client(connection, WIDE)
        peer.send(MORE + headers(1, request_fields(f"/?size={SIZE}")))
        weft.await_metric("weft_requests_total", 1)
        peer.send(last_words)
        if ending == "drain":
            weft.process.send_signal(signal.SIGTERM)
        time.sleep(1.3)  # nothing shows that weft has begun to close, short of reading
        stream = read_and_acknowledge(peer, SIZE)
        assert (len(stream.body), stream.ended) == (SIZE, True)
        if code is not None:
            peer.until(lambda: peer.goaway is not None)
            assert peer.goaway == code
    if ending == "drain":
        assert weft.process.wait(PATIENCE) == 0


def test_a_client_that_is_far_behind_still_learns_why_its_connection_ended(launch):
    weft = launch.command("origin")
    with slow_client(weft) as connection:
        peer = http2.client(connection, WIDE)
        peer.send(frame(Kind.WINDOW_UPDATE, 0, number(1 << 30))
                  + headers(1, request_fields("/?size=1GiB")))
        weft.await_metric("weft_requests_in_flight", 1)
        time.sleep(0.3)  # for the buffers to fill
        peer.send(data(1, b"after the end"))
        weft.await_metric("weft_requests_in_flight", 0)
        peer.until(lambda: peer.goaway is not None)
        assert peer.goaway == Code.STREAM_CLOSED


def test_a_slow_upstream_that_answered_early_gets_its_whole_request(proxied):
    weft, server = proxied(upstream={"protocol": "h2", "pool": {"idle_timeout": "50ms"}})
    client = weft.connect()
    client.send(request("POST /", f"Content-Length: {SIZE}"))
    far = http2.server(server.accept(), WIDE)
    far.send(MORE)
    far.until(lambda: far[1].heads)
    client.send(bytes(SIZE))
    far.send(answer(1))
    assert client.read().body == b"ok"
    weft.await_metric("weft_requests_total", 1)
    time.sleep(2.5)  # longer than a close may take when weft stops
    stream = read_and_acknowledge(far, SIZE)
    assert (len(stream.body), stream.ended) == (SIZE, True)
