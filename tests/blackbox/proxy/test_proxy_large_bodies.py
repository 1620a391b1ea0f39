"""Large bodies, which pass between cleartext sockets without being copied."""

import json
import queue
import random

import pytest

from support.http1 import chunk, head, last_chunk, request, response
from support.upstream import echoes, replies, stalls
from support.waiting import PATIENCE, eventually

BODY = random.Random(1).randbytes(3_000_001)
HEAD = head("HTTP/1.1 200 OK", f"Content-Length: {len(BODY)}")
UPLOAD_HEAD = request("PUT /", f"Content-Length: {len(BODY)}")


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


@pytest.mark.threads
def test_bodies_round_every_threshold_arrive_whole_in_any_order(proxied):
    """How a connection is read depends on the bodies that it has carried before."""
    weft, _ = proxied(echoes)
    client, dice = weft.connect(), random.Random(2)
    sizes = [size + offset for size in (4096, 16896, 32768, 65536, 131584, 524288)
             for offset in (-200, -100, -1, 0, 1)] + [1] * 20
    for size in dice.sample(sizes * 2, 2 * len(sizes)):
        body = BODY[size:2 * size]
        assert client.ask(request("PUT /", body=body)).body == body


def test_a_request_behind_an_upload_is_not_taken_for_its_body(proxied):
    weft, server = proxied(echoes)
    client = weft.connect()
    client.send(UPLOAD_HEAD + BODY + request("PUT /next", body="next"))
    assert client.read().body == BODY
    assert client.read().body == b"next"
    assert [each.target for each in server.requests] == ["/", "/next"]


def test_the_log_counts_every_byte_in_both_directions(launch, upstream, tmp_path):
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "upstreams": {"app": upstream(echoes).address},
                         "routes": [{"proxy": "app"}]})
    assert weft.ask(UPLOAD_HEAD + BODY).body == BODY
    line = json.loads(eventually(log.read_text, "the access log"))
    assert line["bytes_received"] == line["bytes_sent"] == len(BODY)


def begin_upload(proxied, **options):
    weft, server = proxied(**options)
    client = weft.connect()
    client.send(UPLOAD_HEAD + BODY[:1000])
    far = server.accept()
    far.read_head()
    assert far.read_exactly(1000) == BODY[:1000]
    client.send(BODY[1000:30_000])
    assert far.read_exactly(29_000) == BODY[1000:30_000]
    return weft, client, far


def test_an_upload_that_is_cut_short_looks_so_to_the_server(proxied):
    weft, client, far = begin_upload(proxied)
    client.close()
    assert far.read_until_closed() == b""
    weft.await_metric("weft_upstream_attempts_total", 1, result="cancelled")


def test_an_upload_that_stalls_times_out(proxied):
    _, client, far = begin_upload(proxied, route={"timeouts": {"idle": "1s"}})
    assert client.read().status == 408
    assert far.read_until_closed() == b""


def test_an_answer_in_the_middle_of_an_upload_reaches_the_client(proxied):
    _, client, far = begin_upload(proxied)
    far.send(response(413, body="too much"))
    answer = client.read()
    assert (answer.status, answer.body) == (413, b"too much")


def test_what_one_client_left_unread_reaches_no_other(proxied):
    weft, _ = proxied(replies(response(body=BODY * 4)))
    for _ in range(3):
        leaver = weft.connect()
        leaver.send(request())
        leaver.read_head()
        leaver.reset()
        assert weft.ask().body == BODY * 4


def in_chunks(sizes, spell=lambda size: f"{size:x}"):
    """The start of BODY, as it is on the wire and as it is meant."""
    wire, at = b"", 0
    for size in sizes:
        wire += f"{spell(size)}\r\n".encode() + BODY[at:at + size] + b"\r\n"
        at += size
    return wire, BODY[:at]


CHUNKED_HEAD = head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")
CHUNKED_UPLOAD_HEAD = request("PUT /", "Transfer-Encoding: chunked")
CHUNK_SIZES = [0xabcd] * 12 + [1, 6143, 6144, 700_000, 5, 5] + [8192] * 40 + [0x10000] * 4


@pytest.mark.threads
@pytest.mark.parametrize("spelling", ["{:x}", "{:X}", "{:08x}", "{:x};name=value"])
def test_chunks_of_any_size_and_spelling_pass_both_ways(proxied, spelling):
    wire, body = in_chunks(CHUNK_SIZES, spelling.format)

    def script(connection, asked):
        assert connection.read_body(asked).body == body
        connection.send(CHUNKED_HEAD + wire + last_chunk("X-Sum: 1"))

    weft, _ = proxied(script)
    client = weft.connect()
    for _ in range(2):
        answer = client.ask(CHUNKED_UPLOAD_HEAD + wire + last_chunk())
        assert answer.body == body and answer.trailers == [("X-Sum", "1")]


@pytest.mark.parametrize("framing", [b"\n8000\r\n", b"\r\n8000\n", b"\r\n0x8000\r\n",
                                     b"\r\n 8000\r\n", b"\r\n+8000\r\n", b"XX8000\r\n"])
def test_bad_framing_between_large_chunks_reaches_no_server(proxied, framing):
    received = queue.Queue()
    weft, _ = proxied(lambda connection, _: received.put(connection.read_until_closed()))
    client = weft.connect()
    client.send(CHUNKED_UPLOAD_HEAD + chunk(bytes(0x8000)) * 20 + b"8000\r\n" + bytes(0x8000)
                + framing + b"smuggled")
    assert client.read().status == 400
    assert b"smuggled" not in received.get(timeout=PATIENCE)


def test_a_large_chunk_is_passed_on_whole_before_the_next_one_comes(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request())
    far = server.accept()
    far.read()
    far.send(CHUNKED_HEAD)
    pieces = client.pieces(client.read_head())
    for _ in range(3):
        far.send(chunk(BODY[:30_000]))
        received = b""
        while len(received) < 30_000:
            received += next(pieces)
        assert received == BODY[:30_000]
    far.send(last_chunk())
    assert list(pieces) == []


def test_max_body_holds_for_large_chunks(proxied):
    weft, _ = proxied(stalls, route={"max_body": "1MiB"})
    client = weft.connect()
    client.send(CHUNKED_UPLOAD_HEAD + chunk(bytes(0x8000)) * 33)
    assert client.read().status == 413
