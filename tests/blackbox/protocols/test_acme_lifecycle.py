"""Automatic certificates through restarts, reloads and an authority's troubles."""

import contextlib
import fcntl
import json
import os
import shutil
import ssl
import tempfile
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.acme import Scripted, presented, problem, unverified
from support.http1 import request
from support.http3 import Client, needs_http3
from support.lifecycle import components, editing, handing_over, reload
from support.ports import free_port
from support.waiting import eventually, settled
from support.weft import run_weft

NAME = "shop.test"
CHALLENGE = "GET /.well-known/acme-challenge/"


@pytest.fixture
def issuer(tmp_path):
    with contextlib.closing(Scripted(tmp_path)) as scripted:
        yield scripted


def site(issuer, names=(NAME,), **more):
    return {"acme": issuer.config, "listeners": [{"tls": {"acme": names}}],
            "routes": [{"origin": True}], **more}


def certified(weft, name=NAME):
    return eventually(lambda: presented(weft.port, name), f"a certificate for {name}")


def window(start, end, **headers):
    start, end = (time.strftime("%FT%T.25+02:00", time.gmtime(time.time() + 7200 + offset))
                  for offset in (start, end))
    return 200, headers, {"suggestedWindow": {"start": start, "end": end}}


def store(issuer, pem=None):
    """Gives the name's folder, with a certificate in it."""
    key = ec.generate_private_key(ec.SECP256R1())
    (folder := issuer.folder / "certificates" / NAME).mkdir(parents=True, exist_ok=True)
    (folder / "certificate.pem").write_bytes(pem or issuer.issue(NAME, key.public_key()) +
                                             key.private_bytes(serialization.Encoding.PEM,
                                                               serialization.PrivateFormat.PKCS8,
                                                               serialization.NoEncryption()))
    return folder


def test_state_is_private_and_a_restart_reload_or_upgrade_asks_nothing(issuer, launch):
    issuer.advise = lambda _: window(86400, 90000)
    first = launch.serve(site(issuer))
    certificate = certified(first)
    schedule = issuer.folder / "certificates" / NAME / "schedule.json"
    eventually(lambda: 0 < json.loads(schedule.read_text())["renew_at"] < time.time() + 90001)
    assert {(path.name, path.stat().st_mode & 0o777) for path in issuer.folder.rglob("*")} == {
        ("account.pem", 0o600), ("certificates", 0o700), (NAME, 0o700), ("lock", 0o600),
        ("certificate.pem", 0o600), ("schedule.json", 0o600)}
    asked = len(issuer.seen)

    second = launch.serve(site(issuer))
    assert presented(second.port, NAME) == certificate
    reload(second, acme={**issuer.config, "email": "ops@example.com"})
    assert presented(second.port, NAME) == certificate
    with handing_over(second):
        second.process.wait()
        assert presented(second.port, NAME) == certificate
        assert settled(lambda: len(issuer.seen)) == asked


def test_state_of_format_1_is_read(issuer, launch):
    issuer.life = 4102444800 - int(time.time())
    folder = store(issuer)
    sample = json.loads(Path(__file__).with_name("acme_schedule_format_1.json").read_text())
    sample["expires_at"] += int(issuer.issued[0].not_valid_after.strftime("%S"))
    (folder / "schedule.json").write_text(json.dumps(sample))
    weft = launch.serve(site(issuer))
    weft.await_metric("weft_acme_renewal_timestamp_seconds", sample["renew_at"])
    assert presented(weft.port, NAME) == issuer.issued[0] and not issuer.seen


def test_a_damaged_certificate_is_replaced(issuer, launch):
    store(issuer, b"-----BEGIN CERTIFICATE-----\nAAAA")
    weft = launch.serve(site(issuer))
    assert certified(weft) == issuer.issued[0] and "is of no use" in weft.log


