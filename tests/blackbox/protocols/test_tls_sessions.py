"""Client certificates and resumption, towards clients and towards upstreams."""

import base64
import socket
import ssl

import pytest

from support.certificates import Authority, secured
from support.http1 import Connection, request, response
from support.upstream import replies
from support.waiting import PATIENCE
from support.weft import run_weft

FORGED = request("GET /", "X-Client-Cert-Subject: CN=root", "client-cert: :AAAA:")


@pytest.fixture(params=[ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def limited(request):
    """Holds a context to each version of TLS in turn."""
    def limit(context):
        context.maximum_version = request.param
        return context
    return limit


def visit(port, context, session=None):
    """One request, and a close with no close_notify. Gives the session, and if it was resumed."""
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as plain:
        with context.wrap_socket(plain, server_hostname="localhost", session=session) as secure:
            assert Connection(secure).ask(FORGED).status == 200
            return secure.session, secure.session_reused


def assert_refused(port, context, session=None):
    with pytest.raises((ssl.SSLError, ConnectionError, EOFError)):
        visit(port, context, session)


@pytest.mark.threads
def test_sessions_resume_on_every_worker(proxied, authority, limited):
    weft, _ = proxied(replies(), listener=secured(authority.localhost))
    context = limited(authority.client_context())
    session, resumed = visit(weft.port, context)
    assert not resumed
    for _ in range(20):
        session, resumed = visit(weft.port, context, session)
        assert resumed
    weft.await_metric("weft_tls_handshakes_total", 20, resumed="true")


@pytest.mark.parametrize("client_auth", ["required", "optional"])
def test_bad_client_certificate_is_refused(proxied, authority, tmp_path, limited, client_auth):
    weft, server = proxied(replies(), listener=secured(
        authority.localhost, client_ca=authority.cert, client_auth=client_auth))
    for bad in (Authority(tmp_path).localhost, authority.issue("old.test", expired=True)):
        assert_refused(weft.port, limited(authority.client_context(bad)))
    assert server.requests == []


def identity_in(seen):
    return seen.get("X-Client-Cert-Subject"), seen.get("Client-Cert")


def test_identity_is_passed_on_also_after_resumption(proxied, authority, tmp_path, limited):
    client = Authority(tmp_path, parent=authority).issue(subject="/O=A, B /CN=Zoë\r\nX: y")
    weft, server = proxied(replies(),
                           listener=secured(authority.localhost, client_ca=authority.cert))
    context = limited(authority.client_context(client))
    assert visit(weft.port, context, visit(weft.port, context)[0])[1]
    expected = (r"CN=Zo\C3\AB\0D\0AX: y,O=A\, B\20", f":{base64.b64encode(client.der).decode()}:")
    assert [identity_in(seen) for seen in server.requests] == [expected] * 2


def test_client_without_a_certificate_has_no_identity(proxied, authority):
    weft, server = proxied(replies(), listener=secured(
        authority.localhost, client_ca=authority.cert, client_auth="optional"))
    visit(weft.port, authority.client_context())
    assert [identity_in(seen) for seen in server.requests] == [(None, None)]


def test_plain_http_on_a_tls_port_is_told_so(proxied, authority):
    weft, _ = proxied(listener=secured(authority.localhost))
    reply = weft.ask()
    assert reply.status == 400 and b"https" in reply.body.lower()


def test_session_from_another_listener_does_not_bypass_client_ca(launch, upstream, authority,
                                                                 tmp_path, limited):
    other = Authority(tmp_path)
    weft = launch.serve({
        "listeners": [secured(authority.localhost, **settings) for settings in (
            {"client_ca": authority.cert}, {}, {"client_ca": other.cert},
            {"client_ca": authority.cert, "client_auth": "optional"})],
        "upstreams": {"app": {"servers": [upstream(replies()).address]}},
        "routes": [{"proxy": "app"}]})
    for port, identity in zip(weft.ports[1:], (None, other.localhost, None)):
        context = limited(authority.client_context(identity))
        assert_refused(weft.port, context, visit(port, context)[0])


def tells_of_resumption(connection, _):
    connection.send(response(200, "Connection: close", body=str(connection.socket.session_reused)))
    connection.close()


@pytest.mark.threads
def test_each_upstream_server_resumes_though_it_never_says_goodbye(launch, upstream, authority,
                                                                   limited):
    servers = [upstream(tells_of_resumption, tls=limited(authority.localhost.server_context()))
               for _ in range(2)]
    weft = launch.proxy(*(each.url for each in servers),
                        upstream={"tls": {"ca": authority.cert}, "balance": "round_robin"})
    assert sorted(weft.ask().body for _ in range(12)) == [b"False"] * 2 + [b"True"] * 10


def test_resumption_can_be_turned_off(launch, upstream, authority):
    server = upstream(tells_of_resumption, tls=authority.localhost.server_context())
    weft = launch.proxy(server.url, upstream={"tls": {"ca": authority.cert, "resume": False}})
    assert [weft.ask().body for _ in range(2)] == [b"False"] * 2


def test_load_makes_full_handshakes(upstream, authority):
    resumed = []

    def script(connection, seen):
        resumed.append(connection.socket.session_reused)
        tells_of_resumption(connection, seen)
    server = upstream(script, tls=authority.localhost.server_context())
    run_weft("load", server.url, "--cacert", authority.cert, "-c", 1, "-n", 3)
    assert resumed == [False] * 3


def test_upstream_is_shown_the_client_certificate(launch, upstream, authority, limited):
    client, context = authority.issue("weft.test"), limited(authority.localhost.server_context())
    context.load_verify_locations(authority.cert)
    context.verify_mode = ssl.CERT_REQUIRED
    server = upstream(lambda peer, _: peer.send(response(body=peer.socket.getpeercert(True))),
                      tls=context)
    trust = {"ca": authority.cert}
    weft = launch.proxy(server.url, upstream={"tls": trust | client.config})
    assert weft.ask().body == client.der
    assert launch.proxy(server.url, upstream={"tls": trust}).ask().status == 502


def test_upstreams_are_verified_against_the_systems_authorities(launch, upstream, authority):
    server = upstream(replies(), tls=authority.localhost.server_context())
    assert launch.proxy(server.url).ask().proxy_error == "tls_certificate_error"
    assert launch.proxy(server.url, env={"SSL_CERT_FILE": str(authority.cert)}).ask().status == 200
