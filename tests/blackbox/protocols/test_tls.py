"""TLS towards clients and towards upstreams."""

import random
import ssl

import pytest

from support.certificates import Authority, secured
from support.http1 import request
from support.tools import curl, run_tool
from support.upstream import echoes, replies


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_curl_is_served_and_the_upstream_told_of_https(proxied, authority, version):
    weft, server = proxied(replies(), listener=secured(authority.localhost))
    url = f"https://127.0.0.1:{weft.port}/"
    assert curl("--cacert", authority.cert, f"--tlsv{version}", "--tls-max", version,
                "--write-out", " %{num_connects},", url, url) == "ok 1,ok 0,"
    assert server.requests[0].get("X-Forwarded-Proto") == "https"


@pytest.mark.parametrize("option, version", [("-tls1_2", "TLSv1.2"), ("-tls1_3", "TLSv1.3")])
def test_s_client_verifies_agrees_on_alpn_and_sees_a_clean_close(proxied, authority, option,
                                                                 version):
    weft, _ = proxied(replies(), listener=secured(authority.localhost))
    output = run_tool("openssl", "s_client", "-connect", f"127.0.0.1:{weft.port}", option,
                      "-CAfile", authority.cert, "-verify_return_error", "-alpn", "http/1.1",
                      "-ign_eof", stdin=request("GET /", "Connection: close").decode())
    for expected in (f"New, {version}", "ALPN protocol: http/1.1", "HTTP/1.1 200", "closed"):
        assert expected in output


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_1_1_is_refused(proxied, authority):
    weft, _ = proxied(listener=secured(authority.localhost))
    context = authority.client_context()
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        weft.connect(tls=context)


def test_cleartext_on_a_tls_port_fails_only_that_connection(proxied, authority):
    weft, server = proxied(replies(), listener=secured(authority.localhost))
    client = weft.connect()
    client.send(request("GET /clear"))
    client.read_until_closed()
    assert weft.connect(tls=authority.client_context()).ask().status == 200
    assert [seen.target for seen in server.requests] == ["/"]
    weft.await_metric("weft_tls_handshake_failures_total", 1)


def test_flags_give_a_certificate_or_make_one(launch, authority):
    given = launch.command("origin", "--cert", authority.localhost.cert,
                           "--key", authority.localhost.key)
    assert given.connect(tls=authority.client_context()).ask().status == 200
    made = launch.command("origin", "--self-signed")
    assert curl("--insecure", f"https://127.0.0.1:{made.port}/") == "Hello, World!"


@pytest.mark.threads
def test_bodies_and_pipelines_pass_with_tls_on_both_sides(launch, upstream, authority):
    server = upstream(echoes, tls=authority.localhost.server_context())
    weft = launch.proxy(server.url, listener=secured(authority.localhost),
                        upstream={"tls": {"ca": authority.cert}})
    client = weft.connect(tls=authority.client_context())
    for size in (1, 16383, 16384, 16385, 3 << 20):
        body = random.Random(size).randbytes(size)
        assert client.ask(request("POST /", body=body)).body == body
    client.send(b"".join(request("POST /", body=f"{n:400}") for n in range(100)))
    assert [int(client.read().body) for _ in range(100)] == list(range(100))


def test_tls_client_that_leaves_cancels_the_upstreams_work(proxied, authority):
    weft, server = proxied(listener=secured(authority.localhost))
    with weft.connect(tls=authority.client_context()) as client:
        client.send(request())
        peer = server.accept()
        peer.read()
    assert peer.read_until_closed() == b""


def test_upstream_is_asked_for_the_configured_name_on_one_connection(launch, upstream, authority):
    names, context = [], authority.issue("app.test").server_context()
    context.sni_callback = lambda _, name, __: names.append(name)
    weft = launch.proxy(upstream(replies(), tls=context).url,
                        upstream={"tls": {"ca": authority.cert, "server_name": "app.test"}})
    assert [weft.ask(request("POST /", body="x")).status for _ in range(3)] == [200] * 3
    assert names == ["app.test"]


@pytest.mark.parametrize("flaw", ["wrong name", "unknown authority"])
def test_upstream_certificate_is_verified_unless_that_is_turned_off(launch, upstream, authority,
                                                                    tmp_path, flaw):
    flawed = authority.issue("a.test") if flaw == "wrong name" else Authority(tmp_path).localhost
    server = upstream(replies(), tls=flawed.server_context())
    reply = launch.proxy(server.url, upstream={"tls": {"ca": authority.cert}}).ask()
    assert (reply.status, reply.proxy_error, server.requests) == (502, "tls_certificate_error", [])
    assert launch.proxy(server.url, upstream={"tls": {"verify": False}}).ask().status == 200


def test_upstream_that_speaks_no_tls_is_named_as_such(launch):
    reply = launch.proxy(f"https://127.0.0.1:{launch.command('origin').port}").ask()
    assert (reply.status, reply.proxy_error) == (502, "tls_protocol_error")
