"""Retries, hedges, and the counters that account for them."""

import concurrent.futures
import itertools
import re
import threading

import pytest

from support.http1 import request, response
from support.ports import free_port
from support.upstream import echoes, replies, stalls

AT_ONCE = {"backoff": "0s"}


def first_then(first, rest=echoes, times=1):
    count = itertools.count()
    return lambda connection, head: (first if next(count) < times else rest)(connection, head)


def hangs_up(connection, head):
    connection.read_body(head)
    connection.close()


@pytest.mark.parametrize("fault, when", [
    (hangs_up, "reset"), (stalls, "timeout"), (replies(response(503)), 503),
    (replies(response(500)), "5xx"), (replies(b"HTTP/1.1 200", close=True), "reset")])
@pytest.mark.parametrize("listed", [True, False])
def test_only_what_is_listed_is_retried(proxied, fault, when, listed):
    retries = {"when": [when if listed else 418], "per_try": "300ms", **AT_ONCE}
    weft, server = proxied(first_then(fault), route={"retries": retries})
    reply = weft.ask(request("PUT /", body="again"))
    assert (reply.body == b"again", len(server.requests)) == (listed, 1 + listed)


@pytest.mark.parametrize("fault", [hangs_up, stalls, replies(response(503))])
def test_a_post_that_was_sent_is_never_repeated(proxied, fault):
    retries = {"when": ["reset", "timeout", 503], "per_try": "200ms"}
    weft, server = proxied(first_then(fault), route={"retries": retries, "hedge": "10ms"})
    assert weft.ask(request("POST /", body="pay")).status >= 502
    assert len(server.requests) == 1


