"""RFC 9113's frames, stream states and error codes, and the limits on what a client may do."""

import struct

import pytest

from support import http2
from support.http2 import (END_HEADERS, END_STREAM, HAS_PRIORITY, PADDED, Code, Kind, Setting,
                           block, data, frame, headers, number, request_fields, reset, settings)

GET = request_fields()
POST = request_fields("/", "POST")
SLOW = request_fields("/?fault=hang")
OPEN = headers(1, POST, end=False)
UNFINISHED = frame(Kind.HEADERS, 1, block(GET), END_STREAM)


def window(stream, size):
    return frame(Kind.WINDOW_UPDATE, stream, number(size))


CONNECTION_ERRORS = {
    "DATA on an idle stream": (Code.PROTOCOL, data(1, b"x")),
    "RST_STREAM on an idle stream": (Code.PROTOCOL, reset(1)),
    "WINDOW_UPDATE on an idle stream": (Code.PROTOCOL, window(1, 1)),
    "stray CONTINUATION": (Code.PROTOCOL, frame(Kind.CONTINUATION, 1, block(GET), END_HEADERS)),
    "DATA after END_STREAM": (Code.STREAM_CLOSED, headers(1, SLOW) + data(1, b"x")),
    "HEADERS after END_STREAM": (Code.STREAM_CLOSED, headers(1, SLOW) + headers(1)),
    "DATA after a reset": (Code.STREAM_CLOSED, OPEN + reset(1) + data(1, b"x")),
    "HEADERS after a reset": (Code.STREAM_CLOSED, OPEN + reset(1) + headers(1)),
    "an even stream": (Code.PROTOCOL, headers(2)),
    "a lower stream": (Code.PROTOCOL, headers(5) + headers(3)),
    "DATA on a skipped stream": (Code.STREAM_CLOSED, headers(5) + data(3, b"x")),
    "DATA on stream 0": (Code.PROTOCOL, data(0, b"x")),
    "HEADERS on stream 0": (Code.PROTOCOL, headers(0)),
    "PRIORITY on stream 0": (Code.PROTOCOL, frame(Kind.PRIORITY, 0, bytes(5))),
    "RST_STREAM on stream 0": (Code.PROTOCOL, reset(0)),
    "SETTINGS on a stream": (Code.PROTOCOL, frame(Kind.SETTINGS, 1)),
    "PING on a stream": (Code.PROTOCOL, frame(Kind.PING, 1, bytes(8))),
    "GOAWAY on a stream": (Code.PROTOCOL, frame(Kind.GOAWAY, 1, bytes(8))),
    "PUSH_PROMISE": (Code.PROTOCOL, OPEN + frame(Kind.PUSH_PROMISE, 1, number(2) + block(GET),
                                                 END_HEADERS)),
    "too much padding": (Code.PROTOCOL, OPEN + frame(Kind.DATA, 1, b"\x06test", PADDED)),
    "DATA inside a header block": (Code.PROTOCOL, UNFINISHED + data(1, b"x")),
    "HEADERS inside a header block": (Code.PROTOCOL, UNFINISHED + headers(3)),
    "an extension inside a header block": (Code.PROTOCOL, UNFINISHED + frame(0x16, 0, bytes(8))),
    "large DATA": (Code.FRAME_SIZE, OPEN + data(1, bytes(16385))),
    "large HEADERS": (Code.FRAME_SIZE, frame(Kind.HEADERS, 1, bytes(20000), END_HEADERS)),
    "short RST_STREAM": (Code.FRAME_SIZE, OPEN + frame(Kind.RST_STREAM, 1, bytes(3))),
    "short SETTINGS": (Code.FRAME_SIZE, frame(Kind.SETTINGS, 0, bytes(3))),
    "short PING": (Code.FRAME_SIZE, frame(Kind.PING, 0, bytes(6))),
    "short WINDOW_UPDATE": (Code.FRAME_SIZE, frame(Kind.WINDOW_UPDATE, 0, bytes(3))),
    "an ACK with a payload": (Code.FRAME_SIZE, frame(Kind.SETTINGS, 0, bytes(6), http2.ACK)),
    "a bad push setting": (Code.PROTOCOL, settings({Setting.PUSH: 2})),
    "a bad frame size setting": (Code.PROTOCOL, settings({Setting.FRAME_SIZE: 100})),
    "a bad window setting": (Code.FLOW_CONTROL, settings({Setting.WINDOW: 1 << 31})),
    "an empty WINDOW_UPDATE": (Code.PROTOCOL, window(0, 0)),
    "an overflowing window": (Code.FLOW_CONTROL, window(0, 2**31 - 1)),
    "index 0": (Code.COMPRESSION, frame(Kind.HEADERS, 1, b"\x80", END_HEADERS | END_STREAM)),
    "a cut header block": (Code.COMPRESSION, frame(Kind.HEADERS, 1, b"\x40", END_HEADERS)),
}

