"""Which requests are refused, and which are odd but must pass."""

import pytest

from support.http1 import CHUNKED, chunk, head, last_chunk, request
from support.upstream import replies

HEAD_LIMIT = 64 << 10


def head_of_size(size):
    return request("GET /", "X-Pad: " + "p" * (size - len(request("GET /", "X-Pad: "))))


def post(*fields):
    return request("POST /", *fields) + last_chunk()


ERRORS = {400: "http_request_error", 431: "request_head_too_large", 501: "not_implemented",
          505: "http_version"}

MALFORMED = {
    "not HTTP": (400, b"\x00\x01\x02 hello\r\n\r\n"),
    "TLS hello": (400, b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"),
    "no version": (400, head("GET /")),
    "no target": (400, head("GET HTTP/1.1", "Host: a")),
    "other protocol": (400, head("OPTIONS / RTSP/1.0", "Host: a")),
    "version in lower case": (400, head("GET / http/1.1", "Host: a")),
    "version 3": (505, head("GET / HTTP/3.0", "Host: a")),
    "version 0.9": (505, head("GET / HTTP/0.9", "Host: a")),
    "no method": (400, request(" /")),
    "method is no token": (400, request("GE(T /")),
    "CONNECT": (501, request("CONNECT weft.test:443")),
    "space in target": (400, request("GET /a b")),
    "tab in target": (400, request("GET /a\tb")),
    "NUL in target": (400, request("GET /a\0b")),
    "DEL in target": (400, request("GET /a\x7fb")),
    "relative target": (400, request("GET a/b")),
    "fragment": (400, request("GET /a#b")),
    "asterisk without OPTIONS": (400, request("GET *")),
    "other scheme": (400, request("GET ftp://weft.test/")),
    "user in target": (400, request("GET http://me@weft.test/")),
    "no host": (400, head("GET / HTTP/1.1")),
    "two hosts": (400, request("GET /", "Host: weft.test")),
    "space in host": (400, request(host="a b")),
    "path in host": (400, request(host="a/b")),
    "port is no number": (400, request(host="a:b")),
    "bare LF": (400, b"GET / HTTP/1.1\nHost: a\n\n"),
    "LF in value": (400, request("GET /", "X-A: 1\nX-B: 2")),
    "CR in value": (400, request("GET /", "X-A: 1\rX-B: 2")),
    "NUL in value": (400, request("GET /", "X-A: 1\x002")),
    "folded value": (400, request("GET /", "X-A: 1", " 2")),
    "space before first field": (400, head("GET / HTTP/1.1", " Host: a")),
    "space before colon": (400, request("GET /", "X-A : 1")),
    "no colon": (400, request("GET /", "X-A")),
    "no name": (400, request("GET /", ": 1")),
    "UTF-8 in name": (400, request("GET /", "X-é: 1")),
    "negative length": (400, post("Content-Length: -5")),
    "signed length": (400, post("Content-Length: +5")),
    "hexadecimal length": (400, post("Content-Length: 0x5")),
    "empty length": (400, post("Content-Length:")),
    "list of lengths": (400, post("Content-Length: 5, 4")),
    "two lengths": (400, post("Content-Length: 5", "Content-Length: 4")),
    "length past 64 bits": (400, post(f"Content-Length: {2 ** 64 + 5}")),
    "length then chunked": (400, post("Content-Length: 5", CHUNKED)),
    "chunked then length": (400, post(CHUNKED, "Content-Length: 5")),
    "length and empty coding": (400, post("Transfer-Encoding:", "Content-Length: 5")),
    "chunked is not last": (400, post("Transfer-Encoding: chunked, gzip")),
    "nearly chunked": (400, post("Transfer-Encoding: xchunked")),
    "chunked in 1.0": (400, head("POST / HTTP/1.0", CHUNKED) + last_chunk()),
    "unknown coding": (501, post("Transfer-Encoding: gzip, chunked")),
    "head a byte too large": (431, head_of_size(HEAD_LIMIT + 1)),
    "head far too large": (431, head_of_size(16 * HEAD_LIMIT)),
    "too many fields": (431, request("GET /", *["A: 1"] * 5000)),
}

BAD_CHUNKS = {
    "size is no number": b"zz\r\nab\r\n",
    "negative size": b"-2\r\nab\r\n",
    "size past 64 bits": b"10000000000000002\r\nab\r\n",
    "longer than its size": b"1\r\nab\r\n",
    "bare LF after size": b"2\nab\r\n",
    "bare LF after data": b"2\r\nab\n",
    "LF in extension": b"2;a\nb\r\nab\r\n",
    "bad trailer": last_chunk("X-A : 1"),
}

ODD_STARTS = [
    "GET //a/./b/../c", "GET /%2f%2F%00%zz%", "GET /?", "GET /a?b=?&c=/;d", "GET /a;b=c,d@e:f",
    "GET /[]{}|^`\\\"<>", "GET /café/日本?q=ü", "GET /" + "a" * 30000, "OPTIONS *", "PATCH /",
    "PROPFIND /", "M-SEARCH /", "PURGE /", "QUERY /", "VERSION-CONTROL /", "BAN /", "PLAY /",
    "GETS /", "lower /",
]

ODD_FIELDS = [
    ("X-Empty:", ""), ("X-Blank: \t ", ""), ("X-Tight:a", "a"), ("X-Padded: \t a \t", "a"),
    ("X-Inner: a\t b", "a\t b"), ("X-Name: Zoë 日本", "Zoë 日本"), ("X-Colons: ::a:", "::a:"),
    ("!#$%&'*+-.^_`|~9: a", "a"), ("Content-Length-Hint: x", "x"),
]


@pytest.mark.parametrize("status, data", MALFORMED.values(), ids=MALFORMED)
def test_malformed_request_is_refused_closed_and_not_forwarded(proxied, status, data):
    weft, server = proxied(replies())
    client = weft.connect()
    reply = client.ask(data + request("GET /smuggled"))
    assert (reply.status, reply.proxy_error) == (status, ERRORS[status])
    assert (reply.get("Connection"), client.read_until_closed()) == ("close", b"")
    assert weft.ask(request("GET /sound")).status == 200
    assert [seen.target for seen in server.requests] == ["/sound"]


@pytest.mark.parametrize("data", BAD_CHUNKS.values(), ids=BAD_CHUNKS)
def test_malformed_chunk_leaves_the_upstream_with_an_unfinished_request(proxied, data):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("POST /", CHUNKED) + chunk("good"))
    peer = server.accept()
    upload = peer.pieces(peer.read_head())
    assert next(upload) == b"good"
    assert client.ask(data + last_chunk()).status == 400
    assert client.read_until_closed() == b""
    with pytest.raises((EOFError, ConnectionResetError)):
        list(upload)


