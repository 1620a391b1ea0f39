"""The names, renegotiations and stalled handshakes of TLS upstreams."""

import contextlib
import subprocess

import pytest

from support.http1 import request, response
from support.ports import free_port, is_listening
from support.resolver import Resolver
from support.upstream import replies
from support.waiting import PATIENCE, eventually
from support.weft import run_weft


def recording_names(certificate):
    names, context = [], certificate.server_context()
    context.sni_callback = lambda _, name, __: names.append(name)
    return names, context


@pytest.mark.parametrize("host, settings", [("app.test.", {}),
                                            ("127.0.0.1", {"server_name": "app.test."})])
def test_a_final_dot_is_neither_sent_nor_looked_for(launch, upstream, authority, host, settings):
    names, context = recording_names(authority.issue("app.test"))
    url = f"https://{host}:{upstream(replies(), tls=context).port}"
    with contextlib.closing(Resolver()) as resolver:
        resolver.publish("app.test. 60 A 127.0.0.1")
        weft = launch.serve({
            "dns": {"servers": [resolver.address]}, "routes": [{"proxy": "app"}],
            "upstreams": {"app": {"servers": [url], "tls": {"ca": authority.cert, **settings}}}})
        assert (weft.ask().status, names) == (200, ["app.test"])


def test_the_generator_takes_a_final_dot(upstream, authority):
    names, context = recording_names(authority.issue("app.test"))
    server = upstream(replies(), tls=context)
    done = run_weft("load", f"https://app.test.:{server.port}/", "-c1", "--ops", 1,
                    "--cacert", authority.cert, "--resolve", f"app.test.:{server.port}:127.0.0.1")
    assert (done.returncode, len(server.requests), set(names)) == (0, 1, {"app.test"})


@pytest.mark.parametrize("pattern, error", [("*.app.test", None),
                                            ("a*.app.test", "tls_certificate_error"),
                                            ("*i.app.test", "tls_certificate_error")])
def test_a_wildcard_must_be_a_whole_label(launch, upstream, authority, pattern, error):
    server = upstream(replies(), tls=authority.issue(pattern).server_context())
    weft = launch.proxy(server.url,
                        upstream={"tls": {"ca": authority.cert, "server_name": "api.app.test"}})
    assert weft.ask().proxy_error == error


@contextlib.contextmanager
def renegotiating(launch, authority, **settings):
    """Yields a client whose request has made the server ask for a certificate, and the server:
    what is written to that is its answer."""
    port = free_port()
    with subprocess.Popen(["timeout", str(PATIENCE), "openssl", "s_server", "-tls1_2",
                           "-accept", f"127.0.0.1:{port}", "-no_resumption_on_reneg",
                           "-cert", authority.localhost.cert, "-key", authority.localhost.key,
                           "-CAfile", authority.cert, "-state"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          bufsize=0) as server, contextlib.ExitStack() as cleanups:
        cleanups.callback(server.terminate)
        eventually(lambda: is_listening(port))
        client = launch.proxy(f"https://127.0.0.1:{port}",
                              upstream={"tls": {"ca": authority.cert, **settings}}).connect()
        client.send(request())
        await_line(server, b"GET / ")
        server.stdin.write(b"R\n")
        yield client, server


def await_line(server, part):
    assert any(part in line for line in server.stdout)


def test_a_refused_renegotiation_names_the_key(launch, authority):
    with renegotiating(launch, authority) as (client, _):
        reply = client.read()
    assert (reply.status, reply.proxy_error) == (502, "tls_protocol_error")
    assert b"tls.renegotiate" in reply.body


def test_an_upstream_may_renegotiate_for_a_client_certificate(launch, authority):
    identity = authority.issue("billing.test").config
    with renegotiating(launch, authority, renegotiate=True, **identity) as (client, server):
        await_line(server, b"billing.test")
        await_line(server, b"write finished")
        server.stdin.write(response())
        assert client.read().body == b"ok"


@pytest.mark.parametrize("scheme, protocol, cause", [
    ("https", "http1", b"TLS handshake"), ("https", "h2", b"TLS handshake"),
    ("http", "h2", b"HTTP/2 settings")])
def test_a_timeout_after_the_connect_names_its_step(launch, upstream, scheme, protocol, cause):
    weft = launch.proxy(f"{scheme}://{upstream().address}", upstream={"protocol": protocol},
                        route={"timeouts": {"connect": "300ms"}})
    reply = weft.ask()
    assert reply.proxy_error == "connection_timeout" and cause in reply.body
