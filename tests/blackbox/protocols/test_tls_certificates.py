"""Loading certificates and keys, choosing among them, and watching their expiry."""

import json
import ssl

import pytest

from support.certificates import RSA, Authority, Certificate, openssl, secured
from support.weft import run_weft

EXPIRY = "weft_tls_certificate_expiry_timestamp_seconds"


def presented(weft, context, name):
    context.check_hostname = False
    return weft.connect(tls=context, server_name=name).socket.getpeercert(binary_form=True)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_certificate_is_chosen_by_server_name(proxied, authority, version):
    first = authority.issue("first.test")
    wildcard = authority.issue("*.site.test")
    exact = authority.issue("other.test", "WWW.site.test", subject="/CN=unused.test")
    plain = authority.issue(subject="/CN=common.test")
    shadowed = authority.issue("other.test")
    weft, _ = proxied(listener=secured(first, wildcard, exact, plain, shadowed))
    context = authority.client_context()
    context.maximum_version = version
    for name, expected in {
        "a.site.test": wildcard, "A.Site.Test.": wildcard, "www.site.test": exact,
        "other.test.": exact, "common.test": plain, "site.test": first, "a.b.site.test": first,
        "unused.test": first, "unknown": first, "127.0.0.1": first,
    }.items():
        assert presented(weft, context, name) == expected.der, name


def test_rsa_and_ecdsa_serve_one_name_each_with_its_own_chain(proxied, authority, tmp_path):
    rsa = Authority(tmp_path, parent=authority).issue("both.test", key=RSA)
    ecdsa = Authority(tmp_path, parent=authority).issue("both.test")
    for certificates, name in [((rsa, ecdsa), "unknown.test"),
                               ((authority.localhost, ecdsa, rsa), "both.test")]:
        weft, _ = proxied(listener=secured(*certificates))
        for ciphers, expected in [("aRSA", rsa), ("aECDSA", ecdsa)]:
            context = authority.client_context()
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(ciphers)
            assert presented(weft, context, name) == expected.der


def test_fallbacks_key_type_does_not_win_over_the_name(proxied, authority):
    rsa = authority.issue("rsa.test", key=RSA)
    weft, _ = proxied(listener=secured(authority.localhost, rsa))
    assert presented(weft, authority.client_context(), "rsa.test") == rsa.der


def traditional(key, *options):
    return openssl("pkey", "-traditional", *options, stdin=key)


FORMS = {
    "traditional": lambda cert, key: (cert, traditional(key)),
    "parameters first": lambda cert, key: (
        cert, openssl("ecparam", "-name", "prime256v1") + traditional(key)),
    "key last": lambda cert, key: (cert + key, None),
    "key first": lambda cert, key: (key + cert, None),
    "no line between": lambda cert, key: (cert.strip() + key.strip(), None),
    "from Windows": lambda *both: [b"\xef\xbb\xbf" + one.replace(b"\n", b"\r\n") for one in both],
    "indented": lambda *both: [one.replace(b"\n", b"\n    ") for one in both],
    "amid text": lambda cert, key: (openssl("x509", "-text", stdin=cert), b"Bag\n" + key + b"end"),
    "DER": lambda cert, key: (openssl("x509", "-outform", "DER", stdin=cert),
                              openssl("pkey", "-outform", "DER", stdin=key)),
}


def rewrite(certificate, change, directory):
    cert, key = change(certificate.cert.read_bytes(), certificate.key.read_bytes())
    made = Certificate(directory / "a.pem", directory / ("a.pem" if key is None else "a.key"))
    made.cert.write_bytes(cert)
    if key is not None:
        made.key.write_bytes(key)
    return made


@pytest.mark.parametrize("form", FORMS)
def test_files_load_as_people_have_them(proxied, authority, tmp_path, form):
    weft, _ = proxied(listener=secured(rewrite(authority.localhost, FORMS[form], tmp_path)))
    assert presented(weft, authority.client_context(), "localhost") == authority.localhost.der


