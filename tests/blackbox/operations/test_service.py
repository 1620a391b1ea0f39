"""Stopping, handing over, and living under a service manager."""

import os
import pwd
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from support import http2
from support.http1 import connect_unix, request, response
from support.lifecycle import config_file, handing_over
from support.ports import free_port, is_listening
from support.upstream import stalls
from support.waiting import PATIENCE, eventually
from support.weft import SANITIZED, WEFT, run_weft

ORIGIN = {"routes": [{"origin": True}]}


def test_sigterm_fails_readiness_and_serves_on_until_a_second_signal(launch):
    weft = launch.serve({**ORIGIN, "shutdown": {"delay": "1m"}})
    assert weft.ask_admin("GET /readyz").status == 200
    weft.process.terminate()
    eventually(lambda: weft.ask_admin("GET /readyz").status == 503)
    answer = weft.ask()
    assert answer.status == weft.ask_admin("GET /healthz").status == 200
    assert answer.get("Connection") is None
    weft.process.terminate()
    assert weft.process.wait(PATIENCE) == 0


@pytest.mark.threads
def test_a_drain_finishes_requests_and_closes_idle_connections(launch, upstream):
    server = upstream()
    weft = launch.proxy(server.address)
    idle, busy = weft.connect(), weft.connect()
    busy.send(request())
    far = server.accept()
    far.read()
    weft.process.terminate()
    assert idle.read_until_closed() == b"" and not is_listening(weft.port)
    assert weft.ask_admin("GET /readyz").status == 503
    far.send(response())
    answer = busy.read()
    assert (answer.body, answer.get("Connection")) == (b"ok", "close")


@pytest.mark.threads
def test_http2_is_told_in_two_steps(launch, upstream):
    server = upstream()
    weft = launch.proxy(server.address)
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1))
    far = server.accept()
    far.read()
    weft.process.terminate()

    def last_stream_of_goaway():
        while True:
            size, kind = struct.unpack(">IB", b"\0" + peer.connection.read_exactly(9)[:4])
            payload = peer.connection.read_exactly(size)
            if kind == http2.Kind.GOAWAY:
                return struct.unpack(">II", payload)
    assert last_stream_of_goaway() == (2**31 - 1, 0)
    assert last_stream_of_goaway() == (1, 0)
    far.send(response())
    assert peer.finish(1).body == b"ok"
    peer.connection.read_until_closed()


def test_what_outlasts_the_drain_is_cancelled(launch, upstream):
    server = upstream(stalls)
    weft = launch.serve({"upstreams": {"app": {"servers": [server.address]}},
                         "routes": [{"proxy": "app"}], "shutdown": {"drain": "100ms"}})
    weft.connect().send(request())
    eventually(lambda: server.requests)
    weft.process.terminate()
    assert weft.process.wait(PATIENCE) == 0 and "cutting 1 connection short" in weft.log


def test_a_failed_handover_leaves_the_old_process_serving(launch):
    weft = launch.serve(ORIGIN)
    client, text = weft.connect(), config_file(weft).read_text()
    config_file(weft).write_text("routes: [")
    weft.process.send_signal(signal.SIGUSR2)
    eventually(lambda: "exited with status 2: this one carries on" in weft.log)
    config_file(weft).write_text(text)
    assert client.ask().status == weft.ask_admin("POST /reload").status == 200


def test_a_handover_runs_the_new_file_and_passes_on_a_unix_socket(launch, tmp_path, monkeypatch):
    link, port, path = tmp_path / "weft", free_port(), tmp_path / "weft.sock"
    link.symlink_to(WEFT)
    monkeypatch.setattr("support.weft.WEFT", str(link))
    weft = launch.start("origin", "--listen", f"127.0.0.1:{port}", "--listen", f"unix:{path}",
                        "--admin", "off", ports=[port])
    eventually(lambda: "is ready" in weft.log)
    link.unlink()
    link.symlink_to(shutil.copy(WEFT, tmp_path / "newer"))
    with handing_over(weft) as pid:
        assert weft.process.wait(PATIENCE) == 0
        assert Path(f"/proc/{pid}/exe").resolve() == tmp_path / "newer"
        with connect_unix(path) as client:
            assert client.ask().status == weft.ask().status == 200
    assert not path.exists()


def test_a_service_manager_is_kept_informed(launch):
    name = f"weft-test-{free_port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name)
        manager.settimeout(PATIENCE)
        weft = launch.serve(ORIGIN, env={"NOTIFY_SOCKET": "@" + name})
        assert manager.recv(99) == b"READY=1"
        weft.process.send_signal(signal.SIGHUP)
        assert manager.recv(99).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert manager.recv(99) == b"READY=1"
        with handing_over(weft) as pid:
            assert {manager.recv(99), manager.recv(99)} == {b"READY=1", b"MAINPID=%d" % pid}
        assert manager.recv(99) == b"STOPPING=1"


def test_an_activated_socket_is_used_with_the_client_that_waits_on_it(launch, monkeypatch):
    monkeypatch.setattr("support.weft.WEFT", "/bin/bash")
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        port = listener.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as early:
            early.sendall(request())
            launch.start("-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}', "-",
                         WEFT, "origin", "--listen", f"127.0.0.1:{port}", "--admin", "off",
                         ports=[port], pass_fds=[listener.fileno()])
            assert early.recv(99).startswith(b"HTTP/1.1 200")


def test_the_file_of_an_activated_socket_outlasts_a_handover(launch, tmp_path, monkeypatch):
    monkeypatch.setattr("support.weft.WEFT", "/bin/bash")
    port, path = free_port(), tmp_path / "weft.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        weft = launch.start(
            "-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}', "-", WEFT,
            "origin", "--listen", f"127.0.0.1:{port}", "--listen", f"unix:{path}", "--admin", "off",
            ports=[port], pass_fds=[listener.fileno()])
        eventually(lambda: "is ready" in weft.log)
        with handing_over(weft):
            assert weft.process.wait(PATIENCE) == 0
            with connect_unix(path) as client:
                assert client.ask().status == 200
        assert path.exists()


@pytest.mark.skipif(os.geteuid() != 0 or SANITIZED, reason="needs root, and no leak checker")
def test_every_thread_gives_up_root(launch):
    weft, user = launch.serve({**ORIGIN, "user": "nobody", "workers": 2}), pwd.getpwnam("nobody")
    assert weft.ask().status == 200
    for task in Path(f"/proc/{weft.process.pid}/task").iterdir():
        status = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
        assert set(status["Uid"].split()) == {str(user.pw_uid)}
        assert set(status["Gid"].split() + status["Groups"].split()) == {str(user.pw_gid)}


def test_an_unknown_user_is_named(tmp_path):
    path = tmp_path / "weft.yaml"
    path.write_text(f"user: no-such-user\nadmin: off\nlisteners: ['127.0.0.1:{free_port()}']\n"
                    "routes: [{origin: true}]\n")
    result = run_weft("serve", path)
    assert result.returncode == 1 and f"{path}:1:7: cannot become the user" in result.stderr
