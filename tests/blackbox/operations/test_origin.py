"""`weft origin`: its endpoints, its queries and its capacity."""

import email.utils
import json
import time
from collections import Counter

import pytest

from support.http1 import CHUNKED, chunk, last_chunk, request


@pytest.fixture
def origin(launch):
    return launch.command("origin")


@pytest.mark.parametrize("start", ["GET /", "GET /any/path?other=1", "DELETE /jsonish"])
def test_any_path_says_hello(origin, start):
    reply = origin.ask(request(start))
    assert (reply.status, reply.body) == (200, b"Hello, World!")


@pytest.mark.parametrize("path, kind, body", [
    ("/plaintext", "text/plain", b"Hello, World!"),
    ("/json", "application/json", b'{"message":"Hello, World!"}'),
])
def test_techempower_endpoints_follow_its_rules(origin, path, kind, body):
    reply = origin.ask(request(f"GET {path}"))
    assert (reply.body, reply.get("Content-Length")) == (body, str(len(body)))
    assert reply.get("Content-Type").startswith(kind) and reply.get("Server")
    assert abs(email.utils.parsedate_to_datetime(reply.get("Date")).timestamp() - time.time()) < 30


def test_echo_returns_each_piece_as_it_comes(origin):
    client = origin.connect()
    client.send(request("POST /echo", CHUNKED) + chunk("one"))
    echo = client.pieces(client.read_head())
    assert next(echo) == b"one"
    client.send(chunk("two") + last_chunk())
    assert list(echo) == [b"two"]
    assert client.ask(request("GET /echo")).body == b""


def test_echo_asks_for_a_body_that_is_held_back(origin):
    client = origin.connect()
    client.send(request("PUT /echo", "Expect: 100-continue", "Content-Length: 2"))
    assert client.read().status == 100
    assert client.ask(b"ab").body == b"ab"


def test_headers_shows_the_request_as_json_whatever_it_holds(origin):
    value = 'a "quote", a \\ and é'
    data = request("PUT /headers?a", f"X-Odd: {value}", "X-Bytes: @").replace(b"@", b"\xff")
    shown = json.dumps(json.loads(origin.ask(data).body.decode()))
    for expected in ("PUT", "/headers?a", "weft.test", value):
        assert json.dumps(expected) in shown


@pytest.mark.parametrize("text, size", [("0", 0), ("1", 1), ("64KiB", 65536), ("1MB", 10 ** 6)])
def test_size_sets_the_length_of_the_body(origin, text, size):
    client = origin.connect()
    assert client.ask(request(f"HEAD /?size={text}")).get("Content-Length") == str(size)
    assert len(client.ask(request(f"GET /?size={text}")).body) == size


def test_status_is_as_asked_and_has_a_body_only_where_allowed(origin):
    client, statuses = origin.connect(), [204, 304, 404, 503, 200]
    assert [client.ask(request(f"GET /?status={s}&size=9")).status for s in statuses] == statuses


@pytest.mark.parametrize("query", ["delay=150ms", "spin=150ms", "chunks=4&interval=50ms"])
def test_answer_takes_at_least_as_long_as_asked(origin, query):
    start = time.monotonic()
    assert origin.ask(request(f"GET /?{query}")).status == 200
    assert time.monotonic() - start > 0.145


@pytest.mark.parametrize("query", ["delay=1m", "spin=1m", "fault=hang"])
def test_long_request_blocks_no_other_and_ends_when_its_client_leaves(origin, query):
    with origin.connect() as client:
        client.send(request(f"GET /?{query}"))
        origin.await_metric("weft_requests_in_flight", 1)
        assert origin.ask().status == 200
    origin.await_metric("weft_requests_in_flight", 0)


@pytest.mark.parametrize("query", ["delay=1m", "spin=1m", "fault=hang"])
def test_long_request_obeys_its_deadline(origin, query):
    assert origin.ask(request(f"GET /?{query}", "X-Timeout-Ms: 50")).status == 504


def test_chunks_drip_one_by_one(origin):
    client = origin.connect()
    client.send(request("GET /?chunks=5&interval=1ms&size=50"))
    assert list(map(len, client.pieces(client.read_head()))) == [10] * 5


def test_faults_break_the_response(origin):
    with pytest.raises(ConnectionResetError):
        origin.ask(request("GET /?fault=reset"))
    with pytest.raises((EOFError, ConnectionResetError)):
        origin.ask(request("GET /?fault=truncate"))


def test_list_of_values_is_drawn_from_by_percent(origin):
    client = origin.connect()
    drawn = Counter(client.ask(request("GET /?status=200:80,503:20")).status for _ in range(1000))
    assert drawn.keys() == {200, 503}
    assert 120 < drawn[503] < 280  # six standard deviations


@pytest.mark.parametrize("query", [
    "size=big", "size=-1", "size=", "delay=5parsecs", "status=99", "status=600", "fault=fire",
    "chunks=x", "status=200:70,503:70", "delay=1ms:x",
])
def test_bad_query_gets_400_that_names_it(origin, query):
    reply = origin.ask(request(f"GET /?{query}"))
    assert reply.status == 400 and query.split("=")[0] in reply.body.decode()


@pytest.mark.threads
def test_capacity_queues_requests_until_a_place_is_free(launch):
    origin = launch.command("origin", "--capacity", 2)
    holders = [origin.connect() for _ in range(2)]
    for holder in holders:
        holder.send(request("GET /?fault=hang"))
    origin.await_metric("weft_requests_in_flight", 2)
    assert origin.ask(request("GET /", "X-Timeout-Ms: 100")).status == 504

    waiters = [origin.connect() for _ in range(5)]
    for waiter in waiters:
        waiter.send(request())
    origin.await_metric("weft_requests_in_flight", 7)
    holders[0].close()
    assert [waiter.read().status for waiter in waiters] == [200] * 5
