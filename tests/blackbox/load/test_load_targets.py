"""Several targets, the redirects between them, their cookies, and source addresses."""

import gzip
import json
import os
from collections import Counter

import pytest

from support.http1 import response
from support.upstream import replies, stalls
from support.weft import run_weft
from support.workloads import run_workload, write_workload

ONCE = "-n1", "-c1"


def site(pages):
    """`pages` gives the arguments of `response` by target. Any other page is a 200."""
    def script(connection, request):
        connection.read_body(request)
        body = None if request.method == "HEAD" else "ok"
        connection.send(response(*pages.get(request.target, (200,)), body=body))
    return script


def seen(server, *headers):
    return [(request.target, *map(request.get, headers)) for request in server.requests]


@pytest.mark.parametrize("status, method, then", [
    (301, "POST", "GET"), (302, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET"),
    (307, "POST", "POST"), (308, "DELETE", "DELETE"),
])
def test_the_status_decides_whether_method_and_body_stay(upstream, tmp_path, status, method, then):
    server = upstream(site({"/a/b": (status, "Location: ../c d?e#f")}))
    result = run_workload(tmp_path, f"""
        target: {server.url}
        ops: {{a: {{path: /a/b, method: {method}, json: [1], redirects: 1, verify: {{status: 200}},
                   headers: {{Authorization: Basic YQ==}}}}}}""", *ONCE)
    last = server.requests[1]
    assert (last.method, last.target, last.get("Authorization")) == (then, "/c%20d?e", "Basic YQ==")
    assert (last.body, last.get("Content-Type"), last.get("Content-Length")) == (
        (b"", None, None) if then == "GET" else (b"[1]", "application/json", "3"))
    assert result["ops"]["ok"] == 1 and len(server.connections) == 1


@pytest.mark.parametrize("page, limit", [
    ((302, "Location: /b"), 0), ((302,), 5), ((300, "Location: /b"), 5), ((201, "Location: /b"), 5),
])
def test_what_is_not_followed_is_the_answer(upstream, tmp_path, page, limit):
    server = upstream(site({"/": page}))
    run_workload(tmp_path, f"""
        target: {server.url}
        redirects: 3
        ops: {{a: {{redirects: {limit}, verify: {{status: {page[0]}}}}}}}""", *ONCE)
    assert len(server.requests) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="it listens on ports 80 and 443")
def test_a_site_on_port_80_may_send_on_to_its_https(upstream, authority):
    host = "127.0.80.43"
    upstream(site({"/": (301, "Location: https://localhost/in")}), host=host, port=80)
    secure = upstream(replies(), tls=authority.localhost.server_context(), host=host, port=443)
    run = run_weft("load", "http://localhost", "-L", *ONCE, "--cacert", authority.cert,
                   "--resolve", f"localhost:80:{host}")
    assert run.returncode == 0 and seen(secure, "Host") == [("/in", "localhost")], run.stderr


@pytest.mark.parametrize("fields, requests, says", [
    (["Location: /"], 4, "more than 3 in a row"),
    (["Location: OTHER/?code=secret"], 1, "OTHER, which is not among the targets"),
    (["Location: app://done"], 1, "app://done, which is no HTTP server"),
    (["Location: /a", "Location: /b"], 1, "two Location headers"),
])
def test_a_redirect_that_cannot_be_followed_fails(upstream, tmp_path, fields, requests, says):
    other = upstream(replies())
    server = upstream(site({"/": (302, *(field.replace("OTHER", other.url) for field in fields))}))
    result = run_workload(tmp_path, f"{{target: '{server.url}', redirects: 3, ops: {{a: /}}}}",
                          *ONCE, code=1)
    assert (len(server.requests), other.connections) == (requests, [])
    assert result["errors"] == {"redirect": 1}
    assert says.replace("OTHER", other.url) in json.dumps(result)
    assert "secret" not in json.dumps(result)


