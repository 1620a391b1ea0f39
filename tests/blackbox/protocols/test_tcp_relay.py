"""What a TCP listener does with the bytes and the ends of a connection, on both I/O back ends."""

import contextlib
import fcntl
import os
import random
import socket
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.certificates import secured
from support.php import unpacked
from support.ports import free_port, is_listening
from support.tcp import assert_joined, assert_reset, read_exactly, read_to_end, reset
from support.tcp import rig_fixture  # noqa: F401
from support.tools import find_tool
from support.waiting import PATIENCE, eventually

BULK = random.Random(1).randbytes(8 << 20)
either_way = pytest.mark.parametrize("order", [1, -1], ids=["client", "server"])


@pytest.fixture(autouse=True, params=["auto", "epoll"])
def back_end(request, rig):
    rig.env["WEFT_IO"] = request.param


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def send_and_end(peer, data):
    peer.sendall(data)
    peer.shutdown(socket.SHUT_WR)


def await_acknowledged(peer):
    eventually(lambda: not any(fcntl.ioctl(peer, termios.TIOCOUTQ, bytes(4))))


def count_pipes(weft):
    count = 0
    for link in Path(f"/proc/{weft.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(link).startswith("pipe:")
    return count


def test_a_server_may_speak_first_and_the_connection_is_logged_and_counted(rig):
    weft = rig.start()
    client, server = rig.connect(), rig.accept()
    server.sendall(b"220 hello\r\n")
    assert read_exactly(client, 11) == b"220 hello\r\n"
    weft.await_metric("weft_tcp_sent_bytes_total", 11, listener="front", upstream="db")
    weft.await_metric("weft_tcp_connections_open", 1)
    send_and_end(client, b"QUIT")
    assert read_to_end(server) == b"QUIT"
    server.close()
    assert read_to_end(client) == b""
    assert rig.logged()[0].items() >= {
        "protocol": "TCP", "client": "127.0.0.1", "listener": "front", "upstream": "db",
        "bytes_received": 4, "bytes_sent": 11, "error": None, "attempts": 1}.items()
    weft.await_metric("weft_tcp_received_bytes_total", 4)
    weft.await_metric("weft_tcp_connections_total", 1)
    weft.await_metric("weft_connections_open", 0)


@either_way
def test_a_half_close_passes_and_the_other_direction_goes_on(rig, background, order):
    rig.start()
    first, second = rig.pair()[::order]
    send_and_end(first, b"last words")
    assert read_to_end(second) == b"last words"
    background(lambda: (second.sendall(BULK), second.close()))
    assert read_to_end(first) == BULK
    assert rig.logged()[0]["error"] is None


@pytest.mark.threads
def test_bulk_data_goes_both_ways_at_once(rig, background):
    rig.start()
    client, server = rig.pair()
    background(send_and_end, client, BULK)
    background(send_and_end, server, BULK[::-1])
    uploaded = background(read_to_end, server)
    assert read_to_end(client) == BULK[::-1]
    assert uploaded.result() == BULK


def test_bulk_data_is_spliced_and_the_pipe_is_given_back(rig, background):
    weft = rig.start()
    client, server = rig.pair()
    before = count_pipes(weft)

    def transfer_takes_a_pipe():
        sending, counts = background(server.sendall, BULK), []
        for start in range(0, len(BULK), 1 << 20):
            assert read_exactly(client, 1 << 20) == BULK[start:start + (1 << 20)]
            counts.append(count_pipes(weft))
        sending.result()
        return max(counts) > before

    eventually(transfer_takes_a_pipe, "a pipe")
    eventually(lambda: count_pipes(weft) == before, "the pipe to be closed")
    for _ in range(40):
        assert_joined(client, server)


@either_way
@pytest.mark.parametrize("size", [0, 10, len(BULK)])
def test_a_reset_passes_after_the_bytes_before_it(rig, background, order, size):
    rig.start()
    first, second = rig.pair()[::order]
    background(lambda: (first.sendall(BULK[:size]), await_acknowledged(first), reset(first)))
    assert read_exactly(second, size) == BULK[:size]
    assert_reset(second)
    assert rig.logged()[0]["error"] == ("client_closed" if order == 1 else "connection_terminated")


@either_way
def test_a_reset_after_a_half_close_ends_the_connection(rig, order):
    weft = rig.start()
    first, second = rig.pair()[::order]
    first.shutdown(socket.SHUT_WR)
    assert read_to_end(second) == b""
    reset(first)
    weft.await_metric("weft_connections_open", 0)


def test_an_answer_arrives_whole_though_the_client_sends_on_after_the_close(rig, background):
    rig.start()
    client, server = rig.pair()
    answer = BULK[:300_000]
    server.sendall(answer)
    await_acknowledged(server)
    server.close()
    background(client.sendall, BULK)
    assert read_exactly(client, len(answer)) == answer


def test_a_reset_ends_a_connection_that_is_stuck_both_ways(rig, background):
    weft = rig.start()
    client, server = rig.pair()

    def echo():
        while data := server.recv(1 << 16):
            server.sendall(data)

    background(echo)
    client.settimeout(0.2)
    with pytest.raises(TimeoutError):
        for _ in range(100):
            client.sendall(BULK)
    reset(client)
    weft.await_metric("weft_connections_open", 0)


def test_urgent_data_does_not_stop_a_transfer(rig, background):
    rig.start()
    client, server = rig.pair()
    background(lambda: (client.sendall(BULK), client.send(b"!", socket.MSG_OOB),
                        send_and_end(client, BULK)))
    assert read_to_end(server) == 2 * BULK


def test_silence_closes_both_sides(rig):
    rig.start({"timeouts": {"idle": "100ms"}})
    client, server = rig.connect(), rig.accept()
    assert read_to_end(client) == read_to_end(server) == b""
    assert rig.logged()[0].items() >= {"error": "connection_read_timeout",
                                       "cause": "timeouts.idle is 100ms"}.items()


def test_a_client_that_stops_reading_is_cut_off(rig):
    rig.start({"timeouts": {"idle": "1s"}})
    rig.connect()
    server = rig.accept()
    with pytest.raises(ConnectionError):
        for _ in range(100):
            server.sendall(BULK)
    assert rig.logged()[0]["error"] == "client_stalled"


def test_tls_ends_at_weft_whatever_protocol_the_client_offers(rig, authority, background):
    rig.start(secured(authority.localhost))
    context = authority.client_context()
    context.set_alpn_protocols(["imap"])
    client = rig.keep(context.wrap_socket(rig.connect(), server_hostname="localhost",
                                          suppress_ragged_eofs=False))
    server = rig.accept()
    background(send_and_end, server, BULK)
    assert read_to_end(client) == BULK
    client.sendall(b"still open")
    client.unwrap()
    assert read_to_end(server) == b"still open"
    assert rig.logged()[0].items() >= {"host": "localhost", "error": None}.items()


@contextlib.contextmanager
def redis(folder, *options):
    """Debian's redis-server is a link to this program, which goes by the name that it is run as."""
    port = free_port()
    with subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "",
             *map(str, options)], executable=find_tool("redis-check-rdb"), cwd=folder,
            env=redis_environment(), stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: is_listening(port), "Redis")
            yield port
        finally:
            process.kill()


