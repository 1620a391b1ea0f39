"""A real gunicorn with two sync workers, and as many slow clients."""

import socket
import subprocess

import pytest

from support.http1 import request
from support.tools import find_tool
from support.waiting import PATIENCE, eventually

SIZE = 24 << 20

APPLICATION = f"""
import os, pathlib

def application(environ, start_response):
    pathlib.Path(f"{{os.getpid()}}.busy").touch()
    received = len(environ["wsgi.input"].read())
    body = bytes({SIZE}) if environ["PATH_INFO"] == "/large" else b"%d" % received
    pieces = [body] * int(environ["QUERY_STRING"] or 1)
    start_response("200 OK", [("Content-Length", str(len(body) * len(pieces)))])
    return pieces
"""

UPLOAD, DOWNLOAD = request("POST /", body=bytes(100_000))[:-1], request("GET /large")
SLOW_CLIENTS = pytest.mark.parametrize("start", [UPLOAD, DOWNLOAD], ids=["uploads", "downloads"])


@pytest.fixture
def gunicorn(tmp_path):
    """Its address."""
    (tmp_path / "app.py").write_text(APPLICATION)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [find_tool("gunicorn"), "--workers", "2", "--bind", f"fd://{listener.fileno()}",
             "--graceful-timeout", "1", "app"], cwd=tmp_path, pass_fds=[listener.fileno()])
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        process.terminate()
        process.wait(PATIENCE)


def slow_clients(weft, start, count):
    clients = [weft.connect() for _ in range(count)]
    for client in clients:
        client.send(start)
    weft.await_metric("weft_requests_in_flight", count)
    return clients


@SLOW_CLIENTS
def test_two_slow_clients_stop_it_without_a_buffer(gunicorn, launch, tmp_path, start):
    weft = launch.proxy(gunicorn)
    # More than the kernel's buffers can take.
    clients = slow_clients(weft, start.replace(b"/large", b"/large?10"), 2)
    eventually(lambda: len(list(tmp_path.glob("*.busy"))) == 2, "both workers to be busy")
    assert weft.ask(request("GET /", "X-Timeout-Ms: 500")).status == 504
    for client in clients:
        client.reset()


@SLOW_CLIENTS
def test_slow_clients_do_not_stop_it_with_a_buffer(gunicorn, launch, start):
    weft = launch.proxy(gunicorn, upstream={"buffer": True})
    clients = slow_clients(weft, start, 4)
    weft.await_metric("weft_upstream_attempts_total", 4 if start == DOWNLOAD else 0)
    assert weft.ask().body == b"0"
    for client in clients:
        if start == UPLOAD:
            client.send(b"\0")
        assert client.read().body == (b"100000" if start == UPLOAD else bytes(SIZE))
