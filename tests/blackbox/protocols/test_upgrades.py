"""Switching to protocols other than WebSocket, which a route has to allow."""

import json

import pytest

from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.upstream import replies
from support.weft import run_weft


def offer(protocols, start="GET /", *fields, **options):
    return request(start, "Connection: Upgrade", f"Upgrade: {protocols}", *fields, **options)


def switch(protocol):
    return response(101, "Connection: Upgrade", f"Upgrade: {protocol}", body=None)


def assert_tunnel(client, far, protocol):
    far.send(switch(protocol) + b"hello")
    head = client.read_head()
    assert (head.status, head.get("Connection"), head.get("Upgrade")) == (101, "Upgrade", protocol)
    client.send(b"\x00raw\n")
    assert (client.read_exactly(5), far.read_exactly(5)) == (b"hello", b"\x00raw\n")
    far.close()
    assert client.read_until_closed() == b""


@pytest.mark.parametrize("allowed, offered, passed", [
    (None, "tcp", None),
    (None, "tcp, WebSocket", "websocket"),
    ([], "websocket", None),
    ("tcp", "websocket", None),
    ("tcp", "TCP", "TCP"),
    (["SPDY", "websocket"], "a,SPDY/3.1,websocket", "SPDY/3.1, websocket"),
    ("SPDY/3.1", "SPDY/3, SPDY", None),
    ("any", "a/1,,b c,d/,websocket,e", "a/1, websocket, e"),
    ("any", "h2c, H2C-14, h2, HTTP/2.0, TLS/1.2", None),
    ("any", "h2c, tcp", "tcp"),
    (["any", "TLS"], "h2c, TLS/1.2", "TLS/1.2"),
])
def test_only_what_the_route_allows_is_offered(proxied, allowed, offered, passed):
    weft, server = proxied(replies(), route={} if allowed is None else {"upgrades": allowed})
    assert weft.ask(offer(offered)).status == 200
    [seen] = server.requests
    assert (seen.get("Upgrade"), seen.get("Connection")) == (passed, passed and "Upgrade")


def test_an_offer_may_take_several_lines(proxied):
    weft, server = proxied(replies(), route={"upgrades": "any"})
    weft.ask(offer("a", "GET /", "Upgrade: b"))
    assert server.requests[0].values("Upgrade") == ["a, b"]


@pytest.mark.parametrize("data", [
    request("GET /", "Upgrade: tcp"), offer("tcp").replace(b"HTTP/1.1", b"HTTP/1.0"),
    offer("websocket", "POST /")], ids=["not in Connection", "HTTP/1.0", "WebSocket by POST"])
def test_an_improper_offer_is_ignored(proxied, data):
    weft, server = proxied(replies(), route={"upgrades": "any"})
    assert weft.ask(data).status == 200
    assert server.requests[0].get("Upgrade") is None


@pytest.mark.threads
@pytest.mark.parametrize("protocol", ["http1", "h2"])
@pytest.mark.parametrize("data, body", [
    (offer("SPDY/3.1"), b""), (offer("SPDY/3.1", "POST /", body=""), b""),
    (offer("SPDY/3.1", "POST /", body="{}"), b"{}"),
    (offer("SPDY/3.1", "POST /", CHUNKED) + chunk("{}") + last_chunk(), b"{}"),
], ids=["GET", "POST", "body", "chunks"])
def test_bytes_flow_both_ways_after_the_switch(proxied, protocol, data, body):
    weft, server = proxied(route={"upgrades": "any"}, upstream={"protocol": protocol})
    client = weft.connect()
    client.send(data)
    far = server.accept()
    assert far.read().body == body
    assert_tunnel(client, far, "SPDY/3.1")


def test_the_body_may_come_late(proxied):
    weft, server = proxied(route={"upgrades": "tcp"})
    client = weft.connect()
    client.send(offer("tcp", "POST /", "Content-Length: 2"))
    far = server.accept()
    seen = far.read_head()
    client.send(b"{}")
    assert far.read_body(seen).body == b"{}"
    assert_tunnel(client, far, "tcp")


def test_a_switch_before_the_end_of_the_body_is_refused(proxied):
    weft, server = proxied(route={"upgrades": "tcp"})
    client = weft.connect()
    client.send(offer("tcp", "POST /", "Content-Length: 2"))
    far = server.accept()
    far.read_head()
    far.send(switch("tcp"))
    assert client.read().proxy_error == "http_protocol_error"


@pytest.mark.parametrize("granted", ["other", "h2c", "h2c, tcp", "websocket", ""])
def test_a_switch_to_what_the_upstream_was_not_offered_is_refused(proxied, granted):
    weft, _ = proxied(replies(switch(granted)), route={"upgrades": "any"})
    assert weft.ask(offer("tcp, h2c")).proxy_error == "http_protocol_error"


def test_h2c_passes_with_its_settings_where_it_is_named(proxied):
    weft, server = proxied(route={"upgrades": "h2c"})
    client = weft.connect()
    client.send(offer("h2c", "GET /", "Connection: HTTP2-Settings", "HTTP2-Settings: AAMAAABk"))
    far = server.accept()
    seen = far.read_head()
    assert seen.get("Connection") == "Upgrade, HTTP2-Settings"
    assert seen.get("HTTP2-Settings") == "AAMAAABk"
    assert_tunnel(client, far, "h2c")


@pytest.mark.parametrize("fields, connection", [((), "Upgrade"),
                                                (("Connection: close",), "Upgrade, close")])
def test_a_426_says_what_to_upgrade_to(proxied, fields, connection):
    weft, _ = proxied(replies(response(426, "Upgrade: TLS/1.2, HTTP/1.1", "Connection: Upgrade")))
    reply = weft.ask(request("GET /", *fields))
    assert (reply.status, reply.body) == (426, b"ok")
    assert (reply.get("Upgrade"), reply.get("Connection")) == ("TLS/1.2, HTTP/1.1", connection)


@pytest.mark.parametrize("route, complaint", [
    ({"proxy": "app", "upgrades": True}, "write any for all, or [] for none"),
    ({"proxy": "app", "upgrades": "a, b"}, "is not a protocol"),
    ({"respond": 200, "upgrades": "any"}, "no effect on a route without proxy"),
])
def test_a_mistake_is_named(tmp_path, route, complaint):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({"listeners": 1, "upstreams": {"app": 2}, "routes": [route]}))
    result = run_weft("check", path)
    assert result.returncode == 2 and complaint in result.stderr
