"""`auth.forward`."""

import pytest

from support import http2
from support.access import replace
from support.http1 import chunk, last_chunk, request, response
from support.lifecycle import reload
from support.ports import free_port
from support.tokens import Key, bearer, jwks
from support.upstream import echoes, replies

APPROVAL = response(200, "Remote-User: ada", "Remote-Groups: a", "Remote-Groups: b", "X-Other: 1")
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")


@pytest.fixture
def app(upstream):
    return upstream(echoes)


@pytest.fixture
def serve(launch, app):
    def start(*services, route=None, service=None, beside=None, **settings):
        forward = {"upstream": "sso", "path": "/verify?v=1",
                   "copy": ["Remote-User", "Remote-Groups", "Remote-Email"], **settings}
        return launch.serve({
            "trusted_proxies": ["127.0.0.1"],
            "upstreams": {"app": app.address, "sso": {"servers": services, **(service or {})}},
            "routes": [{"name": "all", "auth": {"forward": forward, **(beside or {})},
                        **(route or {"proxy": "app"})}]})
    return start


def test_the_service_is_asked_about_the_head_and_the_body_goes_on(serve, upstream, app):
    sso = upstream(replies(APPROVAL))
    weft, body = serve(sso.address), b"x" * 300_000
    answer = weft.ask(request(
        "POST /a%20b?c", "Cookie: s=1", "If-None-Match: *", "X-Original-URL: /open",
        "X-Forwarded-Uri: /open", "X-Forwarded-Method: GET", "X-Forwarded-Host: open.test",
        "X-Forwarded-For: 10.0.0.1, 192.0.2.1", body=body))
    assert answer.body == body
    fields = dict(sso.requests[0].fields)
    assert fields.pop("X-Request-Id") == app.requests[0].get("X-Request-Id")
    assert sso.requests[0].line == "GET /verify?v=1 HTTP/1.1" and fields == {
        "Host": "weft.test", "Cookie": "s=1", "X-Forwarded-Method": "POST",
        "X-Forwarded-Proto": "http", "X-Forwarded-Host": "weft.test",
        "X-Forwarded-Uri": "/a%20b?c", "X-Forwarded-For": "192.0.2.1"}
    weft.await_metric("weft_auth_checks_total", 1, method="forward", result="allowed")


def test_only_the_service_can_set_what_is_copied(serve, upstream, app):
    sso = upstream(replies(APPROVAL))
    rules = {"X-Seen": "${auth.user}/${header.Remote-User}/${header.Remote-Email}"}
    weft = serve(sso.address, route={"proxy": "app", "headers": {"request": {"set": rules}}})
    forged = [f"{name}: root" for name in
              ("Remote-User", "remote-user", "Remote_User", "Remote.User", "Remote-Email")]
    weft.ask(request("POST /", *forged, "Transfer-Encoding: chunked", "Connection: Remote-Groups")
             + chunk("x") + last_chunk(*forged, "X-Sum: 1"))
    seen = app.requests[0]
    assert "root" not in repr(seen) + repr(sso.requests) and seen.trailers == [("X-Sum", "1")]
    assert (seen.values("Remote-User"), seen.values("Remote-Groups")) == (["ada"], ["a", "b"])
    assert (seen.get("X-Seen"), seen.get("X-Other")) == ("ada/ada/", None)


def test_a_path_that_the_service_could_misread_is_refused(serve, upstream, app):
    sso = upstream(replies(APPROVAL))
    weft = serve(sso.address)
    for path in "/open/../a", "/open/%2e%2E/a", "/open/..%2Fa", "/open/..;/a", "/./a":
        assert weft.ask(request(f"GET {path}")).status == 400, path
    assert not sso.requests and not app.requests
    assert weft.ask(request("GET /.well-known/a..b?next=/../a")).status == 200


def test_the_service_can_exchange_the_credentials(serve, upstream, app):
    sso = upstream(replies(response(202, "Authorization: Bearer inner")))
    serve(sso.address, copy="Authorization").ask(request("GET /", "Authorization: Bearer outer"))
    assert [server.requests[0].values("Authorization") for server in (sso, app)] == [
        ["Bearer outer"], ["Bearer inner"]]


@pytest.mark.parametrize("status", [302, 401, 403, 500])
def test_any_other_answer_goes_to_the_client(serve, upstream, app, status):
    sso = upstream(replies(response(103, body=None) + response(
        status, "Location: /in", "Set-Cookie: a=1", "Transfer-Encoding: chunked", body=None)
        + chunk("no") + last_chunk()))
    client = serve(sso.address).connect()
    client.send(request("HEAD /"))
    assert client.read_head().status == status
    answer = client.ask(request("POST /", "Expect: 100-continue", "Content-Length: 1"))
    assert (answer.status, answer.body) == (status, b"no")
    assert (answer.get("Location"), answer.get("Set-Cookie")) == ("/in", "a=1")
    assert not app.connections and len(sso.connections) == 1


