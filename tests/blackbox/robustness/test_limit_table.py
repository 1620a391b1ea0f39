"""The bounds in docs/reference/limits.md: the most that passes, one more, and far more."""

import contextlib

import pytest

from support import http2
from support.crowd import unsent_bytes
from support.http1 import chunk, head, last_chunk, request, response
from support.http2 import Code, Kind, Setting, frame, headers, request_fields
from support.resolver import Resolver
from support.upstream import replies
from support.waiting import eventually, settled
from support.weft import SANITIZED, run_weft

KIB, MIB = 1 << 10, 1 << 20
CHUNKED = request("POST /", "Transfer-Encoding: chunked")


def padded(make, size):
    """What `make` builds round a filler, at exactly that size."""
    return make("a" * (size - len(make(""))))


def fields(count):
    return ["A: 1"] * count


# The limit, a request with that many, and the status past it. Host is a field too.
REQUESTS = {
    "head": (64 * KIB, lambda n: padded(lambda a: request("GET /", f"A: {a}"), n), 431),
    "target": (64 * KIB, lambda n: padded(lambda a: request(f"GET /{a}"), n), 414),
    "fields": (4096, lambda n: request("GET /", *fields(n - 1)), 431),
    "trailers": (64 * KIB,
                 lambda n: CHUNKED + b"0\r\n" + padded(lambda a: head(f"A: {a}"), n), 431),
    "trailer fields": (4096, lambda n: CHUNKED + last_chunk(*fields(n)), 431),
    "connection options": (32, lambda n: request("GET /", "Connection: " + ",".join("a" * n)), 400),
    "body": (MIB, lambda n: request("POST /", body=bytes(n)), 413),
    "chunked body": (MIB, lambda n: CHUNKED + chunk(bytes(n)) + last_chunk(), 413),
    "origin value": (1024, lambda n: request("GET /?size=" + "0" * n), 400),
}

RESPONSES = {
    "head": (64 * KIB, lambda n: padded(lambda a: response(200, f"A: {a}", body=""), n)),
    "fields": (4096, lambda n: response(200, *fields(n - 1))),
    "interim responses": (256, lambda n: head("HTTP/1.1 103 Early Hints") * n + response()),
}


@pytest.mark.parametrize("limit", REQUESTS)
def test_a_request_at_a_limit_passes_and_one_past_it_is_refused(launch, limit):
    most, make, status = REQUESTS[limit]
    weft = launch.serve({"routes": [{"origin": True, "max_body": "1MiB"}]})
    assert [weft.ask(make(count)).status for count in (most, most + 1)] == [200, status]


@pytest.mark.parametrize("limit", RESPONSES)
def test_a_response_at_a_limit_passes_and_one_past_it_gets_502(proxied, limit):
    most, make = RESPONSES[limit]
    for count, status in (most, 200), (most + 1, 502):
        client = proxied(replies(make(count)))[0].connect()
        answer = client.ask()
        while answer.status == 103:
            answer = client.read()
        assert answer.status == status


@pytest.mark.parametrize("size, is_kept", [(200, True), (201, False)])
def test_a_request_id_past_its_limit_is_replaced(proxied, size, is_kept):
    answer = proxied(replies())[0].ask(request("GET /", "X-Request-Id: " + "a" * size))
    assert (answer.get("X-Request-Id") == "a" * size) == is_kept


@pytest.mark.parametrize("opening, filler, status", [
    (b"", b"A", 431), (b"GET /", b"a", 414), (b"", b"\r\n", 431),
    (b"GET / HTTP/1.1\r\nA: ", b"a", 431), (b"GET / HTTP/1.1\r\n", b"A: 1\r\n", 431),
    (CHUNKED + b"0\r\nA: ", b"a", 431), (CHUNKED, chunk(bytes(1000)), 413),
    (CHUNKED + b"1;", b"a", 400), (CHUNKED, b"0", 400),
], ids=["method", "target", "empty lines", "value", "fields", "trailer", "body", "chunk extension",
        "chunk size"])
