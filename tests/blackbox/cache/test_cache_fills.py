"""Crowds, fills that outlive their clients, and stale answers."""

import json
import socket

import pytest

from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.lifecycle import editing, reload
from support.upstream import replies
from support.waiting import eventually, settled

pytestmark = pytest.mark.threads

ON = {"cache": True}
FRESH = "Cache-Control: max-age=600"
PRIVATE = "Cache-Control: private"


def stale(directives=""):
    return response(200, f"Cache-Control: max-age=10, {directives}", "Age: 20", 'ETag: "v1"',
                    "Connection: close", body="old")


def send(weft, *fields, target="/"):
    client = weft.connect()
    client.send(request(f"GET {target}", *fields))
    return client


def take(server):
    far = server.accept()
    return far, far.read_head()


def listed(weft):
    return json.loads(weft.ask_admin("GET /requests").body)["requests"]


def crowd(weft, server, *fields, size=8):
    """Gives the clients once they all wait, and the upstream's end of the first one's fill."""
    clients = [send(weft, *fields)]
    far, _ = take(server)
    clients += [send(weft, *fields) for _ in range(size - 1)]
    eventually(lambda: len(listed(weft)) == size + 1)
    return clients, far


def prime(weft, server, answer):
    client = send(weft)
    take(server)[0].send(answer)
    assert client.read().body == b"old"


@pytest.mark.parametrize("fields", [(), ("Authorization: Bearer a",)])
def test_a_crowd_reads_one_response_as_it_arrives(proxied, fields):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, *fields)
    far.send(response(200, FRESH + ", public", "Set-Cookie: id=1", CHUNKED, body=None) + chunk("a"))
    heads = [client.read_head() for client in clients]
    bodies = [client.pieces(head) for client, head in zip(clients, heads)]
    assert all(next(body) == b"a" for body in bodies)
    far.send(chunk("b") + last_chunk())
    assert all(list(body) == [b"b"] for body in bodies)
    assert [head.get("Set-Cookie") for head in heads] == ["id=1"] + [None] * 7
    assert all("collapsed" in head.get("Cache-Status") for head in heads[1:])


def test_a_fill_outlives_its_client_its_clients_deadline_and_a_reload(proxied):
    weft, server = proxied(route=ON)
    first = send(weft, "X-Timeout-Ms: 200")
    far, asked = take(server)
    assert asked.get("X-Timeout-Ms") is None or int(asked.get("X-Timeout-Ms")) > 200
    assert first.read().status == 504
    first.reset()
    with editing(weft) as config:
        config["routes"][0]["server_timing"] = True
    reload(weft)
    second = send(weft)
    eventually(lambda: len(listed(weft)) == 2)
    far.send(response(200, FRESH))
    assert second.read().body == b"ok"


def test_a_fill_does_not_hold_up_a_shutdown(proxied):
    weft, server = proxied(route=ON)
    first = send(weft)
    far, _ = take(server)
    first.reset()
    eventually(lambda: len(listed(weft)) == 1)
    weft.stop()
    assert far.read_until_closed() == b""


def test_a_client_that_does_not_read_slows_nobody(proxied):
    body = bytes(12 << 20)
    weft, server = proxied(replies(response(200, FRESH, body=body)), route=ON)
    slow = send(weft)
    head = slow.read_head()
    assert weft.ask().body == body and slow.read_body(head).body == body
    assert len(server.requests) == 1


def test_an_answer_that_cannot_be_stored_releases_the_crowd_and_is_remembered(proxied):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, size=4)
    far.send(response(200, PRIVATE, "Connection: close", body="first"))
    assert clients[0].read().body == b"first"
    clients += [send(weft), send(weft)]
    for number, (other, _) in enumerate([take(server) for _ in clients[1:]]):
        other.send(response(200, PRIVATE, "Connection: close", body=str(number)))
    assert len({client.read().body for client in clients[1:]}) == 5

    prime(weft, server, response(200, FRESH, body="old"))
    assert "hit" in weft.ask().get("Cache-Status")


def test_waiters_get_their_own_variants(proxied):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, "X-A: 1", size=2)
    other = send(weft, "X-A: 2")
    eventually(lambda: len(listed(weft)) == 4)
    far.send(response(200, FRESH, "Vary: X-A", "Connection: close", body="1"))
    far, asked = take(server)
    far.send(response(200, FRESH, "Vary: X-A", body=asked.get("X-A")))
    assert [client.read().body for client in (*clients, other)] == [b"1", b"1", b"2"]


def test_an_answer_that_is_always_validated_is_not_shared_with_waiters(proxied):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, size=2)
    for body in "12":
        far.send(response(200, "Cache-Control: no-cache", f'ETag: "{body}"', "Connection: close",
                          body=body))
        far = take(server)[0] if body == "1" else None
    assert [client.read().body for client in clients] == [b"1", b"2"]


