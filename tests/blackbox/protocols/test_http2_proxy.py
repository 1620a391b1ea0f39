"""HTTP/2 on either side of the proxy."""

import contextlib
import json
import os
import re

import hpack
import pytest

from support import http2
from support.crowd import Crowd
from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.http2 import (Code, Kind, Setting, answer, data, frame, headers, number,
                           request_fields, reset)
from support.isolation import private_network
from support.tools import curl, run_tool
from support.waiting import settled
from support.weft import SANITIZED

H2 = {"protocol": "h2"}
OPEN_CONNECTION_WINDOW = frame(Kind.WINDOW_UPDATE, 0, number(1 << 30))


def chain(launch, authority, protocol, secure):
    """A proxy before an origin. Returns the proxy and its URL."""
    tls = {"tls": {"certificates": [authority.localhost.config]}} if secure else {}
    scheme = "https" if secure else "http"
    origin = launch.serve({"listeners": [tls], "routes": [{"origin": True}]})
    trust = {"tls": {"ca": authority.cert}} if secure else {}
    weft = launch.proxy(f"{scheme}://127.0.0.1:{origin.port}", listener=tls,
                        upstream={"protocol": protocol, **trust})
    return weft, f"{scheme}://127.0.0.1:{weft.port}"


@pytest.mark.threads
@pytest.mark.parametrize("secure", [False, True], ids=["cleartext", "tls"])
@pytest.mark.parametrize("protocol", ["http1", "h2"])
@pytest.mark.parametrize("flag", ["--http1.1", "--http2-prior-knowledge"])
def test_every_pairing_carries_heads_and_bodies(launch, authority, tmp_path, flag, protocol,
                                                secure):
    _, url = chain(launch, authority, protocol, secure)
    options = (flag, "--cacert", authority.cert)
    seen = json.loads(curl(*options, f"{url}/headers?a=%2F", "-H", "X-A: b"))
    assert (seen["target"], seen["headers"]["x-a"]) == ("/headers?a=%2F", "b")
    assert seen["version"] == {"http1": "HTTP/1.1", "h2": "HTTP/2"}[protocol]
    assert "content-length: 5000" in curl(*options, "--head", f"{url}/?size=5000").lower()

    sent, echoed = tmp_path / "sent", tmp_path / "echoed"
    sent.write_bytes(os.urandom(6 << 20))
    version = curl(*options, f"{url}/echo", "--data-binary", f"@{sent}", "-o", echoed,
                   "-w", "%{http_version}")
    assert version == ("1.1" if flag == "--http1.1" else "2")
    assert echoed.read_bytes() == sent.read_bytes()


@pytest.mark.threads
@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_many_streams_on_many_connections_all_succeed(launch, authority, protocol):
    weft, url = chain(launch, authority, protocol, secure=False)
    count = 4000 if SANITIZED else 40000
    report = run_tool("h2load", "-c8", "-m20" if SANITIZED else "-m100", f"-n{count}", url)
    assert re.search(rf"status codes: {count} 2xx", report), report
    weft.await_metric("weft_requests_total", count, code=200)


def test_empty_cookie_crumbs_leave_no_space_that_a_server_must_refuse(proxied):
    weft, server = proxied(upstream=H2)
    crumbs = [("cookie", crumb) for crumb in ("", "a=1", "", "b=2", "")]
    http2.client(weft.connect()).send(headers(1, request_fields("/", "GET", *crumbs)))
    assert http2.server(server.accept()).finish(1).heads[0]["cookie"] == "a=1; b=2"


def test_a_field_that_was_kept_out_of_the_table_stays_out_on_the_next_hop(proxied):
    weft, server = proxied(upstream=H2)
    peer = http2.client(weft.connect())
    fields = [*request_fields(), ("x-open", "1"), ("x-key", "2", True),
              ("cookie", "long=" + "3" * 40), ("cookie", "pin=4", True)]
    peer.send(frame(Kind.HEADERS, 1, hpack.Encoder().encode(fields),
                    http2.END_HEADERS | http2.END_STREAM))
    far = http2.server(server.accept())
    assert far.finish(1).never_indexed & {"x-open", "x-key", "cookie"} == {"x-key", "cookie"}
    far.send(headers(1, [(":status", "200"), ("x-token", "5")]))
    assert "x-token" in peer.finish(1).never_indexed


