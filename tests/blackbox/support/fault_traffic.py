"""The traffic that faults are injected into. Each body follows from its request's own token, so a
wrong byte, or one of another request, shows at either end."""

import contextlib
import itertools
import random
import select
import ssl
from collections.abc import Iterator
from dataclasses import dataclass

from support import http2
from support.codings import decoded
from support.http1 import (CHUNKED, Connection, Message, chunk, connect, head, last_chunk, request,
                           response)

UPGRADE = "Connection: Upgrade", "Upgrade: websocket"
PIECES = 3
BINARY_FRAME, CLOSE_FRAME = b"\x82\x7e", 0x88  # the first is followed by two bytes of length


@dataclass(frozen=True)
class Scenario:
    client: str = "h1"  # or h1.0, h2, h3 or websocket
    tls: bool = False
    upstream: str = "h1"  # or h1-tls, h2 or h2-tls
    policy: str = "once"  # or retry or hedge
    framing: str = "length"  # of the response; or chunked, close, or early: close, begun at once
    size: int = 300
    upload: int = 0
    chunked_upload: bool = False
    fields: tuple[str, ...] = ()  # more for the request
    pipelined: int = 1


SCENARIOS = {
    "small": Scenario(),
    "chunked": Scenario(framing="chunked", size=90_000),
    "until-close": Scenario(framing="close", size=90_000),
    "old-client": Scenario("h1.0", framing="chunked", size=90_000),
    "old-client-tls": Scenario("h1.0", tls=True, framing="close", size=40_000),
    "spliced": Scenario(size=700_000),
    "spliced-chunks": Scenario(framing="chunked", size=500_000, upload=500_000,
                               chunked_upload=True),
    "small-upload": Scenario(upload=2000),
    "upload": Scenario(upload=200_000),
    "chunked-upload": Scenario(upload=90_000, chunked_upload=True, framing="chunked"),
    "early-answer": Scenario(upload=40_000, chunked_upload=True, framing="early"),
    "continue": Scenario(upload=20_000, fields=("Expect: 100-continue",)),
    "closing": Scenario(size=40_000, fields=("Connection: close",)),
    "pipelined": Scenario(pipelined=3, upload=100, framing="chunked"),
    "tls": Scenario(tls=True, upstream="h1-tls"),
    "tls-large": Scenario(tls=True, upstream="h1-tls", size=150_000, upload=90_000),
    "h2-client": Scenario("h2", size=100_000, framing="close"),
    "h2-client-upload": Scenario("h2", tls=True, upload=40_000),
    "h2-upstream": Scenario(upstream="h2", framing="chunked", size=90_000),
    "h2-upstream-upload": Scenario(upstream="h2-tls", upload=90_000, chunked_upload=True),
    "h2-both": Scenario("h2", upstream="h2", framing="chunked", upload=2000),
    "retry": Scenario(policy="retry", upload=20_000),
    "retry-h2": Scenario("h2", upstream="h2", policy="retry"),
    "hedge": Scenario(policy="hedge", upload=2000, framing="chunked"),
    "hedge-h2": Scenario(upstream="h2", policy="hedge"),
    "websocket": Scenario("websocket", size=3000),
    "websocket-tls": Scenario("websocket", tls=True, upstream="h1-tls", size=40_000),
}

_tokens = itertools.count()


def content(token: str, size: int) -> bytes:
    return random.Random(token).randbytes(size)