def test_a_relayed_answer_goes_at_its_clients_pace_and_ends_with_it(proxied):
    weft, server = proxied(route=ON)
    client = send(weft)
    far, _ = take(server)
    far.send(response(200, PRIVATE, f"Content-Length: {1 << 30}", body=None))
    assert client.read_head().status == 200
    far.socket.setblocking(False)
    sent = 0

    def push():
        nonlocal sent
        try:
            while sent < 128 << 20:
                sent += far.socket.send(bytes(1 << 20))
        except BlockingIOError:
            pass
        return sent
    assert settled(push) < 64 << 20
    client.reset()
    eventually(lambda: not listed(weft))


def test_a_silent_stream_is_cancelled_when_its_client_leaves(proxied):
    weft, server = proxied(route=ON)
    client = send(weft)
    far, _ = take(server)
    far.send(response(200, FRESH, "Content-Type: text/event-stream", CHUNKED, body=None))
    far.send(chunk("a"))
    assert next(client.pieces(client.read_head())) == b"a"
    client.reset()
    assert far.read_until_closed() == b""


def test_a_body_that_outgrows_the_store_reaches_its_client(launch, upstream):
    body = bytes(range(256)) * 8192
    start = response(200, FRESH, CHUNKED, body=None)
    server = upstream(replies(start + chunk(body) + last_chunk()))
    weft = launch.serve({"cache": {"max_object": "64KiB"}, "upstreams": {"app": server.address},
                         "routes": [{"proxy": "app", **ON}]})
    answers = [weft.ask(), weft.ask()]
    assert all(answer.body == body for answer in answers)
    assert answers[1].get("Cache-Status") == "weft; fwd=uri-miss; fwd-status=200"


@pytest.mark.parametrize("framing, part", [("Content-Length: 9", b"a"), (CHUNKED, chunk("a"))])
def test_a_cut_body_is_cut_for_all_and_not_stored(proxied, framing, part):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, size=3)
    far.send(response(200, FRESH, framing, body=None) + part)
    heads = [client.read_head() for client in clients]
    far.socket.shutdown(socket.SHUT_RDWR)
    for client, head in zip(clients, heads):
        with pytest.raises((EOFError, ConnectionResetError)):
            client.read_body(head)
    prime(weft, server, response(200, FRESH, body="old"))


def test_after_a_failed_fill_one_waiter_tries_again(proxied):
    weft, server = proxied(route=ON)
    clients, far = crowd(weft, server, size=4)
    far.send("nonsense\r\n\r\n")
    assert clients[0].read().proxy_error == "http_protocol_error"
    take(server)[0].send(response(200, FRESH))
    assert all(client.read().body == b"ok" for client in clients[1:])


def test_stale_while_revalidate_answers_at_once_and_refreshes_once(proxied):
    weft, server = proxied(route=ON)
    prime(weft, server, stale("stale-while-revalidate=600"))
    for _ in range(3):
        assert weft.ask().get("Cache-Status").startswith("weft; hit; ttl=-")
    far, asked = take(server)
    eventually(lambda: len(listed(weft)) == 1)
    assert asked.get("If-None-Match") == '"v1"'
    far.send(response(200, FRESH, body="new"))
    eventually(lambda: weft.ask().body == b"new")


@pytest.mark.parametrize("directives, cache, covers", [
    ("stale-if-error=600", True, True), ("", {"stale_if_error": "10m"}, True), ("", True, False),
    ("stale-if-error=5", {"stale_if_error": "10m"}, False),
    ("stale-if-error=600, must-revalidate", True, False),
    ("s-maxage=10", {"stale_if_error": "10m"}, False)])
def test_stale_if_error(proxied, directives, cache, covers):
    weft, server = proxied(route={"cache": cache})
    prime(weft, server, stale(directives))
    client = send(weft)
    take(server)[0].send(response(503, "Connection: close"))
    assert client.read().status == (200 if covers else 503)
    server.close()
    assert weft.ask().status == (200 if covers else 502)


def test_a_crowd_is_answered_stale_when_its_fill_fails(proxied):
    weft, server = proxied(route=ON)
    prime(weft, server, stale("stale-if-error=600"))
    clients, far = crowd(weft, server)
    far.send(response(500))
    assert all("stale-if-error" in client.read().get("Cache-Status") for client in clients)


def test_a_request_near_its_deadline_is_answered_stale(proxied):
    weft, server = proxied(route=ON)
    prime(weft, server, stale("stale-if-error=600"))
    clients = [send(weft, "X-Timeout-Ms: 1000") for _ in range(2)]
    far, _ = take(server)
    assert [client.read().body for client in clients] == [b"old", b"old"]
    far.send(response(200, FRESH, body="new"))
    assert weft.ask().body == b"new"


def test_a_request_that_is_shed_is_answered_stale(proxied):
    weft, server = proxied(route=ON, upstream={"concurrency": 1, "queue": {"timeout": "10ms"}})
    prime(weft, server, stale("stale-if-error=600"))
    holder = send(weft, target="/slow")
    far, _ = take(server)
    shed = weft.ask(request("GET /other"))
    assert (shed.status, shed.get("Retry-After")) == (503, "1")
    assert weft.ask().body == b"old"
    far.send(response())
    assert holder.read().status == 200
