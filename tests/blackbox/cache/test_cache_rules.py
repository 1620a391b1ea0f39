"""What a route's `cache` stores, for whom, and how it answers from it."""

import json

import pytest

from support import http2, http3
from support.access import basic, password_line, replace
from support.certificates import secured
from support.codings import CODINGS, decoded
from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.lifecycle import editing, reload
from support.php import php_fpm
from support.upstream import replies
from support.waiting import eventually

ON = {"cache": True}
FRESH = "Cache-Control: max-age=600"
PUBLIC = "Cache-Control: max-age=600, public"
TAG = 'ETag: "v1"'
OLD = "Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT"
TEXT = b"".join(b"<li>row %d</li>\n" % number for number in range(20_000))


def get(weft, *fields, target="/", **options):
    return weft.ask(request(f"GET {target}", *fields, **options))


def is_hit(answer):
    return answer.get("Cache-Status").startswith("weft; hit; ttl=")


def in_turn(*answers):
    rest = iter(answers)
    return lambda far, asked: far.read_body(asked) and far.send(next(rest))


@pytest.mark.parametrize("cache, stored, passed", [
    (True,
     [(200, FRESH), (503, FRESH), (200, 'Cache-Control: S-MaxAge="60", max-age=0'), (404, OLD),
      (200, "Expires: THU, 18 AUG 2050 02:01:18 gmt"), (200, FRESH, "Age: none"),
      (200, FRESH, "Age: 0, 900"), (200, FRESH + ", no-store, must-understand")],
     [(200,), (200, FRESH + ", private"), (200, FRESH + "; private"), (200, FRESH, "Age: 600"),
      (200, FRESH, "Cache-Control: no-store"), (200, FRESH + ', x="a, private'), (429, FRESH),
      (200, FRESH, "Vary: a, *"), (200, "Expires: 0", OLD), (302, OLD), (206, FRESH),
      (200, "Expires: Thu, 18 Aug 2050 2:01:18 GMT"), (599, FRESH + ", must-understand"),
      (200, FRESH, "Content-Type: text/event-stream"), (200, 'Cache-Control: x="max-age=60"')]),
    ({"ttl": "10m"},
     [(200,), (404,), (200, "Age: 9000")],
     [(500,), (302,), (200, "Set-Cookie: a=b"), (200, "Cache-Control: max-age=0"),
      (200, "Cache-Control: no-cache"), (200, "Pragma: no-cache")]),
])
def test_which_responses_are_used_again(proxied, cache, stored, passed):
    cases = stored + passed
    weft, _ = proxied(lambda far, asked: far.send(response(*cases[int(asked.target[1:])])),
                      route={"cache": cache})
    for number, case in enumerate(cases):
        first, second = (get(weft, target=f"/{number}") for _ in range(2))
        assert (first.status, second.status, second.body) == (case[0], case[0], b"ok")
        assert not is_hit(first) and is_hit(second) == (case in stored), case


def test_a_hit_has_nothing_of_the_first_request(proxied):
    weft, server = proxied(replies(head("HTTP/1.1 103 Early Hints", "Link: </a>") + response(
        200, FRESH, "Age: 30", "Set-Cookie: id=1", "Server-Timing: db;dur=5", "X-Kept: yes",
        CHUNKED, body=None) + chunk("body") + last_chunk("X-Sum: 1")), route=ON)
    client = weft.connect()
    client.send(request("GET /", "TE: trailers", "Connection: TE"))
    assert client.read_head().status == 103
    first, second = client.read(), client.ask()
    assert first.get("Cache-Status") == "weft; fwd=uri-miss; fwd-status=200; stored"
    assert (first.get("Set-Cookie"), first.get("Age")) == ("id=1", "30")
    assert (second.body, second.get("X-Kept"), len(server.requests)) == (b"body", "yes", 1)
    assert not second.get("Set-Cookie") and not second.get("Server-Timing")
    assert (first.trailers, second.trailers) == ([("X-Sum", "1")], [])
    assert 30 <= int(second.get("Age")) < 90
    assert second.get("X-Request-Id") != first.get("X-Request-Id")


