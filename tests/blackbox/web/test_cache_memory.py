"""The cache's bound on memory, and crowds that share one fill across workers."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.http1 import chunk, head, last_chunk, request

CROWD = 12
CHUNKED = head("HTTP/1.1 200 OK", "Cache-Control: max-age=60", "Transfer-Encoding: chunked")


def caching(launch, address, **cache):
    return launch.serve({"workers": 4, "cache": cache, "upstreams": {"app": address},
                         "routes": [{"proxy": "app", "cache": {"ttl": "1h"}}]})


@pytest.mark.threads
@pytest.mark.parametrize("size, entries", [(200_000, 1), (3_000_000, 0)], ids=["fits", "outgrows"])
def test_a_crowd_gets_the_whole_of_a_body_of_unknown_length(launch, upstream, size, entries):
    server = upstream()
    weft = caching(launch, server.address, size="1MiB", max_object="256KiB")
    body = random.Random(1).randbytes(size)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CROWD) as pool:
        clients = [stack.enter_context(weft.connect()) for _ in range(CROWD)]
        for client in clients:
            client.send(request())
        fill = server.accept()
        fill.read()
        fill.send(CHUNKED + chunk(body[:100]))
        heads = [client.read_head() for client in clients]
        answers = [pool.submit(client.read_body, begun) for client, begun in zip(clients, heads)]
        fill.send(chunk(body[100:]) + last_chunk())
        assert all(answer.result().body == body for answer in answers)
    weft.await_metric("weft_cache_entries", entries)
    weft.await_metric("weft_cache_requests_total", 1, outcome="miss")


@pytest.mark.threads
def test_a_scan_from_many_clients_stays_in_the_bound_and_spares_a_popular_page(launch):
    weft = caching(launch, f"127.0.0.1:{launch.command('origin').port}", size="2MiB")
    for _ in range(3):
        weft.ask(request("GET /popular"))

    def scan(number):
        with weft.connect() as client:
            for size in range(1000 + number, 100_000, 2500):
                assert len(client.ask(request(f"GET /?size={size}")).body) == size

    with ThreadPoolExecutor(CROWD) as pool:
        list(pool.map(scan, range(CROWD)))
    metrics = weft.metrics()
    assert 1 << 20 < metrics.total("weft_cache_bytes") <= 2 << 20
    assert metrics.total("weft_cache_evictions_total") > 0
    assert "hit" in weft.ask(request("GET /popular")).get("Cache-Status")
