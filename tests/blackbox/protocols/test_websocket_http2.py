"""WebSockets and other upgrades on the streams of HTTP/2 (RFC 8441)."""

import base64
import collections
import contextlib
import hashlib
import json
import os
import signal
import socket
import struct
import threading

import h2.config
import h2.connection
import h2.events
import pytest

from support.access import basic, password_line, replace
from support.http1 import response
from support.http2 import Code, Stream
from support.lifecycle import components, reload
from support.upstream import replies
from support.waiting import PATIENCE, eventually, settled

BINARY, CLOSE, GOING_AWAY = 0x82, 0x88, struct.pack("!H", 1001)
WINDOW = 65_535


def frame(payload, first=BINARY, masked=False):
    bit, size = 0x80 * masked, len(payload)
    length = (struct.pack("!B", bit | size) if size < 126 else
              struct.pack("!BH", bit | 126, size) if size < 65536 else
              struct.pack("!BQ", bit | 127, size))
    return bytes([first]) + length + bytes(4 * masked) + payload


def switch(asked, *more):
    digest = hashlib.sha1(
        f"{asked.get('Sec-WebSocket-Key')}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
    return response(101, "Connection: Upgrade", "Upgrade: websocket",
                    f"Sec-WebSocket-Accept: {base64.b64encode(digest).decode()}", *more, body=None)


class Client:
    """python-h2. It opens a stream's window only for what `read` has taken."""

    def __init__(self, weft):
        self.socket = weft.connect().socket
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        self.streams = collections.defaultdict(Stream)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.unparsed, self.goaways = b"", 0
        self.until(lambda: self.h2.remote_settings.enable_connect_protocol)

    def flush(self):
        if data := self.h2.data_to_send():
            self.socket.sendall(data)

    def until(self, condition):
        self.flush()
        while not condition():
            for event in self.h2.receive_data(self.next_frame()):
                stream = self.streams[getattr(event, "stream_id", 0)]
                if isinstance(event, h2.events.ResponseReceived):
                    stream.heads.append(dict(event.headers))
                elif isinstance(event, h2.events.DataReceived):
                    stream.body += event.data
                elif isinstance(event, h2.events.StreamEnded):
                    stream.ended = True
                elif isinstance(event, h2.events.StreamReset):
                    stream.reset = event.error_code
            self.flush()

    def next_frame(self):
        """A GOAWAY is only counted: python-h2 would take it for the end of all streams."""
        while len(self.unparsed) < (size := 9 + int.from_bytes(self.unparsed[:3])):
            assert (data := self.socket.recv(1 << 16)), "the connection has ended"
            self.unparsed += data
        whole, self.unparsed = self.unparsed[:size], self.unparsed[size:]
        self.goaways += whole[3] == 7
        return b"" if whole[3] == 7 else whole

    def begin(self, method, path, *fields, end=False):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", method), (":scheme", "http"), (":path", path),
                                      (":authority", "weft.test"), *fields], end_stream=end)
        self.flush()
        return stream

    def connect(self, *fields, path="/ws", protocol="websocket"):
        return self.begin("CONNECT", path, (":protocol", protocol),
                          ("sec-websocket-version", "13"), *fields)

    def head(self, stream):
        self.until(lambda: self.streams[stream].heads)
        return self.streams[stream].heads[0]

    def status(self, stream):
        return int(self.head(stream)[":status"])

    def finish(self, stream):
        self.until(lambda: self.streams[stream].ended or self.streams[stream].reset is not None)
        return self.streams[stream]

    def send(self, stream, data):
        while data:
            self.until(lambda: self.h2.local_flow_control_window(stream) > 0)
            size = min(self.h2.local_flow_control_window(stream), 16384)
            self.h2.send_data(stream, data[:size])
            data = data[size:]
        self.flush()

    def end(self, stream):
        self.h2.end_stream(stream)
        self.flush()

    def read(self, stream, size):
        taken, state = bytearray(), self.streams[stream]
        while len(taken) < size:
            self.until(lambda: state.body)
            piece = state.body[:size - len(taken)]
            del state.body[:len(piece)]
            taken += piece
            if not state.ended:
                self.h2.increment_flow_control_window(len(piece), stream)
        self.flush()
        return bytes(taken)

    def expect(self, stream, data):
        assert self.read(stream, len(data)) == data

    def assert_echoes(self, stream, payload=b"hello"):
        self.send(stream, frame(payload, masked=True))
        self.expect(stream, frame(payload))