def test_a_304_refreshes_the_headers_and_its_cookie_reaches_one_client(proxied):
    weft, server = proxied(in_turn(
        response(200, "Cache-Control: no-cache", TAG, OLD, "X-A: 1", "X-B: 1", body="kept"),
        response(304, FRESH, TAG, "X-A: 2", "Set-Cookie: id=2", body=None)), route=ON)
    get(weft)
    second, third = get(weft, 'If-None-Match: "other"'), get(weft)
    assert server.requests[1].get("If-None-Match") == '"v1"'
    assert server.requests[1].get("If-Modified-Since") in OLD
    assert second.get("Cache-Status") == "weft; fwd=stale; fwd-status=304"
    for answer in (second, third):
        assert (answer.body, answer.get("X-A"), answer.get("X-B")) == (b"kept", "2", "1")
    assert (second.get("Set-Cookie"), third.get("Set-Cookie")) == ("id=2", None)


@pytest.mark.parametrize("fields, body", [(['ETag: "v2"'], b"new"),
                                          ([TAG, "Cache-Control: private"], b"old")])
def test_a_304_for_another_response_or_one_user_ends_the_entry(proxied, fields, body):
    weft, server = proxied(in_turn(response(200, TAG, body="old"),
                                   response(304, *fields, body=None),
                                   response(200, body="new"), response(200, body="new")), route=ON)
    assert [get(weft).body for _ in range(3)] == [b"old", body, b"new"]
    assert not server.requests[2].get("If-None-Match")


def test_conditions_ranges_and_head(proxied):
    weft, server = proxied(replies(response(200, FRESH, TAG, OLD, body=TEXT)), route=ON)
    part = get(weft, "Range: bytes=200000-200009")
    assert (part.status, part.body) == (206, TEXT[200_000:200_010])
    assert part.get("Content-Range") == f"bytes 200000-200009/{len(TEXT)}"
    assert get(weft, "Range: bytes=-3", 'If-Range: "v1"').body == TEXT[-3:]
    assert get(weft, "Range: bytes=-3", 'If-Range: "v0"').body == TEXT
    assert get(weft, "Range: bytes=0-1,5-6").body == TEXT
    assert get(weft, f"Range: bytes={len(TEXT)}-").status == 416
    client = weft.connect()
    assert client.ask(request("HEAD /")).get("Content-Length") == str(len(TEXT))
    since = OLD.replace("Last-Modified", "If-Modified-Since")
    for condition in ('If-None-Match: "v0", W/"v1"', since):
        client.send(request("GET /", condition))
        answer = client.read_head()
        assert (answer.status, answer.get("ETag")) == (304, '"v1"')
    assert [asked.get("Range") for asked in server.requests] == [None]


def test_a_range_of_what_cannot_be_stored_is_the_upstreams_to_send(proxied):
    def script(far, asked):
        far.send(response(206, "Content-Range: bytes 0-0/2", body="o") if asked.get("Range")
                 else response(200, "Cache-Control: private"))
    weft, server = proxied(script, route=ON)
    assert [get(weft, "Range: bytes=0-0").body for _ in range(2)] == [b"o", b"o"]
    assert len(server.requests) == 3


def test_request_directives(proxied):
    weft, _ = proxied(replies(response(200, FRESH, "Age: 100")), route=ON)
    assert get(weft, "Cache-Control: only-if-cached").status == 504
    assert "stored" not in get(weft, "Cache-Control: no-store").get("Cache-Status")
    get(weft)
    for directive, hits in {"no-cache": False, "max-age=50": False, "min-fresh=550": False,
                            "max-age=500": True, "only-if-cached": True}.items():
        assert is_hit(get(weft, f"Cache-Control: {directive}")) == hits, directive


def test_variants(proxied):
    weft, server = proxied(lambda far, asked: far.send(response(
        200, FRESH, "Vary: X-A", body=repr(asked.values("X-A")))), route=ON)
    variants = [(), ("X-A: ",), ("X-A: 1, 2",), ("X-A: 2",)]
    bodies = [get(weft, *fields).body for fields in variants]
    assert [get(weft, *fields).body for fields in variants] == bodies
    assert is_hit(get(weft, "x-a: 1", "x-a: 2")) and len(server.requests) == len(set(bodies)) == 4


