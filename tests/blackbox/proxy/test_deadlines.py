"""A request's deadline is enforced and passed on, and a client that leaves stops its work."""

import socket
import time

import pytest

from support.http1 import CHUNKED, chunk, request, response
from support.upstream import replies, stalls
from support.waiting import eventually


@pytest.mark.threads
@pytest.mark.parametrize("route, fields, error", [
    ({"deadline": "300ms"}, [], "deadline"),
    ({"deadline": "300ms"}, ["X-Timeout-Ms: 600000"], "deadline"),
    ({"deadline": "10m"}, ["X-Timeout-Ms: 300"], "client_deadline"),
    ({}, ["x-envoy-expected-rq-timeout-ms: 300"], "client_deadline"),
    ({}, ["X-Timeout-Ms: 600000", "grpc-timeout: 300m"], "client_deadline"),
], ids=str)
def test_earliest_deadline_ends_the_request_on_both_sides(proxied, route, fields, error):
    weft, server = proxied(route=route)
    client, start = weft.connect(), time.monotonic()
    client.send(request("GET /", *fields))
    peer = server.accept()
    assert 0 < int(peer.read().get("X-Timeout-Ms")) <= 300
    reply = client.read()
    assert time.monotonic() - start > 0.29
    assert (reply.status, reply.proxy_error) == (504, error)
    assert peer.read_until_closed() == b""
    weft.await_metric("weft_request_errors_total", 1, route="all", error=error)


def test_time_left_is_written_in_every_form_that_came_in(proxied):
    weft, server = proxied(replies(), route={"deadline": "20s"})
    weft.ask(request("GET /", "grpc-timeout: 1H", "x-envoy-expected-rq-timeout-ms: 90000"))
    [seen] = server.requests
    left = seen.get("X-Timeout-Ms")
    assert 10000 < int(left) <= 20000
    assert seen.get("x-envoy-expected-rq-timeout-ms") == left
    assert seen.get("grpc-timeout") == f"{left}m"


def test_request_without_a_deadline_is_given_none(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    client.ask(request("GET /", "X-Timeout-Ms: 9000"))
    client.ask()
    assert server.requests[1].get("X-Timeout-Ms") is None


@pytest.mark.parametrize("field", [
    "X-Timeout-Ms: soon", "X-Timeout-Ms: -1", "X-Timeout-Ms:", "X-Timeout-Ms: " + "9" * 30,
    "grpc-timeout: 1", "grpc-timeout: 1x", "x-envoy-expected-rq-timeout-ms: 0",
])
def test_timeout_that_is_no_number_in_range_is_ignored(proxied, field):
    weft, server = proxied(replies(), route={"deadline": "20s"})
    assert weft.ask(request("GET /", field)).status == 200
    assert 10000 < int(server.requests[0].get("X-Timeout-Ms")) <= 20000


@pytest.mark.parametrize("field", ["X-Timeout-Ms: 0", "grpc-timeout: 900u"])
def test_expired_request_is_not_sent_and_spares_the_next(proxied, field):
    weft, server = proxied(replies())
    client = weft.connect()
    assert client.ask(request("GET /late", field)).status == 504
    assert client.ask(request("GET /next")).status == 200
    assert [seen.target for seen in server.requests] == ["/next"]


def test_deadline_cuts_a_response_that_has_begun(launch):
    weft = launch.proxy(launch.command("origin").url, route={"deadline": "300ms"})
    client = weft.connect()
    client.send(request("GET /?chunks=1000&interval=20ms"))
    reply = client.read_head()
    assert reply.status == 200
    with pytest.raises((EOFError, ConnectionResetError)):
        client.read_body(reply)


def test_deadline_covers_the_upload(proxied):
    weft, _ = proxied(stalls, route={"deadline": "100ms"})
    assert weft.ask(request("POST /", "Content-Length: 9") + b"half").status == 504


def test_pooled_connection_outlives_the_deadline_of_the_request_that_made_it(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    assert client.ask(request("GET /", "X-Timeout-Ms: 400")).status == 200
    time.sleep(0.45)
    assert (client.ask().status, len(server.connections)) == (200, 1)


@pytest.mark.threads
@pytest.mark.parametrize("leave", [lambda client: client.close(), lambda client: client.reset(),
                                   lambda client: client.socket.shutdown(socket.SHUT_WR)],
                         ids=["close", "reset", "half-close"])
@pytest.mark.parametrize("sent, answered", [
    (request(), b""),
    (request() * 2, b""),
    (request("POST /", body="whole"), b""),
    (request("POST /", "Content-Length: 9") + b"half", b""),
    (request(), response(200, CHUNKED, body=None) + chunk("a")),
    (request("POST /", body="whole"), response(200, CHUNKED, body=None) + chunk("a")),
], ids=["waiting", "pipelined", "uploaded", "uploading", "downloading", "both"])
def test_client_that_leaves_cancels_the_upstreams_work(proxied, leave, sent, answered):
    weft, server = proxied()
    client = weft.connect()
    client.send(sent)
    peer = server.accept()
    peer.read_head()
    if answered:
        peer.send(answered)
        client.read_head()
    leave(client)
    peer.read_until_closed()
    weft.await_metric("weft_requests_in_flight", 0)
    eventually(lambda: weft.metrics().total("weft_request_errors_total", error="client_closed"))


def test_abandoned_upload_does_not_look_complete(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("half"))
    peer = server.accept()
    seen = peer.read_head()
    client.close()
    with pytest.raises((EOFError, ConnectionResetError)):
        peer.read_body(seen)