def test_credentials_stay_with_their_origin_and_cookies_with_their_domain(upstream, tmp_path):
    pages = {}
    shop, sso = upstream(site(pages)), upstream(site(pages))
    at_shop, at_sso = f"shop.example.com:{shop.port}", f"sso.example.com:{sso.port}"
    pages["/in"] = (302, "Location: /on", "Set-Cookie: shop=1", "Set-Cookie: tls=1; Secure")
    pages["/on"] = (302, f"Location: //{at_sso}/auth")
    pages["/auth"] = (302, f"Location: http://{at_shop}/back", "Set-Cookie: sso=1",
                      "Set-Cookie: all=1; Domain=example.com")
    run_workload(tmp_path, f"""
        target: {shop.url}
        targets: {{sso: "http://{at_sso}"}}
        headers: {{Host: "{at_shop}"}}
        redirects: 3
        ops:
          in: {{path: /in, headers: {{Authorization: Bearer t, Cookie: own=1, X-App: a}}}}
          me: {{path: /me, target: sso, if: status == 200}}""",
                 "-n2", "-c1", "--resolve", f"{at_sso}:127.0.0.1")
    headers = "Host", "Authorization", "Cookie", "X-App"
    assert seen(shop, *headers) == [("/in", at_shop, "Bearer t", "own=1", "a"),
                                    ("/on", at_shop, "Bearer t", "own=1; shop=1", "a"),
                                    ("/back", at_shop, None, "shop=1; all=1", "a")]
    assert seen(sso, *headers) == [("/auth", at_sso, None, None, "a"),
                                   ("/me", at_sso, None, "sso=1; all=1", None)]


def test_a_plain_url_carries_cookies_along_one_chain_only(upstream):
    server = upstream(site({"/": (302, "Location: /b", "Set-Cookie: a=1")}))
    assert run_weft("load", server.url, "-L", "-n2", "-c1").returncode == 0
    assert seen(server, "Cookie") == [("/", None), ("/b", "a=1")] * 2


def test_a_secure_cookie_over_http_is_warned_of_once(upstream):
    server = upstream(site({"/": (302, "Location: /b", "Set-Cookie: a=1; Secure")}))
    assert run_weft("load", server.url, "-L", "-n3").stderr.count("set with Secure over http") == 1


def test_cookies_can_be_off_along_a_chain_too(upstream, tmp_path):
    server = upstream(site({"/": (302, "Location: /b", "Set-Cookie: a=1")}))
    run_workload(tmp_path, f"{{target: '{server.url}', cookies: false, ops: {{a: /}}}}", "-L",
                 *ONCE)
    assert seen(server, "Cookie") == [("/", None), ("/b", None)]


def test_the_cookies_of_setup_and_once_last_and_parallel_ops_share_them(upstream, tmp_path):
    server = upstream(site({
        "/seed": (200, "Set-Cookie: all=1"), "/in": (303, "Location: /home", "Set-Cookie: me=1"),
        "/css": (200, "Set-Cookie: both=1"), "/js": (302, "Location: /js2", "Set-Cookie: both=1")}))
    run_workload(tmp_path, f"""
        target: {server.url}
        redirects: 1
        setup: [seed]
        ops: {{seed: /seed, in: /in, css: /css, js: /js, page: {{parallel: [css, js]}}, end: /end}}
        phases:
          - {{users: 1, once: [in], ops: [page, end], cycles: 6}}
          - {{ops: [in], cycles: 1}}""")
    cookies = seen(server, "Cookie")
    assert cookies[:3] == [("/seed", None), ("/in", "all=1"), ("/home", "all=1; me=1")]
    assert cookies.count(("/end", "all=1; me=1; both=1")) == 2
    assert cookies[-2:] == cookies[1:3]


def test_one_timeout_covers_the_whole_chain(upstream, tmp_path):
    slow = upstream(stalls)
    server = upstream(site({"/": (302, f"Location: {slow.url}")}))
    result = run_workload(tmp_path, f"""
        {{target: "{server.url}", targets: {{slow: "{slow.url}"}}, redirects: 1, timeout: 300ms,
         ops: {{a: /}}}}""", *ONCE, code=1)
    assert result["errors"] == {"timeout": 1}


