"""`concurrency`, its queue, and what is shed."""

import concurrent.futures
import json
import threading

import pytest

from support import http2
from support.http1 import CHUNKED, chunk, request, response
from support.weft import SANITIZED, run_weft


def occupy(weft, server):
    client = weft.connect()
    client.send(request())
    (far := server.accept()).read_head()
    return client, far


@pytest.mark.threads
def test_the_limit_is_shared_by_the_workers(proxied):
    lock, busy, peaks = threading.Lock(), [], []

    def script(connection, _):
        with lock:
            busy.append(connection)
            peaks.append(len(busy))
        threading.Event().wait(0.01)
        with lock:
            busy.remove(connection)
        connection.send(response())

    weft, _ = proxied(script, upstream={"concurrency": 3})
    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        assert set(pool.map(lambda _: weft.ask().status, range(100))) == {200}
    assert max(peaks) == 3


def test_what_cannot_be_served_in_time_is_shed_unseen(proxied):
    weft, server = proxied(upstream={"concurrency": 1})
    client, far = occupy(weft, server)
    reply = weft.ask(request("GET /shed", "X-Timeout-Ms: 100"))
    assert (reply.status, reply.proxy_error, reply.get("Retry-After")) == (503, "overloaded", "1")
    waiter = weft.connect()
    waiter.send(request("GET /next", "X-Timeout-Ms: 60000"))
    weft.await_metric("weft_upstream_queue_length", 1)
    threading.Event().wait(0.1)
    far.send(response())
    seen = far.read_head()
    assert seen.target == "/next" and int(seen.get("X-Timeout-Ms")) <= 59900


def test_the_queue_is_bounded_in_size_and_time(proxied):
    weft, server = proxied(upstream={"concurrency": 1, "queue": {"size": 1, "timeout": "1s"}})
    occupy(weft, server)
    clients = [weft.connect(), weft.connect()]
    for client in clients:
        client.send(request())
    assert {client.read().proxy_error for client in clients} == {"queue_full", "overloaded"}
    weft.await_metric("weft_upstream_shed_total", 2)


def test_a_client_that_leaves_gives_up_its_place_in_the_queue(proxied):
    weft, server = proxied(upstream={"concurrency": 1})
    occupy(weft, server)
    leaver = weft.connect()
    leaver.send(request())
    weft.await_metric("weft_upstream_queue_length", 1)
    leaver.close()
    weft.await_metric("weft_upstream_queue_length", 0)
    weft.await_metric("weft_upstream_shed_total", 0)


@pytest.mark.parametrize("concurrency, held", [(1, 1), ("auto", 0)])
def test_a_streaming_response_holds_a_fixed_place_and_no_adaptive_one(proxied, concurrency, held):
    weft, server = proxied(upstream={"concurrency": concurrency})
    client, far = occupy(weft, server)
    far.send(response(200, CHUNKED, body=None) + chunk("a"))
    client.read_head()
    weft.await_metric("weft_upstream_concurrency", held)


def test_a_long_upload_holds_no_adaptive_place(proxied):
    weft, server = proxied(upstream={"concurrency": "auto"})
    weft.connect().send(request("POST /", CHUNKED) + chunk("a"))
    server.accept().read_head()
    weft.await_metric("weft_upstream_concurrency", 0)


def test_clients_that_leave_in_mid_upload_bring_on_no_limit(proxied):
    weft, server = proxied(upstream={"concurrency": "auto"})
    peer = http2.client(weft.connect())
    for stream in range(1, 200, 2):
        peer.send(http2.headers(stream, http2.request_fields("/", "POST"), end=False) +
                  http2.data(stream, b"a", end=False))
        (far := server.accept()).read_head()
        peer.send(http2.reset(stream))
        far.read_until_closed()
    weft.await_metric("weft_requests_total", 100)
    assert weft.metrics().total("weft_upstream_concurrency_limit") == float("inf")


def test_a_websocket_leaves_its_place_behind(launch):
    weft = launch.command("proxy", launch.command("origin").url, "--concurrency", 1)
    tunnel = weft.connect()
    tunnel.send(request("GET /ws", "Connection: Upgrade", "Upgrade: websocket",
                        "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: " + "A" * 22 + "=="))
    assert tunnel.read_head().status == 101
    assert weft.ask().status == 200


@pytest.mark.skipif(SANITIZED, reason="it needs the real binary's pace")
def test_auto_keeps_an_overloaded_origin_useful(launch):
    """The limiter's precision is tested by simulation. This shows that it is wired in."""
    origin = launch.command("origin", "--capacity", 8)

    def goodput(*flags):
        url = launch.command("proxy", origin.url, *flags).url
        result = run_weft("load", f"{url}/?delay=40ms", "-R", 600, "--warmup", "2s", "-d", "2s",
                          "--deadline", "200ms", "--json", "-")
        return json.loads(result.stdout)["ops"]["ok"] / 400

    assert goodput("--concurrency", "auto") > max(0.5, 3 * goodput())