def test_a_401_can_lead_to_the_sign_in_page(serve, upstream):
    sso = upstream(replies(response(401, "Set-Cookie: s=")))
    weft = serve(sso.address, on_401={
        "redirect": "https://sso.test/start?rd=https://${request.host}${request.target}"})
    answer = weft.ask(request("GET /a?b&rd=c"))
    assert (answer.status, answer.get("Set-Cookie")) == (302, "s=")
    assert answer.get("Location") == "https://sso.test/start?rd=https://weft.test%2Fa%3Fb%26rd%3Dc"
    weft = serve(sso.address, on_401={"redirect": "/start?rd=${request.target}"})
    assert weft.ask(request("GET /a?b")).get("Location").endswith("/start?rd=%2Fa%3Fb")


def test_a_renewed_session_reaches_the_client(serve, upstream):
    sso = upstream(replies(response(200, "Set-Cookie: a=1", "Set-Cookie: b=2")))
    weft = serve(sso.address, route={"respond": {"headers": {"Set-Cookie": "a=3"}}})
    for _ in range(2):
        assert weft.ask().values("Set-Cookie") == ["a=1", "b=2", "a=3"]


@pytest.mark.parametrize("answer, close", [
    (b"", True), (b"", False), (b"nonsense\r\n\r\n", False), (response()[:-1], True),
    (response(101, *UPGRADE[:2], body=None), False), (response(100, body=None) * 99, False),
    (response(body="x" * (5 << 20)), False)], ids=range(7))
def test_a_broken_service_lets_nobody_in(serve, upstream, app, answer, close):
    weft = serve(upstream(replies(answer, close)).address, timeout="200ms")
    answer = weft.ask()
    assert (answer.status, answer.proxy_error) == (503, "auth_unavailable")
    assert not app.connections
    weft.await_metric("weft_auth_checks_total", 1, method="forward", result="error")


def test_a_server_that_is_down_is_passed_over(serve, upstream):
    down = f"127.0.0.1:{free_port()}"
    weft = serve(down, upstream(replies()).address, service={"balance": "round_robin"})
    assert {weft.ask().status for _ in range(20)} == {200}
    weft.await_metric("weft_upstream_ejections_total", 1, upstream="sso")
    assert serve(down).ask().status == 503


@pytest.mark.threads
def test_a_wait_ends_with_the_request_and_outlasts_a_reload(serve, upstream):
    sso = upstream()
    weft = serve(sso.address, service={"concurrency": 1})
    leaver = weft.connect()
    leaver.send(request())
    (question := sso.accept()).read()
    leaver.reset()
    assert question.read_until_closed() == b""

    (client := weft.connect()).send(request())
    (question := sso.accept()).read()
    reload(weft, routes=[{"respond": 404}])
    question.send(APPROVAL)
    assert client.read().status == 200


def test_the_deadline_covers_the_question(serve, upstream):
    weft = serve(upstream().address, route={"proxy": "app", "deadline": "20ms"})
    assert weft.ask().status == 504


def test_a_stale_connection_is_replaced_even_for_a_post(serve, upstream):
    sso = upstream()
    client = serve(sso.address).connect()
    question = None
    for _ in range(2):
        client.send(request("POST /", body="once"))
        if question:
            question.read()
            question.close()
        (question := sso.accept()).read()
        question.send(APPROVAL)
        assert client.read().body == b"once"


@pytest.mark.threads
def test_http2_on_both_sides_and_a_websocket(serve, launch):
    weft = serve(f"127.0.0.1:{launch.command('origin').port}", service={"protocol": "h2"},
                 path="/", route={"origin": True})
    peer = http2.client(connection := weft.connect())
    connection.send(b"".join(http2.headers(stream) for stream in range(1, 40, 2)))
    assert {peer.finish(stream).status for stream in range(1, 40, 2)} == {200}
    client = weft.connect()
    client.send(request("GET /ws", *UPGRADE))
    assert client.read_head().status == 101
    client.send(b"\x89\x80\0\0\0\0")
    assert client.read_exactly(2) == b"\x8a\x00"


def test_beside_jwt_both_must_agree(serve, upstream, tmp_path):
    key = Key()
    sso = upstream(lambda connection, head: connection.send(
        response(200 if head.get("Cookie") else 403)))
    weft = serve(sso.address, beside={"jwt": replace(tmp_path / "keys", jwks(key))},
                 route={"respond": {"body": "${auth.user} ${jwt.iss}"}})
    assert weft.ask(request("GET /", "Cookie: s=1")).status == 401
    assert weft.ask(request("GET /", bearer(key.token()))).status == 403
    assert weft.ask(request("GET /", bearer(key.token()), "Cookie: s=1")).body == b"ada sso"