def test_a_request_is_translated_to_http1(proxied):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    fields = request_fields("/", "POST", ("cookie", "a=1"), ("te", "trailers"), ("cookie", "b=2"))
    peer.send(headers(1, fields, end=False) + data(1, b"up", False) + headers(1, [("x-t", "1")]))
    far = server.accept()
    seen = far.read()
    assert (seen.get("Host"), seen.get("Cookie")) == ("weft.test", "a=1; b=2")
    assert (seen.body, seen.trailers) == (b"up", [("x-t", "1")])

    far.send(response(103, "Link: </a>", body=None) + response(
        200, CHUNKED, "Connection: keep-alive", "X-Mixed: Case", body=None)
        + chunk("down") + last_chunk("X-Sum: 2"))
    hints, head, trailers = peer.finish(1).heads
    assert (hints["link"], head["x-mixed"], trailers) == ("</a>", "Case", {"x-sum": "2"})
    assert peer[1].body == b"down" and not {"connection", "transfer-encoding"} & set(head)


def test_a_post_with_no_body_gets_a_length(proxied):
    weft, server = proxied()
    http2.client(weft.connect()).send(headers(1, request_fields("/", "POST")))
    assert server.accept().read_head().get("Content-Length") == "0"


def test_a_reset_cancels_its_own_upstream_work_alone(proxied):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(headers(1))
    (first := server.accept()).read_head()
    peer.send(headers(3))
    (second := server.accept()).read_head()
    peer.send(reset(1))
    assert first.read_until_closed() == b""
    second.send(response())
    assert peer.finish(3).body == b"ok"
    weft.await_metric("weft_request_errors_total", 1, error="client_closed")


def test_an_early_answer_is_whole_and_then_stops_the_upload(proxied):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/", "POST"), end=False))
    (far := server.accept()).read_head()
    far.send(response(413, body="no"))
    peer.until(lambda: peer[1].reset is not None)
    assert (peer[1].body, peer[1].ended, peer[1].reset) == (b"no", True, Code.NO_ERROR)


def test_a_cut_response_is_reset(launch, authority):
    weft, _ = chain(launch, authority, "h2", secure=False)
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/?chunks=2&fault=truncate")))
    assert (peer.finish(1).ended, peer[1].reset) == (False, Code.INTERNAL)


@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_paused_streams_stall_no_other_and_hold_little(launch, authority, protocol):
    weft, _ = chain(launch, authority, protocol, secure=False)
    peer = http2.client(weft.connect(), {Setting.WINDOW: 1000})
    peer.send(OPEN_CONNECTION_WINDOW)
    before = weft.peak_memory()
    peer.send(b"".join(headers(id, request_fields("/?size=1GiB")) for id in range(1, 21, 2)))
    peer.until(lambda: all(peer[id].body for id in range(1, 21, 2)))
    peer.send(headers(21, request_fields("/?size=30MB"))
              + frame(Kind.WINDOW_UPDATE, 21, number(1 << 30)))
    assert len(peer.finish(21).body) == 30_000_000
    assert SANITIZED or weft.peak_memory() - before < 24 << 20


def test_an_upload_has_a_wide_window_that_closes_when_the_upstream_stalls(proxied):
    weft, server = proxied()
    peer = http2.client(weft.connect())
    peer.send(headers(1, request_fields("/", "POST"), end=False))
    server.accept().read_head()
    peer.round_trip()
    initial = peer.settings[Setting.WINDOW]
    assert initial >= 256 << 10 and peer[0].credit >= 1 << 20

    sent = quiet_trips = 0
    while quiet_trips < 50:
        quiet_trips += 1
        while sent + 16384 <= min(initial + peer[1].credit, peer[0].credit):
            peer.send(data(1, bytes(16384), end=False))
            sent, quiet_trips = sent + 16384, 0
        peer.round_trip()
        assert sent < 64 << 20
    assert sent > 2 * initial
    assert peer[0].credit - sent > 1 << 20, "the stalled stream must not hold the connection's"


