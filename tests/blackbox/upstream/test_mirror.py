"""Copies of requests."""

import pytest

from support.http1 import chunk, last_chunk, request, response
from support.lifecycle import reload
from support.ports import free_port
from support.upstream import echoes, replies, stalls

COPIES, DROPPED = "weft_mirror_copies_total", "weft_mirror_dropped_total"
CHUNKED = request("POST /", "Transfer-Encoding: chunked")


@pytest.fixture
def mirrored(launch, upstream):
    def start(shadow, app=None, route=None, settings=None, **mirror):
        return launch.serve({
            "upstreams": {"app": {"servers": (app or upstream(echoes)).address, **(settings or {})},
                          "shadow": shadow},
            "routes": [{"proxy": "app", "mirror": {"to": "shadow", "timeout": "1m", **mirror},
                        **(route or {})}]})
    return start


@pytest.mark.threads
@pytest.mark.parametrize("buffer", [False, True])
def test_the_copy_is_what_the_upstream_got(mirrored, upstream, buffer):
    shadow = upstream(replies(response(200, body=bytes(300_000))))
    weft = mirrored(shadow.address, settings={"buffer": buffer}, route={"rewrite": "/new"})
    client, large = weft.connect(), bytes(range(256)) * 2000
    cases = [(request("GET /?a=1", "X-A: b"), b""), (request("POST /", body="a"), b"a"),
             (request("PUT /", body=large), large), (CHUNKED + chunk(large) + last_chunk(), large)]
    for count, (data, body) in enumerate(cases, 1):
        assert client.ask(data).body == body
        weft.await_metric(COPIES, count, result="same")
        assert shadow.requests[-1].body == body
    assert (shadow.requests[0].target, shadow.requests[0].get("X-A")) == ("/new?a=1", "b")
    for side in "real", "mirror":
        assert weft.metrics().total("weft_mirror_duration_seconds_count", side=side) == len(cases)


def test_another_status_and_a_failure_are_only_counted(mirrored, upstream):
    weft = mirrored(f"127.0.0.1:{(port := free_port())}", route={"retries": {"when": "5xx"}})
    assert weft.ask().status == 200
    weft.await_metric(COPIES, 1, result="failed")
    shadow = upstream(replies(response(500)), port=port)
    assert weft.ask().status == 200
    weft.await_metric(COPIES, 1, result="different")
    assert weft.metrics().total("weft_mirror_responses_total", code=500) == 1
    assert len(shadow.requests) == 1
    assert weft.metrics().total("weft_requests_failed_total") == 0


@pytest.mark.threads
def test_a_mirror_that_hangs_delays_neither_requests_nor_a_reload_nor_the_stop(mirrored, upstream):
    weft = mirrored(upstream(stalls).address, max_in_flight=2)
    assert [weft.ask().status for _ in range(5)] == [200] * 5
    reload(weft, trusted_proxies=["10.0.0.0/8"])
    assert weft.ask().status == 200
    assert weft.metrics().total(DROPPED, reason="busy") == 4


def test_a_copy_ends_at_its_timeout(mirrored, upstream):
    weft = mirrored(upstream(stalls).address, timeout="20ms", max_in_flight=1)
    for count in 1, 2:
        assert weft.ask().status == 200
        weft.await_metric(COPIES, count, result="failed")


def test_a_body_that_is_too_large_or_cut_short_is_not_copied(mirrored, upstream):
    shadow = upstream(replies())
    weft = mirrored(shadow.address, max_body=4)
    assert weft.ask(request("POST /", body="12345")).body == b"12345"
    assert weft.ask(CHUNKED + chunk("123") + chunk("45") + last_chunk()).body == b"12345"
    with weft.connect() as client:
        client.send(CHUNKED + chunk("1"))
        weft.await_metric("weft_upstream_server_in_flight", 1, upstream="app")
    weft.await_metric(DROPPED, 1, reason="incomplete")
    assert weft.metrics().total(DROPPED, reason="too_large") == 2
    assert weft.ask(request("POST /", body="1234")).body == b"1234"
    weft.await_metric(COPIES, 1, result="same")
    assert [copy.body for copy in shadow.requests] == [b"1234"]


@pytest.mark.threads
def test_a_copy_outlives_its_client_and_a_reload(mirrored, upstream):
    shadow = upstream()
    weft = mirrored(shadow.address, app=upstream(stalls))
    with weft.connect() as client:
        client.send(request("POST /", body="a"))
        assert (far := shadow.accept()).read().body == b"a"
    weft.await_metric("weft_requests_in_flight", 0)
    reload(weft, upstreams=dict.fromkeys(["app", "shadow"], f"127.0.0.1:{free_port()}"))
    far.send(response())
    weft.await_metric(COPIES, 1, result="uncompared")


def test_a_share_is_copied(mirrored, upstream):
    weft = mirrored(upstream(replies()).address, share="50%", max_body=0)
    client = weft.connect()
    for _ in range(100):
        assert client.ask(request("POST /", body="a")).status == 200
    assert 15 < weft.metrics().total(DROPPED) < 85


def test_with_a_cache_the_fill_is_copied(mirrored, upstream):
    shadow = upstream(replies())
    weft = mirrored(shadow.address, route={"cache": {"ttl": "1h"}})
    assert [weft.ask().status for _ in range(3)] == [200] * 3
    weft.await_metric(COPIES, 1, result="same")
    assert len(shadow.requests) == 1


@pytest.mark.threads
@pytest.mark.parametrize("listener, settings", [
    ({"protocol": "h2"}, {"protocol": "h2"}),
    ({"proxy_protocol": True}, {"proxy_protocol": "v2"}),
])
def test_the_mirror_is_spoken_to_in_its_own_way(mirrored, launch, listener, settings):
    shadow = launch.serve({"listeners": [listener], "routes": [{"origin": True}]})
    weft = mirrored({"servers": f"127.0.0.1:{shadow.port}", **settings})
    assert weft.ask(request("POST /echo", body=bytes(100_000))).status == 200
    weft.await_metric(COPIES, 1, result="same")
