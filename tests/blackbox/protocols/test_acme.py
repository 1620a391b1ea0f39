"""Automatic certificates, from Pebble, which checks every signature and challenge."""

import contextlib
import json

import pytest

from support.acme import Pebble, encode, presented
from support.http1 import request, response
from support.ports import free_port
from support.upstream import replies
from support.waiting import eventually

NAME = "shop.test"
SECRET = encode(bytes(range(200, 240)))


@pytest.fixture
def pebble(tmp_path, authority, launch):
    with contextlib.ExitStack() as cleanups:
        yield lambda **settings: Pebble(tmp_path, authority, cleanups, **settings)


@pytest.fixture
def serve(launch, tmp_path):
    def start(issuer, ports, tls=None, **acme):
        """The first port has TLS, and the second, if any, redirects to it."""
        listeners = [{"address": port} for port in ports]
        listeners[0]["tls"] = {"acme": True, **(tls or {})}
        admin_port = free_port()
        (tmp_path / "weft.yaml").write_text(json.dumps({
            "workers": 2, "admin": admin_port, "acme": {**issuer.config, **acme},
            "listeners": listeners,
            "routes": [{"redirect": "https"}, {"match": {"host": NAME}, "origin": True}]}))
        return launch.start("serve", tmp_path / "weft.yaml", ports=ports, admin_port=admin_port)
    return start


def test_one_line_serves_https_and_redirects_to_it(pebble, launch, upstream):
    issuer = pebble()
    server = upstream(replies(response()))
    weft = launch.command("proxy", server.address, "--domain", "Shop.Test.", "--domain=b.test",
                          "--redirect-from", issuer.http_port, "--acme-email=ops@example.com",
                          *(f"--acme-{key}={value}" for key, value in issuer.config.items()))
    for name in NAME, "b.test":
        eventually(lambda: presented(weft.port, name, issuer.trust))
    assert weft.connect(tls=issuer.trust, server_name=NAME).ask(request(host=NAME)).body == b"ok"
    weft.ports = [weft.port, issuer.http_port]
    answer = weft.connect(1).ask(request("GET /a?b", host=NAME))
    assert (answer.status, answer.get("Location")) == (308, f"https://{NAME}:{weft.port}/a?b")


def test_the_tls_port_alone_is_enough_also_with_client_certificates(pebble, serve, authority):
    issuer = pebble()
    weft = serve(issuer, [issuer.tls_port], {"client_ca": str(authority.cert)})
    weft.await_metric("weft_acme_orders_total", 1, name=NAME, result="ok")
    issuer.trust.load_cert_chain(authority.localhost.cert, authority.localhost.key)
    assert weft.connect(tls=issuer.trust, server_name=NAME).ask(request(host=NAME)).status == 200


def test_when_port_80_is_shut_the_other_challenge_is_tried(pebble, serve):
    issuer = pebble()
    weft = serve(issuer, [issuer.tls_port, free_port()])
    eventually(lambda: presented(weft.port, NAME, issuer.trust))
    assert f"http-01 failed for {NAME}" in weft.log


def test_when_both_ports_are_shut_the_log_says_what_to_fix(pebble, serve):
    weft = serve(pebble(), [free_port(), free_port()])
    weft.await_metric("weft_acme_consecutive_failures", 1, name=NAME)
    eventually(lambda: "must lead to this weft, on port 80 or 443; trying again in" in weft.log)
    assert not presented(weft.port, NAME)


def test_a_renewal_touches_no_connection(pebble, serve):
    issuer = pebble(certificateValidityPeriod=6)
    weft = serve(issuer, [free_port(), issuer.http_port])
    first = eventually(lambda: presented(weft.port, NAME, issuer.trust))
    client = weft.connect(tls=issuer.trust, server_name=NAME)
    eventually(lambda: presented(weft.port, NAME, issuer.trust) not in (first, None))
    assert client.ask(request(host=NAME)).status == 200


@pytest.mark.parametrize("acme, outcome", [
    ({"external_account": {"key_id": "ours", "key": SECRET}}, "got a certificate"),
    ({}, "set acme.external_account"),
])
def test_an_authority_may_require_an_external_account(pebble, serve, acme, outcome):
    issuer = pebble(externalAccountBindingRequired=True, externalAccountMACKeys={"ours": SECRET})
    weft = serve(issuer, [issuer.tls_port], **acme)
    eventually(lambda: outcome in weft.log)
