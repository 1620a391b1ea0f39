"""How HTTP/2 messages end: with no window left, with trailers, early, or with nobody reading."""

import fcntl
import termios

import pytest

from support import http2
from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.http2 import Code, Kind, Setting, data, frame, headers, number, request_fields
from support.waiting import settled

H2 = {"protocol": "h2"}
FIRST_CONNECTION_WINDOW = 65535
WITH_LENGTH = [(":status", "200"), ("content-length", "2")]
SUM = [("x-sum", "2")]

either_ending = pytest.mark.parametrize("trailers", [[], SUM], ids=["plain", "trailers"])


def ending(trailers):
    return last_chunk(*(f"{name}: {value}" for name, value in trailers))


@either_ending
@pytest.mark.parametrize("window, size", [(0, 0), (4, 4), (1 << 20, FIRST_CONNECTION_WINDOW)])
def test_a_response_ends_with_no_window_left(proxied, trailers, window, size):
    weft, server = proxied()
    peer = http2.client(weft.connect(), {Setting.WINDOW: window})
    peer.send(headers(1))
    (far := server.accept()).read_head()
    far.send(response(200, CHUNKED, body=None) + (chunk(bytes(size)) if size else b""))
    peer.until(lambda: peer[1].heads and len(peer[1].body) == size)
    far.send(ending(trailers))
    assert peer.finish(1).ended
    assert peer[1].heads[1:] == ([dict(trailers)] if trailers else [])


@either_ending
def test_a_request_ends_with_no_window_left(proxied, trailers):
    weft, server = proxied(upstream=H2)
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("four"))
    far = http2.server(server.accept(), {Setting.WINDOW: 4})
    far.until(lambda: far[1].body == b"four")
    client.send(ending(trailers))
    assert far.finish(1).ended
    assert far[1].heads[1:] == ([dict(trailers)] if trailers else [])


def ask_http2_upstream(proxied, asking):
    weft, server = proxied(upstream=H2)
    client = weft.connect()
    client.send(asking)
    far = http2.server(server.accept())
    far.finish(1)
    return client, far


@pytest.mark.parametrize("asked, announced", [(["TE: trailers"], []), ([], [("trailer", "x-sum")])],
                         ids=["asked for", "announced"])
def test_trailers_after_a_length_reach_an_http1_client(proxied, asked, announced):
    client, far = ask_http2_upstream(proxied, request("GET /", *asked))
    far.send(headers(1, WITH_LENGTH + announced, end=False))
    reply = client.read_head()
    far.send(data(1, b"ok", end=False) + headers(1, SUM))
    assert (client.read_body(reply).body, reply.trailers) == (b"ok", SUM)


def test_trailers_that_came_with_the_head_reach_an_http1_server(proxied):
    weft, server = proxied()
    http2.client(weft.connect()).send(
        headers(1, request_fields("/", "POST", ("content-length", "2")), end=False)
        + data(1, b"up", end=False) + headers(1, SUM))
    seen = server.accept().read()
    assert (seen.body, seen.trailers) == (b"up", SUM)


@pytest.mark.parametrize("asking, announced", [
    (request(), []), (b"GET / HTTP/1.0\r\n\r\n", [("trailer", "x-sum")]),
], ids=["none expected", "HTTP/1.0"])
def test_the_length_stays_where_no_trailers_can_follow(proxied, asking, announced):
    client, far = ask_http2_upstream(proxied, asking)
    far.send(headers(1, WITH_LENGTH + announced, end=False))
    assert client.read_head().get("Content-Length") == "2"


def test_trailers_with_names_that_weft_knows_pass_both_ways(proxied):
    known = [("server-timing", "db;dur=5"), ("proxy-status", "edge"), ("x-request-id", "7")]
    forged = [("x-forwarded-for", "192.0.2.1")]
    weft, server = proxied(upstream=H2)
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/", "POST"), end=False) + headers(1, known + forged))
    far = http2.server(server.accept())
    assert far.finish(1).heads[1] == dict(known)
    far.send(headers(1, [(":status", "200")], end=False) + headers(1, known))
    assert peer.finish(1).heads[1] == dict(known)


def test_a_status_below_100_is_not_relayed(proxied):
    client, far = ask_http2_upstream(proxied, request())
    far.send(headers(1, [(":status", "099")]))
    reply = client.read()
    assert (reply.status, reply.proxy_error) == (502, "http_protocol_error")


@pytest.mark.parametrize("late, code", [
    (data(1, b"xy"), Code.PROTOCOL),
    (headers(1, [(":method", "GET")]), Code.PROTOCOL),
    (frame(Kind.WINDOW_UPDATE, 1, number(2**31 - 1)), Code.FLOW_CONTROL),
], ids=["over its length", "bad trailers", "window overflow"])
def test_a_request_is_still_judged_just_after_its_early_answer(proxied, late, code):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/", "POST", ("content-length", "1")), end=False))
    (far := server.accept()).read_head()
    far.send(response(403))
    peer.finish(1)
    peer.send(late)
    assert peer.rejection(1) == code


def test_a_client_that_reads_nothing_cannot_pile_up_refusals(launch):
    weft = launch.command("origin")
    peer = http2.client(weft.connect(), {Setting.WINDOW: 1 << 30})
    peer.send(frame(Kind.WINDOW_UPDATE, 0, number(1 << 30))
              + headers(1, request_fields("/?size=1GiB")))
    peer.until(lambda: peer[1].body)
    settled(lambda: fcntl.ioctl(peer.connection.socket, termios.FIONREAD, bytes(4)))
    block = http2.block(request_fields("/?fault=hang"))
    flags = http2.END_HEADERS | http2.END_STREAM
    peer.send(b"".join(frame(Kind.HEADERS, id, block, flags) for id in range(3, 257, 2)))
    weft.await_metric("weft_requests_in_flight", 128)
    peer.send(b"".join(frame(Kind.HEADERS, id, block, flags) for id in range(257, 12_000, 2)))
    weft.await_metric("weft_request_errors_total", 128, error="client_closed")