def test_a_client_that_never_opens_its_window_is_timed_out(launch):
    weft = launch.serve({"routes": [{"origin": True, "timeouts": {"idle": "100ms"}}]})
    peer = http2.client(weft.connect(), {Setting.WINDOW: 0})
    peer.send(headers(1) + headers(3, request_fields("/?size=1MB")))
    assert peer.finish(1).reset == peer.finish(3).reset == Code.INTERNAL


def test_clients_share_one_upstream_connection(proxied):
    weft, server = proxied(upstream=H2)
    clients = [weft.connect() for _ in range(5)]
    for n, client in enumerate(clients):
        client.send(request(f"GET /{n}"))
    far = http2.server(server.accept())
    for id in reversed(range(1, 11, 2)):
        far.send(answer(id, far.finish(id).heads[0][":path"].encode()))
    assert [client.read().body for client in clients] == [b"/%d" % n for n in range(5)]


def test_an_upstreams_stream_limit_brings_another_connection(proxied):
    weft, server = proxied(upstream=H2)
    clients = [weft.connect() for _ in range(2)]
    for client in clients:
        client.send(request())
    peers = [http2.server(server.accept(), {Setting.MAX_STREAMS: 1}) for _ in clients]
    for far in peers:
        far.finish(1)
        far.send(answer(1))
    assert [client.read().body for client in clients] == [b"ok", b"ok"]


def test_a_client_that_leaves_resets_only_its_upstream_stream(proxied):
    weft, server = proxied(upstream=H2)
    leaver, stayer = weft.connect(), weft.connect()
    leaver.send(request("GET /", "X-Timeout-Ms: 60000"))
    far = http2.server(server.accept())
    assert int(far.finish(1).heads[0]["x-timeout-ms"]) <= 60000
    stayer.send(request())
    far.finish(3)
    leaver.close()
    far.until(lambda: far[1].reset == Code.CANCEL)
    far.send(answer(1) + answer(3))
    assert stayer.read().body == b"ok"


def test_many_aborted_downloads_leave_the_upstream_connection_open(proxied):
    weft, server = proxied(upstream=H2)
    peer = http2.client(weft.connect())
    peer.send(headers(1))
    far = http2.server(server.accept())
    for id in range(3, 200, 2):
        peer.send(headers(id))
        far.finish(id)
        far.send(headers(id, [(":status", "200")], end=False))
        peer.send(reset(id))
        far.until(lambda: far[id].reset is not None)
        far.send(data(id, b"in flight", end=False) * 200)
    far.send(answer(1))
    assert (peer.finish(1).body, far.goaway) == (b"ok", None)


