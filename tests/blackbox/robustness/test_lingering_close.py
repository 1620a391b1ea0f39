"""A close never destroys what was already sent. The kernel would, if input reached a closed socket
that still held output."""

import contextlib
import signal
import socket
import time

import pytest

from support import http2
from support.certificates import secured
from support.http1 import Connection, request
from support.ports import free_port
from support.waiting import PATIENCE, eventually

SIZE = 300_000  # more than a client's kernel takes, and less than weft's does
TARGET = f"GET /?size={SIZE}"

pytestmark = pytest.mark.parametrize("io", ["uring", "epoll"])
transports = pytest.mark.parametrize("transport", ["tcp", "tls", "unix"])


@pytest.fixture
def serve(launch, authority, tmp_path, io):
    """Starts an origin, and gives it with a client whose receive buffer is small."""
    def start(transport="tcp", route=None, **listener):
        port, admin_port, path = free_port(), free_port(), tmp_path / "weft.sock"
        listener |= secured(authority.localhost) if transport == "tls" else {}
        listener["address"] = f"unix:{path}" if transport == "unix" else f"127.0.0.1:{port}"
        (tmp_path / "weft.yaml").write_text(str({
            "workers": 1, "admin": f"127.0.0.1:{admin_port}", "listeners": [listener],
            "routes": [{"origin": True, **(route or {})}]}))
        weft = launch.start("serve", tmp_path / "weft.yaml", ports=[admin_port],
                            admin_port=admin_port, env={"WEFT_IO": io})
        eventually(lambda: "is ready" in weft.log, "weft to be ready")
        sock = socket.socket(socket.AF_UNIX if transport == "unix" else socket.AF_INET)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        sock.connect(str(path) if transport == "unix" else ("127.0.0.1", port))
        if transport == "tls":
            sock = authority.client_context().wrap_socket(sock, server_hostname="localhost")
        return weft, clients.enter_context(Connection(sock))
    with contextlib.ExitStack() as clients:
        yield start


def await_answered(weft):
    weft.await_metric("weft_requests_total", 1)


def read_while_sending(client, pause=0.0):
    answer, size = client.read_head(), 0
    for piece in client.pieces(answer):
        size += len(piece)
        if size < SIZE // 2:
            client.send("late")
        time.sleep(pause)
    return size


@transports
def test_bytes_after_a_last_request(serve, transport):
    weft, client = serve(transport)
    client.send(request(TARGET, "Connection: close"))
    time.sleep(0.2)
    assert read_while_sending(client) == SIZE
    assert client.read_until_closed() == b""
    weft.await_metric("weft_connections_open", 0)


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_late_request_after_the_keepalive_timeout(serve, transport):
    weft, client = serve(transport, timeouts={"keepalive": "50ms"})
    client.send(request(TARGET))
    await_answered(weft)
    time.sleep(0.3)
    assert read_while_sending(client) == SIZE


def test_late_request_during_a_stop(serve):
    weft, client = serve()
    client.send(request(TARGET))
    await_answered(weft)
    weft.process.send_signal(signal.SIGTERM)
    time.sleep(1.3)  # an idle connection is kept for a second
    assert read_while_sending(client) == SIZE
    assert weft.process.wait(PATIENCE) == 0


def test_http2_reader_that_is_silent_for_long(serve):
    weft, client = serve(timeouts={"keepalive": "50ms"})
    more = http2.frame(http2.Kind.WINDOW_UPDATE, 0, http2.number(SIZE))
    client.send(http2.PREFACE + http2.settings({http2.Setting.WINDOW: SIZE}) + more
                + http2.headers(1, http2.request_fields(f"/?size={SIZE}")))
    await_answered(weft)
    time.sleep(5.5)  # a client that has everything gets five seconds to close
    assert len(http2.Peer(client).finish(1).body) == SIZE


def test_steady_reader_may_take_longer_than_the_write_timeout(serve):
    _, client = serve(route={"timeouts": {"idle": "1s"}})
    client.send(request(TARGET, "Connection: close"))
    answer, size = client.read_head(), 0
    while size < SIZE:
        size += len(client.read_exactly(SIZE // 20))
        if size < SIZE * 3 // 4:
            client.send("late")
            time.sleep(0.1)
    assert answer.status == 200


@transports
def test_client_that_sends_much_before_it_reads(serve, transport):
    _, client = serve(transport)
    client.send(request("GET /?size=100000", "Connection: close") + bytes(16 << 20))
    assert len(client.read().body) == 100_000


def test_client_that_never_reads_is_given_up_on_though_it_sends(serve):
    weft, client = serve(route={"timeouts": {"idle": "200ms"}})
    client.send(request(TARGET, "Connection: close"))
    await_answered(weft)
    give_up = time.monotonic() + PATIENCE
    with pytest.raises(ConnectionError):
        while time.monotonic() < give_up:
            client.send("more")
            time.sleep(0.01)