@pytest.mark.parametrize("size, attempts", [(64 << 10, 2), (300 << 10, 1)])
def test_a_body_of_up_to_64_kib_is_sent_again(proxied, size, attempts):
    weft, server = proxied(first_then(hangs_up), route={"retries": AT_ONCE})
    body = bytes(range(256)) * (size // 256)
    reply = weft.ask(request("PUT /", body=body))
    assert (reply.body == body, len(server.requests)) == (attempts == 2, attempts)


@pytest.mark.parametrize("size", [16 << 10, 17 << 10, 64 << 10])
def test_a_post_that_reached_no_server_goes_whole_to_the_next(upstream, launch, size):
    server = upstream(replies())
    weft = launch.proxy(f"127.0.0.1:{free_port()}", server.address, upstream={"ejection": False})
    body = bytes(range(256)) * (size // 256)
    assert [weft.ask(request("POST /", body=body)).status for _ in range(8)] == [200] * 8
    assert [each.body for each in server.requests] == [body] * 8


def test_the_last_attempts_answer_is_relayed(proxied):
    weft, server = proxied(replies(response(503, body="mine")),
                           route={"retries": {"attempts": 4, "when": [503], **AT_ONCE}})
    assert (weft.ask().body, len(server.requests)) == (b"mine", 4)


def test_a_retry_goes_to_another_server(upstream, launch):
    bad, good = upstream(replies(response(503))), upstream(replies())
    weft = launch.proxy(bad.address, good.address,
                        route={"retries": {"attempts": 2, "when": [503], **AT_ONCE}})
    assert [weft.ask().status for _ in range(8)] == [200] * 8


def test_attempts_share_the_deadline_and_are_told_their_own_time(proxied):
    retries = {"attempts": 9, "per_try": "400ms", **AT_ONCE}
    weft, server = proxied(stalls, route={"deadline": "1s", "retries": retries})
    assert weft.ask().proxy_error == "deadline"
    told = [int(head.get("X-Timeout-Ms")) for head in server.requests]
    assert 2 <= len(told) <= 3 and told[0] <= 400 and sum(told) <= 1000


def test_per_try_ends_at_the_head(proxied):
    weft, server = proxied(route={"retries": {"per_try": "300ms"}})
    client = weft.connect()
    client.send(request())
    (far := server.accept()).read_head()
    far.send(response(200, "Content-Length: 2", body=None))
    head = client.read_head()
    threading.Event().wait(0.5)
    far.send("ok")
    assert client.read_body(head).body == b"ok"


def test_an_upstream_that_obeys_per_try_is_retried_as_a_timeout(launch):
    weft = launch.proxy(launch.command("origin").url,
                        route={"retries": {"per_try": "100ms", **AT_ONCE}})
    assert weft.ask(request("GET /?fault=hang")).status == 504
    weft.await_metric("weft_upstream_attempts_total", 3, result="failure")


def test_a_pause_that_would_outlast_the_deadline_is_not_begun(launch):
    weft = launch.proxy(f"127.0.0.1:{free_port()}",
                        route={"deadline": "5s", "retries": {"backoff": "1m"}})
    assert weft.ask().proxy_error == "connection_refused"


def test_the_budget_runs_out(proxied):
    weft, server = proxied(replies(response(503)), route={"retries": {"when": [503], **AT_ONCE}})
    client = weft.connect()
    assert {client.ask().status for _ in range(500)} == {503}
    weft.await_metric("weft_requests_total", 500)
    metrics = weft.metrics()
    retries = metrics.total("weft_upstream_retries_total")
    assert 100 <= retries == len(server.requests) - 500 < 400
    assert metrics.total("weft_upstream_over_budget_total") > 100


@pytest.mark.parametrize("winner", [0, 1], ids=["first", "hedge"])
def test_the_first_answer_wins_and_the_loser_is_cancelled_before_its_body(proxied, winner):
    weft, server = proxied(route={"hedge": "20ms"})
    client = weft.connect()
    client.send(request("PUT /", body="both"))
    ends = [server.accept(), server.accept()]
    assert [far.read().body for far in ends] == [b"both"] * 2
    ends[winner].send(response(200, "Content-Length: 3", body=None))
    assert ends[1 - winner].read_until_closed() == b""
    ends[winner].send("won")
    assert client.read().body == b"won"
    weft.await_metric("weft_upstream_attempts_total", 1, result="success")
    weft.await_metric("weft_upstream_attempts_total", 1, result="cancelled")
    weft.await_metric("weft_upstream_hedge_wins_total", winner)


@pytest.mark.parametrize("loser", [0, 1], ids=["first", "hedge"])
@pytest.mark.parametrize("failure", [b"", response(503)], ids=["close", "503"])
def test_a_failure_does_not_win_a_race(proxied, loser, failure):
    weft, server = proxied(route={"hedge": "20ms"})
    client = weft.connect()
    client.send(request())
    ends = [server.accept(), server.accept()]
    for far in ends:
        far.read_head()
    ends[loser].send(failure)
    ends[loser].close()
    weft.await_metric("weft_upstream_attempts_total", 1, result="failure")
    ends[1 - loser].send(response())
    assert client.read().status == 200


def test_a_hedged_request_fails_with_its_cause(launch, proxied):
    weft = launch.proxy(f"127.0.0.1:{free_port()}", route={"hedge": "1h"})
    assert weft.ask().proxy_error == "connection_refused"
    weft, server = proxied(stalls, route={"hedge": "20ms", "deadline": "300ms"})
    assert (weft.ask().proxy_error, len(server.requests)) == ("deadline", 2)


def test_a_hedge_at_a_percentile_waits_for_samples_and_goes_elsewhere(upstream, launch):
    stalled = threading.Semaphore(1)

    def script(connection, head):
        (stalls if head.target == "/stall" and stalled.acquire(False) else echoes)(connection, head)

    servers = [upstream(script), upstream(script)]
    weft = launch.proxy(*(server.address for server in servers), route={"hedge": "p90"})
    client = weft.connect()
    for n in range(40):
        client.ask()
        if n == 15:
            assert weft.metrics().total("weft_upstream_hedges_total") == 0
    assert client.ask(request("GET /stall")).status == 200
    assert [[head.target for head in server.requests].count("/stall")
            for server in servers] == [1, 1]


@pytest.mark.threads
def test_counters_reconcile_under_every_kind_of_trouble(launch):
    origins = [launch.command("origin") for _ in range(2)]
    weft = launch.proxy(
        *(origin.url for origin in origins), f"127.0.0.1:{free_port()}",
        upstream={"concurrency": 6, "queue": 4},
        route={"hedge": "15ms", "deadline": "150ms",
               "retries": {"when": ["reset", "timeout", 503], "per_try": "60ms", "backoff": "2ms"}})
    target = "GET /?delay=1ms:80,30ms:20&status=503:10&fault=reset:5,hang:5"
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda _: weft.ask(request(target)), range(400)))

    weft.await_metric("weft_requests_total", 400)
    total = weft.metrics().total
    for status in {answer.status for answer in answers}:
        assert total("weft_requests_total", code=status) == sum(a.status == status for a in answers)
    errors = [answer.proxy_error for answer in answers if answer.proxy_error]
    assert total("weft_request_errors_total") == len(errors)
    for error in set(errors):
        assert total("weft_request_errors_total", error=error) == errors.count(error)

    attempts = total("weft_upstream_attempts_total")
    results = [total("weft_upstream_attempts_total", result=result)
               for result in ("success", "failure", "cancelled")]
    assert attempts == sum(results) and results[0] and results[1]
    assert results[0] == total("weft_requests_total", code=200)
    begun = 400 + total("weft_upstream_retries_total") + total("weft_upstream_hedges_total")
    # A retry whose pause is cut short by the rival's win or the deadline never becomes an attempt.
    assert 400 <= attempts + total("weft_upstream_shed_total") <= begun
    assert total("weft_requests_in_flight") == total("weft_upstream_concurrency") == 0
    assert total("weft_upstream_queue_length") == 0


def test_server_timing_is_opt_in_and_says_where_the_time_went(launch, authority):
    origin = launch.serve({"listeners": [{"tls": {"certificates": [authority.localhost.config]}}],
                           "routes": [{"origin": True}]})
    weft = launch.serve({
        "server_timing": True,
        "upstreams": {"app": {"servers": f"https://127.0.0.1:{origin.port}",
                              "tls": {"ca": authority.cert}}},
        "routes": [{"match": {"prefix": "/quiet"}, "proxy": "app", "server_timing": False},
                   {"proxy": "app"}]})

    def timing():
        value = weft.ask(request("GET /?delay=50ms")).get("Server-Timing")
        return {name: float(ms) for name, ms in re.findall(r"(\w+);dur=([\d.]+)", value)}

    first, second = timing(), timing()
    assert list(first) == ["queue", "connect", "tls", "upstream", "weft"]
    assert first["upstream"] >= 50 and first["tls"] > 0 == second["tls"] == second["connect"]
    assert weft.ask(request("GET /quiet")).get("Server-Timing") is None
