"""Upstream servers that have names. No test here may reach the machine's own name servers."""

import contextlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.http1 import request, response
from support.ports import free_port, has_ipv6
from support.resolver import Resolver
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft

ATTEMPTS, LOOKUPS = "weft_upstream_attempts_total", "weft_dns_lookups_total"


@pytest.fixture
def resolver():
    with contextlib.closing(Resolver()) as started:
        yield started


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve_at(upstream, port):
    """Starts a server that answers with its own address."""
    return lambda host: upstream(replies(response(body=host)), host=host, port=port)


@pytest.fixture
def settings(resolver, tmp_path):
    (tmp_path / "resolv.conf").write_text("search one.test two.test\n")
    (tmp_path / "hosts").write_text("")
    return {"servers": [resolver.address], "resolv_conf": tmp_path / "resolv.conf",
            "hosts_file": tmp_path / "hosts", "min_ttl": "20ms", "hosts_ttl": "20ms"}


@pytest.fixture
def proxy(launch, settings, port):
    def start(name="app.test", dns=None, upstream=None, route=None):
        return launch.serve({
            "dns": {**settings, **(dns or {})},
            "upstreams": {"app": {"servers": [f"{name}:{port}"], "balance": "round_robin",
                                  **(upstream or {})}},
            "routes": [{"proxy": "app", **(route or {})}]})
    return start


def answerers(weft, count=4):
    client = weft.connect()
    return {client.ask(request()).body.decode() for _ in range(count)}


def await_lookups(weft, result, more=2):
    wanted = weft.metrics().total(LOOKUPS, result=result) + more
    eventually(lambda: weft.metrics().total(LOOKUPS, result=result) >= wanted, "look-ups")


def servers_of(weft):
    return {labels["server"] for labels, _ in weft.metrics().series(ATTEMPTS)}


def assert_dns_error(answer):
    assert answer.status == 502 and "error=dns_error" in dict(answer.fields)["Proxy-Status"]


def test_every_address_of_an_answer_too_long_for_udp_gets_traffic(resolver, serve_at, proxy, port):
    hosts = {f"127.0.1.{i}" for i in range(1, 71)}
    for host in hosts:
        serve_at(host)
    resolver.publish(*(f"app.test. 60 A {host}" for host in hosts))
    weft = proxy()
    assert answerers(weft, 70) == hosts
    assert ("app.test.", "A", "tcp") in resolver.queries
    assert servers_of(weft) == {f"{host}:{port}" for host in hosts}


@pytest.mark.skipif(not has_ipv6(), reason="no IPv6")
def test_both_families_are_used_and_one_that_fails_keeps_its_addresses(resolver, serve_at, proxy):
    serve_at("127.0.0.1"), serve_at("::1")
    resolver.publish("app.test. 0 A 127.0.0.1", "app.test. 0 AAAA ::1")
    weft = proxy()
    eventually(lambda: answerers(weft) == {"127.0.0.1", "::1"})
    resolver.failing = {"A"}
    await_lookups(weft, "ok")
    assert answerers(weft) == {"127.0.0.1", "::1"}


def test_dead_addresses_are_passed_over(resolver, serve_at, proxy):
    serve_at("127.0.0.3")
    resolver.publish(*(f"app.test. 60 A 127.0.0.{i}" for i in range(1, 6)))
    assert answerers(proxy(), 10) == {"127.0.0.3"}


def test_an_answer_lasts_for_its_ttl_or_that_of_its_alias(resolver, launch, settings):
    resolver.publish("brief.test. 0 CNAME long.test.", "long.test. 600 A 127.0.0.1")
    weft = launch.serve({"dns": settings, "routes": [{"proxy": "app"}],
                         "upstreams": {"app": {"servers": ["brief.test:1", "long.test:1"]}}})
    await_lookups(weft, "ok", more=6)
    assert weft.metrics().total(LOOKUPS, server="long.test:1") == 1