def test_every_input_that_the_upstream_may_go_by_is_in_the_key(launch, upstream):
    server = upstream(replies(response(200, FRESH)))
    weft = launch.serve({
        "trusted_proxies": ["127.0.0.1"], "upstreams": {"app": server.address},
        "routes": [{"match": {"prefix": "/other"}, "strip_prefix": True, "proxy": "app", **ON},
                   {"proxy": "app", **ON, "headers": {"request": {"set": {
                       "X-Tenant": "${cookie.tenant}", "X-Id": "${request.id}"}}}}]})
    different = [request(), request("GET /?a"), request("GET /other/"), request(host="b.test"),
                 request(host="weft.test:81"), *(request("GET /", field) for field in (
                     "X-Forwarded-Host: a", "X-Forwarded-Proto: https", "X-Forwarded-Prefix: /a",
                     "Forwarded: host=a", "X-Original-URL: /a", "X_Original_URL: /b",
                     "Cookie: tenant=a"))]
    assert not any(is_hit(weft.ask(asked)) for asked in different)
    same = [request(host="WEFT.test:80"), request("GET /", "X-Forwarded-For: 192.0.2.1"),
            request("GET /", "Cookie: other=a")]
    assert all(is_hit(weft.ask(asked)) for asked in different + same)
    assert "fwd=bypass" in get(weft, body="input").get("Cache-Status")


def test_key_and_bypass(proxied):
    weft, _ = proxied(replies(response(200, FRESH)), route={"cache": {
        "key": "${query.a}${query.b}", "bypass": ["${cookie.session}"]}})
    assert "fwd=bypass" in get(weft, "Cookie: session=1", target="/?a=12").get("Cache-Status")
    targets = ("/?a=12", "/?a=12&utm=1", "/?a=1&b=2")
    assert [is_hit(get(weft, target=target)) for target in targets] == [False, True, False]
    weft.ask(request("POST /?c", body=""))
    assert not is_hit(get(weft, target="/?a=12"))


def test_each_upstream_of_a_split_has_its_own_entries(launch, upstream):
    servers = {name: upstream(replies(response(200, FRESH, body=name))) for name in "ab"}
    weft = launch.serve({
        "upstreams": {name: server.address for name, server in servers.items()},
        "routes": [{"proxy": {"a": 1, "b": 1}, **ON}]})
    assert {get(weft).body for _ in range(40)} == {b"a", b"b"}
    assert [len(server.requests) for server in servers.values()] == [1, 1]


def test_authorized_requests_share_only_what_says_so(proxied):
    weft, _ = proxied(lambda far, asked: far.send(response(
        200, PUBLIC if asked.target == "/public" else FRESH)),
        route={**ON, "headers": {"request": {"remove": ["Authorization"]}}})
    user = "Authorization: Bearer a"
    assert [is_hit(get(weft, *fields)) for fields in ([user], [user], [], [], [user], [])] == [
        False, False, False, True, False, True]
    assert [is_hit(get(weft, *fields, target="/public")) for fields in ([user], [user], [])] == [
        False, True, True]


def test_auth_is_checked_on_a_hit(proxied, tmp_path):
    users = replace(tmp_path / "users", password_line("ada", "secret"))
    weft, _ = proxied(lambda far, asked: far.send(
        response(200, PUBLIC) if asked.target == "/public" else response()),
        route={"cache": {"ttl": "10m"}, "auth": {"basic": users}})
    for target, hits in (("/", False), ("/public", True)):
        get(weft, basic("ada", "secret"), target=target)
        assert is_hit(get(weft, basic("ada", "secret"), target=target)) == hits
        assert get(weft, target=target).status == 401


def test_a_client_certificate_counts_as_authorization(proxied, authority):
    weft, server = proxied(replies(response(200, FRESH)), route=ON,
                           listener=secured(authority.localhost, client_ca=authority.cert))
    for name in ("a.test", "b.test"):
        assert weft.connect(tls=authority.client_context(authority.issue(name))).ask().status == 200
    assert len(server.requests) == 2


@pytest.mark.parametrize("status, location, gone", [
    (200, "b", "ab"), (303, "/d/b", "ab"), (201, "http://weft.test/d/b#x", "ab"),
    (200, "../d/b", "ab"), (201, "http://other.test/d/b", "a"), (500, "b", "")])
def test_unsafe_methods_invalidate(proxied, status, location, gone):
    weft, _ = proxied(lambda far, asked: far.read_body(asked) and far.send(
        response(200, FRESH) if asked.method == "GET"
        else response(status, f"Location: {location}")),
        route={**ON, "match": {"prefix": "/app"}, "strip_prefix": True})
    for name in "ab":
        get(weft, target=f"/app/d/{name}")
    assert weft.ask(request("PUT /app/d/a", body="x")).status == status
    assert "".join(name for name in "ab" if not is_hit(get(weft, target=f"/app/d/{name}"))) == gone