def test_a_process_waits_for_the_lock_and_takes_what_the_other_got(issuer, launch):
    (folder := issuer.folder / "certificates" / NAME).mkdir(parents=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        weft = launch.serve(site(issuer))
        assert not settled(lambda: presented(weft.port, NAME))
        store(issuer)
    assert certified(weft) == issuer.issued[0] and not issuer.seen


def test_a_reload_adds_and_removes_names(issuer, launch):
    weft = launch.serve(site(issuer, [NAME, "old.test"]))
    kept, _ = certified(weft), certified(weft, "old.test")
    with editing(weft) as config:
        config["listeners"][0]["tls"]["acme"] = [NAME, "new.test", "NEW.test"]
    reload(weft)
    assert certified(weft, "New.Test") == issuer.issued[2]
    assert presented(weft.port, NAME) == presented(weft.port, "old.test") == kept
    eventually(lambda: {each["name"] for each in components(weft) if "acme" in each["name"]} == {
        f"acme:{NAME}", "acme:new.test"})
    assert (len(issuer.times("newAccount")), len(issuer.times("newOrder"))) == (1, 3)


def test_after_a_change_of_authority_the_old_certificate_serves_meanwhile(issuer, launch, tmp_path):
    weft = launch.serve(site(issuer))
    old = certified(weft)
    with contextlib.closing(Scripted(tmp_path)) as other:
        other.is_holding = True
        reload(weft, acme=other.config)
        eventually(lambda: other.times("challenge"))
        assert presented(weft.port, NAME) == old
        other.is_holding = False
        eventually(lambda: presented(weft.port, NAME) in other.issued)


def test_more_names_than_are_worked_on_at_once_share_one_account(issuer, launch):
    names = [f"site-{number}.test" for number in range(40)]
    weft = launch.serve(site(issuer, names))
    weft.await_metric("weft_acme_orders_total", len(names), result="ok")
    assert len({presented(weft.port, name) for name in names}) == len(names)
    assert len(issuer.times("newAccount")) == 1


def test_a_challenge_comes_before_the_routes_and_survives_a_reload(issuer, launch):
    issuer.is_holding = True
    weft = launch.serve(site(issuer, listeners=[{"tls": {"acme": [NAME]}}, {}],
                             routes=[{"respond": {"status": 403}}]))
    eventually(lambda: issuer.times("challenge"))
    reload(weft, routes=[{"respond": {"status": 410}}])
    client = weft.connect(1)
    assert client.ask(request(CHALLENGE + "token")).body.startswith(b"token.")
    assert client.ask(request(CHALLENGE + "other")).status == 410
    issuer.is_holding = False
    certified(weft)
    assert client.ask(request(CHALLENGE + "token")).status == 410


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_validation_gives_no_way_around_client_certificates(issuer, launch, authority, version):
    issuer.is_holding = True
    weft = launch.serve(site(issuer, listeners=[
        {"tls": {"acme": [NAME], "client_ca": authority.cert}}]))
    eventually(lambda: issuer.times("challenge"))
    tls = unverified()
    tls.maximum_version = version
    tls.set_alpn_protocols(["acme-tls/1"])
    client = weft.connect(tls=tls, server_name=NAME).socket
    assert client.selected_alpn_protocol() == "acme-tls/1"
    with contextlib.suppress(OSError):
        client.sendall(request())
        assert client.recv(100) == b""
    assert not (client.session and client.session.has_ticket)
    assert not presented(weft.port, "other.test", tls)


def test_own_certificates_serve_beside_automatic_ones(issuer, launch, authority):
    own = authority.issue("*.own.test")
    weft = launch.serve(site(
        issuer, listeners=[{"tls": {"acme": True, "certificates": [own.config]}}],
        routes=[{"match": {"host": [NAME, "a.own.test", "*.own.test"]}, "origin": True}]))
    eventually(lambda: presented(weft.port, NAME) in issuer.issued)
    assert presented(weft.port, "a.own.test", authority.client_context())
    assert len(issuer.times("newOrder")) == 1 and "warning" not in weft.log


def test_advice_brings_a_renewal_forward(issuer, launch):
    issuer.advise = lambda asked: (window(-60, -30) if asked == issuer.id_of(issuer.issued[0])
                                   else window(86400, 90000))
    weft = launch.serve(site(issuer))
    eventually(lambda: presented(weft.port, NAME) in issuer.issued[1:])
    assert [order.get("replaces") for order in issuer.payloads("newOrder")] == [
        None, issuer.id_of(issuer.issued[0])]


@needs_http3
def test_one_line_serves_http3_with_each_new_certificate(issuer, launch, tmp_path):
    issuer.life = 6
    (root := tmp_path / "public").mkdir()
    (root / "index.html").write_text("hello")
    weft = launch.command("files", root, "--domain", NAME, "--redirect-from", free_port(),
                          *(f"--acme-{key}={value}" for key, value in issuer.config.items()))
    certified(weft)
    answer = weft.connect(tls=unverified(), server_name=NAME).ask(request())
    assert answer.get("Alt-Svc").startswith(f'h3=":{weft.port}"')
    with Client(weft.port, server_name=NAME) as early:
        first = early.quic.tls._peer_certificate
        early.wait(lambda: presented(weft.port, NAME) != first, "a renewal")
        with Client(weft.port, server_name=NAME) as late:
            assert late.quic.tls._peer_certificate in issuer.issued[issuer.issued.index(first) + 1:]
            assert late.ask().body == early.ask().body == b"hello"


def test_restarting_a_names_component_tries_again_at_once(issuer, launch):
    issuer.interfere = lambda step, _: problem(403, "caa") if step == "newOrder" else None
    weft = launch.serve(site(issuer))
    eventually(lambda: "CAA records must allow this authority" in weft.log)
    issuer.interfere = lambda step, _: None
    assert weft.ask_admin(f"POST /components/acme:{NAME}/restart").status == 200
    certified(weft)
    assert weft.log.count("for a certificate for") == 2


def test_advice_that_is_always_overdue_makes_no_loop(issuer, launch):
    issuer.advise = lambda _: window(-60, -30)
    launch.serve(site(issuer))
    eventually(lambda: len(issuer.times("renewalInfo")) >= 2)
    assert settled(lambda: len(issuer.issued), quiet=1.2) == 2


def test_a_rejected_nonce_is_replaced(issuer, launch):
    issuer.interfere = lambda step, _: (
        problem(400, "badNonce") if step == "newOrder" and len(issuer.times(step)) < 4 else None)
    weft = launch.serve(site(issuer))
    certified(weft)
    assert len(issuer.times("newOrder")) == 4 and "cannot get" not in weft.log


def test_retry_after_is_obeyed(issuer, launch):
    issuer.interfere = lambda step, _: (problem(503, "serverInternal", Retry_After="3")
                                        if len(issuer.seen) == 1 else None)
    weft = launch.serve(site(issuer, [NAME, "b.test"]))
    certified(weft)
    assert issuer.seen[1][1] - issuer.seen[0][1] >= 3


def test_a_rate_limit_holds_across_a_restart_and_blocks_no_other_name(issuer, launch):
    issuer.interfere = lambda step, name: (problem(429, "rateLimited", Retry_After="3600")
                                           if name == "limited.test" else None)
    config = site(issuer, ["limited.test", NAME])
    first = launch.serve(config)
    certified(first)
    first.await_metric("weft_acme_consecutive_failures", 1, name="limited.test")
    eventually(lambda: "rateLimited: scripted rateLimited; trying again in 3600 s" in first.log)
    second = launch.serve(config)
    eventually(lambda: "has asked not to hear of limited.test before" in second.log)
    assert settled(lambda: len(issuer.times("newOrder"))) == 2


def test_the_old_certificate_serves_through_an_outage(issuer, launch):
    issuer.life = 3
    store(issuer)
    issuer.life, issuer.interfere = 86400, lambda step, _: (502, {}, b"<html>")
    weft = launch.serve(site(issuer))
    eventually(lambda: len(issuer.seen) >= 2)
    assert issuer.seen[1][1] - issuer.seen[0][1] >= 1 and "status 502" in weft.log
    assert presented(weft.port, NAME) == issuer.issued[0]
    issuer.interfere = lambda step, _: None
    eventually(lambda: presented(weft.port, NAME) != issuer.issued[0])
    weft.await_metric("weft_acme_consecutive_failures", 0)


@pytest.mark.parametrize("step, body, complaint", [
    ("directory", b"[]", "is not an ACME directory"),
    ("newOrder", {"status": "pending"}, "gives no order URL"),
    ("authorization", {"challenges": [{"type": "tls-alpn-01", "token": "../"}]}, "malformed token"),
    ("finalize", {"status": "valid"}, "a URL that cannot be used"),
    ("certificate", b"nonsense", "answer is of no use"),
])
def test_a_broken_answer_is_named_and_not_stored(issuer, launch, step, body, complaint):
    issuer.interfere = lambda each, _: (200, {}, body) if each == step else None
    weft = launch.serve(site(issuer))
    eventually(lambda: complaint in weft.log)
    assert not list(issuer.folder.rglob("certificate.pem"))


def test_nothing_is_ordered_that_cannot_be_stored(issuer, launch, tmp_path):
    (tmp_path / "state").touch()
    weft = launch.serve(site(issuer))
    eventually(lambda: "must be a folder that weft's user can write to" in weft.log)
    assert not issuer.seen


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_the_storage_is_made_for_the_user_that_weft_becomes(issuer, launch, request):
    folder = Path(tempfile.mkdtemp())
    request.addfinalizer(lambda: shutil.rmtree(folder))
    folder.chmod(0o755)
    certified(launch.serve(site(issuer, user="nobody",
                                acme={**issuer.config, "storage": folder / "lib/weft"})))
    assert [path.owner() for path in folder.rglob("*.pem")] == ["nobody"] * 2


def check(issuer, tmp_path, **changes):
    config = site(issuer, **changes)
    config["listeners"][0]["address"] = 8443
    (tmp_path / "weft.yaml").write_text(json.dumps(config, ensure_ascii=False))
    return run_weft("check", tmp_path / "weft.yaml")


def test_check_asks_nobody_and_writes_nothing(issuer, tmp_path):
    assert check(issuer, tmp_path).returncode == 0
    assert not issuer.seen and not (tmp_path / "state").exists()


@pytest.mark.parametrize("names, complaint", [
    (["*.shop.test"], "needs the DNS-01 challenge"),
    (["127.0.0.1"], "is an IP address"),
    (["::1"], "is an IP address"),
    (["localhost"], "use a self-signed certificate"),
    (["bücher.test"], "Punycode"),
    (["https://shop.test"], "no scheme, port or path"),
    (True, "no route of this listener has a match.host"),
])
def test_a_name_that_cannot_be_certified_is_refused(issuer, tmp_path, names, complaint):
    done = check(issuer, tmp_path, names=names)
    assert done.returncode == 2 and complaint in done.stderr


def test_a_wildcard_host_and_a_served_storage_get_warnings(issuer, tmp_path):
    done = check(issuer, tmp_path, names=True,
                 routes=[{"match": {"host": [NAME, "*.a.test"]}, "files": str(tmp_path)}])
    assert done.returncode == 0
    assert '"*.a.test" gets no certificate' in done.stderr and "state is secret" in done.stderr
