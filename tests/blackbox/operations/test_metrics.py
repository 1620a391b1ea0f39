"""The admin port, and whether its numbers are valid and exact."""

import pytest

from support.http1 import request, response
from support.ports import free_port
from support.tools import run_tool
from support.upstream import replies


def test_promtool_accepts_the_exposition_before_and_after_traffic(proxied):
    weft, _ = proxied(replies())
    run_tool("promtool", "check", "metrics", stdin=weft.metrics().text)
    assert [weft.ask(data).status for data in (request(), request("GET nowhere"))] == [200, 400]
    run_tool("promtool", "check", "metrics", stdin=weft.metrics().text)


def test_admin_port_answers_probes_and_is_not_counted_as_traffic(proxied):
    weft, _ = proxied()
    for path, status in {"/healthz": 200, "/readyz": 200, "/metrics?a": 200, "/other": 404}.items():
        assert weft.ask_admin(f"GET {path}").status == status
    assert weft.ask_admin("HEAD /metrics").get("Content-Type").startswith("text/plain")
    assert weft.metrics().total("weft_requests_total") == 0


@pytest.mark.threads
def test_every_request_is_counted_once(proxied):
    weft, server = proxied(lambda peer, seen: peer.send(response(int(seen.target[1:]))),
                           listener={"name": "front"})
    clients = [weft.connect() for _ in range(4)]
    for client in clients:
        client.send(request("GET /200") * 20 + request("GET /404") * 5)
    for client in clients * 25:
        client.read()
    weft.await_metric("weft_requests_in_flight", 0)

    total = weft.metrics().total
    assert total("weft_requests_total", route="all", code=200) == 80
    assert total("weft_requests_total", route="all", code=404) == 20
    assert total("weft_request_duration_seconds_count", route="all") == 100
    assert total("weft_upstream_attempts_total", upstream="app", result="success") == 100
    assert total("weft_request_errors_total") == 0
    assert total("weft_connections_total", listener="front") == 4
    assert total("weft_connections_open", listener="front") == 4
    stages = "weft_stage_duration_seconds_count"
    assert total(stages, stage="upstream_wait", upstream="app") == 100
    assert total(stages, stage="connect", upstream="app") == len(server.connections)
    assert total("weft_io_ops_total", op="send") >= 100


def test_duration_lands_in_the_right_buckets(launch):
    weft = launch.proxy(launch.command("origin").url)
    weft.ask(request("GET /?delay=60ms"))
    weft.await_metric("weft_request_duration_seconds_count", 1, route="all")
    metrics = weft.metrics()
    seconds = metrics.total("weft_request_duration_seconds_sum", route="all")
    waited = metrics.total("weft_stage_duration_seconds_sum", stage="upstream_wait")
    assert 0.059 < waited <= seconds
    buckets = {float(labels["le"]): count for labels, count in
               metrics.series("weft_request_duration_seconds_bucket", route="all")}
    assert min(buckets) <= 100e-6
    assert buckets == {bound: float(bound >= seconds) for bound in buckets}


def test_failed_attempt_is_counted_against_its_server(launch):
    address = f"127.0.0.1:{free_port()}"
    weft = launch.proxy(address)
    weft.ask()
    weft.await_metric("weft_requests_total", 1, route="all", code=502)
    [(labels, count)] = [(labels, count) for labels, count in
                         weft.metrics().series("weft_upstream_attempts_total") if count]
    assert (labels["result"], count) == ("failure", 1) and address in labels["server"]


def test_handshakes_are_timed(proxied, authority):
    weft, _ = proxied(replies(), listener={"tls": {"certificates": [authority.localhost.config]}})
    weft.connect(tls=authority.client_context()).ask()
    weft.await_metric("weft_stage_duration_seconds_count", 1, stage="tls_handshake")


def test_no_label_comes_from_a_request(proxied):
    weft, _ = proxied(replies())
    weft.ask(request("GET /marker", "User-Agent: marker", host="marker.test"))
    weft.await_metric("weft_requests_total", 1)
    assert "marker" not in weft.metrics().text


def test_process_and_build_are_described(launch):
    metrics = launch.command("origin").metrics()
    assert metrics.total("weft_build_info") == 1
    for name in ("resident_memory_bytes", "open_fds", "max_fds", "start_time_seconds"):
        assert metrics.total(f"process_{name}") > 0
