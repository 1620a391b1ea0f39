"""`weft check --explain`."""

import json

import pytest

from support.http1 import request
from support.upstream import replies
from support.weft import run_weft

CONFIG = """\
listeners: [{name: plain, address: 8080}, {name: tls, address: 8443, tls: {self_signed: true}}]
upstreams: {app: 3000}
routes:
  - {name: old, match: {host: "*.old.test"}, redirect: "https://new.test${request.target}"}
  - {name: admin, match: {prefix: [/admin, /debug]}, allow: 10.0.0.0/8, proxy: app}
  - {name: exact, match: {path: /exact}, respond: 204}
  - {name: put, match: {method: PUT}, max_body: 1KiB, proxy: app}
  - {name: version, match: {query: {v: "2"}}, proxy: app}
  - {name: beta, match: {cookie: {beta: {present: true}}}, proxy: app}
  - {name: curl, match: {header: {User-Agent: {regex: ^curl}}}, proxy: app}
  - {name: office, match: {client: 192.0.2.0/24}, proxy: app}
  - {name: pages, match: {regex: '[.]html$'}, files: .}
  - {name: inner, match: {listener: plain, prefix: /u}, origin: true}
  - {name: users, match: {regex: '^/u/(.+)', scheme: https}, proxy: app,
     rewrite: "/users/${match.1}"}
"""


@pytest.fixture
def explain(tmp_path):
    def run(*arguments, config=CONFIG, status=0):
        (tmp_path / "w.yaml").write_text(config)
        result = run_weft("check", "w.yaml", "--explain", *arguments, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout
    return run


def test_each_earlier_route_has_its_reason(explain):
    assert explain("GET https://a.test/u/ada?b").startswith("""\
GET https://a.test/u/ada?b from 127.0.0.1 on the listener tls

old (w.yaml:4) is skipped: the host is not *.old.test
admin (w.yaml:5) is skipped: the path is not under the prefix /admin or /debug
exact (w.yaml:6) is skipped: the path is not /exact
put (w.yaml:7) is skipped: the method is not PUT
version (w.yaml:8) is skipped: the query parameter v is not "2"
beta (w.yaml:9) is skipped: the cookie beta is absent
curl (w.yaml:10) is skipped: the header User-Agent does not match the regex ^curl
office (w.yaml:11) is skipped: the client is in none of its ranges
pages (w.yaml:12) is skipped: the path does not match the regex [.]html$
inner (w.yaml:13) is skipped: the listener is not plain
users (w.yaml:14) takes the request

Sent to upstream app:
  GET /users/ada?b
  Host: a.test
  X-Forwarded-For: 127.0.0.1
  X-Forwarded-Proto: https
""")


@pytest.mark.parametrize("arguments, words", [
    (["http://a.old.test/b?c"], ["old (w.yaml:4) takes", "Location: https://new.test/b?c"]),
    (["/debug"], ["admin (w.yaml:5) takes", "403 Forbidden"]),
    (["/debug", "--client", "10.0.0.1"], ["X-Forwarded-For: 10.0.0.1"]),
    (["/debug", "-H", "X-Forwarded-For: 10.0.0.1"], ["403 Forbidden"]),
    (["/exact"], ["204 No Content"]),
    (["PUT /", "-H", "Content-Length: 2000"], ["413"]),
    (["/", "-H", "Cookie: beta=1"], ["beta (w.yaml:9) takes", "  Cookie: beta=1"]),
    (["/a.html"], ["Sent to the files in"]),
    (["https://a.test/u", "--listener", "plain"], ["Sent to the built-in origin"]),
    (["/nothing"], ["No route matches", "404 Not Found"]),
    (["/a/..%2Fb"], ["refused before a route", "400 Bad Request"]),
])
def test_outcome(explain, arguments, words):
    report = explain(*arguments)
    assert [word for word in words if word not in report] == [], report


@pytest.mark.parametrize("arguments, words", [
    (["GET"], "is not a request"), (["GET ftp://a/"], "--explain"),
    (["/", "-H", "a"], "NAME: VALUE"),
    (["/", "--client", "a"], "not an IP address"), (["/", "--listener", "a"], "no listener")])
def test_bad_usage(explain, arguments, words):
    assert words in explain(*arguments, status=2)


def test_it_shows_what_the_upstream_gets(explain, proxied):
    route = {"match": {"prefix": "/wiki"}, "sub_path": True, "headers": {
        "request": {"set": {"X-Real-IP": "${client.ip}", "Host": "inner"}, "remove": "Cookie"}}}
    fields = ["Cookie: a=b", "X-Request-Id: one", "X-Forwarded-Prefix: /forged", "Via: 1.1 a"]
    weft, server = proxied(replies(), route=route)
    weft.ask(request("GET /wiki/a%20b?c", *fields))
    seen = server.requests[0]
    report = explain("http://weft.test/wiki/a%20b?c", *(f"-H{field}" for field in fields),
                     config=json.dumps({"listeners": 8080, "upstreams": {"app": server.address},
                                        "routes": [{**route, "proxy": "app"}]}))
    assert report.split("Sent to upstream app:\n")[1].splitlines() == [
        f"  GET {seen.target}", *(f"  {name}: {value}" for name, value in seen.fields)]
    assert len(server.requests) == 1


def test_auth_is_assumed_to_pass_and_asks_nobody(explain, upstream):
    server = upstream(replies())
    report = explain("/a", config=json.dumps({
        "listeners": 8080, "upstreams": {"app": server.address},
        "defaults": {"auth": {"forward": {"upstream": "app", "path": "/verify"}}},
        "routes": [{"compress": True, "proxy": "app"}]}))
    assert "The route has auth" in report and "Sent to upstream app:\n  GET /a\n" in report
    assert server.requests == []