def redis_environment():
    library = next(unpacked("liblzf1").rglob("liblzf.so*"))
    return {**os.environ, "LD_LIBRARY_PATH": str(library.parent)}


def run_redis(tool, port, *arguments, stdin=b""):
    return subprocess.run([find_tool(tool), "-h", "127.0.0.1", "-p", str(port),
                           *map(str, arguments)], input=stdin, env=redis_environment(),
                          capture_output=True, check=True, timeout=2 * PATIENCE).stdout


@pytest.mark.threads
def test_redis_serves_large_values_and_many_clients(rig, tmp_path):
    with redis(tmp_path) as port:
        weft = rig.start(db={"servers": port, "health": {}})
        assert run_redis("redis-cli", weft.port, "-x", "set", "bulk", stdin=BULK) == b"OK\n"
        assert run_redis("redis-cli", weft.port, "get", "bulk") == BULK + b"\n"
        run_redis("redis-benchmark", weft.port, "-c", 20, "-n", 2000, "incr", "count")
        assert run_redis("redis-cli", port, "get", "count") == b"2000\n"
        weft.await_metric("weft_tcp_connections_open", 0)
        assert weft.metrics().total("weft_tcp_errors_total") == 0


@pytest.mark.parametrize("way", ["ended", "passed", "started"])
def test_redis_with_tls(rig, tmp_path, authority, way):
    own, tls_port = authority.localhost, free_port()
    with redis(tmp_path, "--tls-port", tls_port, "--tls-cert-file", own.cert, "--tls-key-file",
               own.key, "--tls-auth-clients", "no") as port:
        eventually(lambda: is_listening(tls_port))
        weft = rig.start(*{
            "ended": (secured(own), {"servers": port}),
            "passed": ({"tcp": {"by_name": {"localhost": "db"}}}, {"servers": tls_port}),
            "started": ({}, {"servers": f"https://localhost:{tls_port}",
                             "tls": {"ca": authority.cert}})}[way])
        tls = () if way == "started" else ("--tls", "--sni", "localhost", "--cacert",
                                           authority.cert)
        assert run_redis("redis-cli", weft.port, *tls, "ping") == b"PONG\n"
