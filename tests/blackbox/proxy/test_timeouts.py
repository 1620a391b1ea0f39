"""Every wait has a limit, and none of them cuts a transfer that keeps moving."""

import select
import socket
import time

import pytest

from support.flood import Flood
from support.http1 import CHUNKED, chunk, connect, last_chunk, request, response
from support.upstream import echoes, replies, stalls
from support.waiting import PATIENCE

ENDLESS = 1 << 40


def brief(*names):
    return {"timeouts": dict.fromkeys(names, "200ms")}


@pytest.mark.parametrize("sent, failures", [(b"", 0), (b"\x16\x03\x01\x02\x00\x01", 1)],
                         ids=["nothing", "a part"])
def test_handshake_must_finish_in_time(proxied, sent, failures):
    weft, _ = proxied(listener={"tls": {"self_signed": True}, **brief("handshake")})
    client = weft.connect()
    client.send(sent)
    client.read_until_closed()
    weft.await_metric("weft_tls_handshake_failures_total", failures)


def test_client_that_never_speaks_is_closed(proxied):
    weft, _ = proxied(listener=brief("head"))
    assert weft.connect().read_until_closed() == b""


@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_dripping_does_not_extend_the_time_for_a_head(proxied, earlier_requests):
    weft, server = proxied(replies(), listener=brief("head"))
    client = weft.connect()
    for _ in range(earlier_requests):
        client.ask()
    client.send("GET / HTTP/1.1\r\nHost: a\r\nX-Slow: ")
    give_up = time.monotonic() + PATIENCE
    while not select.select([client.socket], [], [], 0.02)[0]:
        assert time.monotonic() < give_up
        client.send("z")
    assert (client.read().status, client.read_until_closed()) == (408, b"")
    assert len(server.requests) == earlier_requests


@pytest.mark.threads
def test_idle_connection_is_closed_in_silence(proxied):
    weft, _ = proxied(replies(), listener=brief("keepalive"))
    client, start = weft.connect(), time.monotonic()
    client.ask()
    assert client.read_until_closed() == b""
    assert time.monotonic() - start > 0.19


def test_time_for_a_head_starts_with_its_first_byte(proxied):
    weft, _ = proxied(replies(), listener=brief("head"))
    client = weft.connect()
    client.ask()
    time.sleep(0.3)
    assert client.ask().status == 200


def test_connecting_has_a_limit(launch):
    # Once its backlog is full, a listener drops each SYN.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        port = full.getsockname()[1]
        with connect(port):
            reply = launch.proxy(f"127.0.0.1:{port}", route=brief("connect")).ask()
    assert (reply.status, reply.proxy_error) == (504, "connection_timeout")


def test_limit_on_connecting_covers_the_handshake(launch, upstream):
    reply = launch.proxy(f"https://{upstream().address}", route=brief("connect")).ask()
    assert (reply.status, reply.proxy_error) == (504, "connection_timeout")


@pytest.mark.threads
@pytest.mark.parametrize("body", [None, "whole"])
@pytest.mark.parametrize("answered", [b"", b"HTTP/1.1 200 OK\r\nX-Half"], ids=["nothing", "a part"])
def test_upstream_must_answer_in_time(proxied, body, answered):
    weft, _ = proxied(replies(answered), route=brief("response"))
    reply = weft.ask(request("PUT /", body=body))
    assert (reply.status, reply.proxy_error) == (504, "http_response_timeout")


def test_time_to_answer_starts_at_the_end_of_the_upload(proxied):
    weft, _ = proxied(stalls, route=brief("response"))
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("a"))
    assert not select.select([client.socket], [], [], 0.3)[0]
    assert client.ask(last_chunk()).proxy_error == "http_response_timeout"


def test_client_that_pauses_in_its_body_gets_408(proxied):
    weft, _ = proxied(echoes, route=brief("idle"))
    client = weft.connect()
    assert client.ask(request("POST /", "Content-Length: 9") + b"half").status == 408
    assert client.read_until_closed() == b""


def test_upstream_that_pauses_in_its_body_is_cut_off(proxied):
    weft, _ = proxied(replies(response(200, CHUNKED, body=None) + chunk("a")), route=brief("idle"))
    with pytest.raises((EOFError, ConnectionResetError)):
        weft.ask()
    weft.await_metric("weft_request_errors_total", 1, error="connection_read_timeout")


def test_upstream_that_stops_reading_gets_the_client_504(proxied):
    weft, _ = proxied(route=brief("idle"))
    client = weft.connect()
    client.send(request("POST /", f"Content-Length: {ENDLESS}"))
    Flood(client, 128 << 20)
    reply = client.read()
    assert (reply.status, reply.proxy_error) == (504, "connection_write_timeout")


def test_client_that_stops_reading_is_cut_off(launch):
    origin = launch.command("origin")
    weft = launch.proxy(origin.url, route=brief("idle"))
    weft.connect().send(request("GET /?size=1GiB"))
    weft.await_metric("weft_request_errors_total", 1, error="client_stalled")
    origin.await_metric("weft_requests_in_flight", 0)


def test_slow_but_steady_transfer_outlasts_every_timeout(proxied):
    limit = "500ms"
    weft, server = proxied(listener={"timeouts": {"head": limit, "keepalive": limit}},
                           route={"timeouts": {"connect": limit, "response": limit, "idle": limit}})

    def drip(connection):
        for _ in range(14):
            connection.send(chunk("a"))
            time.sleep(0.05)
        connection.send(last_chunk())

    client = weft.connect()
    client.send(request("POST /", CHUNKED))
    drip(client)
    peer = server.accept()
    assert peer.read().body == b"a" * 14
    peer.send(response(200, CHUNKED, body=None))
    drip(peer)
    assert client.read().body == b"a" * 14


def test_the_response_timeout_waits_for_an_upload_that_is_being_read(proxied):
    size, step = 3 << 20, 64 << 10

    def reads_steadily(connection, _):
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, step)
        for _ in range(size // step):
            connection.read_exactly(step)
            time.sleep(0.04)
        connection.send(response())

    weft, _ = proxied(reads_steadily, route={"timeouts": {"response": "700ms"}})
    assert weft.ask(request("POST /", body=bytes(size))).status == 200
