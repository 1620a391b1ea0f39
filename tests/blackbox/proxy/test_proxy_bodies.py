"""Bodies stream through the proxy both ways at once, at the pace of the slower side."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.flood import Flood
from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.upstream import echoes, replies
from support.weft import SANITIZED

MIB = 1 << 20
FLOOD = 128 * MIB  # far more than the kernel's buffers hold


@pytest.mark.threads
def test_bodies_around_the_sizes_of_buffers_arrive_intact(proxied):
    weft, _ = proxied(echoes)
    client = weft.connect()
    for size in (2 ** power + step for power in (0, 12, 14, 16, 18, 21) for step in (-1, 0, 1)):
        body = random.Random(size).randbytes(size)
        assert client.ask(request("POST /", body=body)).body == body


@pytest.mark.threads
def test_chunks_and_trailers_pass_both_ways(proxied):
    pieces = [random.Random(n).randbytes(n * n) for n in range(1, 150)]
    body = b"".join(map(chunk, pieces)) + last_chunk("X-Sum: 7", "X-Empty:")
    weft, server = proxied(replies(response(200, CHUNKED, body=None) + body))
    client = weft.connect()
    for _ in range(2):
        reply = client.ask(request("POST /", CHUNKED, "TE: trailers") + body)
        for message in (server.requests[-1], reply):
            assert message.body == b"".join(pieces)
            assert message.trailers == [("X-Sum", "7"), ("X-Empty", "")]


def test_trailers_cannot_carry_fields_that_belong_in_the_head(proxied):
    weft, server = proxied(replies())
    trailers = last_chunk("Host: other.test", "X-Forwarded-For: 192.0.2.1", "X-Sum: 7")
    weft.ask(request("POST /", CHUNKED) + chunk("a") + trailers)
    assert server.requests[0].trailers == [("X-Sum", "7")]


def test_messages_may_arrive_byte_by_byte(proxied):
    def trickle(connection, data):
        for index in range(len(data)):
            connection.send(data[index:index + 1])
            time.sleep(0.001)

    body = chunk("ab") + b"A;x=y\r\n0123456789\r\n" + last_chunk("X-Sum: 7")
    weft, server = proxied()
    client = weft.connect()
    trickle(client, request("POST /", CHUNKED) + body)
    peer = server.accept()
    seen = peer.read()
    trickle(peer, response(200, CHUNKED, body=None) + body)
    for message in (seen, client.read()):
        assert (message.body, message.trailers) == (b"ab0123456789", [("X-Sum", "7")])


@pytest.mark.threads
@pytest.mark.parametrize("framing, frame, end", [(CHUNKED, chunk, last_chunk()),
                                                 ("Content-Length: 20", bytes, b"")],
                         ids=["chunked", "sized"])
def test_both_sides_can_take_turns_within_one_exchange(proxied, framing, frame, end):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("POST /", framing))
    peer = server.accept()
    upload = peer.pieces(peer.read_head())
    peer.send(response(200, framing, body=None))
    download = client.pieces(client.read_head())
    for turn in range(20):
        client.send(frame(bytes([turn])))
        peer.send(frame(next(upload)))
        assert next(download) == bytes([turn])
    client.send(end)
    assert list(upload) == []
    peer.send(end)
    assert list(download) == []


def test_upload_goes_on_after_the_head_of_the_response(launch):
    weft = launch.proxy(launch.command("origin").url)
    client, body = weft.connect(), random.Random(1).randbytes(24 * MIB)
    with ThreadPoolExecutor() as pool:
        pool.submit(client.send, request("POST /echo", body=body))
        assert client.read().body == body


@pytest.mark.parametrize("direction", ["upload", "download"])
def test_slow_reader_holds_back_the_sender_and_costs_no_memory(proxied, direction):
    weft, server = proxied()
    client = weft.connect()
    memory = weft.peak_memory()
    client.send(request("POST /", f"Content-Length: {FLOOD if direction == 'upload' else 0}"))
    peer = server.accept()
    sender, reader, message = client, peer, peer.read_head()
    if direction == "download":
        peer.send(response(200, f"Content-Length: {FLOOD}", body=None))
        sender, reader, message = peer, client, client.read_head()

    assert Flood(sender, FLOOD).await_blocked() < FLOOD / 2
    assert sum(map(len, reader.pieces(message))) == FLOOD
    assert SANITIZED or weft.peak_memory() - memory < 16 * MIB


@pytest.mark.skipif(SANITIZED, reason="too slow under a sanitizer")
def test_body_may_be_larger_than_32_bits_can_count(launch):
    size = (4 << 30) + 12345
    weft = launch.proxy(launch.command("origin").url)
    client = weft.connect()
    client.send(request(f"GET /?size={size}"))
    reply = client.read_head()
    assert reply.get("Content-Length") == str(size)
    assert sum(map(len, client.pieces(reply))) == size
    assert client.ask().body == b"Hello, World!"


@pytest.mark.threads
@pytest.mark.parametrize("then", ["stops reading", "closes"])
def test_early_response_reaches_a_client_that_is_still_sending(proxied, then):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("POST /", f"Content-Length: {FLOOD}"))
    peer = server.accept()
    peer.read_head()
    Flood(client, FLOOD).await_blocked()
    peer.send(response(413, "Connection: close", body="too much"))
    if then == "closes":
        peer.close()
    reply = client.read()
    assert (reply.status, reply.body) == (413, b"too much")
    assert client.read_until_closed() == b""


def test_close_lingers_for_a_client_that_reads_only_after_sending(launch):
    weft = launch.serve({"routes": [{"respond": {"status": 403, "body": "no"}}]})
    assert weft.ask(request("POST /", body=bytes(16 * MIB))).body == b"no"


def test_unread_body_is_never_taken_for_a_request(proxied):
    hidden = request("GET /hidden")
    weft, server = proxied(lambda peer, _: peer.send(response(403)))
    client = weft.connect()
    assert client.ask(request("POST /", f"Content-Length: {len(hidden)}")).status == 403
    client.send(hidden + request("GET /next", "Connection: close"))
    client.read_until_closed()
    assert "/hidden" not in [seen.target for seen in server.requests]


def test_upload_is_finished_for_an_upstream_that_accepted_it_early(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("POST /", "Content-Length: 8") + b"half")
    peer = server.accept()
    seen = peer.read_head()
    peer.send(response(202))
    assert client.read().status == 202
    client.send("more")
    assert peer.read_body(seen).body == b"halfmore"
