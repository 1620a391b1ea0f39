"""`min_version`, `ciphers` and `groups`."""

import json
import ssl

import pytest

from support.upstream import replies
from support.weft import run_weft


def client(version=ssl.TLSVersion.TLSv1_3, curve=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = version
    if curve:
        context.set_ecdh_curve(curve)
    return context


def serve(launch, **tls):
    return launch.serve({"listeners": [{"tls": {"self_signed": True, **tls}}],
                         "routes": [{"respond": {"body": "${tls.cipher}"}}]})


@pytest.mark.parametrize("tls, good, bad", [
    ({"min_version": 1.3}, {}, {"version": ssl.TLSVersion.TLSv1_2}),
    ({"groups": ["P-384", "P-256"]}, {"curve": "secp384r1"}, {"curve": "secp521r1"}),
])
def test_a_listener_refuses_what_it_does_not_allow(launch, tls, good, bad):
    weft = serve(launch, **tls)
    assert weft.connect(tls=client(**good)).ask().status == 200
    with pytest.raises(ssl.SSLError):
        weft.connect(tls=client(**bad))


@pytest.mark.parametrize("ciphers", [
    "ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE+AESGCM:!RC4:TLS_AES_128_GCM_SHA256",
    ["TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"]])
def test_the_first_cipher_of_each_version_is_chosen(launch, ciphers):
    weft = serve(launch, ciphers=ciphers)
    assert weft.connect(tls=client()).ask().body == b"TLS_AES_128_GCM_SHA256"
    old = weft.connect(tls=client(ssl.TLSVersion.TLSv1_2))
    assert old.ask().body == b"ECDHE-ECDSA-CHACHA20-POLY1305"


@pytest.mark.parametrize("version, status", [("1.2", 200), ("1.3", 502)])
def test_an_upstream_has_a_minimum_version(launch, upstream, authority, version, status):
    context = authority.issue("localhost").server_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    weft = launch.proxy(f"https://{upstream(replies(), tls=context).address}",
                        upstream={"tls": {"verify": False, "min_version": version}})
    assert weft.ask().status == status


@pytest.mark.parametrize("tls, error", [
    ({"min_version": "1.1"}, '"1.1" is not 1.2 or 1.3'),
    ({"ciphers": "ECDHE+AESGCM:AES-999"}, '"AES-999" is not a cipher'),
    ({"ciphers": ["TLS_AES_128_GCM_SHA256", "TLS_AES_9"]}, '"TLS_AES_9" is not a cipher'),
    ({"ciphers": "TLS_A_WITH_B"}, '"TLS_A_WITH_B" is not a cipher'),
    ({"ciphers": "eNULL"}, '"eNULL" is not a cipher'),
    ({"ciphers": "ECDHE:!ECDHE"}, "leaves no cipher"),
    ({"groups": ["X25519", "P-999"]}, '"P-999" is not a group'),
])
def test_an_error_names_the_bad_word(tmp_path, tls, error):
    (tmp_path / "weft.yaml").write_text(json.dumps({
        "listeners": {"address": 8443, "tls": {"self_signed": True, **tls}},
        "routes": {"respond": 200}}))
    done = run_weft("check", tmp_path / "weft.yaml")
    assert done.returncode == 2 and error in done.stderr, done.stderr
