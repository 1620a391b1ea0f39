"""FastCGI as an upstream's protocol, against a server that the test plays."""

import pytest

from support import http2
from support.http1 import chunk, last_chunk, request
from support.php import STDERR, STDOUT, end_request, output, read_request, record
from support.waiting import eventually


@pytest.fixture
def fastcgi(upstream, launch):
    def start(route=None, **settings):
        server = upstream()
        return launch.proxy(server.address, route=route,
                            upstream={"protocol": "fastcgi", **settings}), server
    return start


def exchange(weft, server, answer, question=request()):
    """Gives the client, with the response unread, and what the server was asked."""
    client = weft.connect()
    client.send(question)
    with server.accept() as connection:
        asked = read_request(connection)
        connection.send(answer)
    return client, asked


def test_a_plain_proxy_names_no_script(fastcgi):
    client, asked = exchange(*fastcgi(), output(b"\r\nhi"), request(
        "POST /a%20b/c.php?d=%20", "Content-Type: text/x", "X-A: 1", "X_A: forged", "x-a: 2",
        "X.A: forged", "Proxy: forged", body="abc", host="weft.test:81"))
    assert client.read().body == b"hi" and asked.body == b"abc" and not asked.keeps_connection
    assert asked.variables.items() >= {
        "SCRIPT_NAME": "", "PATH_INFO": "/a b/c.php", "QUERY_STRING": "d=%20",
        "REQUEST_URI": "/a%20b/c.php?d=%20", "REQUEST_METHOD": "POST", "CONTENT_LENGTH": "3",
        "CONTENT_TYPE": "text/x", "HTTP_X_A": "1, 2", "HTTP_HOST": "weft.test:81",
        "SERVER_NAME": "weft.test", "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": "127.0.0.1"}.items()
    assert "SCRIPT_FILENAME" not in asked.variables and "forged" not in str(asked.variables)


def test_cookies_that_http2_has_split_are_joined(fastcgi):
    weft, server = fastcgi()
    client = http2.client(weft.connect())
    client.send(http2.headers(1, http2.request_fields(
        "/", "GET", ("cookie", "a=1"), ("accept", "*/*"), ("cookie", "b=2"))))
    connection = server.accept()
    assert read_request(connection).variables["HTTP_COOKIE"] == "a=1; b=2"
    connection.send(output(b"Status: 201\n\n"))
    assert client.finish(1).status == 201


def test_a_variable_and_a_body_may_be_larger_than_a_record(fastcgi):
    path, body = "/" + "p" * 40000, bytes(range(256)) * 1000
    client, asked = exchange(*fastcgi(), output(b"\n" + body), request(f"PUT {path}", body=body))
    assert asked.variables["REQUEST_URI"] == asked.variables["PATH_INFO"] == path
    assert asked.body == body == client.read().body


def test_a_chunked_request_gets_a_length(fastcgi):
    question = request("POST /", "Transfer-Encoding: chunked") + chunk("abcd") + last_chunk()
    _, asked = exchange(*fastcgi(), output(b"\n"), question)
    assert (asked.variables["CONTENT_LENGTH"], asked.body) == ("4", b"abcd")


@pytest.mark.parametrize("buffer", [True, False])
def test_a_client_that_waits_is_told_to_continue(fastcgi, buffer):
    weft, server = fastcgi(buffer=buffer)
    client = weft.connect()
    client.send(request("PUT /", "Expect: 100-continue", "Content-Length: 2"))
    assert client.read_head().status == 100
    client.send("ab")
    assert read_request(server.accept()).body == b"ab"


def test_records_may_be_cut_padded_and_mixed_with_errors(fastcgi):
    weft, server = fastcgi()
    text = b"Status: 404 Gone Fishing\nSet-Cookie: a=1\r\nSet-Cookie: b=2\nX-Empty:\n\r\nbody"
    answer = b"".join(record(STDOUT, bytes([byte]), padding=byte) for byte in text)
    errors = record(STDERR, b"bad\nweft: forged\0" + b"x" * 60000 + b"tail", padding=3)
    response = exchange(weft, server, errors + answer + end_request())[0].read()
    assert (response.line, response.body) == ("HTTP/1.1 404 Gone Fishing", b"body")
    assert response.values("Set-Cookie") == ["a=1", "b=2"] and response.get("X-Empty") == ""
    eventually(lambda: r"FastCGI stderr for /: bad\x0aweft: forged x" in weft.log)
    assert "tail" not in weft.log and len(weft.log) < 4000