def open_tunnel(client, server):
    stream, far = client.connect(), server.accept()
    far.send(switch(far.read_head()))
    assert client.status(stream) == 200
    return stream, far


@pytest.fixture
def tunnel(launch, upstream):
    """weft with a short drain, and the ends of a tunnel through it."""
    server = upstream()
    weft = launch.serve({"shutdown": {"drain": "100ms"}, "upstreams": {"app": server.address},
                         "routes": [{"match": {"prefix": "/ws"}, "proxy": "app"},
                                    {"origin": {}}]})
    client = Client(weft)
    return weft, client, *open_tunnel(client, server)


def test_the_server_sees_an_upgrade_and_the_client_a_200(proxied):
    weft, server = proxied()
    client = Client(weft)
    stream = client.connect(("sec-websocket-protocol", "chat, superchat"), ("cookie", "a=1"),
                            ("cookie", "b=2"), ("sec-websocket-extensions", "permessage-deflate"),
                            ("sec-websocket-key", "the client's own"), path="/ws?room=1")
    client.send(stream, b"early")
    far = server.accept()
    seen = far.read_head()
    assert (seen.method, seen.target) == ("GET", "/ws?room=1")
    expected = {"Host": "weft.test", "Connection": "Upgrade", "Upgrade": "websocket",
                "Sec-WebSocket-Version": "13", "Sec-WebSocket-Protocol": "chat, superchat",
                "Sec-WebSocket-Extensions": "permessage-deflate", "Cookie": "a=1; b=2"}
    assert {name: seen.get(name) for name in expected} == expected
    assert not seen.values("Transfer-Encoding") and not seen.values("Content-Length")
    [key] = seen.values("Sec-WebSocket-Key")
    assert len(base64.b64decode(key, validate=True)) == 16

    far.send(switch(seen, "Sec-WebSocket-Protocol: chat", "Content-Length: 0",
                    "Sec-WebSocket-Extensions: permessage-deflate") + b"hello")
    head = client.head(stream)
    assert (head[":status"], head["sec-websocket-protocol"], head["sec-websocket-extensions"]) == (
        "200", "chat", "permessage-deflate")
    assert not {"sec-websocket-accept", "upgrade", "connection", "content-length"} & set(head)
    client.expect(stream, b"hello")
    assert far.read_exactly(5) == b"early"

    client.connect()
    assert server.accept().read_head().get("Sec-WebSocket-Key") != key


@pytest.mark.threads
@pytest.mark.parametrize("protocol", [None, "http1", "h2"])
def test_the_origin_echoes_and_closes(launch, protocol):
    weft = launch.command("origin")
    if protocol:
        weft = launch.proxy(weft.url, upstream={"protocol": protocol})
    client = Client(weft)
    streams = [client.connect() for _ in range(3)]
    for stream, payload in zip(streams, (b"", b"hello", os.urandom(1 << 20))):
        client.assert_echoes(stream, payload)
    for stream in streams:
        client.send(stream, frame(b"\x0f\xa0", CLOSE, masked=True))
        ending = client.finish(stream)
        assert (ending.body, ending.ended) == (frame(b"\x0f\xa0", CLOSE), True)
        client.end(stream)
    if protocol:
        weft.await_metric("weft_tunnels_open", 0)


def test_routes_filters_the_log_and_metrics_see_a_get(launch, tmp_path):
    users = replace(tmp_path / "users", password_line("ada", "secret"))
    weft = launch.serve({
        "access_log": str(log := tmp_path / "access.log"),
        "upstreams": {"app": {"servers": [launch.command("origin").url], "buffer": True}},
        "routes": [{"match": {"method": ["GET"]}, "auth": {"basic": {"file": users}},
                    "max_body": 1, "compress": True, "proxy": "app",
                    "headers": {"response": {"set": {"X-Seen": "yes"}}}}]})
    client = Client(weft)
    assert client.status(client.connect()) == 401
    stream = client.connect(("authorization", basic("ada", "secret").partition(": ")[2]),
                            ("accept-encoding", "gzip"))
    assert client.head(stream)["x-seen"] == "yes"
    client.assert_echoes(stream, bytes(5000))
    weft.await_metric("weft_requests_total", 1, code=101)
    weft.await_metric("weft_tunnels_open", 1)
    eventually(lambda: log.read_text().count("\n") == 2)
    line = json.loads(log.read_text().splitlines()[1])
    assert [line[key] for key in ("method", "protocol", "status", "user")] == [
        "GET", "HTTP/2", 101, "ada"]


