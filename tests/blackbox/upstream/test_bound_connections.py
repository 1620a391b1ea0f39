"""Connections to upstreams that a client has signed in on, by NTLM or Negotiate."""

import pytest

from support.http1 import request, response
from support.lifecycle import editing, reload
from support.upstream import replies
from support.waiting import eventually


class SignsInConnections:
    """Takes `SCHEME hello` and then `SCHEME NAME` on one connection, and answers with that name
    from then on."""

    def __init__(self):
        self.greeted, self.users = set(), {}

    def __call__(self, connection, asked):
        connection.read_body(asked)
        word = (asked.get("Authorization") or " ").split(" ")[1]
        if word == "hello":
            self.greeted.add(connection)
        elif word and connection in self.greeted:
            self.users[connection] = word
        user = self.users.get(connection)
        connection.send(response(body=user) if user else response(401, "WWW-Authenticate: NTLM"))


def sign_in(weft, user, scheme="NTLM"):
    client = weft.connect()
    steps = ([], [f"Authorization: {scheme} hello"], [f"Authorization: {scheme} {user}"])
    assert [client.ask(request("GET /", *step)).status for step in steps] == [401, 401, 200]
    return client


def open_count(server):
    return sum(connection.socket.fileno() >= 0 for connection in server.connections)


@pytest.mark.threads
@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate", "ntlm"])
@pytest.mark.parametrize("route", [{}, {"hedge": "1us"}], ids=["plain", "hedged"])
def test_each_client_stays_itself_and_a_stranger_is_nobody(launch, upstream, scheme, route):
    servers = [upstream(SignsInConnections()) for _ in range(2)]
    weft = launch.proxy(*(server.address for server in servers), route=route,
                        upstream={"balance": "round_robin"})
    clients = {user: sign_in(weft, user, scheme) for user in ("first", "second", "third")}
    for _ in range(5):
        assert weft.ask().status == 401
        for user, client in clients.items():
            assert client.ask(request("POST /", body="x")).body.decode() == user


def test_the_connection_ends_with_the_clients(proxied):
    weft, server = proxied(SignsInConnections(), upstream={"pool": {"max_idle": 0}})
    client = sign_in(weft, "first")
    eventually(lambda: open_count(server) == 1)
    client.close()
    eventually(lambda: open_count(server) == 0)


def test_a_client_signs_in_again_after_the_server_has_closed(proxied):
    weft, server = proxied(SignsInConnections())
    client = sign_in(weft, "first")
    server.connections[-1].socket.shutdown(2)
    assert client.ask(request()).status == 401


def test_it_lasts_through_a_reload_and_serves_no_other_upstream(launch, upstream):
    server, other = upstream(SignsInConnections()), upstream(replies(response(body="other")))
    weft = launch.serve({
        "upstreams": {"app": {"servers": [server.address]}, "other": {"servers": [other.address]}},
        "routes": [{"match": {"prefix": "/other"}, "proxy": "other"}, {"proxy": "app"}]})
    client = sign_in(weft, "first")
    with editing(weft) as config:
        config["upstreams"]["app"]["pool"] = {"max_idle": 3}
    reload(weft)
    assert client.ask(request("GET /other")).body == b"other"
    assert client.ask(request()).body == b"first"


def test_other_credentials_share_connections(proxied):
    weft, server = proxied(replies())
    for _ in range(3):
        assert weft.ask(request("GET /", "Authorization: Bearer token")).status == 200
    assert len(server.connections) == 1
