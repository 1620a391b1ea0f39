"""Via and Max-Forwards, and the trailers that weft also sends as headers."""

import pytest

from support.http1 import CHUNKED, chunk, last_chunk, request, response
from support.upstream import replies


@pytest.mark.parametrize("sent, passed", [
    ((), []), (("Via: 1.1 cdn",), ["1.1 cdn, 1.1 weft"]),
    (("Via: 2 a", "via: 1.0 b"), ["2 a, 1.0 b, 1.1 weft"])])
def test_via_is_continued_but_never_started(proxied, sent, passed):
    weft, server = proxied(replies(response(200, "Via: 1.1 inner")))
    assert weft.ask(request("GET /", *sent)).values("Via") == ["1.1 inner"]
    assert server.requests[0].values("Via") == passed


@pytest.mark.parametrize("start, sent, passed", [
    ("OPTIONS *", "1", "0"), ("TRACE /", "10", "9"), ("GET /", "0", "0"), ("POST /", "3", "3"),
    ("OPTIONS /", "-1", "-1"), ("OPTIONS /", "9" * 30, "9" * 30)])
def test_max_forwards_counts_down_for_options_and_trace(proxied, start, sent, passed):
    weft, server = proxied(replies())
    assert weft.ask(request(start, f"Max-Forwards: {sent}")).body == b"ok"
    assert server.requests[0].values("Max-Forwards") == [passed]


def test_weft_answers_a_request_that_may_go_no_further(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    options = client.ask(request("OPTIONS /", "Max-Forwards: 0", body="unread"))
    assert (options.status, options.body) == (200, b"")
    trace = client.ask(request("TRACE /a", "Max-Forwards: 0", "Via: 1.1 a", "Cookie: secret"))
    assert (trace.status, trace.get("Content-Type")) == (200, "message/http")
    assert trace.body == request("TRACE /a", "Max-Forwards: 0", "Via: 1.1 a")
    assert server.requests == []


def test_trailers_pass_unless_weft_acts_on_their_names(proxied):
    kept = [("Server-Timing", "db;dur=5"), ("Proxy-Status", "inner"), ("X-Request-Id", "7")]
    body = chunk("ok") + last_chunk(*map(": ".join, kept), "X-Forwarded-Port: 1", "Host: a")
    weft, server = proxied(replies(response(200, CHUNKED, body=None) + body))
    reply = weft.ask(request("POST /", CHUNKED) + body)
    assert reply.trailers == server.requests[0].trailers == kept
