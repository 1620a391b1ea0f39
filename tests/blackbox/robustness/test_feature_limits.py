"""The bounds of single features in docs/reference/limits.md: the most that passes, and one more."""

import base64
import hashlib
import json
import socket

import pytest
from jwt.utils import to_base64url_uint

from support import php
from support.access import basic, replace
from support.acme import Scripted, presented, problem
from support.http1 import request, response
from support.ports import free_port
from support.tcp import rig_fixture  # noqa: F401
from support.tokens import Key, bearer, jwks
from support.upstream import replies
from support.waiting import eventually, settled
from support.workloads import run_workload

KIB, MIB = 1 << 10, 1 << 20
FRESH = "Cache-Control: max-age=600"


def is_hit(answer):
    return "hit" in answer.get("Cache-Status")


def test_a_file_is_sent_in_at_most_16_ranges(launch, tmp_path):
    (tmp_path / "a").write_bytes(bytes(100_000))
    weft = launch.serve({"routes": [{"files": tmp_path}]})
    for count, status in (16, 206), (17, 200):
        ranges = ",".join(f"{n * 1000}-{n * 1000}" for n in range(count))
        assert weft.ask(request("GET /a", f"Range: bytes={ranges}")).status == status


def test_a_file_of_64_kib_is_kept_in_memory_and_a_larger_one_is_not(launch, tmp_path):
    weft = launch.serve({"routes": [{"files": tmp_path}]})
    for size, least, most in (64 * KIB + 1, 0, 4 * KIB), (64 * KIB, 64 * KIB, 68 * KIB):
        (tmp_path / str(size)).write_bytes(bytes(size))
        eventually(lambda: len(weft.ask(request(f"GET /{size}")).body) == size
                   and least < weft.metrics().total("weft_file_cache_bytes") < most)


def test_a_path_may_have_8_parts_that_end_in_php(launch, tmp_path):
    weft = launch.serve({"upstreams": {"fpm": {"servers": free_port(), "protocol": "fastcgi"}},
                         "routes": [{"match": {"path": "/admin.php"}, "respond": 403},
                                    {"php": {"upstream": "fpm", "root": tmp_path}}]})
    assert [weft.ask(request("GET " + "/a.php" * n + "/b")).status for n in (8, 9)] == [404, 400]


def test_a_script_may_write_4096_headers(launch, upstream):
    server = upstream()
    weft = launch.proxy(server.address, upstream={"protocol": "fastcgi"})
    for count, status in (4096, 200), (4097, 502):
        (client := weft.connect()).send(request("POST /", body=""))
        with server.accept() as connection:
            php.read_request(connection)
            connection.send(php.output(b"A: 1\n" * count + b"\n"))
        assert client.read().status == status


@pytest.mark.parametrize("most, make", [
    (32, lambda n: response(200, FRESH, "Vary: " + ",".join(f"h{i}" for i in range(n)))),
    (16 * MIB, lambda n: response(200, FRESH, body=bytes(n)))], ids=["vary", "body"])
def test_a_response_at_a_limit_is_cached_and_one_past_it_is_relayed(proxied, most, make):
    weft, _ = proxied(lambda far, asked: far.send(make(int(asked.target[1:]))),
                      route={"cache": True})
    for count in most, most + 1:
        assert weft.ask(request(f"GET /{count}")).status == 200
    eventually(lambda: is_hit(weft.ask(request(f"GET /{most}"))))
    assert not is_hit(weft.ask(request(f"GET /{most + 1}")))


def test_a_fetch_for_the_cache_passes_on_8_interim_responses(proxied):
    weft, _ = proxied(lambda far, asked: far.send(b"".join(
        response(103, f"Link: </{n}>", body=None) for n in range(int(asked.target[1:])))
        + response(200, FRESH)), route={"cache": True})
    for count in 8, 9:
        (client := weft.connect()).send(request(f"GET /{count}"))
        heads = [client.read_head() for _ in range(9)]
        assert [head.get("Link") for head in heads[:8]] == [f"</{n}>" for n in range(8)]
        assert heads[8].status == 200


def test_a_password_and_its_credentials_have_limits(launch, tmp_path):
    logins = {("a", "x" * 511): 200, ("b", "x" * 512): 401, ("c" * 766, "x"): 200,
              ("d" * 767, "x"): 401}
    users = replace(tmp_path / "users", "".join(
        f"{user}:{{SHA}}{base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()}\n"
        for user, password in logins))
    weft = launch.serve({"routes": [{"auth": {"basic": users}, "respond": 200}]})
    assert {login: weft.ask(request("GET /", basic(*login))).status for login in logins} == logins


def behind_jwt(launch, keys):
    return launch.serve({"routes": [
        {"respond": 200, "auth": {"jwt": {"keys": keys, "issuer": "sso", "audience": "shop"}}}]})


def test_a_token_may_have_16_kib(launch, tmp_path):
    key = Key()
    weft = behind_jwt(launch, replace(tmp_path / "keys", jwks(key)))
    tokens = [key.token(exp=4e9, padding="x" * size) for size in range(12_080, 12_130)]
    longest = [token for token in tokens if len(token) <= 16 * KIB][-1]
    for token, status in (longest, 200), (tokens[tokens.index(longest) + 1], 401):
        assert weft.ask(request("GET /", bearer(token))).status == status