def test_a_request_with_no_end_is_refused_before_it_has_one(launch, opening, filler, status):
    weft = launch.serve({"routes": [{"origin": True, "max_body": "1MiB"}]})
    assert weft.ask().status == 200
    before, client = weft.peak_memory(), weft.connect()
    client.send(opening + filler * (16 * MIB // len(filler)))
    assert client.read().status == status
    assert SANITIZED or weft.peak_memory() - before < 8 * MIB


def h2_head_of_size(size):
    taken = sum(len(name) + len(value) + 4 for name, value in request_fields())
    half = (size - taken) // 2
    return [*request_fields(), ("a", "a" * (half - 5)), ("b", "b" * (size - taken - half - 5))]


@pytest.mark.parametrize("most, make", [
    (64 * KIB, h2_head_of_size), (4096, lambda n: [*request_fields(), *[("a", "1")] * n])],
    ids=["head", "fields"])
def test_a_stream_at_a_limit_passes_and_one_past_it_gets_431(launch, most, make):
    peer = http2.client(launch.command("origin").connect())
    peer.send(headers(1, make(most)) + headers(3, make(most + 1)))
    assert (peer.finish(1).status, peer.finish(3).status) == (200, 431)


def test_128_streams_are_served_at_once_and_no_more(launch):
    peer = http2.client(launch.command("origin").connect())
    *admitted, extra = range(1, 2 * 129, 2)
    post = request_fields("/", "POST")
    peer.send(b"".join(headers(id, post, end=False) for id in (*admitted, extra)))
    assert peer.finish(extra).reset == Code.REFUSED_STREAM
    peer.send(b"".join(http2.data(id, b"") for id in admitted))
    assert {peer.finish(id).status for id in admitted} == {200}


@pytest.mark.parametrize("size, is_over", [(256 * KIB, False), (256 * KIB + 1, True)])
def test_a_stream_may_send_its_window_ahead_of_its_reader(launch, size, is_over):
    weft = launch.serve({"routes": [{"origin": {"capacity": 1}}]})
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/?delay=1h")))
    peer.send(headers(3, request_fields("/echo", "POST"), end=False))
    peer.round_trip()
    for at in range(0, size, 16 * KIB):
        peer.send(http2.data(3, bytes(min(16 * KIB, size - at)), end=False))
    if is_over:
        peer.until(lambda: Code.FLOW_CONTROL in (peer[3].reset, peer.goaway))
    else:
        peer.round_trip()
        assert peer[3].reset is peer.goaway is None


def widest_windows(peer, ids, enough):
    """Uploads all that each window allows, and gives the sum of the most that each has allowed.
    Credit lags behind reading, so it goes on until that is over `enough`, and then some more."""
    sent, widest = dict.fromkeys(ids, 0), dict.fromkeys(ids, 0)

    def upload():
        for id in ids:
            peer.until(lambda: 256 * KIB + peer[id].credit > sent[id])
            peer.round_trip()
            peer.round_trip()
            room = 256 * KIB + peer[id].credit - sent[id]
            peer.send(b"".join(http2.data(id, bytes(min(16 * KIB, room - at)), end=False)
                               for at in range(0, room, 16 * KIB)))
            sent[id], widest[id] = sent[id] + room, max(widest[id], room)
        return sum(widest.values())

    peer.send(b"".join(headers(id, request_fields("/", "POST"), end=False) for id in ids))
    eventually(lambda: upload() > enough, "the windows to grow")
    return max(upload() for _ in range(5))


def test_a_window_grows_to_its_limit_while_its_reader_keeps_up(launch):
    peer = http2.client(launch.command("origin").connect())
    assert widest_windows(peer, [1], enough=MIB) <= 2 * MIB


def test_the_windows_of_a_connection_share_an_allowance_for_growth(launch):
    peer, ids = http2.client(launch.command("origin").connect()), range(1, 20, 2)
    initial = len(ids) * 256 * KIB
    assert widest_windows(peer, ids, enough=initial + 4 * MIB) <= initial + 8 * MIB


def test_1000_streams_share_a_connection_to_an_upstream_and_no_more(proxied):
    weft, server = proxied(upstream={"protocol": "h2"})
    weft.connect().send(request())
    far = http2.server(server.accept(), {Setting.MAX_STREAMS: 5000})
    far.until(lambda: far[1].heads)
    for _ in range(9):
        http2.client(weft.connect()).send(b"".join(map(headers, range(1, 2 * 111, 2))))
    far.until(lambda: far[2 * 1000 - 1].heads)
    weft.connect().send(request("GET /extra"))
    other = http2.server(server.accept())
    other.until(lambda: other[1].heads)
    assert other[1].heads[0][":path"] == "/extra"


@pytest.mark.parametrize("make", [
    lambda n: frame(Kind.PING, 0, bytes(8)),
    lambda n: frame(Kind.SETTINGS, 0),
    lambda n: frame(Kind.HEADERS, 2 * n + 1, b"\x82\x86\x84\x01\x01a", http2.END_HEADERS),
], ids=["pings", "settings", "refused streams"])
def test_frames_do_not_pile_up_for_a_client_that_never_reads(launch, make):
    weft = launch.command("origin")
    peer = http2.client(weft.connect(), {Setting.WINDOW: 2**31 - 1})
    peer.send(frame(Kind.WINDOW_UPDATE, 0, http2.number(1 << 30)))
    before = weft.peak_memory()
    peer.send(headers(1, request_fields("/?size=1GB")))
    weft.await_metric("weft_requests_in_flight", 1)
    settled(lambda: unsent_bytes(peer.connection.socket), quiet=0.1)
    peer.send(b"".join(map(make, range(1, 10_000))))
    weft.await_metric("weft_requests_in_flight", 0)
    peer.connection.read_until_closed()
    assert SANITIZED or weft.peak_memory() - before < 16 * MIB
    assert weft.ask().status == 200


def test_a_refused_client_that_falls_silent_is_let_go(launch):
    weft = launch.serve({"routes": [{"origin": True, "max_body": "1KiB"}]})
    client = weft.connect()
    client.send(request("POST /", "Content-Length: 1000000"))
    assert client.read().status == 413
    assert weft.metrics().total("weft_connections_open") == 1
    weft.await_metric("weft_connections_open", 0)


def test_256_workers_serve_and_one_more_is_refused(launch):
    refused = run_weft("origin", "--workers", 257)
    assert refused.returncode == 2 and "256" in refused.stderr
    weft = launch.command("origin", "--workers", 256)
    assert weft.ask().status == 200
    assert len(weft.metrics().series("weft_sched_busy_seconds_total")) == 256


def test_the_queue_holds_its_size_and_no_more(proxied):
    weft, server = proxied(upstream={"concurrency": 1, "queue": 20})
    clients = [weft.connect() for _ in range(21)]
    for client in clients:
        client.send(request())
    weft.await_metric("weft_requests_in_flight", 21)
    assert weft.metrics().total("weft_request_errors_total") == 0
    refusal = weft.ask()
    assert (refusal.status, refusal.proxy_error) == (503, "queue_full")


def test_an_ordinary_regex_has_enough_work_for_the_longest_path(launch):
    weft = launch.serve({"routes": [{"match": {"regex": r"^/[a-z]+\.(css|js)$"}, "respond": 201}]})
    assert weft.ask(padded(lambda a: request(f"GET /{a}.js"), 64 * KIB)).status == 201


@pytest.mark.parametrize("size, attempts", [(64 * KIB, 2), (64 * KIB + 1, 1)])
def test_a_body_is_kept_for_a_retry_up_to_its_limit(proxied, size, attempts):
    weft, server = proxied(replies(response(503)), route={"retries": {"attempts": 2, "when": 503}})
    assert weft.ask(request("PUT /", body=bytes(size))).status == 503
    assert len(server.requests) == attempts


def test_a_websocket_message_at_its_limit_is_echoed_and_a_longer_one_is_not_read(launch):
    client = launch.command("origin").connect()
    client.send(request("GET /ws", "Connection: upgrade", "Upgrade: websocket",
                        "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}=="))
    assert client.read_head().status == 101
    size, mask = 64 * MIB, bytes(4)
    client.send(b"\x82\xff" + size.to_bytes(8) + mask + bytes(size))
    assert client.read_exactly(10) == b"\x82\x7f" + size.to_bytes(8)
    client.read_exactly(size)
    client.send(b"\x82\xff" + (size + 1).to_bytes(8) + mask + b"a")
    assert client.read_exactly(4) == b"\x88\x02" + (1009).to_bytes(2)


@pytest.mark.parametrize("count", [256, 257])
def test_a_name_gives_at_most_256_servers_of_a_family(launch, tmp_path, count):
    (empty := tmp_path / "empty").touch()
    with contextlib.closing(Resolver()) as resolver:
        resolver.publish(*(f"app.test. 60 A 127.1.{n // 256}.{n % 256}" for n in range(count)))
        weft = launch.serve({
            "dns": {"servers": [resolver.address], "resolv_conf": empty, "hosts_file": empty},
            "upstreams": {"app": "app.test:1"}, "routes": [{"proxy": "app"}]})
        weft.await_metric("weft_dns_lookups_total", 1, result="ok")
    assert len(weft.metrics().series("weft_upstream_server_up")) == 256
