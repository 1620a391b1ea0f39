"""QUIC connections: addresses, TLS, packets that no connection takes, and limits."""

import contextlib
import json
import os
import re
import select
import socket
import time

import pytest

from support.certificates import secured
from support.datagram_relay import DatagramRelay, loopback_socket
from support.http3 import Client, Code, needs_http3, request_fields
from support.lifecycle import editing, reload
from support.ports import free_port, has_ipv6
from support.waiting import PATIENCE, eventually
from support.weft import run_weft

pytestmark = needs_http3

REFUSED, CRYPTO_ERROR = 0x2, 0x100
NO_APPLICATION_PROTOCOL, CERTIFICATE_REQUIRED = 120, 116
RETRY_THRESHOLD = 64
REPLIES = "weft_quic_stateless_replies_total"


@pytest.fixture
def serve(launch, authority):
    def start(listener=None, env=None, **config):
        listeners = [{**secured(authority.localhost), "http3": True, **(listener or {})}]
        return launch.serve({"listeners": listeners, "routes": [{"origin": True}], **config},
                            env=env)
    return start


def close_code(port, **options):
    with Client(port, waits=False, **options) as client:
        client.wait(lambda: client.closed, "the close")
        return client.closed.error_code


@pytest.mark.parametrize("io", ["auto", "epoll"])
def test_bodies_pass_both_ways_and_the_connection_is_counted(serve, io):
    weft, body = serve(env={"WEFT_IO": io}), os.urandom(600_000)
    with Client(weft.port) as client:
        assert client.ask("/echo", "POST", body=body).body == body
        weft.await_metric("weft_connections_open", 1)
    weft.await_metric("weft_connections_open", 0)
    metrics = weft.metrics()
    for name in ("connections", "quic_connections", "tls_handshakes"):
        assert metrics.total(f"weft_{name}_total") == 1
    assert metrics.total("weft_quic_packets_sent_total") > len(body) / 9000


@pytest.mark.parametrize("wildcard", ["0.0.0.0", ""])
def test_a_wildcard_socket_answers_from_the_address_that_was_asked(serve, wildcard):
    weft = serve({"address": wildcard})
    with Client(weft.port, host="127.0.0.9", waits=False) as client:
        client.socket.connect(("127.0.0.9", weft.port))
        assert len(client.ask("/?size=100KiB").body) == 100 << 10


@pytest.mark.skipif(not has_ipv6(), reason="needs IPv6")
def test_ipv6_is_served(serve):
    with Client(serve({"address": "[::1]"}).port, host="::1", waits=False) as client:
        client.socket.close()
        client.socket = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        assert client.ask().status == 200


def test_port_0_gives_tcp_and_udp_one_port(launch, authority, tmp_path):
    path, admin_port = tmp_path / "weft.yaml", free_port()
    path.write_text(json.dumps({
        "admin": {"address": f"127.0.0.1:{admin_port}"}, "routes": [{"origin": True}],
        "listeners": [{"address": "127.0.0.1:0", **secured(authority.localhost), "http3": True}]}))
    weft = launch.start("serve", path, ports=[admin_port])
    port = int(eventually(lambda: re.search(r"listening on https://.*:(\d+)", weft.log))[1])
    with Client(port) as client:
        assert client.ask().status == 200


def test_a_udp_port_that_is_taken_is_named_and_not_shared(authority, tmp_path):
    path, port = tmp_path / "weft.yaml", free_port()
    path.write_text(json.dumps({"admin": "off", "routes": [{"origin": True}], "listeners": [
        {"address": f"127.0.0.1:{port}", **secured(authority.localhost), "http3": True}]}))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        other.bind(("127.0.0.1", port))
        result = run_weft("serve", path)
    assert result.returncode == 1
    assert f"cannot listen for HTTP/3 on UDP 127.0.0.1:{port}" in result.stderr


def test_a_connection_follows_its_client_among_several_workers(serve):
    weft = serve(workers=4, env={"WEFT_STEALING": "forced"},
                 routes=[{"respond": {"status": 200, "body": "${client.ip}"}}])
    for _ in range(4):
        with Client(weft.port) as client:
            for host in ("127.0.0.2", "127.0.0.3", "127.0.0.4"):
                assert client.ask().status == 200
                client.wait(lambda: client.quic._peer_cid_available, "a spare connection ID")
                client.move(host)
                eventually(lambda: client.ask().body == host.encode(), "the new address")
    assert weft.metrics().total(REPLIES) == 0


def test_a_new_address_counts_only_once_the_client_has_answered_there(proxied, authority):
    weft, server = proxied(listener={**secured(authority.localhost), "http3": True})
    with Client(weft.port) as client, loopback_socket("127.0.0.2") as deaf:
        client.wait(lambda: client.quic._handshake_confirmed, "the end of the handshake")
        client.start()
        for data, address in client.quic.datagrams_to_send(time.monotonic() + 0.1):
            deaf.sendto(data, address)
        assert server.accept().read_head().get("x-forwarded-for") == "127.0.0.1"


def test_a_download_survives_a_nat_that_rebinds(serve):
    weft = serve(workers=4)
    with DatagramRelay(weft.port, delay=0.002) as relay, Client(relay.port) as client:
        download = client.start(request_fields("/?size=1MiB"))
        client.wait(lambda: len(download.body) > 100_000, "the first part")
        relay.rebind("127.0.0.2")
        client.quic.send_ping(1)
        assert len(client.finish(download).body) == 1 << 20
        client.close()
        weft.await_metric("weft_connections_open", 0)