@pytest.mark.parametrize("buffer", [False, True], ids=["streamed", "buffered"])
@pytest.mark.parametrize("answer, status, words", [
    (response(403, body="members only"), 403, b"members only"),
    (response(200, body="a page"), 502, b"did not upgrade"),
    (response(204, body=None), 502, b"did not upgrade"),
    (switch({"Sec-WebSocket-Key": "another"}), 502, b"Sec-WebSocket-Accept"),
    (response(101, "Connection: Upgrade", "Upgrade: websocket", body=None), 502,
     b"Sec-WebSocket-Accept"),
], ids=["403", "200", "204", "wrong accept", "no accept"])
def test_only_an_upgrade_looks_like_success(proxied, buffer, answer, status, words):
    weft, _ = proxied(replies(answer), route={"errors": {"details": True}},
                      upstream={"buffer": buffer})
    client = Client(weft)
    ending = client.finish(client.connect())
    assert (ending.status, ending.ended) == (status, True) and words in ending.body
    weft.await_metric("weft_requests_total", 1, code=status)


def test_a_route_that_does_not_upgrade_gives_501(launch):
    client = Client(launch.serve({"routes": [{"respond": 200}]}))
    assert client.status(client.connect()) == 501


def test_upgrades_lists_the_protocols(proxied):
    weft, server = proxied(route={"upgrades": ["tcp"]})
    client = Client(weft)
    assert client.status(client.connect(protocol="tcp, h2c")) == 400

    stream, far = client.connect(), server.accept()
    assert not far.read_head().values("Upgrade")
    far.send(response(200, "Connection: close"))
    assert client.status(stream) == 501

    stream, far = client.connect(protocol="tcp"), server.accept()
    seen = far.read_head()
    assert (seen.get("Upgrade"), seen.values("Sec-WebSocket-Key")) == ("tcp", [])
    far.send(response(101, "Connection: Upgrade", "Upgrade: tcp", body=None) + b"hello")
    assert client.status(stream) == 200
    client.expect(stream, b"hello")


def test_the_server_goes_on_after_the_client_has_ended(tunnel):
    weft, client, stream, far = tunnel
    client.end(stream)
    assert far.read_until_closed() == b""
    far.send(b"last words")
    far.close()
    ending = client.finish(stream)
    assert (ending.body, ending.ended) == (b"last words", True)
    weft.await_metric("weft_tunnels_open", 0)


def test_the_client_goes_on_after_the_server_has_ended(tunnel):
    _, client, stream, far = tunnel
    far.socket.shutdown(socket.SHUT_WR)
    assert client.finish(stream).ended
    client.send(stream, b"last words")
    client.end(stream)
    assert far.read_until_closed() == b"last words"


@pytest.mark.parametrize("how", ["stream", "connection"])
def test_last_words_arrive_though_the_client_leaves_at_once(tunnel, how):
    weft, client, stream, far = tunnel
    client.h2.send_data(stream, last := frame(GOING_AWAY, CLOSE, masked=True))
    if how == "stream":
        client.h2.reset_stream(stream, Code.CANCEL)
    client.flush()
    if how == "connection":
        client.socket.shutdown(socket.SHUT_WR)
    assert far.read_until_closed() == last
    weft.await_metric("weft_tunnels_open", 0)


def test_the_servers_reset_cancels_only_its_stream(tunnel):
    _, client, stream, far = tunnel
    far.reset()
    ending = client.finish(stream)
    assert (ending.ended, ending.reset) == (False, Code.CANCEL)
    assert client.status(client.begin("GET", "/", end=True)) == 200


def test_a_slow_client_holds_the_server_back_and_no_other_stream(tunnel):
    _, client, stream, far = tunnel
    payload, sent = os.urandom(1 << 20), []

    def flood():
        for _ in range(24):
            far.send(payload)
            sent.append(1)

    (sender := threading.Thread(target=flood)).start()
    client.until(lambda: len(client.streams[stream].body) == WINDOW)
    assert settled(lambda: len(sent)) < 24
    assert client.status(client.begin("GET", "/", end=True)) == 200
    client.send(stream, b"up")
    assert far.read_exactly(2) == b"up"
    client.h2.increment_flow_control_window(1 << 20, stream)
    for _ in range(24):
        client.expect(stream, payload)
    sender.join()