def refusal(directory, listener=None, **upstream_tls):
    """Each message of `weft check`, with the line that it points at."""
    text = json.dumps({
        "listeners": [{"address": "127.0.0.1:1", **(listener or {})}],
        "upstreams": {"app": {"servers": ["https://127.0.0.1:2"], "tls": upstream_tls}},
        "routes": [{"proxy": "app"}]}, indent=1, default=str)
    (directory / "weft.yaml").write_text(text)
    result = run_weft("check", "weft.yaml", cwd=directory)
    assert result.returncode == 2, result.stderr
    located = [line.split(":", 3) for line in result.stderr.splitlines()
               if line.startswith("weft.yaml:")]
    return [(text.splitlines()[int(line) - 1].split('"')[1], message)
            for _, line, _, message in located]


LOCK = ("-aes128", "-passout", "pass:secret")
FLAWS = {
    "mismatched": (lambda cert, key: (cert, openssl("genpkey", "-algorithm", "ed25519")),
                   "key", "does not match"),
    "encrypted": (lambda cert, key: (cert, openssl("pkey", *LOCK, stdin=key)), "key", "encrypted"),
    "encrypted the old way": (lambda cert, key: (cert, traditional(key, *LOCK)),
                              "key", "encrypted"),
    "empty": (lambda cert, key: (cert, b""), "key", "is empty"),
    "public": (lambda cert, key: (cert, openssl("pkey", "-pubout", stdin=key)),
               "key", "only a public key"),
    "swapped": (lambda cert, key: (key, cert), "cert", "swapped"),
    "cut short": (lambda cert, key: (cert + cert[:200], key), "cert", "block 2"),
    "damaged": (lambda cert, key: (cert.replace(b"MII", b"!!!", 1), key), "cert", "damaged"),
    "foreign": (lambda cert, key: (b"<html>", key), "cert", "neither PEM nor DER"),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_bad_file_is_named_with_its_cause(authority, tmp_path, flaw):
    change, setting, cause = FLAWS[flaw]
    bad = rewrite(authority.localhost, change, tmp_path)
    [(place, message)] = refusal(tmp_path, secured(authority.localhost, bad))
    assert place == setting and cause in message and bad.config[setting] in message


def test_every_bad_file_is_reported(authority, tmp_path):
    good = authority.localhost
    listener = secured(Certificate(tmp_path / "gone", good.key), Certificate(good.cert, tmp_path),
                       authority.issue("weak.test", key=("rsa:512",)), client_ca=good.key)
    found = refusal(tmp_path, listener, ca="absent", cert=good.cert)
    expected = [("cert", "No such file"), ("key", "Is a directory"), ("cert", "too small"),
                ("client_ca", "no certificate"), ("ca", "absent"), ("tls", "no private key")]
    assert len(found) == len(expected)
    for place, cause in expected:
        assert any(at == place and cause.lower() in text.lower() for at, text in found), found


def test_settings_that_need_another_are_refused_alone(authority, tmp_path):
    found = refusal(tmp_path, secured(authority.localhost, client_auth="optional"), key="a.key")
    assert [place for place, _ in found] == ["client_auth", "key"]


@pytest.mark.threads
def test_expiry_is_a_metric_and_an_expired_certificate_a_warning(launch, authority):
    old, client = authority.issue("old.test", expired=True), authority.issue(subject="/CN=weft")
    weft = launch.proxy("https://127.0.0.1:1", listener=secured(authority.localhost, old),
                        upstream={"tls": {"ca": authority.cert, **client.config}})
    metrics = weft.metrics()
    for name, each in [("localhost", authority.localhost), ("old.test", old), ("weft", client)]:
        date = openssl("x509", "-in", each.cert, "-noout", "-enddate").decode().strip()
        [(labels, expiry)] = metrics.series(EXPIRY, file=each.cert)
        assert labels["name"] == name
        assert round(expiry) == ssl.cert_time_to_seconds(date.removeprefix("notAfter="))
    assert weft.log.count("expired on") == 1 and f"{old.cert} expired on" in weft.log
