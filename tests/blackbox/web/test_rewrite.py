"""Request variables in `rewrite` and `redirect`: each value stays where it is put."""

import json
import random
import re
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit

import pytest

from support.http1 import request
from support.tools import curl
from support.upstream import replies
from support.weft import run_weft

REST = {"regex": "^/u(.*)"}


@pytest.mark.parametrize("match, rewrite, targets", [
    ({"regex": "^/u/([^/]+)/(?<tab>.+)"}, "/users/${match.1}/${match.tab}", {
        "/u/a%20b/c/d?page=2": "/users/a%20b/c/d?page=2",
        "/u/a%2Fb/100%25": "/users/a%2Fb/100%25",
        "/u/%252e%252e/%252F": "/users/%252e%252e/%252F",
        "/u/a%3Fb/c%23d%0D%0A": "/users/a%3Fb/c%23d%0D%0A",
        "/u/%C3%A9/a%3Bb%2B": "/users/%C3%A9/a%3Bb%2B",
        "/u/a@b/c+d": "/users/a@b/c+d",
        "/x/../u/a//b": "/users/a/b"}),
    (REST, "/files/${match.1}", {
        "/u/a": "/files/a", "/u": "/files/", "/u../a": 400, "/u.": 400, "/u%2e%2e": 400,
        "/u..%2Fa": 400, "/u..;": 400, "/u...": "/files/..."}),
    (REST, "${match.1}", {"/u/a": "/a", "/u": "/", "/ua?b": "/a?b"}),
    (REST, "/index?q=${match.1}", {"/u/a&b=c+d%20e%2F?gone": "/index?q=/a%26b%3Dc%2Bd%20e%2F"}),
    ({}, "/a/${query.x}/b?", {
        "/?x=c+d": "/a/c%20d/b", "/?x=c/d?%23%25": "/a/c%2Fd%3F%23%25/b", "/?x=..": 400,
        "/?x=../c": 400, "/?x=c%5C..": 400, "/?x=%252e": "/a/%252e/b"}),
    ({}, "/${query.x}/b?", {"/": "/b"}),
    ({}, "/v2${request.path}", {
        "/a%2f//%62?c": "/v2/a%2f//%62?c", "/../a": "/v2/a", "/a/%2e%2e/%2e%2e/b": "/v2/b",
        "/..%2Fa": 400}),
    ({}, "/v2${request.target}", {"/a?b=%20": "/v2/a?b=%20", "/a": "/v2/a"}),
    ({}, "/v2${request.target}?c=1", {"/a?b": "/v2/a?b&c=1", "/a": "/v2/a?c=1"}),
    ({}, "/a?b=1&${request.query}", {"/?c=%20&d": "/a?b=1&c=%20&d", "/": "/a?b=1"}),
    ({}, "/a?next=${request.target}", {"/b%20?c&d": "/a?next=%2Fb%2520%3Fc%26d"}),
    ({}, "/fixed", {"/a?b": "/fixed?b"}),
])
def test_rewritten_target(proxied, match, rewrite, targets):
    weft, server = proxied(replies(), route={"match": match, "rewrite": rewrite})
    for target, expected in targets.items():
        status = weft.ask(request(f"GET {target}")).status
        assert (server.requests[-1].target if status == 200 else status) == expected, target
    weft.await_metric("weft_requests_total", list(targets.values()).count(400), code=400)


@pytest.mark.threads
def test_rewrite_over_http2_and_for_head(proxied):
    weft, server = proxied(replies(), route={"rewrite": "/${header.x-tenant}${request.path}"})
    curl("--http2-prior-knowledge", "-H", "X-Tenant: a b", f"{weft.url}/c?d")
    curl("--head", "-H", "X-Tenant: e", f"{weft.url}/f")
    assert [seen.line for seen in server.requests] == ["GET /a%20b/c?d HTTP/1.1",
                                                       "HEAD /e/f HTTP/1.1"]


