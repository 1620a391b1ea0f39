"""A bad upstream gets the client 502 and the cause, or a response that is visibly cut short."""

import pytest

from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.ports import free_port
from support.upstream import replies

PROTOCOL = "http_protocol_error"

BAD_HEADS = {
    "nothing": ("connection_terminated", b""),
    "half a head": ("http_response_incomplete", b"HTTP/1.1 200 OK\r\nX-Half"),
    "not HTTP": (PROTOCOL, b"220 mail.test ready\r\n"),
    "version 2": (PROTOCOL, head("HTTP/2.0 200 OK")),
    "short status": (PROTOCOL, head("HTTP/1.1 20 OK")),
    "status out of range": (PROTOCOL, response(999)),
    "unasked upgrade": (PROTOCOL, response(101, "Connection: upgrade", "Upgrade: x", body=None)),
    "space before colon": (PROTOCOL, response(200, "X-A : 1")),
    "CR in value": (PROTOCOL, response(200, "X-A: 1\rSet-Cookie: a=b")),
    "NUL in value": (PROTOCOL, response(200, "X-A: 1\x002")),
    "two lengths": (PROTOCOL, response(200, "Content-Length: 1")),
    "negative length": (PROTOCOL, response(200, "Content-Length: -1", body=None)),
    "length and chunked": (PROTOCOL, response(200, CHUNKED, body=last_chunk())),
    "unknown coding": ("http_response_transfer_coding",
                       response(200, "Transfer-Encoding: gzip, chunked", body=None) + last_chunk()),
    "head too large": ("http_response_header_section_size", response(200, "X-A: " + "a" * 66000)),
}

BAD_BODIES = {
    "short of its length": ("Content-Length: 9", b"", b""),
    "no last chunk": (CHUNKED, chunk("half"), b""),
    "half a chunk": (CHUNKED, chunk("half"), b"9\r\nab"),
    "half the trailers": (CHUNKED, chunk("half"), b"0\r\nX-Sum: 1\r\n"),
    "malformed chunk": (CHUNKED, chunk("half"), b"zz\r\n" + last_chunk()),
}


@pytest.mark.parametrize("error, answer", BAD_HEADS.values(), ids=BAD_HEADS)
def test_bad_head_gets_502_with_its_cause(proxied, error, answer):
    weft, _ = proxied(replies(answer, close=True))
    client = weft.connect()
    for _ in range(2):
        reply = client.ask()
        assert (reply.status, reply.proxy_error) == (502, error)
    weft.await_metric("weft_request_errors_total", 2, route="all", error=error)


def test_head_of_64_kib_is_not_too_large(proxied):
    value = "a" * ((64 << 10) - len(response(200, "X-A: ", body="")))
    weft, _ = proxied(replies(response(200, f"X-A: {value}", body="")))
    assert weft.ask().get("X-A") == value


def test_refused_connection_is_named_without_giving_the_address_away(launch):
    port = free_port()
    reply = launch.proxy(f"127.0.0.1:{port}").ask()
    assert (reply.status, reply.proxy_error) == (502, "connection_refused")
    assert str(port) not in str(reply)


def test_error_in_answer_to_head_has_no_body(launch):
    client = launch.proxy(f"127.0.0.1:{free_port()}").connect()
    assert client.ask(request("HEAD /", "Connection: close")).status == 502
    assert client.read_until_closed() == b""


def test_reset_counts_as_a_terminated_connection(proxied):
    weft, _ = proxied(lambda peer, _: peer.reset())
    assert weft.ask().proxy_error == "connection_terminated"


def test_failure_after_an_interim_response_still_gets_502(proxied):
    weft, _ = proxied(replies(response(103, body=None), close=True))
    client = weft.connect()
    assert [client.ask().status, client.read().status] == [103, 502]


@pytest.mark.parametrize("framing, first, rest", BAD_BODIES.values(), ids=BAD_BODIES)
def test_broken_body_does_not_look_complete(proxied, framing, first, rest):
    weft, server = proxied()
    client = weft.connect()
    client.send(request())
    with server.accept() as peer:
        peer.read()
        peer.send(response(200, framing, body=None) + first)
        reply = client.read_head()
        peer.send(rest)
    assert reply.status == 200
    with pytest.raises((EOFError, ConnectionResetError)):
        client.read_body(reply)


def test_http_1_0_client_learns_of_a_broken_body_from_a_reset(proxied):
    weft, _ = proxied(replies(response(200, CHUNKED, body=None) + chunk("half"), close=True))
    with pytest.raises(ConnectionResetError):
        weft.ask(head("GET / HTTP/1.0"))


def test_request_that_reached_no_server_goes_to_the_next(launch, upstream):
    server = upstream(replies())
    client = launch.proxy(f"127.0.0.1:{free_port()}", server.address).connect()
    assert [client.ask(request("POST /", body="abc")).status for _ in range(4)] == [200] * 4
    assert [seen.body for seen in server.requests] == [b"abc"] * 4


def test_endless_interim_responses_get_502(proxied):
    weft, _ = proxied(replies(response(103, body=None) * 1000))
    client = weft.connect()
    client.send(request())
    while (reply := client.read()).status == 103:
        pass
    assert (reply.status, reply.proxy_error) == (502, PROTOCOL)
