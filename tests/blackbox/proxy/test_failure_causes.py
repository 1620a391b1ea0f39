"""What standard error, the access log and the answer say about a request that went wrong."""

import json

import pytest

from support.http1 import request, response
from support.ports import free_port
from support.upstream import replies, stalls
from support.waiting import eventually


def test_a_request_that_moved_on_names_each_server(launch, upstream, tmp_path):
    dead, busy, good = f"127.0.0.1:{free_port()}", upstream(replies(response(503))), upstream(
        replies())
    weft = launch.serve({
        "access_log": (log := tmp_path / "access.log"),
        "upstreams": {"app": {"servers": [dead, busy.address, good.address],
                              "balance": "round_robin"}},
        "routes": [{"name": "all", "proxy": "app", "retries": {"attempts": 3, "when": [503]}}]})
    assert weft.ask().status == 200

    line = json.loads(eventually(log.read_text))
    assert line["server"] == good.address
    assert line["failed_attempts"] == [
        {"server": dead, "error": "connection_refused", "cause": None},
        {"server": busy.address, "status": 503}]
    eventually(lambda: f"route all, server {dead}: The upstream refused the connection; "
               f"then server {busy.address}: The upstream answered 503; "
               f"then server {good.address} answered 200" in weft.log)


def test_one_routes_failures_hide_no_others(launch):
    names = ["one", "two", "three"]
    weft = launch.serve({
        "upstreams": {"app": {"servers": [f"127.0.0.1:{free_port()}"]}},
        "routes": [{"name": name, "match": {"prefix": f"/{name}"}, "proxy": "app"}
                   for name in names]})
    for name in names:
        assert weft.ask(request(f"GET /{name}")).status == 502
    eventually(lambda: all(f"route {name}, server" in weft.log for name in names))


def test_a_missing_unix_socket_is_named(launch, tmp_path):
    weft = launch.proxy(f"unix:{tmp_path}/gone")
    answer = weft.ask()
    assert answer.proxy_error == "connection_refused" and b"socket does not exist" in answer.body
    eventually(lambda: "The Unix socket does not exist" in weft.log)


@pytest.mark.parametrize("route, cause", [
    ({"timeouts": {"response": "50ms"}}, "timeouts.response is 50ms"),
    ({"retries": {"attempts": 1, "per_try": "60ms"}}, "retries.per_try is 60ms"),
    ({"deadline": "70ms"}, "deadline is 70ms")])
def test_a_timeout_gives_its_key_and_value(proxied, route, cause):
    weft, server = proxied(stalls, route=route)
    answer = weft.ask()
    assert answer.status == 504 and cause in answer.body.decode()
    eventually(lambda: server.address in weft.log and cause in weft.log)


def test_a_pause_in_the_response_names_the_idle_timeout(proxied):
    weft, _ = proxied(replies(response(200, "Content-Length: 9", body=None)),
                      route={"timeouts": {"idle": "50ms"}})
    with pytest.raises((EOFError, ConnectionResetError)):
        weft.ask()
    eventually(lambda: "timeouts.idle is 50ms" in weft.log)


def test_a_handshake_that_takes_too_long_is_told_from_a_connect(launch, upstream):
    weft = launch.proxy(f"https://{upstream().address}", route={"timeouts": {"connect": "200ms"}})
    body = weft.ask().body.decode()
    assert "TLS handshake" in body and "timeouts.connect is 200ms" in body


def test_limits_on_the_client_are_named(proxied):
    weft, _ = proxied(stalls, listener={"timeouts": {"head": "300ms"}},
                      route={"max_body": "1KiB", "timeouts": {"idle": "50ms"}})
    assert b"timeouts.head is 300ms" in weft.ask(b"GET / HTTP/1.1\r\n").body
    assert b"max_body is 1KiB" in weft.ask(request("POST /", "Content-Length: 1025")).body
    assert b"timeouts.idle is 50ms" in weft.ask(request("POST /", "Content-Length: 5")).body