def test_a_slow_server_holds_the_client_back_and_no_other_stream(tunnel):
    _, client, stream, far = tunnel
    sent = 0
    while room := client.h2.local_flow_control_window(stream):
        client.send(stream, bytes(room))
        sent += room
        assert sent < 64 << 20
        assert client.status(client.begin("GET", "/?delay=20ms", end=True)) == 200
    assert far.read_exactly(sent) == bytes(sent)
    client.send(stream, b"more")
    assert far.read_exactly(4) == b"more"


def test_a_tunnel_outlives_other_timeouts_and_ends_with_silence(proxied):
    weft, server = proxied(
        listener={"timeouts": {"keepalive": "500ms"}},
        route={"deadline": "500ms", "timeouts": {"tunnel": "1500ms", "idle": "100ms"}})
    client = Client(weft)
    stream, far = open_tunnel(client, server)
    far.socket.settimeout(0.7)
    with pytest.raises(TimeoutError):
        far.socket.recv(1)
    far.socket.settimeout(PATIENCE)
    far.send(b"x")
    client.expect(stream, b"x")
    assert client.finish(stream).reset == Code.CANCEL
    assert far.read_until_closed() == b""
    client.until(lambda: client.goaways)


@pytest.mark.threads
def test_a_tunnel_keeps_nothing_of_its_configuration(tunnel):
    weft, client, stream, far = tunnel
    reload(weft, upstreams={}, routes=[{"respond": 204}])
    eventually(lambda: not any(component["retired"] for component in components(weft)))
    assert client.status(client.begin("GET", "/ws", end=True)) == 204
    far.send(b"x")
    client.expect(stream, b"x")
    assert '"tunnel": true' in weft.ask_admin("GET /requests").body.decode()


def assert_gets_close_frame(far):
    closing = far.read_until_closed()
    assert closing[:2] == bytes([CLOSE, 0x82])
    assert bytes(a ^ b for a, b in zip(closing[6:], closing[2:])) == GOING_AWAY


@pytest.mark.threads
@pytest.mark.parametrize("answers", [True, False], ids=["answered", "unanswered"])
def test_a_drain_ends_with_a_close_frame_each_way(tunnel, answers):
    weft, client, stream, far = tunnel
    weft.process.send_signal(signal.SIGTERM)
    ending = client.finish(stream)
    assert (ending.body, ending.ended) == (frame(GOING_AWAY, CLOSE), True)
    assert_gets_close_frame(far)
    if answers:
        client.send(stream, frame(GOING_AWAY, CLOSE, masked=True))
        client.end(stream)
        far.close()
    assert weft.process.wait(PATIENCE) == 0


def test_the_close_frame_follows_whole_frames_when_the_window_was_shut(tunnel):
    weft, client, stream, far = tunnel
    whole = frame(os.urandom(150_000))
    far.send(whole)
    client.until(lambda: len(client.streams[stream].body) == WINDOW)
    weft.process.send_signal(signal.SIGTERM)
    assert_gets_close_frame(far)
    client.h2.increment_flow_control_window(1 << 20, stream)
    assert client.finish(stream).body == whole + frame(GOING_AWAY, CLOSE)
    assert weft.process.wait(PATIENCE) == 0


def test_the_close_frame_follows_whole_frames_when_the_socket_was_full(tunnel):
    weft, client, stream, far = tunnel
    whole, sent = frame(os.urandom(50_000)), []
    client.h2.increment_flow_control_window(1 << 30, stream)
    client.flush()

    def flood():
        with contextlib.suppress(OSError):
            while True:
                far.send(whole)
                sent.append(1)

    (sender := threading.Thread(target=flood)).start()
    settled(lambda: len(sent))
    weft.process.send_signal(signal.SIGTERM)
    assert far.read_exactly(1) == bytes([CLOSE])
    body = client.finish(stream).body
    assert body == whole * (len(body) // len(whole)) + frame(GOING_AWAY, CLOSE)
    assert weft.process.wait(PATIENCE) == 0
    sender.join()


def test_the_origin_sends_a_close_frame_too(launch):
    weft = launch.serve({"shutdown": {"drain": "100ms"}, "routes": [{"origin": {}}]})
    client = Client(weft)
    client.assert_echoes(stream := client.connect())
    weft.process.send_signal(signal.SIGTERM)
    assert client.finish(stream).body == frame(GOING_AWAY, CLOSE)
    client.end(stream)
    assert weft.process.wait(PATIENCE) == 0
