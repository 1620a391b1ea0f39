"""Large responses of known length, which pass between cleartext sockets without being copied."""

import random

import pytest

from support.http1 import head, request, response
from support.upstream import replies
from support.waiting import eventually

BODY = random.Random(1).randbytes(3_000_001)
HEAD = head("HTTP/1.1 200 OK", f"Content-Length: {len(BODY)}")


def fetch_six(proxied):
    weft, server = proxied(replies(response(body=BODY)))
    client = weft.connect()
    client.send(request() * 6)
    assert all(client.read().body == BODY for _ in range(6))
    return server


def test_every_byte_arrives_and_both_connections_are_used_again(proxied):
    assert len(fetch_six(proxied).connections) == 1


@pytest.mark.threads
def test_every_byte_arrives_when_the_request_moves_between_workers(proxied):
    """A connection joins the pool of the worker that finished with it, so their number varies."""
    fetch_six(proxied)


def test_a_body_that_is_cut_short_is_blamed_on_the_upstream(proxied):
    weft, _ = proxied(replies(HEAD + BODY[:1_000_000], close=True))
    client = weft.connect()
    client.send(request())
    with pytest.raises((EOFError, ConnectionResetError)):
        client.read()
    weft.await_metric("weft_upstream_attempts_total", 1, result="failure")


def test_a_client_that_leaves_takes_the_upstream_and_the_pipe_with_it(proxied):
    weft, server = proxied()
    sockets, pipes = weft.descriptors_of("socket"), weft.descriptors_of("pipe")
    client = weft.connect()
    client.send(request())
    far = server.accept()
    far.read()
    far.send(HEAD + BODY[:100_000])
    client.read_head()
    assert client.read_exactly(100_000) == BODY[:100_000]
    client.close()
    assert far.read_until_closed() == b""
    eventually(lambda: weft.descriptors_of("socket") <= sockets, "the sockets to close")
    eventually(lambda: weft.descriptors_of("pipe") <= pipes, "the pipe to close")
