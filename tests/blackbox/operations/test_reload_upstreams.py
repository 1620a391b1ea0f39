"""What a reload carries over to a changed upstream, and what it leaves running of the old one."""

import contextlib

import pytest

from support.http1 import chunk, request, response
from support.lifecycle import components, editing, reload
from support.ports import free_port
from support.resolver import Resolver
from support.upstream import replies
from support.waiting import eventually, settled
from support.weft import SANITIZED

UP, CHECKS = "weft_upstream_server_up", "weft_upstream_health_checks_total"


def edit_upstream(weft, **changes):
    with editing(weft) as config:
        config["upstreams"]["app"].update(changes)
    assert weft.ask_admin("POST /reload").status == 200


def statuses(weft, count=8):
    client = weft.connect()
    return {client.ask(request()).status for _ in range(count)}


@pytest.fixture
def one_of_two_is_unhealthy(launch, upstream):
    good, sick = upstream(replies()), upstream(replies(response(503)))
    weft = launch.proxy(good.address, sick.address, upstream={
        "balance": "round_robin", "ejection": "off",
        "health": {"path": "/", "interval": "20ms", "unhealthy": 1}})
    weft.await_metric(UP, 0, server=sick.address)
    return weft, sick


@pytest.mark.threads
def test_an_unhealthy_server_stays_out(one_of_two_is_unhealthy):
    weft, sick = one_of_two_is_unhealthy
    edit_upstream(weft, health={"path": "/", "interval": "1h", "unhealthy": 5})
    assert statuses(weft) == {200}
    assert weft.metrics().series(UP, server=sick.address)[0][1] == 0


def test_a_server_that_is_no_longer_checked_is_healthy(one_of_two_is_unhealthy):
    weft, _ = one_of_two_is_unhealthy
    with editing(weft) as config:
        del config["upstreams"]["app"]["health"]
    reload(weft)
    assert statuses(weft) == {200, 503}


@pytest.mark.parametrize("change, expected", [({"pool": {"max_idle": 3}}, {200}),
                                              ({"ejection": "off"}, {200, 503})])
def test_an_ejection_goes_on_unless_ejection_is_turned_off(launch, upstream, change, expected):
    good, sick = upstream(replies()), upstream(replies(response(503)))
    weft = launch.proxy(good.address, sick.address, upstream={
        "balance": "round_robin",
        "ejection": {"failures": 2, "duration": "1h", "max_duration": "1h"}})
    assert statuses(weft) == {200, 503}
    edit_upstream(weft, **change)
    assert statuses(weft) == expected


@pytest.mark.threads
@pytest.mark.parametrize("dns_fails", [False, True])
def test_the_addresses_of_a_name_keep_their_health(launch, upstream, tmp_path, dns_fails):
    port = free_port()
    upstream(replies(), host="127.0.0.2", port=port)
    upstream(replies(response(503)), host="127.0.0.3", port=port)
    (empty := tmp_path / "empty").write_text("")
    with contextlib.closing(Resolver()) as resolver:
        resolver.publish("app.test. 60 A 127.0.0.2", "app.test. 60 A 127.0.0.3")
        weft = launch.serve({
            "dns": {"servers": [resolver.address], "resolv_conf": empty, "hosts_file": empty},
            "upstreams": {"app": {"servers": [f"app.test:{port}"], "balance": "round_robin",
                                  "ejection": "off",
                                  "health": {"path": "/", "interval": "20ms", "unhealthy": 1}}},
            "routes": [{"proxy": "app"}]})
        eventually(lambda: [up for _, up in weft.metrics().series(UP)].count(0) == 1)
        resolver.failing = {"A", "AAAA"} if dns_fails else set()
        for unhealthy in (5, 6):
            edit_upstream(weft, health={"path": "/", "interval": "1h", "unhealthy": unhealthy})
        assert statuses(weft) == {200}


@pytest.mark.threads
def test_a_long_response_keeps_no_checks_or_gauges_of_its_upstream_going(launch, upstream):
    def streams(connection, asked):
        if asked.target == "/health":
            return connection.send(response())
        connection.send(response(200, "Transfer-Encoding: chunked", body=None) + chunk("first"))
        connection.read_until_closed()

    old, new = upstream(streams), upstream(replies())
    weft = launch.proxy(old.address, upstream={
        "concurrency": 7, "health": {"path": "/health", "interval": "20ms"}})
    client = weft.connect()
    client.send(request())
    assert client.read_head().status == 200
    edit_upstream(weft, servers=[new.address], concurrency=9)

    settled(lambda: len(old.requests))
    metrics = weft.metrics()
    assert [labels["server"] for labels, _ in metrics.series(UP)] == [new.address]
    client.close()
    eventually(lambda: not any(component["retired"] for component in components(weft)))
    assert weft.metrics().total("weft_upstream_concurrency_limit") == 9


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's stacks are too large for so many")
def test_ten_thousand_upstreams_take_a_fiber_each_and_little_of_the_scrape(launch, upstream):
    server, count = upstream(replies()), 10_000

    def upstreams(max_idle):
        return {f"u{i}": {"servers": [server.address], "pool": {"max_idle": max_idle}}
                for i in range(count)}

    weft = launch.serve({"workers": 8, "upstreams": upstreams(1), "routes": [
        {"name": f"r{i}", "match": {"host": f"h{i}.test"}, "proxy": f"u{i}"}
        for i in range(count)]})
    reload(weft, upstreams=upstreams(2))
    assert weft.ask(request(host="h77.test")).status == 200
    eventually(lambda: weft.metrics().total("weft_sched_fibers") < count + 100)

    metrics = weft.metrics()
    assert len(metrics.text) < 4 << 20
    assert metrics.total(UP) == count
    assert metrics.total("weft_request_duration_seconds_count", route="r77") == 1
    assert metrics.total("weft_upstream_attempts_total", upstream="u77") == 1