STREAM_ERRORS = {
    "an upper-case name": headers(1, [*GET, ("X-A", "b")]),
    "a line break in a value": headers(1, [*GET, ("x-a", "b\r\nx-b: c")]),
    "a space in a name": headers(1, [*GET, ("x a", "b")]),
    "a space round a value": headers(1, [*GET, ("x-a", " b")]),
    "a space in the path": headers(1, request_fields("/ HTTP/1.1")),
    "a space in the method": headers(1, request_fields("/", "GET /x")),
    "an empty path": headers(1, request_fields("")),
    "no method": headers(1, GET[1:]),
    "two paths": headers(1, [*GET, (":path", "/")]),
    "an unknown pseudo-field": headers(1, [*GET, (":x", "y")]),
    "a response's pseudo-field": headers(1, [*GET, (":status", "200")]),
    "a late pseudo-field": headers(1, [("x-a", "b"), *GET]),
    "Connection": headers(1, [*GET, ("connection", "close")]),
    "Transfer-Encoding": headers(1, [*POST, ("transfer-encoding", "chunked")]),
    "TE other than trailers": headers(1, [*GET, ("te", "gzip")]),
    "Host that differs": headers(1, [*GET, ("host", "other.test")]),
    "a length with no body": headers(1, [*POST, ("content-length", "3")]),
    "a body over its length": headers(1, [*POST, ("content-length", "1")], False) + data(1, b"xy"),
    "a body under its length": headers(1, [*POST, ("content-length", "3")], False) + data(1, b"x"),
    "a pseudo-field in trailers": OPEN + headers(1, [(":method", "GET")]),
    "trailers that do not end": OPEN + headers(1, [("x-a", "b")], end=False),
}

HARMLESS = {
    "an unknown frame": frame(0x16, 0, bytes(8)),
    "an unknown setting": frame(Kind.SETTINGS, 0, struct.pack(">HI", 0xff, 1)),
    "PRIORITY on a later stream": frame(Kind.PRIORITY, 9, bytes(5)),
    "frames on a closed stream": OPEN + reset(1, 0xff) + window(1, 1) + reset(1)
    + frame(Kind.PRIORITY, 1, bytes(5)),
    "padding and priority": frame(Kind.HEADERS, 1, b"\x02" + bytes(5) + block(GET) + bytes(2),
                                  END_HEADERS | END_STREAM | PADDED | HAS_PRIORITY),
    "DATA in flight when weft reset the stream":
        headers(1, [*POST, ("x a", "b")], end=False) + data(1, b"x"),
}


@pytest.mark.parametrize("case", CONNECTION_ERRORS)
def test_a_connection_error_gets_its_code_and_a_close(launch, case):
    code, frames = CONNECTION_ERRORS[case]
    peer = http2.client(launch.command("origin").connect())
    peer.send(frames)
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == code
    peer.connection.read_until_closed()


@pytest.mark.parametrize("late", [data(1, b"x"), headers(1)], ids=["DATA", "HEADERS"])
def test_a_frame_on_a_finished_stream_is_an_error(launch, late):
    peer = http2.client(launch.command("origin").connect())
    peer.send(headers(1))
    peer.finish(1)
    peer.send(late)
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == Code.STREAM_CLOSED


@pytest.mark.parametrize("case", STREAM_ERRORS)
def test_a_malformed_request_is_reset_alone_and_never_forwarded(proxied, case):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(STREAM_ERRORS[case] + headers(3, request_fields("/good")))
    assert peer.rejection(1) == Code.PROTOCOL
    if peer.goaway:
        weft.connect().send(b"GET /good HTTP/1.0\r\n\r\n")
    assert server.accept().read_head().target == "/good"


@pytest.mark.parametrize("case", HARMLESS)
def test_odd_but_legal_frames_do_no_harm(launch, case):
    peer = http2.client(launch.command("origin").connect())
    peer.send(HARMLESS[case] + headers(3))
    assert peer.finish(3).body == b"Hello, World!"


def test_an_overflowing_stream_window_resets_the_stream(launch):
    peer = http2.client(launch.command("origin").connect())
    peer.send(OPEN + window(1, 2**31 - 1))
    assert peer.rejection(1) == Code.FLOW_CONTROL


def test_frames_may_arrive_a_byte_at_a_time(launch):
    peer = http2.Peer(launch.command("origin").connect())
    for byte in (http2.PREFACE + settings({}) + headers(1, request_fields("/echo", "POST"), False)
                 + data(1, b"abc")):
        peer.send(bytes([byte]))
    assert peer.finish(1).body == b"abc"


def test_the_clients_window_is_obeyed_as_it_changes(launch):
    peer = http2.client(launch.command("origin").connect(), {Setting.WINDOW: 3})
    peer.send(headers(1))
    peer.until(lambda: peer[1].body)
    peer.send(settings({Setting.WINDOW: 2}) + window(1, 2))
    peer.until(lambda: len(peer[1].body) > 3)
    peer.round_trip()
    assert peer[1].body == b"Hell"


