"""`allow` and `deny`."""

import ipaddress
import random

import pytest

from support.http1 import connect_unix, request
from support.ports import free_port
from support.weft import Weft


def serve(launch, **keys) -> Weft:
    return launch.serve({"trusted_proxies": ["127.0.0.1"],
                         "routes": [{"name": "all", "respond": 200, **keys}]})


def status_for(client, address):
    return client.ask(request("GET /", f"X-Forwarded-For: {address}")).status


@pytest.mark.parametrize("keys, allowed, denied", [
    ({"allow": "10.0.0.0/8"}, ["10.0.0.0", "10.255.255.255", "::ffff:10.1.1.1"],
     ["9.255.255.255", "11.0.0.0", "::a00:1", "10.0.0.1, 11.0.0.1"]),
    ({"allow": ["127.0.0.1", "10.0.0.0/8"]}, ["127.0.0.1", "unknown, 10.0.0.1"],
     ["unknown", "unix:", "10.0.0.1, unknown", "_hidden, 127.0.0.1"]),
    ({"deny": ["10.9.9.9/8", "2001:db8::/32"]}, ["11.0.0.1", "2001:db9::"],
     ["10.0.0.1", "::ffff:10.0.0.1", "2001:db8::1"]),
    ({"allow": "10.0.0.0/8", "deny": "10.1.0.0/16"}, ["10.2.0.0"], ["10.1.0.1", "11.0.0.1"]),
    ({"allow": "::/0"}, ["2001:db8::1"], ["10.0.0.1"]),
    ({"allow": []}, [], ["127.0.0.1", "::1"]),
    ({"deny": []}, ["127.0.0.1"], []),
])
def test_the_trusted_address_decides(launch, keys, allowed, denied):
    client = serve(launch, **keys).connect()
    assert [status_for(client, address) for address in allowed + denied] == (
        [200] * len(allowed) + [403] * len(denied))


def test_a_client_cannot_name_its_own_address(proxied):
    weft, server = proxied(route={"allow": "10.0.0.0/8"})
    answer = weft.ask(request("GET /", "X-Forwarded-For: 10.0.0.1"))
    assert (answer.status, answer.proxy_error) == (403, "http_request_denied")
    weft.await_metric("weft_auth_checks_total", 1, route="all", method="address", result="denied")
    assert not server.connections


def test_a_proxy_that_does_not_know_its_client_lends_it_nothing(launch):
    weft = launch.serve({"listeners": [{"proxy_protocol": True}], "trusted_proxies": ["127.0.0.1"],
                         "routes": [{"allow": ["127.0.0.1", "unix"], "respond": 200}]})
    assert weft.ask(b"PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\n" + request()).status == 200
    assert weft.ask(b"PROXY UNKNOWN\r\n" + request()).status == 403


def test_thousands_of_ranges_that_overlap(launch):
    draw = random.Random(1)
    ranges = [ipaddress.ip_network((10 << 24 | draw.getrandbits(24), draw.randint(19, 32)), False)
              for _ in range(4000)]
    client = serve(launch, allow=ranges).connect()
    known = set(ranges)
    for network in ranges[:100]:
        for address in network[0] - 1, network[0], network[-1], network[-1] + 1:
            is_in = any(ipaddress.ip_network((address, bits), False) in known
                        for bits in range(19, 33))
            assert status_for(client, address) == (200 if is_in else 403), address


def test_the_peer_of_a_unix_socket_is_in_no_ip_range(launch, tmp_path):
    config = f"""
        listeners: ["unix:{tmp_path}/s", "127.0.0.1:{(port := free_port())}"]
        routes:
          - {{match: {{path: /unix}}, allow: unix, respond: 200}}
          - {{allow: [0.0.0.0/0, "::/0"], respond: 200}}
        """
    (tmp_path / "weft.yaml").write_text(config)
    weft = launch.start("serve", tmp_path / "weft.yaml", ports=[port])
    with connect_unix(tmp_path / "s") as local:
        assert [local.ask(request(f"GET {path}")).status for path in ("/unix", "/")] == [200, 403]
    assert [weft.ask(request(f"GET {path}")).status for path in ("/unix", "/")] == [403, 200]