def test_a_stored_redirect_is_mended_for_a_sub_path(proxied):
    def script(far, _):
        far.send(response(301, FRESH, f"Location: {server.url}/new"))
    weft, server = proxied(script, route={**ON, "match": {"prefix": "/app"}, "sub_path": True})
    assert [get(weft, target="/app/old").get("Location") for _ in range(2)] == ["/app/new"] * 2


@pytest.mark.parametrize("coding", CODINGS)
def test_a_hit_is_not_compressed_again(proxied, coding):
    weft, _ = proxied(in_turn(*(response(200, FRESH, TAG, "Content-Type: text/html", body=body)
                                for body in (TEXT, TEXT[::-1]))), route={**ON, "compress": True})
    accept = f"Accept-Encoding: {coding}"
    for made, body in enumerate((TEXT, TEXT[::-1]), 1):
        for answer in (get(weft, accept, "Cache-Control: no-cache"), get(weft, accept)):
            assert (answer.get("Content-Encoding"), decoded(answer)) == (coding, body)
            assert (answer.get("ETag"), answer.get("Vary")) == ('W/"v1"', "Accept-Encoding")
        assert weft.metrics().total("weft_compressed_responses_total") == made
        plain = get(weft)
        assert (plain.body, plain.get("ETag")) == (body, '"v1"')


def test_http2_shares_entries_with_http1(proxied):
    weft, server = proxied(replies(response(200, FRESH, body=TEXT[:9000])), route=ON)
    peer = http2.client(weft.connect())
    peer.send(b"".join(http2.headers(stream) for stream in (1, 3, 5)))
    assert all(peer.finish(stream).body == TEXT[:9000] for stream in (1, 3, 5))
    assert is_hit(get(weft, host=server.requests[0].get("Host"))) and len(server.requests) == 1


@http3.needs_http3
def test_http3(proxied, authority):
    weft, server = proxied(replies(response(200, FRESH, body=TEXT)), route=ON,
                           listener={**secured(authority.localhost), "http3": True})
    with http3.Client(weft.port) as client:
        assert [client.ask().body for _ in range(2)] == [TEXT, TEXT]
    assert len(server.requests) == 1


def test_php_is_cached_by_the_clients_path_and_its_files_are_not(launch, tmp_path):
    (root := tmp_path / "www").mkdir()
    (root / "index.php").write_text('<?php echo $_SERVER["REQUEST_URI"];')
    (root / "a.css").write_text("static")
    with php_fpm(tmp_path) as address:
        weft = launch.serve({"upstreams": {"fpm": {"servers": address, "protocol": "fastcgi"}},
                             "routes": [{"php": {"upstream": "fpm", "root": root},
                                         "cache": {"ttl": "10m"}}]})
        answers = [get(weft, target=target) for target in ("/a", "/b", "/a")]
        assert [(answer.body, is_hit(answer)) for answer in answers] == [
            (b"/a", False), (b"/b", False), (b"/a", True)]
        assert not get(weft, target="/a.css").get("Cache-Status")


def test_entries_outlive_a_reload_unless_it_changes_what_the_upstream_is_told(proxied):
    weft, _ = proxied(replies(response(200, FRESH)), route=ON)
    get(weft)
    for keys, hits in (({"deadline": "20s", "headers": {"response": {"set": {"A": "1"}}}}, True),
                       ({"headers": {"request": {"set": {"A": "1"}}}}, False)):
        with editing(weft) as config:
            config["routes"][0].update(keys)
        reload(weft)
        assert is_hit(get(weft)) == hits


def test_the_log_tells_of_the_cache_and_of_the_fill(launch, upstream, tmp_path):
    server, log = upstream(replies(response(200, FRESH))), tmp_path / "access.log"
    weft = launch.serve({"access_log": str(log), "upstreams": {"app": server.address},
                         "routes": [{"proxy": "app", **ON}]})
    answers = [get(weft), get(weft)]
    eventually(lambda: log.read_text().count("\n") == 2)
    miss, hit = map(json.loads, log.read_text().splitlines())
    assert [miss["cache_status"], hit["cache_status"]] == [a.get("Cache-Status") for a in answers]
    assert (miss["server"], miss["attempts"], hit["attempts"]) == (server.address, 1, 0)
