"""When connections are kept, reused and closed, on either side of the proxy."""

import socket

import pytest

from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.upstream import echoes, replies
from support.waiting import eventually


def dies_when_reused():
    """Like a server whose keep-alive timeout ends just as the next request arrives."""
    used = set()

    def script(peer, seen):
        peer.read_body(seen)
        if peer in used:
            peer.close()
        else:
            used.add(peer)
            peer.send(response(body=seen.body))
    return script


@pytest.mark.threads
def test_pipelined_requests_are_answered_in_order(proxied):
    weft, _ = proxied(echoes)
    client = weft.connect()
    client.send(b"".join(request("POST /", body=f"{n}") if n % 2 else
                         request("POST /", CHUNKED) + chunk(f"{n}") + last_chunk()
                         for n in range(200)))
    assert [int(client.read().body) for _ in range(200)] == list(range(200))


def test_request_that_arrives_during_another_is_not_lost(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("GET /first"))
    peer = server.accept()
    peer.read()
    client.send(request("GET /second"))
    peer.send(response())
    assert peer.read().target == "/second"


def test_nothing_after_connection_close_is_served(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    reply = client.ask(request("GET /last", "Connection: close") + request("GET /more"))
    assert (reply.get("Connection"), client.read_until_closed()) == ("close", b"")
    assert [seen.target for seen in server.requests] == ["/last"]


def test_one_upstream_connection_serves_client_after_client(proxied):
    weft, server = proxied(replies())
    for _ in range(20):
        assert weft.ask(request("GET /", "Connection: close")).status == 200
    assert len(server.connections) == 1


@pytest.mark.parametrize("answer, close", [
    (response(200, "Connection: close"), False),
    (head("HTTP/1.0 200 OK", "Content-Length: 2") + b"ok", False),
    (head("HTTP/1.0 200 OK") + b"ok", True),
    (head("HTTP/1.1 200 OK") + b"ok", True),
    (response() + response(body="stray"), False),
], ids=["close", "1.0", "1.0 unsized", "1.1 unsized", "stray response"])
def test_spent_upstream_connection_is_dropped_and_the_clients_kept(proxied, answer, close):
    weft, server = proxied(replies(answer, close))
    client = weft.connect()
    assert [client.ask().body for _ in range(3)] == [b"ok"] * 3
    assert len(server.connections) == 3


@pytest.mark.parametrize("spoil", [lambda peer: peer.close(), lambda peer: peer.reset(),
                                   lambda peer: peer.send(response(408))],
                         ids=["closed", "reset", "stray response"])
def test_post_avoids_a_connection_that_was_spoiled_while_idle(proxied, spoil):
    weft, server = proxied()
    client = weft.connect()
    for _ in range(2):
        client.send(request("POST /", body="x"))
        peer = server.accept()
        peer.read()
        peer.send(response())
        assert client.read().status == 200
        spoil(peer)


@pytest.mark.parametrize("method", ["GET", "DELETE", "OPTIONS"])
def test_idempotent_request_is_sent_again_when_a_reused_connection_dies(proxied, method):
    weft, server = proxied(dies_when_reused())
    client = weft.connect()
    assert [client.ask(request(f"{method} /")).status for _ in range(3)] == [200] * 3
    assert len(server.requests) == 5


@pytest.mark.parametrize("method, body", [("POST", "x"), ("POST", None), ("PATCH", "x")])
def test_other_requests_are_never_sent_twice(proxied, method, body):
    weft, server = proxied(dies_when_reused())
    client = weft.connect()
    client.ask()
    assert client.ask(request(f"{method} /", body=body)).status == 502
    assert [seen.method for seen in server.requests] == ["GET", method]


def test_request_is_not_repeated_when_a_new_connection_dies(proxied):
    weft, server = proxied(replies(b"", close=True))
    assert (weft.ask().status, len(server.requests)) == (502, 1)


@pytest.mark.parametrize("pool", [{"idle_timeout": "100ms"}, {"max_idle": 0}], ids=str)
def test_pool_lets_idle_connections_go(proxied, pool):
    weft, server = proxied(replies(), upstream={"pool": pool})
    assert weft.ask().status == 200
    eventually(lambda: server.connections[0].socket.fileno() < 0, "the connection to close")


def test_http_1_0_client_needs_no_host_and_is_closed_after_one_response(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    assert client.ask(head("GET / HTTP/1.0")).body == b"ok"
    assert client.read_until_closed() == b""
    assert server.requests[0].line == "GET / HTTP/1.1" and server.requests[0].get("Host")


def test_http_1_0_client_may_ask_for_keep_alive(proxied):
    weft, _ = proxied(replies())
    client = weft.connect()
    for _ in range(2):
        reply = client.ask(head("GET / HTTP/1.0", "Connection: Keep-Alive"))
        assert (reply.get("Connection"), reply.body) == ("keep-alive", b"ok")


def test_http_1_0_client_gets_neither_chunks_nor_interim_responses(proxied):
    weft, _ = proxied(replies(response(103, body=None) + response(200, CHUNKED, body=None) +
                              chunk("one") + chunk("two") + last_chunk("X-Sum: 7")))
    reply = weft.ask(head("GET / HTTP/1.0", "Connection: keep-alive"))
    assert (reply.status, reply.get("Transfer-Encoding"), reply.body) == (200, None, b"onetwo")


def test_listener_can_serve_clients_that_half_close(launch):
    weft = launch.proxy(launch.command("origin").url, listener={"half_close": True})
    client = weft.connect()
    client.send(request("GET /?delay=100ms") * 2)
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.read().status for _ in range(2)] == [200, 200]
    assert client.read_until_closed() == b""


@pytest.mark.parametrize("size", [10, 40000])
def test_body_of_a_repeated_request_is_sent_whole(proxied, size):
    weft, _ = proxied(dies_when_reused())
    client, body = weft.connect(), b"0123456789" * (size // 10)
    assert [client.ask(request("PUT /", body=body)).body for _ in range(3)] == [body] * 3


def test_response_is_not_held_back_for_the_pipelined_request_after_it(launch):
    client = launch.command("origin").connect()
    assert client.ask(request() + request("GET /?fault=hang")).status == 200