@pytest.mark.parametrize("client", ["http1", "h2"])
def test_a_stalled_stream_to_an_upstream_holds_little(launch, client):
    count, huge = 300, "/?size=1GiB"
    small = dict.fromkeys(("ipv4/tcp_rmem", "ipv4/tcp_wmem"), "4096 4096 4096")
    with contextlib.ExitStack() as stack:
        if client == "http1":
            stack.enter_context(private_network(small))
        origin = launch.command("origin")
        weft = launch.proxy(origin.url, upstream=H2, route={"timeouts": {"connect": "none"}})
        assert weft.ask().status == 200
        before = weft.peak_memory()
        if client == "http1":
            stack.enter_context(Crowd(weft.port, count, request(f"GET {huge}")))
        else:
            for _ in range(count // 100):
                http2.client(weft.connect()).send(
                    b"".join(headers(id, request_fields(huge)) for id in range(1, 200, 2)))
        origin.await_metric("weft_requests_in_flight", count)
        assert SANITIZED or settled(weft.peak_memory) - before < count * (127 << 10)


def test_a_download_widens_its_window_beside_stalled_ones(proxied):
    weft, server = proxied(upstream=H2)
    peer = http2.client(weft.connect(), {Setting.WINDOW: 1 << 30})
    ids = range(1, 21, 2)
    peer.send(OPEN_CONNECTION_WINDOW + headers(1))
    far = http2.server(server.accept())
    far.finish(1)
    for id in ids[1:]:
        peer.send(headers(id))
        far.finish(id)
    sent = dict.fromkeys(ids, 0)

    def window(id):
        return far.settings[Setting.WINDOW] + far[id].credit - sent[id]

    def pass_on(id, size):
        far.send(headers(id, [(":status", "200")], end=False))
        while sent[id] < size:
            far.until(lambda: window(id) >= 8192)
            far.send(data(id, bytes(8192), end=False))
            sent[id] += 8192
            peer.until(lambda: len(peer[id].body) == sent[id])
        far.round_trip()

    for id in ids[1:]:
        pass_on(id, 300_000)
    assert 256 << 10 < sum(map(window, ids)) < 3 << 19
    pass_on(1, 8 << 20)
    assert window(1) >= 1 << 20


def test_a_refused_post_is_sent_again(proxied):
    weft, server = proxied(upstream=H2)
    client = weft.connect()
    client.send(request("POST /", body="pay"))
    far = http2.server(server.accept())
    far.finish(1)
    far.send(reset(1, Code.REFUSED_STREAM))
    assert far.finish(3).body == b"pay"
    far.send(answer(3))
    assert client.read().body == b"ok"


def test_goaway_lets_accepted_requests_finish_and_moves_the_others(proxied):
    weft, server = proxied(upstream=H2)
    first, second = weft.connect(), weft.connect()
    first.send(request("POST /", body="one"))
    old = http2.server(server.accept())
    old.finish(1)
    second.send(request("POST /", body="two"))
    old.finish(3)
    old.send(frame(Kind.GOAWAY, 0, number(1) + number(Code.NO_ERROR)))
    new = http2.server(server.accept())
    assert new.finish(1).body == b"two"
    new.send(answer(1, b"2"))
    old.send(answer(1, b"1"))
    assert (first.read().body, second.read().body) == (b"1", b"2")
    old.connection.read_until_closed()


@pytest.mark.parametrize("fault, error", [
    (reset(1, Code.INTERNAL), "connection_terminated"),
    (headers(1, [("x-a", "b")]), "http_protocol_error"),
    (headers(1, [(":status", "200"), ("x-a", "b\nc")]), "http_protocol_error"),
    (data(0, b"x"), "http_protocol_error"),
    (headers(1, [(":status", "200"), ("x-a", "a" * 40000), ("x-b", "b" * 40000)]),
     "http_response_header_section_size"),
], ids=["reset", "no status", "line break", "connection error", "large head"])
def test_a_bad_upstream_gets_502_and_no_second_post(proxied, fault, error):
    weft, server = proxied(upstream=H2)
    client = weft.connect()
    client.send(request("POST /", body="pay"))
    far = http2.server(server.accept())
    far.finish(1)
    far.send(fault)
    reply = client.read()
    assert (reply.status, reply.proxy_error) == (502, error)
    weft.await_metric("weft_upstream_attempts_total", 1)


def test_an_upstream_without_http2_is_named_as_such(launch, authority):
    only_http1 = {"protocol": "http1"}
    origin = launch.serve({"routes": [{"origin": True}], "listeners": [
        only_http1, {**only_http1, "tls": {"certificates": [authority.localhost.config]}}]})
    reply = launch.proxy(origin.url, upstream=H2).ask()
    assert reply.status == 502 and b"does not speak HTTP/2" in reply.body
    reply = launch.proxy(f"https://127.0.0.1:{origin.ports[1]}",
                         upstream={**H2, "tls": {"ca": authority.cert}}).ask()
    assert reply.status == 502 and b"does not speak HTTP/2" in reply.body


def test_an_idle_upstream_connection_is_closed_politely(proxied):
    weft, server = proxied(upstream={**H2, "pool": {"idle_timeout": "100ms"}})
    client = weft.connect()
    client.send(request())
    far = http2.server(server.accept())
    far.finish(1)
    far.send(answer(1))
    assert client.read().body == b"ok"
    far.until(lambda: far.goaway is not None)
    assert far.goaway == Code.NO_ERROR