def in_pieces(data: bytes) -> list[bytes]:
    return [data[len(data) * n // PIECES:len(data) * (n + 1) // PIECES] for n in range(PIECES)]


def send_frame(connection: Connection, payload: bytes) -> None:
    connection.send(BINARY_FRAME + len(payload).to_bytes(2) + payload)


def read_frame(connection: Connection) -> bytes:
    start = connection.read_exactly(2)
    if start[0] == CLOSE_FRAME:
        raise EOFError("a Close frame")
    assert start == BINARY_FRAME, "the tunnel has wrong bytes"
    return connection.read_exactly(int.from_bytes(connection.read_exactly(2)))


class Server:
    """A script for an Upstream. `mistakes` are the requests that came whole, and wrong."""

    def __init__(self) -> None:
        self.mistakes: list[str] = []
        self._seen: set[str] = set()

    def __call__(self, connection: Connection, asked: Message) -> None:
        _, _, policy, framing, size, upload, token = asked.target.split("/")
        is_first = token not in self._seen
        self._seen.add(token)
        body = content(token, int(size))
        if asked.get("Expect"):
            connection.send(response(100, body=None))
        if framing == "early":
            connection.send(response(200, f"Token: {token}", body=None) + body[:1])
        if connection.read_body(asked).body != content(f"upload {token}", int(upload)):
            self.mistakes.append(f"{asked.line} came with a wrong body")
        if asked.get("Upgrade"):
            return self._echo(connection, token)
        if is_first and policy == "retry":
            return connection.send(response(503))
        if is_first and policy == "hedge":
            select.select([connection.socket], [], [], 0.02)
        self._answer(connection, token, framing, body)

    @staticmethod
    def _echo(connection: Connection, token: str) -> None:
        connection.send(response(101, *UPGRADE, f"Token: {token}", body=None))
        for _ in range(PIECES):
            send_frame(connection, read_frame(connection))
        connection.close()

    @staticmethod
    def _answer(connection: Connection, token: str, framing: str, body: bytes) -> None:
        fields = f"Token: {token}", "Content-Type: text/plain"
        if framing == "length":
            connection.send(response(200, *fields, body=body))
        elif framing == "chunked":
            connection.send(response(200, *fields, CHUNKED, body=None))
            for piece in in_pieces(body):
                connection.send(chunk(piece))
            connection.send(last_chunk(f"Sum: {token}"))
        else:
            start = response(200, *fields, body=None)
            connection.send(body[1:] if framing == "early" else start + body)
            connection.close()


class Client:
    """Keeps its connection for as long as it can."""

    def __init__(self, port: int, tls: ssl.SSLContext | None) -> None:
        self._port, self._tls = port, tls
        self._connection: Connection | None = None
        self._peer: http2.Peer | None = None
        self._streams = itertools.count(1, 2)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._peer = None

    def ask(self, scenario: Scenario) -> list[str]:
        """Returns the failures that were plain to see. Anything wrong, and a hang, is raised."""
        ask = {"h2": self._ask_h2, "websocket": self._converse}.get(scenario.client, self._ask_h1)
        try:
            if not self._connection:
                self._connection = connect(self._port, tls=self._tls)
                if self._tls:
                    self._connection.socket.suppress_ragged_eofs = False
            return [failure for failure in ask(scenario) if failure]
        except TimeoutError as error:
            raise AssertionError("the client was left waiting") from error
        except (OSError, EOFError) as error:
            self.close()
            return [repr(error)]

    @staticmethod
    def _draw(s: Scenario) -> tuple[str, str, bytes]:
        """A token, its target and its upload."""
        token = str(next(_tokens))
        return (token, f"/{s.upstream}/{s.policy}/{s.framing}/{s.size}/{s.upload}/{token}",
                content(f"upload {token}", s.upload))

    @staticmethod
    def _judge(status: int, token_seen: str | None, token: str, body: bytes, size: int) -> str:
        if status >= 500:
            return f"status {status}: {body!r}"
        assert status in (101, 200), f"the client is blamed, with {status}: {body!r}"
        assert token_seen == token, "the response is for another request"
        is_prefix, is_whole = content(token, size).startswith(body), len(body) == size
        assert is_prefix, "the body has wrong bytes"
        assert is_whole, f"{len(body)} of {size} bytes look like a whole body"
        return ""

    @staticmethod
    def _write_h1(scenario: Scenario, target: str, upload: bytes) -> bytes:
        if scenario.client == "h1.0":
            return head(f"GET {target} HTTP/1.0")
        if scenario.chunked_upload:
            return (request(f"POST {target}", CHUNKED) + b"".join(map(chunk, in_pieces(upload)))
                    + last_chunk("Sum: none"))
        return request(f"{'PUT' if upload else 'GET'} {target}", *scenario.fields,
                       body=upload or None)

    def _ask_h1(self, scenario: Scenario) -> Iterator[str]:
        draws = [self._draw(scenario) for _ in range(scenario.pipelined)]
        self._connection.send(b"".join(self._write_h1(scenario, *draw[1:]) for draw in draws))
        for token, _, _ in draws:
            while (answer := self._connection.read()).status == 100:
                pass
            body = decoded(answer)
            yield self._judge(answer.status, answer.get("Token"), token, body, scenario.size)
            if answer.status == 200 and scenario.framing == "chunked" and scenario.client == "h1":
                assert answer.trailers in ([("Sum", token)], [("sum", token)])
            is_framed = answer.get("Content-Length") or answer.get("Transfer-Encoding")
            if answer.get("Connection") == "close" or not is_framed:
                return self.close()

    def _converse(self, scenario: Scenario) -> list[str]:
        token, target, _ = self._draw(scenario)
        with contextlib.closing(self):
            answer = self._connection.ask(request(f"GET {target}", *UPGRADE))
            for piece in in_pieces(content(token, scenario.size)) if answer.status == 101 else ():
                send_frame(self._connection, piece)
                answer.body += read_frame(self._connection)
        return [self._judge(answer.status, answer.get("Token"), token, answer.body, scenario.size)]

    def _ask_h2(self, scenario: Scenario) -> list[str]:
        """Two streams at once."""
        if not self._peer:
            self._peer = http2.client(self._connection)
        tokens = {}
        for id in itertools.islice(self._streams, 2):
            tokens[id], target, upload = self._draw(scenario)
            fields = http2.request_fields(target, "PUT" if upload else "GET")
            frames = [http2.data(id, piece, end=n == PIECES)
                      for n, piece in enumerate(in_pieces(upload), 1) if upload]
            self._peer.send(self._credit(0, scenario.size + 1000)
                            + http2.headers(id, fields, end=not upload) + b"".join(frames))
        return [self._finish(id, token, scenario.size) for id, token in tokens.items()]

    @staticmethod
    def _credit(id: int, size: int) -> bytes:
        return http2.frame(http2.Kind.WINDOW_UPDATE, id, http2.number(size))

    def _finish(self, id: int, token: str, size: int) -> str:
        """A large response has to wait for its window."""
        stream, window = self._peer[id], 65535
        self._peer.until(
            lambda: stream.ended or stream.reset is not None or len(stream.body) == window)
        if len(stream.body) == window:
            self._peer.send(self._credit(id, size))
        if not self._peer.finish(id).ended:
            return f"stream reset with {stream.reset}"
        return self._judge(stream.status, stream.heads[0].get("token"), token, bytes(stream.body),
                           size)
