"""What a route does to the requests that it takes."""

import pytest

from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.tools import curl
from support.upstream import echoes, replies, stalls


@pytest.mark.parametrize("match, action, targets", [
    ({"prefix": "/api"}, {"strip_prefix": True}, {
        "/api": "/", "/api?a=%2f": "/?a=%2f", "/api/": "/", "/api/a%2Fb//c": "/a%2Fb//c",
        "//%61pi/%61": "/%61", "/api/../api/a": "/a", "/x/../api/a/../b": "/a/../b"}),
    ({"prefix": "/a/b/"}, {"replace_prefix": "/x"}, {"/a/b/c?": "/x/c?", "/a/./b/": "/x/"}),
    ({"prefix": "/"}, {"replace_prefix": "/x/"}, {"/a": "/x/a", "/a/../../b": "/x/b"}),
    ({"path": "/a"}, {"replace_prefix": "/x"}, {"/a?b": "/x?b"}),
])
def test_prefix_is_replaced_and_the_rest_is_kept(proxied, match, action, targets):
    weft, server = proxied(replies(), route={"match": match, **action})
    for target in targets:
        weft.ask(request(f"GET {target}"))
    assert [seen.target for seen in server.requests] == list(targets.values())


def test_header_rules_apply_both_ways(proxied):
    weft, server = proxied(replies(response(200, "A: 1", "B: 1", "C: 1")), route={"headers": {
        "request": {"set": {"A": "2", "Host": "inner:81", "X-Forwarded-Proto": "https"},
                    "add": {"B": "2"}, "remove": ["C", "X-Forwarded-For"]},
        "response": {"set": {"a": "3"}, "add": {"b": "3"}, "remove": "c"}}})
    reply = weft.ask(request("GET /", "a: 1", "a: 1", "b: 1", "c: 1"))
    assert [reply.values(name) for name in "ABC"] == [["3"], ["1", "3"], []]
    seen = server.requests[0]
    assert [seen.values(name) for name in "ABC"] == [["2"], ["1", "2"], []]
    assert [seen.get(f"X-Forwarded-{name}") for name in ("For", "Proto", "Host")] == [
        None, "https", "weft.test"]
    assert seen.get("Host") == "inner:81"


def test_response_rules_apply_to_wefts_own_errors(proxied):
    weft, _ = proxied(stalls, route={"deadline": "5ms", "headers": {"response": {"set": {"A": 1}}}})
    assert (weft.ask().status, weft.ask().get("A")) == (504, "1")
    assert "\na: 1\n" in curl("--http2-prior-knowledge", "-i", weft.url)


@pytest.mark.parametrize("route, target, location", [
    ({"redirect": "https"}, "/a%2f?b", "https://site.test/a%2f?b"),
    ({"redirect": {"scheme": "https", "port": 8443}}, "/a", "https://site.test:8443/a"),
    ({"redirect": {"host": "::1"}}, "/a", "http://[::1]/a"),
    ({"redirect": "https://new.test"}, "/a?b", "https://new.test/a?b"),
    ({"redirect": "https://new.test/x#y"}, "/a?b", "https://new.test/x?b#y"),
    ({"redirect": "/x?y"}, "/a?b", "/x?y"),
    ({"redirect": {"to": "/x", "keep_query": False}}, "/a?b", "/x"),
    ({"redirect": "https"}, "/<a>?\"", "https://site.test/%3Ca%3E?%22"),
    *(({"match": {"prefix": "/old"}, "strip_prefix": True, "redirect": {}}, target, location)
      for target, location in [("/old///else.test", "/else.test"),
                               ("/old/\\else.test", "/%5Celse.test")]),
])
def test_redirect_location(launch, route, target, location):
    reply = launch.serve({"routes": [route]}).ask(request(f"GET {target}", host="site.test:81"))
    assert (reply.status, reply.get("Location")) == (308, location)


def test_redirect_to_https_leaves_https_alone_and_needs_a_host(launch):
    weft = launch.serve({"listeners": [{}, {"tls": {"self_signed": True}}], "routes": [
        {"redirect": {"to": "https", "status": 301}}, {"origin": True}]})
    assert weft.ask().status == 301
    assert curl("-k", f"https://127.0.0.1:{weft.ports[1]}") == "Hello, World!"
    assert weft.ask(head("GET / HTTP/1.0")).status == 400


def test_split_follows_the_weights(launch, upstream):
    weights = {"off": 0, "stable": 80, "canary": 20}
    servers = {name: upstream(replies()) for name in weights}
    client = launch.serve({"upstreams": {name: server.address for name, server in servers.items()},
                           "routes": [{"proxy": weights}]}).connect()
    assert {client.ask().status for _ in range(500)} == {200}
    assert not servers["off"].requests
    assert 45 < len(servers["canary"].requests) < 160


@pytest.mark.parametrize("fields", [(), ("Expect: 100-continue",)])
def test_declared_body_over_the_limit_reaches_no_upstream(proxied, fields):
    weft, server = proxied(echoes, route={"max_body": "1KiB"})
    assert weft.ask(request("POST /", "Content-Length: 1025", *fields)).status == 413
    assert not server.connections
    assert weft.ask(request("POST /", body="a" * 1024)).body == b"a" * 1024


def test_chunked_body_is_cut_when_it_passes_the_limit(proxied):
    weft, server = proxied(route={"max_body": 10})
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("a" * 10))
    peer = server.accept()
    peer.read_head()
    client.send(chunk("Z"))
    assert client.read().status == 413
    rest = peer.read_until_closed()
    assert b"Z" not in rest and not rest.endswith(last_chunk())


def test_http2_body_of_unknown_length_is_limited(proxied, tmp_path):
    weft, _ = proxied(echoes, route={"max_body": 10})
    for body, status in ("a" * 10, "200"), ("a" * 11, "413"):
        assert curl("--http2-prior-knowledge", "-HContent-Length:", "-d", body,
                    "-o", tmp_path / "body", "-w%{http_code}", weft.url) == status