@pytest.mark.parametrize("redirect, locations", [
    ("/new${match.1}", {"/u/a%20b?c": "/new/a%20b?c", "/u/a%0d%0aB:": "/new/a%0D%0AB:"}),
    ("/${match.1}", {"/u//else.test": "/else.test", "/u\\else.test": "/%5Celse.test"}),
    ("${request.path}/", {"//u/a": "/u/a/", "/u\\a": "/u%5Ca/"}),
    ("/${query.to}?", {"/u?to=/else.test": "/%2Felse.test", "/u?to=%09/a": "/%09%2Fa"}),
    ("https://new.test${match.1}", {
        "/u/a": "https://new.test/a", "/u.else.test": "https://new.test/.else.test",
        "/u@else.test": "https://new.test/@else.test", "/u": "https://new.test/"}),
    ("https://${query.s}.new.test/?", {
        "/u?s=a": "https://a.new.test/", "/u?s=else.test/": 400, "/u?s=else.test%23": 400,
        "/u?s=else.test?": 400, "/u?s=a@b": 400, "/u?s=a%5C": 400, "/u?s=a:": 400,
        "/u?s=a%00": 400}),
    ("https://www.${request.host}${request.target}", {"/u%2f?a": "https://www.site.test/u%2f?a"}),
    ("${request.scheme}://${request.authority}/a", {"/u?b": "http://site.test:81/a?b"}),
    ("https://m.${request.host}:8443", {"/u?a": "https://m.site.test:8443/u?a"}),
    ({"host": "m.${request.authority}", "port": 82}, {"/u": "http://m.site.test:82/u"}),
    ("/in?next=${request.target}", {"/u?a&b": "/in?next=%2Fu%3Fa%26b"}),
    ("/a#${query.x}", {"/u?x=b%23": "/a?x=b%23#b%23"}),
    ({"to": "/a${match.1}", "keep_query": False}, {"/u/b?c": "/a/b"}),
])
def test_redirect_location(launch, redirect, locations):
    weft = launch.serve({"routes": [{"match": REST, "redirect": redirect}]})
    for target, expected in locations.items():
        reply = weft.ask(request(f"GET {target}", host="site.test:81"))
        assert (reply.get("Location") or reply.status) == expected, target


@pytest.mark.parametrize("route, words", [
    ({"rewrite": "a", "origin": True}, "must start with a slash"),
    ({"rewrite": "${header.a}", "origin": True}, "must start with a slash"),
    ({"rewrite": "https://a.test/", "origin": True}, "use redirect"),
    ({"rewrite": "/a/../b", "origin": True}, "without . and .."),
    ({"rewrite": "/a b", "origin": True}, "percent-encoded"),
    ({"rewrite": "/${match.1}", "origin": True}, "needs a regex"),
    ({"rewrite": "/a", "respond": 200}, "no effect on a route with respond"),
    ({"match": REST, "redirect": "/${match.2}"}, "no group 2"),
    ({"match": REST, "redirect": {"host": "${match.2}"}}, "no group 2"),
    ({"redirect": "${header.referer}"}, "must start with a slash"),
    ({"redirect": "//${header.a}"}, "one slash"),
    ({"redirect": {"to": "https://${header.a}", "port": 1}}, "already says"),
    ({"sub_path": True, "origin": True}, "without a prefix"),
    ({"match": {"prefix": "/a"}, "sub_path": True, "rewrite": "/", "origin": True}, "beside"),
    ({"match": {"prefix": []}, "origin": True}, "prefix cannot be empty"),
    ({"match": {"client": []}, "origin": True}, "client cannot be empty"),
    ({"match": {"cookie": {"a b": 1}}, "origin": True}, "not a cookie's name"),
])
def test_mistakes_are_named(tmp_path, route, words):
    (tmp_path / "weft.yaml").write_text(json.dumps({"listeners": 8080, "routes": [route]}))
    result = run_weft("check", tmp_path / "weft.yaml")
    assert result.returncode == 2 and words in result.stderr


def test_no_value_leaves_its_place(launch):
    weft = launch.serve({"routes": [{"match": REST, "redirect":
                                     "https://new.test/a/${match.1}/${query.x}?b=${query.x}"}]})
    pieces = "/ . .. %2e %2F %5C \\ ; %3F %23 %25 % @ : %0A %FF + = a".split()
    chance, client, passed = random.Random(1), weft.connect(), 0
    for _ in range(2000):
        path, value = ("".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(2))
        reply = client.ask(request(f"GET /u{path}?x={value}"))
        if reply.status != 308:
            assert reply.status in (400, 404)
            client.close()
            client = weft.connect()
            continue
        url, passed = urlsplit(reply.get("Location")), passed + 1
        assert (url.netloc, url.fragment, url.path[:3]) == ("new.test", "", "/a/")
        assert ".." not in re.split(r"[/\\]", unquote(url.path))
        assert parse_qsl(url.query, True, encoding="latin-1") == [
            ("b", unquote_plus(value, "latin-1"))]
    assert passed > 500
