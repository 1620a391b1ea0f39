"""Listeners that start with a PROXY header."""

import socket
import ssl
import struct

import pytest

from support import http2
from support.http1 import Connection, request
from support.upstream import replies
from support.waiting import PATIENCE, eventually

V1 = b"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n"


def v2(command=0x21, transport=0x11, rest=bytes([192, 0, 2, 1, 192, 0, 2, 2, 3, 232, 1, 187]),
       extension=b""):
    rest += struct.pack("!BH", 4, len(extension)) + extension if extension else b""
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, transport, len(rest)) + rest


@pytest.fixture
def behind(launch, upstream):
    def start(trusted=(), **listener):
        server = upstream(replies())
        return launch.serve({"trusted_proxies": trusted,
                             "listeners": [{"proxy_protocol": True, **listener}],
                             "upstreams": {"app": server.address},
                             "routes": [{"proxy": "app"}]}), server
    return start


@pytest.mark.threads
def test_client_is_the_source_in_the_header_for_the_whole_connection(behind):
    weft, server = behind()
    v6 = socket.inet_pton(socket.AF_INET6, "2001:db8::1") + bytes(20)
    for header, source in [
            (V1, "192.0.2.1"), (b"PROXY TCP6 2001:DB8:0::1 ::1 1 2\r\n", "2001:db8::1"),
            (v2(), "192.0.2.1"), (v2(transport=0x21, rest=v6), "2001:db8::1"),
            (v2(extension=bytes(65000)), "192.0.2.1"), (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
            (v2(command=0x20), "127.0.0.1"), (v2(transport=0x31, rest=bytes(216)), "127.0.0.1")]:
        client = weft.connect()
        assert client.ask(header + request()).status == client.ask().status == 200
        assert [seen.get("X-Forwarded-For") for seen in server.requests[-2:]] == [source] * 2


@pytest.mark.parametrize("header", [V1, v2(extension=b"abc")], ids=["v1", "v2"])
def test_header_may_come_in_pieces_and_before_tls(behind, authority, header):
    weft, server = behind(tls={"certificates": [authority.localhost.config]})
    sock = socket.create_connection(("127.0.0.1", weft.port), PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in header:
        sock.send(bytes([byte]))
        weft.ask_admin("GET /healthz")  # by which time the one worker has taken that byte
    context = ssl.create_default_context(cafile=authority.cert)
    with Connection(context.wrap_socket(sock, server_hostname="localhost")) as client:
        assert client.ask().status == 200
    assert server.requests[0].get("X-Forwarded-For") == "192.0.2.1"


def test_http2_may_follow_the_header(behind):
    weft, server = behind()
    connection = weft.connect()
    connection.send(v2())
    peer = http2.client(connection)
    connection.send(http2.headers(1))
    assert peer.finish(1).status == 200
    assert server.requests[0].get("X-Forwarded-For") == "192.0.2.1"


@pytest.mark.parametrize("options, data, reason", [
    ({}, request(), "missing or invalid"),
    ({}, v2(command=0x31) + request(), "missing or invalid"),
    ({"timeouts": {"proxy_protocol": "50ms"}}, b"", "no header came in time"),
    ({"timeouts": {"proxy_protocol": "50ms"}}, V1[:-1], "no header came in time"),
    ({"trusted": ["10.0.0.0/8"]}, V1 + request(), "not among trusted_proxies")])
def test_connection_without_a_good_header_is_closed_with_a_warning(behind, options, data, reason):
    weft, server = behind(**options)
    client = weft.connect()
    client.send(data)
    assert client.read_until_closed() == b""
    eventually(lambda: reason in weft.log, "the warning")
    assert server.requests == []


@pytest.mark.parametrize("header, chain", [
    (V1, "192.0.2.1"), (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
    (b"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n", "192.0.2.9, 10.0.0.1")])
def test_trust_goes_by_the_source_and_not_the_sender(behind, header, chain):
    weft, server = behind(trusted=["127.0.0.1", "10.0.0.0/8"])
    weft.connect().ask(header + request("GET /", "X-Forwarded-For: 192.0.2.9"))
    assert server.requests[0].get("X-Forwarded-For") == chain
