"""The scheduler, and what the process holds on to, as seen from outside."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.http1 import request
from support.waiting import eventually, settled


def spin_on_some_connections(origin):
    """One worker has at least two of any three connections, and their requests come together."""
    clients = [origin.connect() for _ in range(3)]
    for _ in range(5):
        for client in clients:
            client.send(request("GET /?spin=10ms"))
        assert [client.read().status for client in clients] == [200] * 3
    return origin.metrics()


def test_idle_worker_steals_from_a_busy_one(launch):
    origin = launch.command("origin", "--workers", 2, env={"WEFT_STEALING": "on"})
    eventually(lambda: spin_on_some_connections(origin).total("weft_sched_steals_total"), "a steal")
    for worker in (0, 1):
        eventually(lambda: origin.metrics().total("weft_sched_busy_seconds_total", worker=worker))


def test_stealing_can_be_turned_off(launch):
    origin = launch.command("origin", "--workers", 2, env={"WEFT_STEALING": "off"})
    assert spin_on_some_connections(origin).total("weft_sched_steals_total") == 0


@pytest.mark.threads
def test_no_client_gets_anothers_bytes_while_strands_move(launch):
    weft = launch.proxy(launch.command("origin").url)

    def converse(seed):
        draw, client = random.Random(seed), weft.connect()
        for _ in range(60):
            body = draw.randbytes(draw.choice([1, 300, 20000]))
            assert client.ask(request("POST /echo", body=body)).body == body

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(8)))
    assert weft.metrics().total("weft_sched_steals_total") > 0


@pytest.mark.threads
def test_nothing_is_left_behind_however_requests_end(launch):
    weft = launch.proxy(launch.command("origin").url, upstream={"pool": {"max_idle": 0}})

    def holdings():
        fibers = weft.metrics().total("weft_sched_fibers")
        return fibers, settled(weft.descriptor_count, quiet=0.05)

    before, draw = settled(holdings, quiet=0.05), random.Random(1)
    kinds = [request(), request("GET /?fault=hang"), request("GET /?fault=reset"),
             request("GET /?fault=truncate"), request("GET /?size=1GiB"), request("GET nowhere"),
             request("GET /?delay=1s", "X-Timeout-Ms: 5"), b"", b"GET / HT",
             request("POST /echo", "Content-Length: 9") + b"half"]
    for _ in range(10):
        clients = [weft.connect() for _ in range(30)]
        for client in clients:
            client.send(draw.choice(kinds))
        assert weft.ask().status == 200
        for client in clients:
            draw.choice([client.close, client.reset])()
    eventually(lambda: holdings() == before, f"fibers and descriptors to return to {before}")
    assert weft.metrics().total("weft_requests_in_flight") == 0


@pytest.mark.parametrize("secure", [False, True], ids=["cleartext", "TLS"])
def test_idle_connections_hold_no_fiber(launch, authority, secure):
    listener = {"tls": {"certificates": [authority.localhost.config]}} if secure else {}
    context = authority.client_context() if secure else None
    weft = launch.serve({"listeners": [{"name": "front", **listener}],
                         "routes": [{"origin": True}]})
    clients = [weft.connect(tls=context) for _ in range(100)]
    for _ in range(2):
        assert {client.ask().status for client in clients} == {200}
        eventually(lambda: weft.metrics().total("weft_sched_fibers") < 20, "fibers to end")
    assert weft.metrics().total("weft_connections_open", listener="front") == 100
