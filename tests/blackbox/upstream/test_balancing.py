"""Which server gets a request."""

import json

import pytest

from support.http1 import request, response
from support.ports import free_port
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import run_weft


@pytest.fixture
def named(upstream):
    """The addresses of servers that each answer with one of these letters."""
    return lambda names: [upstream(replies(response(body=name))).address for name in names]


def answers(weft, requests):
    client = weft.connect()
    return "".join(client.ask(data).body.decode() for data in requests)


def test_round_robin_gives_exact_and_smooth_shares(launch, named):
    a, b, c, d = named("abcd")
    weft = launch.proxy({"address": a, "weight": 5}, b, c, {"address": d, "backup": True},
                        upstream={"balance": "round_robin"})
    assert answers(weft, [request()] * 14) == "aabacaa" * 2


@pytest.mark.threads
def test_a_busy_server_is_passed_over_on_every_worker(launch, upstream, named):
    busy = upstream(stalls)
    weft = launch.proxy(busy.address, *named("a"))

    def occupy():
        done = weft.metrics().total("weft_upstream_attempts_total")
        weft.connect().send(request())
        eventually(lambda: busy.requests
                   or weft.metrics().total("weft_upstream_attempts_total") > done)
        return busy.requests
    eventually(occupy)
    for done in range(int(weft.metrics().total("weft_upstream_attempts_total")), 40):
        assert weft.ask().body == b"a"
        weft.await_metric("weft_requests_total", done + 1)


def test_a_backup_serves_a_request_that_has_tried_the_primaries(launch, named):
    weft = launch.proxy(f"127.0.0.1:{free_port()}", {"address": named("b")[0], "backup": True})
    assert answers(weft, [request()] * 10) == "b" * 10


@pytest.mark.parametrize("source, keyed", [
    ({"header": "X-User"}, lambda key, noise: request(f"GET /{noise}", f"x-user: {key}")),
    ({"header": "Host"}, lambda key, noise: request(f"GET /{noise}", host=f"h{key}.test")),
    ({"cookie": "id"}, lambda key, noise: request("GET /", f"Cookie: xid={noise}; id={key}")),
    ("path", lambda key, noise: request(f"GET /{key}?{noise}")),
    ("client", lambda key, noise: request(f"GET /{noise}", f"X-Forwarded-For: 192.0.2.{key}")),
])
def test_processes_agree_on_a_hash_and_only_a_lost_servers_keys_move(launch, named, source, keyed):
    def homes(noise, *servers):
        weft = launch.serve({
            "trusted_proxies": ["127.0.0.1"], "routes": [{"proxy": "app"}],
            "upstreams": {"app": {"servers": servers, "balance": {"hash": source}}}})
        return answers(weft, (keyed(key, noise) for key in range(60)))
    a, b, c = named("abc")
    before, after = homes("x", a, b, c), homes("y", c, a)
    assert set(before) == set("abc")
    assert all(old in (new, "b") for old, new in zip(before, after))


def test_a_host_has_one_server_however_it_is_spelled(launch, named):
    weft = launch.proxy(*named("abc"), upstream={"balance": {"hash": {"header": "Host"}}})
    homes = [answers(weft, (request(host=spelling % number) for number in range(40)))
             for spelling in ("s%d.test", "S%d.Test", "s%d.test:8080", "s%d.test.")]
    assert set(homes[0]) == set("abc") and all(home == homes[0] for home in homes)


def test_requests_without_the_key_are_balanced(launch, named):
    weft = launch.proxy(*named("ab"), upstream={"balance": {"hash": {"header": "X-User"}}})
    assert set(answers(weft, [request()] * 40)) == set("ab")


@pytest.mark.parametrize("settings, complaint", [
    ({"balance": "roundrobin"}, "round_robin"),
    ({"balance": {}}, '"hash" is missing'),
    ({"balance": {"hash": {"header": "a", "cookie": "b"}}}, "either header or cookie"),
    ({"servers": [{"weight": 2}]}, '"address" is missing'),
    ({"servers": [{"address": "127.0.0.1:2", "weight": 0}]}, "weight"),
    ({"health": {"path": "/a\r\nX: y"}}, "is not a path"),
    ({"health": {"path": "/", "host": "a b"}}, "is not a host"),
    ({"health": {"path": "/", "status": "7xx"}}, "is not a status"),
    ({"health": {"status": 200}}, "no effect without path"),
    ({"health": {"interval": "0s"}}, "between 10ms and 24h"),
    ({"ejection": {"duration": "5s", "max_duration": "1s"}}, "less than duration"),
])
def test_a_mistake_is_named(tmp_path, settings, complaint):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({
        "listeners": [{"address": "127.0.0.1:1"}], "routes": [{"proxy": "app"}],
        "upstreams": {"app": {"servers": ["127.0.0.1:2"], **settings}}}))
    result = run_weft("check", path)
    assert result.returncode == 2 and complaint in result.stderr
