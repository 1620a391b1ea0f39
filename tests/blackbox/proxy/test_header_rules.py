"""Where a route's header rules meet deadlines, interim responses, trailers and the log."""

import json

import pytest

from support.http1 import CHUNKED, chunk, head, last_chunk, request, response
from support.upstream import replies
from support.waiting import eventually


def hints(link):
    return head("HTTP/1.1 103 Early Hints", f"Link: {link}", "X-Internal: secret")


@pytest.mark.parametrize("rules, expected", [({"remove": "x-timeout-ms"}, []),
                                             ({"set": {"X-Timeout-Ms": "7"}}, ["7"])])
def test_rules_decide_over_the_time_left(proxied, rules, expected):
    weft, server = proxied(replies(), route={"deadline": "10s", "headers": {"request": rules}})
    weft.ask(request("GET /", "X-Timeout-Ms: 9000", "grpc-timeout: 1H"))
    assert server.requests[0].values("X-Timeout-Ms") == expected
    assert server.requests[0].get("grpc-timeout").endswith("m")


def test_the_log_has_the_headers_as_they_came(launch, upstream, tmp_path):
    server = upstream(replies())
    weft = launch.serve({
        "access_log": (log := tmp_path / "access.log"),
        "upstreams": {"app": {"servers": [server.address]}},
        "routes": [{"proxy": "app", "deadline": "10s", "headers": {
            "request": {"set": {"User-Agent": "weft"}, "remove": "Referer"}}}]})
    weft.ask(request("GET /", "Referer: /before", "User-Agent: browser"))
    line = json.loads(eventually(log.read_text))
    assert (line["user_agent"], line["referer"]) == ("browser", "/before")
    assert server.requests[0].get("User-Agent") == "weft"


def test_removed_headers_are_in_no_interim_response_or_trailer(proxied):
    trailers = last_chunk("X-Internal: secret", "X-Sum: 1")
    weft, server = proxied(
        replies(hints("</a>") + response(200, CHUNKED, body=None) + chunk("ok") + trailers),
        route={"headers": {side: {"remove": "X-Internal"} for side in ("request", "response")}})
    client = weft.connect()
    interim = client.ask(request("POST /", CHUNKED, "TE: trailers") + chunk("x") + trailers)
    assert (interim.status, interim.fields) == (103, [("Link", "</a>")])
    assert client.read().trailers == server.requests[0].trailers == [("X-Sum", "1")]


def test_nothing_of_the_clients_passes_for_a_header_that_is_set_from_variables(proxied):
    weft, server = proxied(replies(), route={"headers": {"request": {
        "set": {"X-Client": "${client.ip}", "X-Fixed": "1"}}}})
    forged = ("X-Client: forged", "X_Client: forged", "x.client: forged")
    weft.ask(request("POST /", CHUNKED, "X_Fixed: kept", *forged) + last_chunk(*forged, "X-Sum: 1"))
    seen = server.requests[0]
    assert (seen.get("X-Client"), seen.get("X_Fixed")) == ("127.0.0.1", "kept")
    assert "forged" not in dict(seen.fields).values() and seen.trailers == [("X-Sum", "1")]


def test_a_hedged_request_relays_the_hints_of_one_attempt(proxied):
    weft, server = proxied(route={"hedge": "10ms"})
    client = weft.connect()
    client.send(request())
    first = server.accept()
    first.read_head()
    first.send(hints("</first>"))
    assert client.read_head().get("Link") == "</first>"
    hedge = server.accept()
    hedge.read_head()
    hedge.send(hints("</hedge>") + response())
    assert client.read().status == 200
