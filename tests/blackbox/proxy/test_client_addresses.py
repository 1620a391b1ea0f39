"""Whose word on the client is believed, and the ids that a request carries."""

import re

import pytest

from support.http1 import connect, request, response
from support.upstream import replies
from support.weft import run_weft

CLAIMS = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https",
          "X-Forwarded-Host": "shop.test", "Forwarded": "for=192.0.2.1", "X-Real-IP": "192.0.2.1",
          "Client-Cert": ":AA==:", "Client-Cert-Chain": ":AA==:", "X-Client-Cert-Subject": "CN=x",
          "X-Forwarded-Prefix": "/a", "X-Forwarded-Port": "1", "X-Forwarded-Ssl": "on",
          "X-Forwarded-Scheme": "https", "X-Forwarded-Uri": "/b", "X-Url-Scheme": "https",
          "Front-End-Https": "on", "Proxy": "http://192.0.2.1"}
CLAIMING = request("GET /", *(f"{name}: {value}" for name, value in CLAIMS.items()))


def claims_in(message):
    return {name: message.get(name) for name in CLAIMS if message.get(name)}


@pytest.mark.parametrize("flags", [(), ("--trusted-proxy", "127.0.0.2/31"),
                                   ("--trusted-proxy", "::/0", "--trusted-proxy", "unix")])
def test_claims_of_an_untrusted_peer_are_dropped_or_replaced(launch, upstream, flags):
    server = upstream(replies())
    launch.command("proxy", server.address, *flags).ask(CLAIMING)
    assert claims_in(server.requests[0]) == {
        "X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "http",
        "X-Forwarded-Host": "weft.test"}


@pytest.mark.parametrize("trusted", ["127.0.0.1", "127.0.0.0/8", "::ffff:127.0.0.0/104"])
def test_claims_of_a_trusted_peer_are_kept_and_the_peer_appended(launch, upstream, trusted):
    server = upstream(replies())
    launch.command("proxy", server.address, "--trusted-proxy", trusted).ask(CLAIMING)
    assert claims_in(server.requests[0]) == {
        **CLAIMS, "X-Forwarded-For": "192.0.2.1, 127.0.0.1",
        "Forwarded": "for=192.0.2.1, for=127.0.0.1"}


def test_lines_of_a_trusted_ipv6_peer_become_one(launch, upstream):
    server = upstream(replies())
    weft = launch.command("proxy", server.address, "--trusted-proxy", "::1", host="[::1]")
    weft.connect(host="::1").ask(request(
        "GET /", "X-Forwarded-For: 192.0.2.1, 192.0.2.2", "X-Forwarded-For:",
        "Forwarded: for=192.0.2.3", "x-forwarded-for: 192.0.2.3"))
    [seen] = server.requests
    assert seen.get("X-Forwarded-For") == "192.0.2.1, 192.0.2.2, 192.0.2.3, ::1"
    assert seen.get("Forwarded") == 'for=192.0.2.3, for="[::1]"'


@pytest.mark.parametrize("flags", [(), ("--trusted-proxy", "127.0.0.1")])
def test_other_spellings_of_those_names_never_pass(launch, upstream, flags):
    server = upstream(replies())
    names = [*(name.replace("-", "_") for name in CLAIMS if "-" in name),
             "x-forwarded_for", "X.Real.IP"]
    launch.command("proxy", server.address, *flags).ask(request(
        "GET /", "Connection: X_Real_IP", *(f"{name}: forged" for name in (*names, "X_Real_Id"))))
    assert [name for name, value in server.requests[0].fields if value == "forged"] == ["X_Real_Id"]


@pytest.mark.parametrize("text", ["10.0.0.0/33", "::/129", "10.0.0.0/", "proxy.test", "10.0.0"])
def test_bad_range_is_refused(text):
    result = run_weft("proxy", "3000", "--trusted-proxy", text)
    assert result.returncode == 2 and f'"{text}" is not an IP address' in result.stderr


@pytest.mark.threads
def test_each_request_gets_its_own_id_which_the_response_has_once(proxied):
    weft, server = proxied(replies(response(200, "X-Request-Id: a", "X-Request-Id: b")))
    ids = [weft.ask().get("X-Request-Id") for _ in range(20)]
    assert ids == [seen.get("X-Request-Id") for seen in server.requests]
    assert len(set(ids)) == 20 and all(re.fullmatch("[0-9a-f]{32}", one) for one in ids)


@pytest.mark.parametrize("given, kept", [
    ("Root=1-5f/ab_c", True), ("a" * 200, True), ("a" * 201, False), ("", False), ("a b", False),
    ('a"b', False), ("é", False)])
def test_id_that_comes_is_kept_if_it_is_sane(proxied, given, kept):
    weft, server = proxied(replies())
    echoed = weft.ask(request("GET /", f"X-Request-Id: {given}")).get("X-Request-Id")
    assert echoed and echoed == server.requests[0].get("X-Request-Id")
    assert (echoed == given) == kept


def test_refusals_have_an_id_and_the_admin_port_has_none(proxied):
    weft, _ = proxied(replies())
    refusal = weft.ask(request("GET /", "Content-Length: x"))
    assert refusal.status == 400 and refusal.get("X-Request-Id")
    with connect(weft.admin_port) as client:
        assert client.ask(request("GET /healthz", "X-Request-Id: 7")).get("X-Request-Id") is None


def test_origin_only_echoes_an_id(launch):
    weft = launch.command("origin")
    assert weft.ask().get("X-Request-Id") is None
    assert weft.ask(request("GET /", "X-Request-Id: 7")).get("X-Request-Id") == "7"


def test_trace_context_passes_untouched(proxied):
    weft, server = proxied(replies())
    context = [("traceparent", f"00-{'4b' * 16}-{'f0' * 8}-01"), ("tracestate", "a=1, b=2"),
               ("tracestate", "c=3")]
    weft.ask(request("GET /", *map(": ".join, context)))
    assert [field for field in server.requests[0].fields if "trace" in field[0]] == context
