"""What the proxy keeps, drops and adds in the head of a message."""

import pytest

from support.http1 import CHUNKED, head, last_chunk, request, response
from support.upstream import replies


def test_fields_keep_their_order_spelling_and_repeats(proxied):
    fields = [("X-b", "2"), ("ETAG", '"x"'), ("Set-Cookie", "a=1, b"), ("under_score", "1"),
              ("Set-Cookie", "c=3"), ("X-b", "1")]
    lines = [f"{name}: {value}" for name, value in fields]
    weft, server = proxied(replies(response(200, *lines)))
    reply = weft.ask(request("GET /", *lines))
    for message in (server.requests[0], reply):
        assert [field for field in message.fields if field in fields] == fields


@pytest.mark.parametrize("status", ["201 Made It", "302 Found", "418 ", "503 Busy", "599 Odd"])
def test_status_is_relayed_and_not_taken_for_a_failure(proxied, status):
    weft, server = proxied(replies(head(f"HTTP/1.1 {status}", "Content-Length: 2") + b"hi"))
    reply = weft.ask()
    assert reply.line.startswith(f"HTTP/1.1 {status}")
    assert (reply.body, reply.proxy_error, len(server.requests)) == (b"hi", None, 1)


def test_hop_by_hop_fields_go_no_further(proxied):
    private = ["Connection: X-One, x-two", "X-One: 1", "X-Two: 2", "Keep-Alive: timeout=9",
               "Proxy-Connection: keep-alive", "Upgrade: other/1"]
    weft, server = proxied(replies(response(200, *private, "X-Three: 3")))
    reply = weft.ask(request("GET /", *private, "X-Three: 3"))
    for message in (server.requests[0], reply):
        assert [line for line in private if message.values(line.split(":")[0])] == []
        assert message.get("X-Three") == "3"


def test_connection_options_cannot_remove_what_the_proxy_relies_on(proxied):
    weft, server = proxied(replies())
    weft.ask(request("POST /", "Connection: Host, Content-Length, X-Forwarded-For", body="abc"))
    [seen] = server.requests
    assert (seen.get("Host"), seen.body) == ("weft.test", b"abc")
    assert seen.get("X-Forwarded-For") == "127.0.0.1"


def test_upstream_is_told_who_asked_and_how(proxied):
    weft, server = proxied(replies())
    weft.ask(request(host="Shop.test:8000"))
    [seen] = server.requests
    assert seen.get("Host") == seen.get("X-Forwarded-Host") == "Shop.test:8000"
    assert (seen.get("X-Forwarded-For"), seen.get("X-Forwarded-Proto")) == ("127.0.0.1", "http")


def test_client_cannot_forge_where_it_came_from(proxied):
    weft, server = proxied(replies())
    weft.ask(request("GET /", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2",
                     "X-Forwarded-Proto: https", "X-Forwarded-Host: forged.test"))
    [seen] = server.requests
    assert seen.get("X-Forwarded-For") == "127.0.0.1"
    assert (seen.get("X-Forwarded-Proto"), seen.get("X-Forwarded-Host")) == ("http", "weft.test")


@pytest.mark.parametrize("url, target", [("http://real.test/a?b", "/a?b"),
                                         ("http://real.test", "/"), ("HTTP://real.test?b", "/?b")])
def test_absolute_target_is_split_and_overrides_host(proxied, url, target):
    weft, server = proxied(replies())
    assert weft.ask(request(f"GET {url}")).status == 200
    assert (server.requests[0].target, server.requests[0].get("Host")) == (target, "real.test")


@pytest.mark.parametrize("method, status, fields, length", [
    ("HEAD", 200, ["Content-Length: 1234"], "1234"),
    ("HEAD", 200, [CHUNKED], None),
    ("HEAD", 200, [], None),
    ("GET", 204, [], None),
    ("GET", 304, ["Content-Length: 1234"], "1234"),
    ("GET", 304, [], None),
])
def test_response_without_a_body_leaves_both_connections_usable(proxied, method, status, fields,
                                                                length):
    weft, server = proxied(replies(response(status, *fields, body=None)))
    client = weft.connect()
    for _ in range(2):
        reply = client.ask(request(f"{method} /"))
        assert (reply.status, reply.get("Content-Length")) == (status, length)
    assert len(server.connections) == 1


def test_empty_request_bodies_keep_their_framing(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    for data in (request(), request("POST /", body=""), request("PUT /", CHUNKED) + last_chunk()):
        assert client.ask(data).status == 200
    get, post, put = server.requests
    assert (get.get("Content-Length"), get.get("Transfer-Encoding")) == (None, None)
    assert (post.get("Content-Length"), put.body) == ("0", b"")


def test_interim_responses_are_relayed_as_they_come(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request())
    peer = server.accept()
    peer.read()
    peer.send(response(103, "Link: </a.js>", body=None))
    assert client.read().get("Link") == "</a.js>"
    peer.send(response(102, body=None) + response(103, body=None) + response())
    assert [client.read().status for _ in range(3)] == [102, 103, 200]


def test_expectation_is_for_the_upstream_to_grant(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("PUT /", "Expect: 100-continue", "Content-Length: 4"))
    peer = server.accept()
    seen = peer.read_head()
    assert seen.get("Expect") == "100-continue"
    peer.send(response(100, body=None))
    assert client.read().status == 100
    client.send("data")
    assert peer.read_body(seen).body == b"data"
    peer.send(response(201))
    assert client.read().status == 201


def test_refused_expectation_ends_the_connection_without_asking_for_the_body(proxied):
    weft, _ = proxied(lambda peer, _: peer.send(response(403)))
    client = weft.connect()
    reply = client.ask(request("PUT /", "Expect: 100-continue", "Content-Length: 4"))
    assert (reply.status, reply.get("Connection")) == (403, "close")
    assert client.read_until_closed() == b""


def test_client_need_not_wait_for_continue(proxied):
    weft, server = proxied(replies())
    assert weft.ask(request("PUT /", "Expect: 100-continue", body="data")).status == 200
    assert server.requests[0].body == b"data"