def test_an_rsa_key_may_have_2048_to_8192_bits(launch, tmp_path):
    """Only a signature would show that these moduli are not the product of two primes."""
    for bits, is_used in (2047, False), (2048, True), (8192, True), (8193, False):
        modulus = to_base64url_uint((1 << bits) - 1).decode()
        keys = [Key().jwk(), {"kty": "RSA", "kid": "rsa", "n": modulus, "e": "AQAB"}]
        weft = behind_jwt(launch, replace(tmp_path / str(bits), json.dumps({"keys": keys})))
        assert weft.ask().status == 401
        weft.stop()  # so that the log is complete
        assert ("cannot be used" not in weft.log) == is_used


@pytest.mark.parametrize("most, make", [
    (256, lambda key, n: json.dumps({"keys": [key.jwk(kid=f"k{i}") for i in range(n)]})),
    (MIB, lambda key, n: jwks(key).ljust(n))], ids=["keys", "bytes"])
def test_a_jwks_at_a_limit_is_used_and_one_past_it_is_not(launch, upstream, most, make):
    key = Key()
    for count, status in (most, 200), (most + 1, 503):
        weft = behind_jwt(launch, upstream(replies(response(body=make(key, count)))).url + "/keys")
        assert weft.ask(request("GET /", bearer(key.token()))).status == status


@pytest.mark.parametrize("most, make", [
    (4 * MIB, lambda n: response(body=bytes(n))),
    (16, lambda n: response(103, body=None) * n + response())], ids=["body", "interim"])
def test_an_auth_service_past_a_limit_lets_nobody_in(launch, upstream, most, make):
    for count, status in (most, 200), (most + 1, 503):
        weft = launch.serve({
            "upstreams": {"sso": upstream(replies(make(count))).address},
            "routes": [{"auth": {"forward": {"upstream": "sso", "path": "/"}}, "respond": 200}]})
        assert weft.ask().status == status


def test_a_client_keeps_8_connections_that_it_has_signed_in_on(launch, upstream):
    servers = [upstream(replies()) for _ in range(9)]
    weft = launch.serve({
        "upstreams": {f"u{n}": server.address for n, server in enumerate(servers)},
        "routes": [{"match": {"prefix": f"/{n}"}, "proxy": f"u{n}"} for n in range(9)]})
    client = weft.connect()
    for n in *range(9), *range(1, 9):
        assert client.ask(request(f"GET /{n}", "Authorization: NTLM a")).status == 200
    eventually(lambda: servers[0].connections[0].socket.fileno() < 0, "the oldest to be closed")
    assert [len(server.connections) for server in servers] == [1] * 9


def test_a_tcp_connection_tries_16_servers(rig):
    servers = [f"127.0.0.1:{free_port()}" for _ in range(17)]
    rig.start(db={"servers": servers, "ejection": False})
    rig.assert_refused()
    assert rig.logged()[0]["attempts"] == 16


def test_at_most_64_bodies_are_spliced_at_once(launch):
    origin = launch.command("origin")
    weft = launch.proxy(f"127.0.0.1:{origin.port}")
    at_rest = settled(lambda: weft.descriptors_of("pipe"))
    clients = [weft.connect() for _ in range(70)]
    for client in clients:
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.send(request("GET /?size=1GiB"))
        assert client.read_head().status == 200
        client.read_exactly(1)
    assert 0 < settled(lambda: weft.descriptors_of("pipe")) - at_rest <= 2 * 64


@pytest.fixture
def ordering(launch, tmp_path):
    """Starts weft before an authority that gives this reply to a new order."""
    issuer = Scripted(tmp_path)

    def start(reply, name="shop.test"):
        issuer.interfere = lambda step, _: reply(issuer) if step == "newOrder" else None
        return launch.serve({"acme": issuer.config, "listeners": [{"tls": {"acme": [name]}}],
                             "routes": [{"origin": True}]}), issuer
    yield start
    issuer.close()


def test_an_authoritys_reply_may_have_1_mib(ordering):
    def order(name, size):
        return lambda issuer: (200, {"Location": f"{issuer.url}/order/{name}"}, json.dumps(
            {"status": "ready", "finalize": f"{issuer.url}/finalize/{name}"}).ljust(size).encode())
    weft, _ = ordering(order("a.test", MIB), "a.test")
    eventually(lambda: presented(weft.port, "a.test"))
    weft, issuer = ordering(order("b.test", MIB + 1), "b.test")
    eventually(lambda: "cannot get a certificate" in weft.log)
    assert len(issuer.issued) == 1


def test_a_rejected_nonce_is_replaced_in_8_tries_or_the_attempt_fails(ordering):
    weft, issuer = ordering(lambda _: problem(400, "badNonce", Retry_After="3600"))
    eventually(lambda: "cannot get a certificate" in weft.log)
    assert len(issuer.times("newOrder")) == 8


def test_an_authority_can_ask_for_a_pause_of_at_most_7_days(ordering):
    weft, _ = ordering(lambda _: problem(429, "rateLimited", Retry_After=str(7 * 86400 + 1)))
    eventually(lambda: f"trying again in {7 * 86400} s" in weft.log)


@pytest.mark.parametrize("names, kept", [
    ([f"n{i}" for i in range(13)], 12), (["a" * 31, "b" * 32], 1)], ids=["count", "size"])
def test_an_op_keeps_12_names_of_31_bytes_from_server_timing(upstream, tmp_path, names, kept):
    timing = "Server-Timing: " + ",".join(f"{name};dur=1" for name in names)
    server = upstream(replies(response(200, timing)))
    result = run_workload(tmp_path, f"target: {server.url}\nops: {{a: {{path: /}}}}\n"
                          "phases: [{name: main, cycles: 1, concurrency: 1}]\n")
    assert set(result["server_timing"]["typical"]["parts_ms"]) == set(names[:kept])