@pytest.mark.threads
def test_a_removed_address_finishes_its_request_and_is_forgotten(resolver, upstream, serve_at,
                                                                 proxy, port):
    old = upstream(host="127.0.0.1", port=port)
    serve_at("127.0.0.2")
    resolver.publish("app.test. 0 A 127.0.0.1")
    weft = proxy()
    client = weft.connect()
    client.send(request())
    held = old.accept()
    held.read_head()

    resolver.publish("app.test. 0 A 127.0.0.2")
    await_lookups(weft, "ok")
    assert answerers(weft) == {"127.0.0.2"}
    held.send(response(body="late"))
    assert client.ask(b"").body == b"late"
    held.read_until_closed()
    eventually(lambda: servers_of(weft) == {f"127.0.0.2:{port}"})


@pytest.mark.threads
@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_churn_fails_no_request_and_leaves_nothing_behind(resolver, launch, proxy, port, protocol):
    hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    origins = [launch.start("origin", "--listen", f"{host}:{port}", "--workers", 1, "--admin",
                            f"127.0.0.1:{admin}", ports=[admin], admin_port=admin)
               for host in hosts for admin in [free_port()]]
    resolver.publish(f"app.test. 0 A {hosts[0]}")
    weft = proxy(upstream={"protocol": protocol})

    def statuses(client):
        return {client.ask(request()).status for _ in range(20)}

    clients = [weft.connect() for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        for host in itertools.islice(itertools.cycle(hosts), 12):
            resolver.publish(f"app.test. 0 A {host}")
            results = pool.map(statuses, clients)
            await_lookups(weft, "ok")
            assert set().union(*results) == {200}
    eventually(lambda: servers_of(weft) == {f"{hosts[-1]}:{port}"})
    for origin in origins[:-1]:
        assert origin.metrics().total("weft_requests_total") > 0
        eventually(lambda: origin.metrics().total("weft_connections_open") == 0,
                   "its connections to close")


@pytest.mark.parametrize("records, failing", [
    ([], set()), (["app.test. 0 TXT empty"], set()), ([], {"A", "AAAA"})],
    ids=["no such name", "no address", "server failure"])
def test_the_last_good_answer_is_kept(resolver, serve_at, proxy, records, failing):
    serve_at("127.0.0.1")
    resolver.publish("app.test. 0 A 127.0.0.1")
    weft = proxy()
    assert answerers(weft) == {"127.0.0.1"}
    resolver.failing = failing
    resolver.publish(*records)
    await_lookups(weft, "error", more=3)
    assert answerers(weft) == {"127.0.0.1"}
    assert weft.log.count("keeping its last addresses") == 1


def test_an_unknown_name_fails_its_own_route_until_it_appears(resolver, serve_at, launch, settings,
                                                              port):
    serve_at("127.0.0.1")
    weft = launch.serve({
        "dns": settings,
        "upstreams": {"local": f"localhost:{port}", "app": f"app.test:{port}"},
        "routes": [{"match": {"prefix": "/local"}, "proxy": "local"}, {"proxy": "app"}]})
    assert_dns_error(weft.ask())
    assert weft.ask(request("GET /local")).status == 200
    resolver.publish("app.test. 60 A 127.0.0.1")
    eventually(lambda: weft.ask().status == 200)
    assert not any(name.startswith("localhost") for name, _, _ in resolver.queries)


@pytest.mark.threads
def test_requests_wait_for_the_first_answer_within_their_deadline(resolver, serve_at, proxy):
    serve_at("127.0.0.1")
    resolver.publish("app.test. 60 A 127.0.0.1")
    resolver.sleep()
    weft = proxy(dns={"timeout": "1m"}, route={"timeouts": {"connect": "1m"}})
    clients = [weft.connect() for _ in range(5)]
    for client in clients:
        client.send(request())
    weft.await_metric("weft_requests_in_flight", 5)
    assert weft.ask(request("GET /", "X-Timeout-Ms: 100")).status == 504
    resolver.awake["A"].set()
    assert [client.ask(b"").status for client in clients] == [200] * 5
    assert weft.metrics().total("weft_stage_duration_seconds_count", stage="dns") >= 5


def test_a_silent_name_server_holds_up_neither_a_request_nor_the_exit(resolver, proxy):
    resolver.sleep()
    weft = proxy(dns={"timeout": "1m"}, route={"timeouts": {"connect": "50ms"}})
    assert_dns_error(weft.ask())


def test_the_next_name_server_stands_in_for_a_dead_or_silent_one(resolver, serve_at, proxy):
    serve_at("127.0.0.1")
    resolver.publish("app.test. 60 A 127.0.0.1")
    with contextlib.closing(Resolver()) as silent:
        silent.sleep()
        servers = [f"127.0.0.1:{free_port()}", silent.address, resolver.address]
        assert answerers(proxy(dns={"servers": servers, "timeout": "100ms"})) == {"127.0.0.1"}


@pytest.mark.parametrize("name, asked", [
    ("app", ["app.one.test.", "app.two.test."]), ("app.two.test.", ["app.two.test."])])
def test_search_domains_are_tried_in_order(resolver, serve_at, proxy, name, asked):
    serve_at("127.0.0.1")
    resolver.publish("app.two.test. 60 A 127.0.0.1", "app. 60 A 127.0.0.2")
    assert answerers(proxy(name)) == {"127.0.0.1"}
    assert [name for name, kind, _ in resolver.queries if kind == "A"] == asked


def test_the_hosts_file_is_followed_as_it_changes(serve_at, proxy, settings):
    for i in (1, 2, 3):
        serve_at(f"127.0.0.{i}")
    settings["hosts_file"].write_text(
        "127.0.0.1 other APP.test\r\nnonsense app.test\n\n127.0.0.3 x # app.test\n"
        "127.0.0.2\tapp.test")
    weft = proxy(dns={"servers": []})
    assert answerers(weft) == {"127.0.0.1", "127.0.0.2"}
    settings["hosts_file"].write_text("127.0.0.3 app.test\n")
    eventually(lambda: answerers(weft) == {"127.0.0.3"})


def test_a_certificate_is_checked_against_the_name(resolver, upstream, proxy, authority, port):
    upstream(replies(), tls=authority.issue("app.test").server_context(), port=port)
    resolver.publish("app.test. 60 A 127.0.0.1")
    assert proxy("https://app.test", upstream={"tls": {"ca": authority.cert}}).ask().status == 200


def test_many_names_take_few_sockets_and_hold_up_no_hosts_entry(resolver, launch, settings):
    settings["hosts_file"].write_text("127.0.0.1 n999.test")
    resolver.sleep()
    names = [f"n{i}" for i in range(1000)]
    weft = launch.serve({
        "dns": {**settings, "timeout": "1m"},
        "upstreams": {name: {"servers": [f"{name}.test:1"]} for name in names},
        "routes": [{"match": {"host": name}, "proxy": name} for name in names]})
    eventually(lambda: len(resolver.queries) >= 64)
    await_lookups(weft, "ok", more=1)
    assert weft.descriptor_count() < 150  # newer versions of c-ares take two for a look-up


@pytest.mark.parametrize("dns, complaint", [
    ({"servers": ["ns.test"]}, "not an IP address"),
    ({"servers": ["53"]}, "not an IP address"),
    ({"hosts_file": "absent"}, "cannot read"),
    ({"resolv_conf": "."}, "not a regular file"),
    ({"min_ttl": "0s"}, "not between"),
    ({"min_ttl": "2h"}, "above max_ttl")])
def test_bad_settings_are_refused(tmp_path, dns, complaint):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({"dns": dns, "listeners": [{"address": "127.0.0.1:1"}],
                                "upstreams": {"app": "127.0.0.1:2"}, "routes": [{"proxy": "app"}]}))
    result = run_weft("check", path)
    assert result.returncode == 2 and complaint in result.stderr
