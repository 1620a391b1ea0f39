"""Real clients and a real server on either side of the proxy."""

import random
import re
import subprocess

import pytest

from support.http1 import request
from support.ports import free_port, is_listening
from support.tools import curl, find_tool, run_tool
from support.waiting import PATIENCE, eventually

CONTENT = random.Random(1).randbytes(3 << 20)

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off; keepalive_requests 5;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port};
        root .; dav_methods PUT; client_max_body_size 4m;
        gzip on; gzip_types *;
    }}
}}
"""

# Each request is a body that can be checked by itself: a number, repeated as often as it says.
WRK_SCRIPT = """
local threads = {}
wrong = 0

function setup(thread) table.insert(threads, thread) end

function request()
    local count = math.random(500)
    return wrk.format("POST", "/echo", nil, string.rep(count .. ",", count))
end

function response(status, headers, body)
    local count = tonumber(body:match("^%d+") or 0)
    if status ~= 200 or count == 0 or body ~= string.rep(count .. ",", count) then
        wrong = wrong + 1
    end
end

function done() print("wrong: " .. threads[1]:get("wrong")) end
"""


@pytest.fixture
def before_nginx(launch, tmp_path):
    """A proxy before an nginx that serves `tmp_path`, where the file `content` is."""
    port = free_port()
    (tmp_path / "content").write_bytes(CONTENT)
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    nginx = subprocess.Popen([find_tool("nginx"), "-e", "stderr", "-p", tmp_path,
                              "-c", "nginx.conf"])
    try:
        eventually(lambda: is_listening(port), "nginx to listen")
        yield launch.proxy(f"127.0.0.1:{port}")
    finally:
        nginx.terminate()
        nginx.wait(PATIENCE)


@pytest.mark.parametrize("option", ["--http1.1", "--http1.0", "--compressed"])
def test_curl_downloads_from_nginx(before_nginx, tmp_path, option):
    curl(option, "--fail", "--output", tmp_path / "copy", f"{before_nginx.url}/content")
    assert (tmp_path / "copy").read_bytes() == CONTENT


@pytest.mark.parametrize("field", ["Expect: 100-continue", "Expect:", "Transfer-Encoding: chunked"])
def test_curl_uploads_to_nginx(before_nginx, tmp_path, field):
    curl("--fail", "--header", field, "--upload-file", tmp_path / "content",
         f"{before_nginx.url}/copy")
    assert (tmp_path / "copy").read_bytes() == CONTENT


def test_nginx_can_refuse_an_upload_that_is_under_way(before_nginx):
    assert before_nginx.ask(request("PUT /copy", body=CONTENT * 4)).status == 413


def test_ranges_and_conditions_work_while_nginx_retires_connections(before_nginx):
    client = before_nginx.connect()
    tag = client.ask(request("HEAD /content")).get("ETag")
    for at in range(12):
        part = client.ask(request("GET /content", f"Range: bytes={at}-{at + 9}"))
        assert (part.status, part.body) == (206, CONTENT[at:at + 10])
        assert client.ask(request("GET /content", f"If-None-Match: {tag}")).status == 304


@pytest.mark.threads
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_wrk_gets_every_byte_back_and_every_request_is_counted(launch, tmp_path, scheme):
    listener = {"tls": {"self_signed": True}} if scheme == "https" else {}
    weft = launch.proxy(launch.command("origin").url, listener=listener)
    (tmp_path / "echo.lua").write_text(WRK_SCRIPT)
    connections = 16

    def count():
        weft.await_metric("weft_connections_open", 0)
        return weft.metrics().total("weft_requests_total", route="all", code=200)

    # On a busy machine, the handshakes alone can take a second.
    for seconds in 1, 3, 9:
        before = count()
        report = run_tool("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s",
                          "-s", tmp_path / "echo.lua", f"{scheme}://127.0.0.1:{weft.port}/")
        assert "wrong: 0" in report and "Socket errors" not in report, report
        if answered := int(re.search(r"(\d+) requests in", report)[1]):
            break
    counted = count() - before
    assert 0 < answered <= counted <= answered + connections