def test_heads_of_scripts(fastcgi):
    weft, server = fastcgi()
    for text, status, body in [
            (b"Location: /x\n\n", 302, b""),
            (b"Location: /x\nStatus: 201\n\n", 201, b""),
            (b"Status : 202\nX-Typed\t: 1\n\n", 202, b""),
            (b"Status: 204\n\nstray", 204, b""),
            (b"Status: 304\nContent-Length: 5\n\nstray", 304, b""),
            (b"Content-Length: 2\n\nabcd", 200, b"ab"),
            (b"Content-Length: 0\n\nabcd", 200, b""),
            (b"Content-Length: two\n\nabcd", 200, b"abcd"),
            (b"Content-Length: 2\nContent-Length: 3\n\nabcd", 200, b"abcd"),
            (b"Transfer-Encoding: chunked\nConnection: close\n\nabcd", 200, b"abcd")]:
        client, _ = exchange(weft, server, output(text))
        response = client.read()
        assert (response.status, response.body) == (status, body), text
        client.send(request("HEAD /"))
        with server.accept() as connection:
            read_request(connection)
            connection.send(output(b"Content-Length: 4\n\nbody"))
        response = client.read_head()
        assert (response.line, response.get("Content-Length")) == ("HTTP/1.1 200 OK", "4"), text


def test_what_is_no_response_gives_502(fastcgi):
    weft, server = fastcgi()
    for answer in [
            b"HTTP/1.1 200 OK\r\n\r\n", b"", end_request(), end_request(status=3),
            output(b"X: unended\n"), output(b"no colon\n\n"), output(b"X: a\rb\n\n"),
            output(b"X: a\n folded\n\n"), output(b"Status: 101\n\n"), output(b"Status: 2000\n\n"),
            output(b"X: " + b"a" * 66000 + b"\n\n"), record(STDOUT, b"\n", request=2), record(11)]:
        client = weft.connect()
        client.send(request("POST /", body=""))
        with server.accept() as connection:
            read_request(connection)
            connection.send(answer)
        assert client.read().status == 502, answer[:40]


def test_what_an_overloaded_server_turns_away_is_sent_again(fastcgi):
    weft, server = fastcgi()
    client, _ = exchange(weft, server, end_request(status=2), request("POST /", body="once"))
    with server.accept() as connection:
        assert read_request(connection).body == b"once"
        connection.send(output(b"\nok"))
    assert client.read().body == b"ok"


@pytest.mark.parametrize("ending", [b"", record(STDOUT), record(STDOUT, b"abcd")[:10]])
def test_a_body_without_end_request_is_cut(fastcgi, ending):
    weft, server = fastcgi()
    client = weft.connect()
    client.send(request())
    with server.accept() as connection:
        read_request(connection)
        connection.send(record(STDOUT, b"Content-Type: text/event-stream\n\npart"))
        pieces = client.pieces(client.read_head())
        assert next(pieces) == b"part"
        connection.send(ending)
    with pytest.raises((EOFError, ConnectionResetError)):
        list(pieces)


def test_a_body_that_is_shorter_than_its_length_is_cut(fastcgi):
    client, _ = exchange(*fastcgi(buffer=False), output(b"Content-Length: 9\n\nabcd"))
    with pytest.raises((EOFError, ConnectionResetError)):
        client.read()


def test_an_early_answer_is_relayed(fastcgi):
    weft, server = fastcgi()
    client = weft.connect()
    client.send(request("POST /", body=bytes(8 << 20)))
    connection = server.accept()
    read_request(connection, with_body=False)
    connection.send(output(b"Status: 413\n\nno"))
    assert client.read().body == b"no"


def test_a_deadline_and_a_client_that_leaves_close_the_connection(fastcgi):
    weft, server = fastcgi()
    for fields in (["X-Timeout-Ms: 1000"], []):
        client = weft.connect()
        client.send(request("GET /", *fields))
        connection = server.accept()
        read_request(connection)
        if fields:
            assert client.read().status == 504
        client.reset()
        assert connection.read_until_closed() == b""


def test_max_idle_keeps_connections_and_a_closed_one_is_replaced(fastcgi):
    weft, server = fastcgi(pool={"max_idle": 1})
    client = weft.connect()
    client.send(request())
    with server.accept() as connection:
        for text in (b"\none", b"Content-Length: 3\n\ntwo"):
            assert read_request(connection).keeps_connection
            connection.send(output(text))
            assert client.read().body == text[-3:]
            client.send(request())
        read_request(connection)
    connection = server.accept()
    read_request(connection)
    connection.send(output(b"\nthree"))
    assert client.read().body == b"three"
