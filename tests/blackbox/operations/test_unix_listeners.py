"""Listening on Unix sockets, and what becomes of their files."""

import socket
import stat

import pytest

from support.http1 import connect_unix, request
from support.ports import free_port
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft


@pytest.fixture
def origin(launch, tmp_path):
    def start():
        port = free_port()
        weft = launch.start("origin", "--listen", "unix:weft.sock", "--listen", port,
                            "--admin", "off", ports=[port], cwd=tmp_path)
        eventually(lambda: "is ready" in weft.log, "weft to be ready")
        return weft
    return start


def status_at(path, data=request()):
    with connect_unix(path) as client:
        return client.ask(data).status


@pytest.mark.parametrize("trusted, chain", [("127.0.0.1", None), ("unix", "192.0.2.1")])
def test_sockets_are_beside_the_file_until_weft_exits(launch, upstream, tmp_path, trusted, chain):
    server, port, path = upstream(replies()), free_port(), tmp_path / "Weft.sock"
    (tmp_path / "weft.yaml").write_text(f"""
        admin: unix:admin.sock
        trusted_proxies: {trusted}
        listeners: [{{address: "unix:Weft.sock", mode: 0640}}, {port}]
        upstreams: {{app: "{server.address}"}}
        routes: [{{proxy: app}}]""")
    weft = launch.start("serve", tmp_path / "weft.yaml", ports=[port])
    eventually(lambda: "is ready" in weft.log, "weft to be ready")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert status_at(path, request("GET /", "X-Forwarded-For: 192.0.2.1")) == 200
    assert server.requests[0].get("X-Forwarded-For") == chain
    assert status_at(tmp_path / "admin.sock", request("GET /healthz")) == 200
    weft.stop()
    assert list(tmp_path.glob("*.sock")) == []


def test_stale_socket_is_replaced(origin, tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "weft.sock"))
    origin()
    assert status_at(tmp_path / "weft.sock") == 200


def test_live_socket_and_regular_file_are_left_alone(origin, tmp_path):
    origin()
    (tmp_path / "notes").write_text("mine")
    for name, reason in [("weft.sock", "in use"), ("notes", "not a socket")]:
        result = run_weft("origin", "--listen", f"unix:{name}", "--admin", "off", cwd=tmp_path)
        assert result.returncode == 1 and reason in result.stderr
    assert status_at(tmp_path / "weft.sock") == 200
    assert (tmp_path / "notes").read_text() == "mine"


def test_socket_of_a_successor_is_not_removed(origin, tmp_path):
    first = origin()
    (tmp_path / "weft.sock").unlink()
    origin()
    first.stop()
    assert status_at(tmp_path / "weft.sock") == 200


@pytest.mark.parametrize("listeners, reason", [
    (f"'unix:{'a' * 100}'", "is too long"), ("'unix:'", "has no path"),
    ("'unix:a', 'unix:a'", "already taken"), ("{address: 'unix:a', mode: 999}", "is not a mode"),
    ("{address: 8080, mode: 660}", "mode has no effect")])
def test_mistakes_are_named(tmp_path, listeners, reason):
    (tmp_path / "weft.yaml").write_text(f"listeners: [{listeners}]\nroutes: [{{origin: true}}]")
    result = run_weft("check", tmp_path / "weft.yaml")
    assert result.returncode == 2 and reason in result.stderr