def test_a_stream_over_the_limit_is_refused_alone(launch):
    peer = http2.client(launch.command("origin").connect())
    ids = range(1, 2 * peer.settings[Setting.MAX_STREAMS] + 2, 2)
    peer.send(b"".join(headers(id, POST, end=False) for id in ids))
    assert peer.finish(ids[-1]).reset == Code.REFUSED_STREAM
    peer.send(data(ids[-1], b"") + data(1, b""))
    assert peer.finish(1).status == 200
    peer.send(headers(ids[-1] + 2))
    assert peer.finish(ids[-1] + 2).status == 200


@pytest.mark.parametrize("size, status", [(60_000, 200), (70_000, 431)])
def test_a_large_head_passes_and_a_larger_one_gets_431(launch, size, status):
    peer = http2.client(launch.command("origin").connect())
    peer.send(headers(1, [*GET, ("x-a", "a" * (size // 2)), ("x-b", "b" * (size // 2))]))
    assert peer.finish(1).status == status
    peer.send(headers(3))
    assert peer.finish(3).status == 200


@pytest.mark.parametrize("size, more, status", [(60_000, 1, 200), (65_500, 1, 414),
                                                (60_000, 6000, 414), (20_000, 50_000, 431)])
def test_a_head_that_is_too_large_for_its_target_gets_414(launch, size, more, status):
    peer = http2.client(launch.command("origin").connect())
    peer.send(headers(1, request_fields("/" + "a" * size, "GET", ("x-a", "b" * more)))
              + headers(3))
    assert (peer.finish(1).status, peer.finish(3).status) == (status, 200)


def test_data_in_flight_at_many_resets_does_not_end_the_connection(launch):
    peer = http2.client(launch.serve({"routes": [{"respond": {"status": 403}}]}).connect())
    ids = range(1, 200, 2)
    peer.send(b"".join(headers(id, POST, end=False) for id in ids))
    peer.until(lambda: all(peer[id].reset is not None for id in ids))
    peer.send(b"".join(data(id, b"late", end=False) * 200 for id in ids) + headers(201))
    assert (peer.finish(201).status, peer.goaway) == (403, None)


def test_a_small_block_that_decodes_to_megabytes_ends_the_connection(launch):
    peer = http2.client(launch.command("origin").connect())
    stored = b"\x40\x01a\x7f\xb9\x16" + b"v" * 3000
    peer.send(frame(Kind.HEADERS, 1, block(GET) + stored + b"\xbe" * 5000, END_HEADERS))
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == Code.CALM


@pytest.mark.parametrize("provoke", [
    lambda id: headers(id, SLOW) + reset(id),
    lambda id: headers(id, SLOW, end=False) + headers(id, [("x a", "b")]),
], ids=["received", "sent"])
def test_endless_resets_end_the_connection(launch, provoke):
    peer = http2.client(launch.command("origin").connect())
    for first in range(1, 20_000, 100):
        peer.send(b"".join(provoke(id) for id in range(first, first + 100, 2)))
        peer.send(frame(Kind.PING, 0, bytes(8)))
        peer.until(lambda: peer.pongs > first // 100 or peer.goaway is not None)
        if peer.goaway is not None:
            break
    assert peer.goaway == Code.CALM and first > 1800


def test_idle_and_unfinished_connections_time_out(launch):
    weft = launch.serve({"listeners": [{"timeouts": {"keepalive": "800ms"}},
                                       {"timeouts": {"head": "200ms"}}],
                         "routes": [{"origin": True}]})
    idle, unfinished = http2.client(weft.connect(0)), http2.client(weft.connect(1))
    idle.send(headers(1, request_fields("/?delay=1s")))
    unfinished.send(UNFINISHED)
    assert idle.finish(1).status == 200
    for peer in (idle, unfinished):
        peer.until(lambda: peer.goaway is not None)
        assert peer.goaway == Code.NO_ERROR


def test_an_idle_connection_holds_no_fiber_and_still_serves(launch):
    weft = launch.command("origin")
    fibers = weft.metrics().total("weft_sched_fibers")
    peers = [http2.client(weft.connect()) for _ in range(20)]
    weft.await_metric("weft_sched_fibers", fibers)
    for peer in peers:
        peer.send(headers(1))
        assert peer.finish(1).status == 200


def test_a_listener_can_insist_on_one_protocol(launch):
    weft = launch.serve({"listeners": [{"protocol": "http1"}, {"protocol": "h2"}],
                         "routes": [{"origin": True}]})
    assert weft.connect(0).ask(http2.PREFACE).status == 505
    peer = http2.Peer(weft.connect(1))
    peer.send(b"GET / HTTP/1.1\r\nHost: weft.test\r\n\r\n")
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == Code.PROTOCOL