def test_requests_before_a_malformed_one_are_answered(proxied):
    weft, _ = proxied(replies())
    client = weft.connect()
    client.send(request() + head("nonsense\0"))
    assert [client.read().status for _ in range(2)] == [200, 400]


@pytest.mark.parametrize("start", ODD_STARTS, ids=lambda start: start[:30])
def test_method_and_target_pass_unchanged(proxied, start):
    weft, server = proxied(replies())
    assert weft.ask(request(start)).status == 200
    assert server.requests[0].line == f"{start} HTTP/1.1"


@pytest.mark.parametrize("line, value", ODD_FIELDS)
def test_field_passes_with_only_its_padding_removed(proxied, line, value):
    weft, server = proxied(replies())
    assert weft.ask(request("GET /", line)).status == 200
    assert server.requests[0].get(line.split(":")[0]) == value


@pytest.mark.parametrize("data, body", [
    pytest.param(head_of_size(HEAD_LIMIT), b"", id="largest head"),
    pytest.param(request("GET /", *["A: 1"] * 2000), b"", id="many fields"),
    pytest.param(b"\r\n" + request(), b"", id="empty line first"),
    pytest.param(head("GET / HTTP/1.2", "Host: a"), b"", id="later minor version"),
    pytest.param(request(host=""), b"", id="empty host"),
    pytest.param(request(host="[::1]:80"), b"", id="IPv6 host"),
    pytest.param(request(body="ab"), b"ab", id="GET with a body"),
    pytest.param(request("POST /", "content-length: 002") + b"ab", b"ab", id="leading zeros"),
    pytest.param(request("POST /", body="ab") + b"\r\n", b"ab", id="empty line after body"),
    pytest.param(request("POST /", "Connection: Upgrade", "Upgrade: other", body="ab"), b"ab",
                 id="offer to upgrade"),
    pytest.param(request("POST /", "TRANSFER-ENCODING: Chunked") + b'02;a="b c"\r\nab\r\n' +
                 b"000;d\r\n\r\n", b"ab", id="chunk extensions"),
])
def test_unusual_request_passes_and_leaves_the_connection_in_step(proxied, data, body):
    weft, server = proxied(replies())
    client = weft.connect()
    assert [client.ask(data).status for _ in range(2)] == [200, 200]
    assert [seen.body for seen in server.requests] == [body, body]