def test_each_target_has_its_own_tls_and_protocol(upstream, launch, authority, tmp_path):
    trusted, unchecked = (upstream(replies(), tls=authority.localhost.server_context())
                          for _ in range(2))
    result = run_workload(tmp_path, f"""
        targets:
          a: {{url: "{trusted.url}/base", tls: {{ca: {authority.cert}}}}}
          b: {{url: "{unchecked.url}", tls: {{verify: false}}}}
          c: {unchecked.url}
          d: {{url: "http://127.0.0.1:{launch.command("origin").port}", protocol: h2}}
        streams: 4
        ops: {{a: {{target: a, path: /x}}, b: {{target: b}}, c: {{target: c}}, d: {{target: d}}}}
        """, "-n16", "-c1")
    assert result["errors"] == {"tls": 4} and result["ops"]["ok"] == 12
    assert seen(trusted) == [("/base/x",)] * 4 and len(unchecked.requests) == 4


@pytest.mark.parametrize("text, says", [
    ("{target: a, targets: {sso: b}, ops: {a: {target: ssso}}}", 'did you mean "sso"?'),
    ("{targets: {sso: b}, ops: {a: /}}", 'the key "target" is missing'),
    ("{target: a, targets: {b: {url: b, tls: {verify: false}}}, ops: {a: /}}", "tls has no effect"),
    ("{targets: {b: 'ftp://b'}, ops: {a: {target: b}}}", "is not a scheme"),
    ("{targets: {b: {url: 'https://b', tls: {ca: no.pem}}}, ops: {a: {target: b}}}", "no.pem"),
])
def test_a_wrong_target_is_refused(tmp_path, text, says):
    done = run_weft("load", "-f", write_workload(tmp_path, text), "--dry-run", 1)
    assert done.returncode == 2 and done.stderr.count(says) == 1, done.stderr


def test_compressed_asks_for_what_weft_can_decode(upstream, tmp_path):
    server = upstream(replies(response(200, "Content-Encoding: gzip", body=gzip.compress(b"yes"))))
    run_workload(tmp_path, f"""
        target: {server.url}
        compressed: true
        ops:
          a: {{verify: {{body: {{equals: "yes"}}}}}}
          b: {{compressed: false}}
          c: {{headers: {{accept-encoding: gzip}}}}
        thresholds: [failed == 0]""", "-n3", "-c1")
    assert [request.values("Accept-Encoding") for request in server.requests] == [
        ["gzip, deflate, br, zstd"], [], ["gzip"]]


def test_connections_take_the_source_addresses_in_turn(upstream):
    peers = []

    def script(connection, _):
        peers.append(connection.socket.getpeername()[0])
        connection.send(response())
    done = run_weft("load", f"localhost:{upstream(script).port}", "-n6", "-c2", "--no-keepalive",
                    "--source", "127.0.0.2,127.0.0.3, 127.0.0.4")
    assert done.returncode == 0, done.stderr
    assert Counter(peers) == {"127.0.0.2": 2, "127.0.0.3": 2, "127.0.0.4": 2}


@pytest.mark.parametrize("url, source, says", [
    ("127.0.0.1:1", "127.0.0.2,192.0.2.1", "192.0.2.1 is not an address of this machine"),
    ("127.0.0.1:1", "0.0.0.0", "0.0.0.0 is not an address of this machine"),
    ("127.0.0.1:1", "eth0", '"eth0" is not an IP address'),
    ("[::1]:1", "127.0.0.2", "needs an IPv6 address"),
])
def test_a_wrong_source_is_refused(url, source, says):
    done = run_weft("load", url, "--source", source, "--dry-run", 1)
    assert done.returncode == 2 and says in done.stderr


def test_a_dry_run_shows_where_a_request_goes(tmp_path):
    file = write_workload(tmp_path, "{target: a, targets: {b: 'https://b'}, ops: {a: {target: b}}}")
    done = run_weft("load", "-f", file, "-L", "--compressed", "--source", "127.0.0.2",
                    "--dry-run", 1)
    assert done.stdout.splitlines()[1:7] == [
        "# To https://b", "# From 127.0.0.2", "# Follows up to 20 redirects", "GET / HTTP/1.1",
        "Host: b", "Accept-Encoding: gzip, deflate, br, zstd"]
