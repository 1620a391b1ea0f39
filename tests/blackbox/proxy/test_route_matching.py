"""The conditions of routes, and the paths that try to get round them."""

import pytest

from support.http1 import request
from support.tools import curl
from support.upstream import replies
from support.weft import run_weft


def named(name, **match):
    return {"name": name, "match": match, "respond": {"status": 200, "body": name}}


def test_each_kind_of_condition(launch):
    weft = launch.serve({"routes": [
        named("secure", scheme="https"),
        named("hosts", host=["*.Wild.test", "one.test", "::1"]),
        named("exact", path="/x/../%65xact"),
        named("regex", regex=r"^/items/\d+$"),
        named("methods", method=["PUT", "DELETE"]),
        named("value", header={"X-A": "1", "X-B": {"present": False}}),
        named("pattern", header={"X-A": {"regex": "^v[0-9]"}}),
        named("present", header={"X-B": {"present": True}}),
        named("rest", scheme="http"),
    ]})
    for route, requests in {
        "hosts": [request(host=host) for host in ("a.b.WILD.test.:80", "one.test", "[::1]:80")],
        "exact": [request("GET /exact?a"), request("GET //./ex%61ct")],
        "regex": [request("GET /items/%31?a"), request("GET /a/../items/12")],
        "methods": [request("DELETE /")],
        "value": [request("GET /", "x-a: 2", "x-a: 1")],
        "pattern": [request("GET /", "X-A: v2")],
        "present": [request("GET /", "X-A: 1", "X-B:")],
        "rest": [request(host="wild.test"), request(host="awild.test"), request("GET /exact/"),
                 request("GET /items/1%0A"), request("OPTIONS *")],
    }.items():
        for data in requests:
            assert weft.ask(data).body.decode() == route, data


@pytest.fixture
def guarded(launch, upstream):
    server = upstream(replies())
    return server, launch.serve({"upstreams": {"app": server.address}, "routes": [
        {"match": {"regex": r"\.css$"}, "proxy": "app"},
        {"match": {"prefix": "/admin"}, "respond": 403},
        {"proxy": "app"},
    ]})


@pytest.mark.parametrize("status, targets", [
    (403, ["/admin", "//admin", "/./admin/", "/a/../admin", "/a/%2e%2E/admin", "/%61dmin",
           "/../admin",
           "/admin%2Fa", "/%2fadmin", "/admin%5Ca", "/admin\\a", "/admin;a/b", "/;/admin",
           "/.;/admin", "/admin/a;.css", "/a;b/../admin"]),
    (400, ["/a/..;/admin", "/a/..%2Fadmin", "/a%5C..%5Cadmin", "/a;%2F..%2Fadmin", "/admin//../a",
           "/admin/a%2Fb/../..", "/admin%00", "/%u0061dmin", "/admin%", "/admin%2"]),
])
def test_no_spelling_gets_past_a_route(guarded, status, targets):
    server, weft = guarded
    for target in targets:
        assert weft.ask(request(f"GET {target}")).status == status, target
    assert curl("--http2-prior-knowledge", "--path-as-is", "-o/dev/null", "-w%{http_code}",
                weft.url + targets[3]) == str(status)
    assert not server.requests


def test_upstream_gets_the_bytes_that_came(guarded):
    server, weft = guarded
    targets = ["/api/queues/%2F/q", "/a//b", "/a/./b/../%63?%zz/../admin", "/administrator",
               "/a;v=1/b", "/%2561dmin", "/a/..b/...", "/admin/../a"]
    for target in targets:
        assert weft.ask(request(f"GET {target}")).status == 200, target
    assert [seen.target for seen in server.requests] == targets


@pytest.mark.threads
@pytest.mark.parametrize("regex, path", [("^/(a+)+$", "a" * 60 + "b"), ("a*[bc]", "a" * 30000)],
                         ids=["exponential", "quadratic"])
def test_regex_that_runs_out_of_work_refuses_the_request(launch, regex, path):
    weft = launch.serve({"routes": [named("early", method="PUT"), named("slow", regex=regex),
                                    named("lenient")]})
    reply = weft.ask(request(f"GET /{path}"))
    assert reply.status == 400 and b"too much work" in reply.body
    assert weft.ask(request(f"PUT /{path}")).body == b"early"


@pytest.mark.parametrize("route, words", [
    ("match: {regex: 'a(b'}, respond: 200", "3:25: regex: \"a(b\" is not a regular expression"),
    ("match: {host: 'a.*'}, respond: 200", "only as its first label"),
    ("match: {host: []}, respond: 200", "cannot be empty"),
    ("match: {method: get}, respond: 200", "in capitals"),
    ("match: {path: /a, prefix: /a}, respond: 200", "no effect"),
    ("match: {path: /%zz}, respond: 200", "can never match"),
    ("match: {header: {A: {equals: a, present: no}}}, respond: 200", "exactly one"),
    ("proxy: app, strip_prefix: true", "no effect without a prefix"),
    ("match: {prefix: /a}, redirect: /b, replace_prefix: /c", "no effect"),
    ("proxy: {app: 0}", "weight above 0"),
    ("proxy: {ap: 1}", "did you mean \"app\""),
    ("respond: 200, headers: {request: {remove: A}}", "no effect"),
    ("proxy: app, headers: {request: {remove: Host}}", "Host can only be set"),
    ("proxy: app, headers: {request: {set: {Host: a/b}}}", "Host must be"),
    ("redirect: {status: 302}", "same URL"),
    ("redirect: example.com", "not a URL"),
    ("redirect: {to: 'https://a', port: 1}", "already says"),
    ("redirect: {to: https, status: 304}", "301, 302"),
])
def test_route_that_cannot_work_is_refused(tmp_path, route, words):
    path = tmp_path / "weft.yaml"
    path.write_text(f"listeners: 8080\nupstreams: {{app: 3000}}\nroutes: {{{route}}}\n")
    result = run_weft("check", path)
    assert result.returncode == 2 and words in result.stderr, result.stderr
