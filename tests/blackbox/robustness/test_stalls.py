"""Nothing stalls a worker or makes it spin: a client that half-closes, a full standard error, or a
pause of the process. And a restart does not wait for the kernel to tidy up."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import http2
from support.crowd import Crowd
from support.http1 import Connection, connect, request, response
from support.isolation import cpu_seconds
from support.ports import free_port, is_listening
from support.upstream import replies
from support.waiting import PATIENCE, eventually, settled
from support.weft import WEFT, run_weft

both_back_ends = pytest.mark.parametrize("io", ["uring", "epoll"])

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z "
BODY = bytes(range(256)) * (1 << 16)


def threads(weft):
    return list(Path(f"/proc/{weft.process.pid}/task").iterdir())


@both_back_ends
@pytest.mark.parametrize("chunked", [False, True], ids=["spliced", "copied"])
def test_half_closed_client_costs_no_cpu_or_thread_and_gets_its_response(launch, io, chunked):
    origin = launch.command("origin")
    weft = launch.proxy(f"127.0.0.1:{origin.port}", listener={"half_close": True},
                        env={"WEFT_IO": io})
    weft.ask()
    before, client = len(threads(weft)), weft.connect()
    client.send(request(f"GET /?size={len(BODY)}" + "&chunks=4096" * chunked))
    client.socket.shutdown(socket.SHUT_WR)
    settled(lambda: cpu_seconds(weft))
    assert len(threads(weft)) == before
    assert len(client.read().body) == len(BODY)


@both_back_ends
@pytest.mark.parametrize("half_close", [False, True])
def test_half_closed_client_that_reads_nothing_is_let_go(proxied, io, half_close):
    weft, _ = proxied(replies(response(body=BODY)), listener={"half_close": half_close},
                      route={"timeouts": {"idle": "200ms"}}, env={"WEFT_IO": io})
    client = weft.connect()
    client.send(request())
    client.read_head()
    client.socket.shutdown(socket.SHUT_WR)
    weft.await_metric("weft_connections_open", 0)


@both_back_ends
def test_reset_after_a_half_close_cancels_the_request(proxied, io):
    weft, server = proxied(listener={"half_close": True}, env={"WEFT_IO": io})
    client = weft.connect()
    client.send(request())
    client.socket.shutdown(socket.SHUT_WR)
    asked = server.accept()
    asked.read_head()
    time.sleep(0.1)  # so that weft has seen the half-close by itself
    client.reset()
    assert asked.read_until_closed() == b""


@contextlib.contextmanager
def paused(weft):
    weft.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, weft.process.pid, os.WSTOPPED)
        yield
    finally:
        weft.process.send_signal(signal.SIGCONT)


def assert_answered(crowd, size):
    for member in crowd.members:
        with Connection(member) as client:
            answer = client.read()
            assert (answer.status, len(answer.body)) == (200, size)


@both_back_ends
@pytest.mark.parametrize("route", [{"timeouts": {"response": "2s"}}, {"deadline": "2s"}],
                         ids=["timeout", "deadline"])
def test_answers_that_came_during_a_pause_beat_their_timeouts(proxied, io, route):
    weft, server = proxied(route=route, upstream={"concurrency": 1000}, env={"WEFT_IO": io})
    with Crowd(weft.port, 600) as crowd:
        crowd.send(request())
        sent = time.monotonic()
        asked = [server.accept() for _ in crowd.members]
        for connection in asked:
            connection.read_head()
        with paused(weft):
            for connection in asked:
                connection.send(response(body=BODY[:20_000]))
            time.sleep(max(0, sent + 3 - time.monotonic()))
        assert_answered(crowd, 20_000)


@both_back_ends
def test_answers_over_http2_beat_their_timeouts_too(launch, upstream, io):
    server = upstream()
    weft = launch.proxy(server.address, upstream={"protocol": "h2"}, route={"deadline": "2s"},
                        env={"WEFT_IO": io})
    with Crowd(weft.port, 50, request()) as crowd:
        peer = http2.server(server.accept())
        peer.until(lambda: sum(stream.ended for stream in peer.streams.values()) == 50)
        with paused(weft):
            peer.send(b"".join(http2.answer(id, BODY[:5000]) for id in peer.streams if id))
            time.sleep(2.2)
        assert_answered(crowd, 5000)


@both_back_ends
def test_timeouts_still_fire_after_a_pause(proxied, io):
    weft, server = proxied(route={"timeouts": {"response": "500ms"}}, env={"WEFT_IO": io})
    client = weft.connect()
    client.send(request())
    server.accept().read_head()
    with paused(weft):
        time.sleep(0.7)
    assert client.read().status == 504


@contextlib.contextmanager
def running(*arguments, port, **options):
    with subprocess.Popen([WEFT, *map(str, arguments)], **options) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), "weft to listen")
            yield process
        finally:
            process.kill()


class Piped:
    """An origin whose standard error is a pipe that is full from the start."""

    def __init__(self, directory, cleanups, **config):
        self.port, self.admin_port, self.path = free_port(), free_port(), directory / "weft.yaml"
        self.path.write_text(str({
            "workers": 1, "listeners": self.port, "admin": f"127.0.0.1:{self.admin_port}",
            "routes": [{"origin": True}], **config}))
        reading, writing = os.pipe()
        self.log = cleanups.enter_context(open(reading))
        os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
        self.process = cleanups.enter_context(
            running("serve", self.path, port=self.admin_port, stdout=writing, stderr=writing))
        os.close(writing)

    def status(self, start, admin=False):
        with connect(self.admin_port if admin else self.port) as client:
            return client.ask(request(start, host="localhost")).status

    def stop_and_read(self):
        self.process.terminate()
        lines = [line for line in self.log.read().splitlines() if line]
        assert self.process.wait(PATIENCE) == 0
        return lines


@pytest.fixture
def piped(tmp_path):
    with contextlib.ExitStack() as cleanups:
        yield lambda **config: Piped(tmp_path, cleanups, **config)


def test_full_standard_error_stalls_no_request_and_no_stop(piped):
    weft = piped(access_log="stdout")
    assert weft.status("POST /reload", admin=True) == 200
    assert weft.status("GET /") == weft.status("GET /healthz", admin=True) == 200
    weft.process.terminate()
    assert weft.process.wait(PATIENCE) == 0


def test_terminal_that_nobody_reads_stalls_no_request_and_no_stop(tmp_path):
    port, path = free_port(), tmp_path / "weft.yaml"
    path.write_text(str({"listeners": port, "admin": "off", "access_log": "stdout",
                         "routes": [{"origin": True}]}))
    ours, theirs = os.openpty()
    with open(ours), open(theirs), running("serve", path, port=port, stdout=theirs,
                                           stderr=theirs) as process:
        with connect(port) as client:
            for _ in range(200):
                assert client.ask(request("GET /" + "a" * 1500)).status == 200
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_lines_wait_for_their_reader_in_order_and_with_times(piped):
    weft = piped()
    assert weft.status("GET /") == 200
    lines = weft.stop_and_read()
    assert all(re.match(TIME + "weft: ", line) for line in lines)
    assert re.search(r"(?s)listening on.*is ready.*stopping on SIGTERM", "\n".join(lines))


def test_journal_gets_no_times(tmp_path):
    port = free_port()
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile() as log:
        status = os.fstat(theirs.fileno())
        env = {**os.environ, "JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        with running("origin", "--listen", port, "--admin", "off", port=port, stderr=theirs,
                     env=env):
            assert re.match("weft: ", log.readline())


def test_inherited_journal_variable_takes_no_times_away(launch):
    weft = launch.command("origin", env={"JOURNAL_STREAM": "1:1"})
    eventually(lambda: re.search(TIME + "weft: listening", weft.log), "a line with its time")


def test_mistakes_get_no_times():
    assert run_weft("origin", "--no-such-flag").stderr.startswith("weft: error: ")


@pytest.mark.parametrize("kind", ["tcp", "unix"])
def test_restart_at_once_after_a_kill(tmp_path, kind):
    port, admin_port = free_port(), free_port()
    listener = f"unix:{tmp_path}/weft.sock" if kind == "unix" else port
    for _ in range(10):
        with subprocess.Popen([WEFT, "origin", "--listen", str(listener), "--admin",
                               f"127.0.0.1:{admin_port}"], stderr=subprocess.PIPE) as process:
            try:
                assert any(b"is ready" in line for line in process.stderr)
                with connect(admin_port) as client:
                    assert client.ask(request("GET /healthz", host="localhost")).status == 200
            finally:
                process.kill()


def test_idle_worker_is_not_counted_as_iowait(launch):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("older kernels cannot be told")

    def blocked():
        return int(re.search(r"procs_blocked (\d+)", Path("/proc/stat").read_text())[1])
    weft = launch.command("origin", "--workers", 16, env={"WEFT_IO": "uring"})
    eventually(lambda: "is ready" in weft.log, "weft to be ready")
    settled(lambda: cpu_seconds(weft))
    eventually(lambda: blocked() < 8, "the workers to count as idle")
