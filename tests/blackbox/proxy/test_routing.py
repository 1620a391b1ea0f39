"""Listeners, and which route and server a request goes to."""

import pytest

from support.http1 import request
from support.ports import has_ipv6
from support.upstream import replies

needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="no IPv6 loopback")


def named(name, **match):
    return {"name": name, "match": match, "respond": {"status": 200, "body": name}}


@pytest.mark.parametrize("host, target, route", [
    ("api.test", "/v1/a", "both"),
    ("API.Test:8080", "/v1/", "both"),
    ("api.test.", "/v1/?a", "both"),
    ("other.test", "http://api.test/v1/", "both"),
    ("api.test", "/v1", "host"),
    ("api.test", "/V1/", "host"),
    ("api.test", "/?/v1/", "host"),
    ("api.test", "/files/a", "host"),
    ("xapi.test", "/files/a", "prefix"),
    ("api.test.example", "/files/deep/a", "prefix"),
    ("other.test", "/a/files/", "rest"),
])
def test_first_matching_route_wins(launch, host, target, route):
    weft = launch.serve({"routes": [
        named("both", host="api.test", prefix="/v1/"),
        named("host", host="Api.Test"),
        named("prefix", prefix="/files/"),
        {"respond": {"status": 200, "body": "rest"}},
    ]})
    assert weft.ask(request(f"GET {target}", host=host)).body.decode() == route


def test_request_that_matches_nothing_gets_404_and_keeps_its_connection(launch):
    client = launch.serve({"routes": [named("only", prefix="/only")]}).connect()
    reply = client.ask(request("POST /other", body="unread"))
    assert (reply.status, reply.proxy_error) == (404, "destination_not_found")
    assert client.ask(request("GET /only")).status == 200


def test_route_can_belong_to_one_listener(launch):
    weft = launch.serve({"listeners": [{"name": "public"}, {"name": "private"}],
                         "routes": [named("inside", listener="private")]})
    assert [weft.connect(listener).ask().status for listener in (0, 1)] == [404, 200]


def test_respond_gives_its_status_fields_and_body(launch):
    client = launch.serve({"routes": [
        {"match": {"prefix": "/empty"}, "respond": {"status": 204}},
        {"respond": {"status": 301, "headers": {"Location": "/new"}, "body": "moved"}},
    ]}).connect()
    assert client.ask(request("HEAD /")).get("Content-Length") == "5"
    assert client.ask(request("GET /empty")).get("Content-Length") is None
    reply = client.ask()
    assert (reply.status, reply.get("Location"), reply.body) == (301, "/new", b"moved")


def test_each_route_goes_to_its_own_upstream(launch, upstream):
    servers = {name: upstream(replies()) for name in ("a", "b")}
    client = launch.serve({
        "upstreams": {name: {"servers": [server.address]} for name, server in servers.items()},
        "routes": [{"match": {"prefix": f"/{name}"}, "proxy": name} for name in servers],
    }).connect()
    for name in "abba":
        client.ask(request(f"GET /{name}"))
    for name, server in servers.items():
        assert [seen.target for seen in server.requests] == [f"/{name}"] * 2


def test_every_server_of_an_upstream_gets_work(launch, upstream):
    servers = [upstream(replies()) for _ in range(3)]
    client = launch.command("proxy", *(server.url for server in servers)).connect()
    assert {client.ask().status for _ in range(90)} == {200}
    assert all(server.requests for server in servers)


@needs_ipv6
def test_ipv6_on_both_sides(launch, upstream):
    server = upstream(replies(), host="::1")
    weft = launch.proxy(server.address, listener={"address": "[::1]"})
    assert weft.connect(host="::1").ask().status == 200
    assert server.requests[0].get("X-Forwarded-For") == "::1"


@needs_ipv6
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_localhost_means_both_loopback_addresses(launch, upstream, host):
    server = upstream(replies(), host=host)
    weft = launch.proxy(f"localhost:{server.port}", listener={"address": "localhost"})
    weft.ask_admin("GET /readyz")
    assert weft.connect(host=host).ask().status == 200
