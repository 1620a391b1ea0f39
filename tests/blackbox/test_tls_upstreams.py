"""The names, renegotiations and stalled handshakes of TLS upstreams."""

import contextlib
import subprocess

import pytest

from support.http1 import request
from support.ports import free_port, is_listening
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft


def recording_names(certificate):
    names, context = [], certificate.server_context()
    context.sni_callback = lambda _, name, __: names.append(name)
    return names, context


@pytest.mark.parametrize("host, settings", [("localhost.", {}),
                                            ("127.0.0.1", {"server_name": "localhost."})])
def test_a_final_dot_is_neither_sent_nor_looked_for(launch, upstream, authority, host, settings):
    names, context = recording_names(authority.localhost)
    weft = launch.proxy(f"https://{host}:{upstream(replies(), tls=context).port}",
                        upstream={"tls": {"ca": authority.cert, **settings}})
    assert (weft.ask().status, names) == (200, ["localhost"])


def test_the_generator_takes_a_final_dot(upstream, authority):
    names, context = recording_names(authority.localhost)
    server = upstream(replies(), tls=context)
    done = run_weft("load", f"https://localhost.:{server.port}/", "-c1", "-n1",
                    env={"SSL_CERT_FILE": str(authority.cert)})
    assert (done.returncode, len(server.requests), set(names)) == (0, 1, {"localhost"})


@pytest.mark.parametrize("pattern, error", [("*.app.test", None),
                                            ("a*.app.test", "tls_certificate_error"),
                                            ("*i.app.test", "tls_certificate_error")])
def test_a_wildcard_must_be_a_whole_label(launch, upstream, authority, pattern, error):
    server = upstream(replies(), tls=authority.issue(pattern).server_context())
    weft = launch.proxy(server.url,
                        upstream={"tls": {"ca": authority.cert, "server_name": "api.app.test"}})
    assert weft.ask().proxy_error == error


@pytest.fixture
def renegotiating(authority):
    """A server that renegotiates at /renegcert, for a client certificate that it then shows."""
    port = free_port()
    with subprocess.Popen(["openssl", "s_server", "-accept", f"127.0.0.1:{port}", "-www", "-tls1_2",
                           "-cert", authority.localhost.cert, "-key", authority.localhost.key,
                           "-CAfile", authority.cert, "-no_resumption_on_reneg"],
                          stdout=subprocess.DEVNULL) as server, contextlib.ExitStack() as cleanups:
        cleanups.callback(server.kill)
        eventually(lambda: is_listening(port))
        yield f"https://127.0.0.1:{port}"


def test_a_refused_renegotiation_names_the_key(launch, authority, renegotiating):
    weft = launch.proxy(renegotiating, upstream={"tls": {"ca": authority.cert}})
    reply = weft.ask(request("GET /renegcert"))
    assert (reply.status, reply.proxy_error) == (502, "tls_protocol_error")
    assert b"tls.renegotiate" in reply.body


def test_an_upstream_may_renegotiate_for_a_client_certificate(launch, authority, renegotiating):
    weft = launch.proxy(renegotiating, upstream={"tls": {
        "ca": authority.cert, "renegotiate": True, **authority.issue("billing.test").config}})
    assert b"billing.test" not in weft.ask().body
    assert b"billing.test" in weft.ask(request("GET /renegcert")).body


@pytest.mark.parametrize("scheme, protocol, cause", [
    ("https", "http1", b"TLS handshake"), ("https", "h2", b"TLS handshake"),
    ("http", "h2", b"HTTP/2 settings")])
def test_a_timeout_after_the_connect_names_its_step(launch, upstream, scheme, protocol, cause):
    weft = launch.proxy(f"{scheme}://{upstream().address}", upstream={"protocol": protocol},
                        route={"timeouts": {"connect": "300ms"}})
    reply = weft.ask()
    assert reply.proxy_error == "connection_timeout" and cause in reply.body