def test_the_certificate_goes_by_name_and_changes_with_a_reload(serve, authority):
    first, second = authority.issue("a.test"), authority.issue("a.test")
    weft = serve(secured(authority.localhost, first))

    def presents(certificate):
        with Client(weft.port, server_name="a.test") as client:
            return client.quic.tls._peer_certificate.tbs_certificate_bytes in certificate.der

    assert presents(first)
    with Client(weft.port) as earlier:
        with editing(weft) as config:
            config["listeners"][0].update(secured(authority.localhost, second))
        reload(weft)
        assert presents(second) and earlier.ask().status == 200


def test_a_ticket_resumes_a_session_and_allows_no_early_data(serve):
    weft = serve()
    with Client(weft.port) as client:
        client.wait(lambda: client.tickets, "a ticket")
    assert not client.tickets[0].max_early_data_size
    with Client(weft.port, session_ticket=client.tickets[0]) as again:
        assert again.handshake.session_resumed and again.ask().status == 200
    weft.await_metric("weft_tls_handshakes_total", 1, resumed="true")


def test_a_client_without_the_required_certificate_is_told(serve, authority):
    weft = serve(secured(authority.localhost, client_ca=str(authority.cert)))
    assert close_code(weft.port) == CRYPTO_ERROR + CERTIFICATE_REQUIRED
    weft.await_metric("weft_tls_handshake_failures_total", 1)
    with Client(weft.port, identity=authority.issue(subject="/CN=client")) as client:
        assert client.ask().status == 200


@pytest.mark.parametrize("protocols", [["h2"], None])
def test_only_h3_is_spoken(serve, protocols):
    weft = serve()
    assert close_code(weft.port, alpn_protocols=protocols) == CRYPTO_ERROR + NO_APPLICATION_PROTOCOL


def test_an_unknown_version_gets_the_list_unless_the_packet_is_small(serve):
    weft = serve()
    with loopback_socket() as probe:
        probe.settimeout(PATIENCE)
        for name, size in ((b"small", 1199), (b"large", 1200)):
            packet = b"\xc0\x1a\x2a\x3a\x4a\x08original\x05" + name
            probe.sendto(packet.ljust(size, b"\0"), ("127.0.0.1", weft.port))
        assert probe.recv(2000)[1:] == b"\0\0\0\0\x05large\x08original\0\0\0\1"


def test_datagrams_that_are_not_quic_open_no_connection(serve):
    weft = serve()
    initial = b"\xc0\0\0\0\1\x08original\0\0\x44\x9e"
    with loopback_socket() as probe:
        for data in (b"", b"\x40", initial[:7], b"GET / HTTP/1.1\r\n\r\n", bytes(60_000),
                     initial.ljust(1200, b"x")):
            probe.sendto(data, ("127.0.0.1", weft.port))
        with Client(weft.port) as client:
            assert client.ask().status == 200
        assert not select.select([probe], [], [], 0)[0]
    weft.await_metric("weft_connections_total", 1)
    assert weft.metrics().total("weft_tls_handshake_failures_total") == 0


def test_with_many_handshakes_under_way_a_client_proves_its_address(serve):
    weft = serve({"timeouts": {"handshake": "1m"}})
    with contextlib.ExitStack() as clients:
        for _ in range(RETRY_THRESHOLD):
            clients.enter_context(Client(weft.port, waits=False)).flush()
        with Client(weft.port) as client:
            assert client.quic._retry_count == 1 and client.ask().status == 200
        weft.await_metric(REPLIES, 1, kind="retry")


def test_a_handshake_that_stalls_times_out(serve):
    weft = serve({"timeouts": {"handshake": "50ms"}})
    with Client(weft.port, waits=False) as client:
        client.flush()
        weft.await_metric("weft_tls_handshake_failures_total", 1)


def test_a_client_hello_whose_halves_are_swapped_is_served(serve):
    weft = serve()
    with Client(weft.port, waits=False, alpn_protocols=["h3", *["x" * 200] * 6]) as client:
        for data, address in reversed(client.quic.datagrams_to_send(time.monotonic())):
            client.socket.sendto(data, address)
        assert client.ask().status == 200


def test_tcp_and_quic_share_max_connections(serve, authority):
    weft = serve({"max_connections": 2})
    assert weft.connect(tls=authority.client_context()).ask().status == 200
    with Client(weft.port) as client:
        assert client.ask().status == 200
        assert close_code(weft.port) == REFUSED
    assert weft.metrics().total("weft_connections_limited_total") >= 1
    weft.await_metric("weft_connections_open", 1)
    with Client(weft.port) as client:
        assert client.ask().status == 200


def test_an_idle_client_is_told_of_the_close(serve):
    weft = serve({"timeouts": {"keepalive": "700ms"}})
    with Client(weft.port) as client:
        client.wait(lambda: client.closed, "the close")
        assert client.closed.error_code == Code.NO_ERROR


def test_a_client_that_vanishes_has_its_request_cancelled(serve):
    weft = serve()
    with Client(weft.port, idle_timeout=1.5) as client:
        client.start(request_fields("/?fault=hang"))
        client.wait(lambda: weft.metrics().total("weft_requests_in_flight") == 1, "the request")
        weft.await_metric("weft_requests_in_flight", 0)
    weft.await_metric("weft_connections_open", 0)


def test_pings_keep_a_slow_request_from_the_idle_timeout(serve):
    with Client(serve().port, idle_timeout=1.5) as client:
        assert client.ask("/?delay=2s").status == 200
