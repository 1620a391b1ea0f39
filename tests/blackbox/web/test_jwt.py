"""`auth.jwt`."""

import hmac
import json
import time

import pytest
from jwt.utils import base64url_encode

from support.access import basic, password_line, replace
from support.http1 import request, response
from support.lifecycle import editing, reload
from support.tokens import Key, bearer, jwks
from support.waiting import eventually
from support.weft import run_weft

CHECKS, FETCHES = "weft_auth_checks_total", "weft_auth_key_fetches_total"


@pytest.fixture
def key():
    return Key()


@pytest.fixture
def keys(tmp_path, key):
    return replace(tmp_path / "keys", jwks(key))


def route(keys, body="${auth.user}", **settings):
    return {"name": "all", "respond": {"body": body},
            "auth": {"jwt": {"keys": keys, "issuer": "sso", "audience": "shop", **settings}}}


def serve(launch, keys, **settings):
    return launch.serve({"routes": [route(keys, **settings)]})


def ask(weft, token):
    return weft.ask(request("GET /", bearer(token)))


def encode(text):
    return base64url_encode(text.encode()).decode()


@pytest.mark.threads
@pytest.mark.parametrize("form", ["jwks", "pem"])
def test_every_algorithm(launch, keys, form):
    kinds = [family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")]
    signers = [Key(kind, kind) for kind in [*kinds, "Ed25519", "Ed448"]]
    text = jwks(*signers) if form == "jwks" else "".join(signer.pem() for signer in signers)
    keys.write_text(text, "utf-8-sig", newline="\r\n")
    weft = serve(launch, keys)
    for signer in signers:
        token = signer.token()
        header, claims, signature = token.split(".")
        assert [ask(weft, token).body for _ in range(2)] == [b"ada"] * 2, signer.kid
        for forged in (f"{header}.{signer.token(sub='root').split('.')[1]}.{signature}",
                       f"{header}.{claims}.{'A' * len(signature)}", f"{header}.{claims}."):
            assert ask(weft, forged).status == 401, signer.kid
    weft.await_metric(CHECKS, 2 * len(signers), method="jwt", result="allowed")


def test_claims(launch, key, keys):
    weft, now = serve(launch, keys, audience=["shop", "till"], leeway="1m"), time.time()
    for claims in [{"aud": ["other", "till"]}, {"exp": None}, {"exp": 1e30}, {"exp": now - 1},
                   {"nbf": now + 30}]:
        assert ask(weft, key.token(**claims)).status == 200, claims
    for claims in [{"exp": now - 61}, {"exp": 0}, {"exp": -1}, {"exp": "9999999999"},
                   {"nbf": now + 600}, {"nbf": [1]}, {"iss": None}, {"iss": "sso\0"},
                   {"iss": ["sso"]}, {"aud": None}, {"aud": []}, {"aud": "shops"}]:
        assert ask(weft, key.token(**claims)).status == 401, claims
    assert ask(weft, key.sign('{"iss": "sso", "aud": "shop", "aud": "other"}')).status == 401


def test_a_token_that_was_verified_still_expires(launch, key, keys):
    weft = serve(launch, keys, leeway="0s")
    token = eventually(lambda: ask(weft, fresh := key.token(exp=time.time() + 0.5)).status == 200
                       and fresh)
    eventually(lambda: ask(weft, token).status == 401)


def test_the_header_cannot_choose_how_it_is_checked(launch, keys):
    key, stranger = Key("RS256"), Key("ES256")
    replace(keys, json.dumps({"keys": [key.jwk(alg="RS256"), {"kty": "oct", "k": "c2VjcmV0"},
                                       stranger.jwk(use="enc", kid="k2")]}))
    weft, claims = serve(launch, keys), '{"iss": "sso", "aud": "shop"}'
    signed = f"""{encode('{"alg": "HS256"}')}.{encode(claims)}"""
    macs = [hmac.digest(word.encode(), signed.encode(), "sha256") for word in (key.pem(), "secret")]
    assert ask(weft, Key("RS256", None).sign(claims)).status == 200
    for token in [f"""{encode('{"alg": "none"}')}.{encode(claims)}.""",
                  *(f"{signed}.{base64url_encode(mac).decode()}" for mac in macs),
                  Key("PS256").sign(claims), stranger.sign(claims, jwk=stranger.jwk()),
                  stranger.sign(claims, kid="k2"), key.sign(claims, kid="other"),
                  key.sign(claims, kid=1), key.sign(claims, crit=["b64"]), key.sign("[]"),
                  key.sign("{"), key.sign(claims) + "==", key.sign(claims) + ".", "..", "a", "",
                  key.token(padding="x" * 17000)]:
        assert ask(weft, token).status == 401, token


def test_the_challenge_says_what_is_wrong(launch, key, keys):
    weft = serve(launch, keys)
    assert weft.ask().values("WWW-Authenticate") == ["Bearer"]
    assert ask(weft, key.token(exp=1)).values("WWW-Authenticate") == [
        'Bearer error="invalid_token", error_description="The token has expired"']


def test_claims_are_variables_and_stay_text(proxied, key, keys):
    names = ["id", "price", "admin", "groups", "realm.role", "a.b", "name", "missing", "id.x"]
    weft, server = proxied(lambda connection, _: connection.send(response()), route={
        "auth": {"jwt": keys},
        "headers": {"request": {"set": {f"X-{name}": f"${{jwt.{name}}}" for name in names}}}})
    ask(weft, key.sign('''{"id": 123456789012345678901234567890, "price": 1.50, "admin": true,
        "groups": ["a", 2], "realm": {"role": "r"}, "a.b": "whole", "name": "x\\r\\nY: 1"}'''))
    assert [server.requests[0].get(f"X-{name}") or "" for name in names] == [
        "123456789012345678901234567890", "1.50", "true", '["a",2]', "r", "whole", "x%0D%0AY: 1",
        "", ""]


def test_beside_basic_either_will_do(launch, tmp_path, key, keys):
    both = route(keys)
    both["auth"]["basic"] = replace(tmp_path / "users", password_line("bob", "pw"))
    weft = launch.serve({"routes": [both]})
    assert ask(weft, key.token()).body == b"ada"
    assert weft.ask(request("GET /", basic("bob", "pw"))).body == b"bob"
    for fields in [basic("bob", "x")], [bearer("x")], [basic("bob", "pw"), bearer(key.token())]:
        assert weft.ask(request("GET /", *fields)).status == 401
    assert [value.split()[0] for value in weft.ask().values("WWW-Authenticate")] == [
        "Basic", "Bearer"]


def test_a_changed_file_withdraws_a_key_and_a_bad_one_does_not(launch, key, keys, authority):
    weft, token, newer = serve(launch, keys), key.token(), Key()
    assert ask(weft, token).status == 200
    replace(keys, "{")
    eventually(lambda: "not a JSON object" in weft.log)
    assert ask(weft, token).status == 200
    replace(keys, authority.localhost.cert.read_text() + newer.pem())
    eventually(lambda: ask(weft, token).status == 401)
    assert ask(weft, newer.token()).status == 200


def test_files_that_hold_no_usable_key(tmp_path, keys, authority):
    (tmp_path / "weft.yaml").write_text(json.dumps({"listeners": 8080, "routes": [route("keys")]}))
    weak = Key("RS256", bits=1024)
    for text, words in [("", "neither a JWKS nor PEM"), ('{"keys":\n [}', ":2:3: it is not a JSON"),
                        (Key().pem() + Key().pem()[:90], ":5:1: key 2 is damaged"),
                        ('{"keys": []}', "no public key"),
                        (jwks(weak), "2048"), (weak.pem(), "2048"),
                        (json.dumps(Key("RS256").jwk(e="AQ")), "no public key"),
                        (json.dumps(Key().jwk(x="AQ")), "no public key"),
                        ('{"jwks_uri": "https://sso.test"}', "jwks_uri"),
                        (authority.localhost.key.read_text(), "private key")]:
        replace(keys, text)
        result = run_weft("check", tmp_path / "weft.yaml")
        assert result.returncode == 2 and f"{keys}:" in result.stderr and words in result.stderr


def test_keys_as_they_are_pasted(launch, keys):
    signers = [Key(kid=None) for _ in range(6)]
    ends = ["\r", "\n    ", "\n\n", " ", "\\n", "\\r\\n"]
    keys.write_text("".join(each.pem().replace("\n", end) for each, end in zip(signers, ends)))
    weft = serve(launch, keys)
    assert [ask(weft, signer.token()).status for signer in signers] == [200] * 6


def test_a_key_that_is_left_out_gets_a_warning(launch, keys, key):
    others = [Key().jwk(x="!"), Key("RS256", bits=1024).jwk(), Key().jwk(use="enc")]
    keys.write_text(json.dumps({"keys": [*others, key.jwk()]}))
    weft = serve(launch, keys)
    assert ask(weft, key.token()).status == 200
    assert "warning: 2 of its keys cannot be used" in weft.log


def test_an_issuer_may_write_a_byte_order_mark_and_plain_base64(launch, upstream):
    key, issuer = Key("RS256"), Issuer(upstream)
    jwk = key.jwk(n=key.jwk()["n"].replace("-", "+").replace("_", "/") + "==")
    issuer.answer = response(body=json.dumps({"keys": [jwk]}).encode("utf-8-sig"))
    assert ask(serve(launch, issuer.url), key.token()).status == 200


class Issuer:
    def __init__(self, upstream, *keys, **options):
        self.answer = response(body=jwks(*keys))
        self.server = upstream(lambda connection, _: connection.send(self.answer), **options)
        self.url = f"{self.server.url}/keys"


@pytest.mark.threads
def test_one_fetch_serves_a_crowd_with_a_new_key(launch, upstream, key):
    issuer, newer = upstream(), Key(kid="k2")
    weft = serve(launch, issuer.url)
    for signer in key, newer:
        clients = [weft.connect() for _ in range(20)]
        for client in clients:
            client.send(request("GET /", bearer(signer.token())))
        weft.await_metric("weft_requests_in_flight", 20)
        clients.pop().reset()
        assert weft.ask(request("GET /", bearer(signer.token()), "X-Timeout-Ms: 5")).status == 504
        reload(weft)
        fetch = issuer.accept()
        fetch.read()
        fetch.send(response(body=jwks(signer)))
        assert [client.read().status for client in clients] == [200] * 19
    weft.await_metric(FETCHES, 2)
    weft.await_metric("weft_requests_in_flight", 0)


def test_unknown_keys_cannot_drive_the_fetches(launch, upstream, key):
    issuer = Issuer(upstream, key)
    weft, began = serve(launch, issuer.url), time.monotonic()
    assert {ask(weft, Key(kid=f"x{number}").token()).status for number in range(100)} == {401}
    assert 2 <= len(issuer.server.requests) <= 2 + (time.monotonic() - began) / 2


@pytest.mark.parametrize("outage", [response(500), response(body="<html>"), b"nonsense\r\n\r\n",
                                    response(body=" " * (2 << 20))], ids=range(4))
def test_keys_outlast_an_outage_and_a_reload_and_then_rotate(launch, upstream, key, outage):
    issuer, token = Issuer(upstream, key), key.token()
    weft = serve(launch, issuer.url, refresh="100ms")
    assert ask(weft, token).status == 200
    issuer.answer = outage
    eventually(lambda: "keeping the last ones" in weft.log)
    with editing(weft) as config:
        config["routes"] = [route(issuer.url, refresh="110ms")]
    reload(weft)
    assert ask(weft, token).status == 200
    issuer.answer = response(body=jwks(Key(kid="k2")))
    eventually(lambda: ask(weft, token).status == 401)


def test_nobody_gets_in_until_the_keys_have_come(launch, upstream, key):
    issuer = Issuer(upstream)
    weft = serve(launch, issuer.url)
    answer = ask(weft, key.token())
    assert (answer.status, answer.proxy_error) == (503, "auth_unavailable")
    issuer.answer = response(body=jwks(key))
    eventually(lambda: ask(weft, key.token()).status == 200)


def test_an_issuer_with_a_name_and_a_certificate(launch, upstream, authority, tmp_path, key):
    issuer = Issuer(upstream, key, tls=authority.issue("sso.test").server_context())
    url = f"https://sso.test:{issuer.server.port}/keys"
    dns = {"servers": [], "hosts_file": replace(tmp_path / "hosts", "127.0.0.1 sso.test\n")}
    for settings, status in ({"ca": authority.cert}, 200), ({}, 503):
        weft = launch.serve({"dns": dns, "routes": [route(url, **settings)]})
        assert ask(weft, key.token()).status == status
    assert issuer.server.requests[0].get("Host") == f"sso.test:{issuer.server.port}"
