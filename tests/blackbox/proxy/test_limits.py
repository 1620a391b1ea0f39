"""Rate limits, and caps on connections."""

import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.http1 import request
from support.waiting import eventually
from support.weft import run_weft

ROUTES = [{"respond": 200}]


def limited(launch, limit, **config):
    return launch.serve({"routes": [{"respond": 200, "rate_limit": limit}], **config})


def status(weft, *fields, **options):
    return weft.ask(request("GET /", *fields, **options)).status


def test_a_request_over_the_limit_never_reaches_the_upstream(launch):
    origin = launch.command("origin")
    weft = launch.proxy(f"127.0.0.1:{origin.port}", route={"rate_limit": "2/h"})
    answers = [weft.ask() for _ in range(3)]
    assert [answer.status for answer in answers] == [200, 200, 429]
    assert answers[2].proxy_error == "rate_limited"
    assert 1700 < int(answers[2].get("Retry-After")) <= 1800
    weft.await_metric("weft_request_errors_total", 1)
    origin.await_metric("weft_requests_total", 2)


@pytest.mark.parametrize("rate", [20, "20/s", "1.2k/m"])
def test_the_allowance_comes_back(launch, rate):
    weft = limited(launch, {"rate": rate, "burst": 1})
    eventually(lambda: weft.ask().get("Retry-After") == "1")
    eventually(lambda: status(weft) == 200)


@pytest.mark.threads
def test_the_limit_is_exact_across_workers(launch):
    weft = limited(launch, {"rate": "1/h", "burst": 150})
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: status(weft), range(300)))
    assert (statuses.count(200), statuses.count(429)) == (150, 150)


@pytest.mark.parametrize("by, trusted, expected", [
    ("client", ["127.0.0.1"], [200, 200, 429, 200, 429, 200]),
    ("client", [], [200] + 5 * [429]),
    ("route", ["127.0.0.1"], [200] + 5 * [429])])
def test_clients_count_by_their_address_or_network(launch, by, trusted, expected):
    weft = limited(launch, {"rate": "1/h", "by": by}, trusted_proxies=trusted)
    clients = ["192.0.2.1", "192.0.2.2", "192.0.2.1", "2001:db8::1", "2001:db8::2",
               "2001:db8:0:1::"]
    assert [status(weft, f"X-Forwarded-For: {client}") for client in clients] == expected


def test_leaving_out_or_repeating_the_header_is_no_escape(launch):
    weft = limited(launch, {"rate": "1/h", "by": {"header": "Key"}})
    assert [status(weft, field) for field in ("Key: a", "Key: b", "key: a")] == [200, 200, 429]
    assert status(weft, "Key: a", "Key: c") == status(weft, "Key: d", "Key: a") == 429
    assert [status(weft, "Key: e", "Key: e") for _ in range(2)] == [200, 429]
    assert [status(weft), status(weft), status(weft, "Key:")] == [200, 429, 429]


def test_one_request_cannot_bring_a_crowd_of_keys(launch):
    weft = limited(launch, {"rate": "1/h", "by": {"header": "Key"}})
    assert status(weft, *(f"Key: a{n % 16}" for n in range(1000))) == 200
    assert status(weft, *(f"Key: b{n}" for n in range(17))) == 400


def test_all_spellings_of_a_host_share_an_allowance(launch):
    weft = limited(launch, {"rate": "1/h", "by": {"header": "Host"}})
    hosts = ("a.test", "b.test", "A.test.:1")
    assert [status(weft, host=host) for host in hosts] == [200, 200, 429]


@pytest.mark.parametrize("limit, complaint", [
    ("0", "must be above 0"), ("5/d", "is not a rate"), ("/s", "is not a rate"),
    ("-1", "is not a rate"), ("2G", "is not between"), ("{burst: 1}", '"rate" is missing'),
    ("{rate: 1, burst: 0}", "burst"), ("{rate: 1/h, burst: 1G}", "century"),
    ("{rate: 1, by: header}", "{header: X-Api-Key}"), ("{rate: 1, by: {}}", '"header" is missing')])
def test_a_bad_limit_is_explained(tmp_path, limit, complaint):
    path = tmp_path / "weft.yaml"
    path.write_text(f"listeners: 127.0.0.1:1\nroutes:\n- respond: 200\n  rate_limit: {limit}\n")
    result = run_weft("check", path)
    assert result.returncode == 2 and complaint in result.stderr


def served(weft, listener=0):
    client = weft.connect(listener)
    assert client.ask().status == 200
    return client


def waiting(weft, listener=0):
    def count():
        return weft.metrics().total("weft_connections_limited_total",
                                    listener=f"listener-{listener + 1}")
    before = count()
    client = weft.connect(listener)
    client.send(request())
    eventually(lambda: count() > before, "the cap to be reached")
    assert not select.select([client.socket], [], [], 0.1)[0]
    return client


@pytest.mark.threads
def test_listeners_share_the_top_level_cap_and_an_idle_one_holds_no_place(launch):
    weft = launch.serve({"max_connections": 2, "listeners": [{}, {}, {}], "routes": ROUTES})
    served(weft, 2).close()
    first, _ = served(weft), served(weft)
    third = waiting(weft, 1)
    assert weft.metrics().total("weft_connections_open") == 2
    first.close()
    assert third.read().status == 200
    waiting(weft)
    assert "max_connections" in weft.log


def test_a_full_listener_leaves_room_for_the_others(launch):
    weft = launch.serve(
        {"max_connections": 2, "listeners": [{"max_connections": 1}, {}], "routes": ROUTES})
    first = served(weft)
    second = waiting(weft)
    served(weft, 1)
    first.reset()
    assert second.read().status == 200


@pytest.mark.threads
def test_no_place_is_lost_or_gained_in_a_rush(launch):
    weft = launch.serve({"max_connections": 3, "routes": ROUTES})
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: status(weft), range(300))) == {200}
    for _ in range(3):
        served(weft)
    waiting(weft)


def test_weft_stops_while_a_client_waits(launch):
    weft = launch.serve({"max_connections": 1, "routes": ROUTES})
    served(weft)
    waiting(weft)
    weft.process.terminate()
    assert weft.process.wait(20) == 0


def test_the_admin_port_is_not_counted(launch):
    metrics = launch.serve({"routes": ROUTES}).metrics()
    for name in "weft_connections_total", "weft_connections_open":
        assert [labels["listener"] for labels, _ in metrics.series(name)] == ["listener-1"]
